"""From boxes and an aligned depth image to positions in metres."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objectness import _core
from objectness._support.checks import positive_number
from objectness.errors import ObjectnessError
from objectness.results.positions import Positions
from objectness.results.proposals import Proposals, boxes_of

MILLIMETRE = 0.001
Pinhole = tuple[float, float, float, float]
"""fx, fy, cx and cy."""


def locate(
    objects: Proposals | ArrayLike, depth: NDArray[Any], intrinsics: Any, *, scale: float | None = None
) -> Positions:
    """Each object's position and size in metres, unmoved by holes, background and things in front.

    Args:
        objects: `frame.objects`, or N x 4 boxes.
        depth: H x W, on the same pixels as the boxes' picture. Zero, NaN and infinity are holes.
        intrinsics: (fx, fy, cx, cy), the 3 x 3 camera matrix, or a ROS `CameraInfo`.
        scale: the metres in one unit of depth. By default whole numbers are millimetres, and others metres.
    """
    if not (
        isinstance(depth, np.ndarray)
        and depth.dtype.kind in "iuf"
        and depth.shape[2:] in ((), (1,))
        and depth.ndim > 1
    ):
        given = (
            f"{depth.dtype} of shape {depth.shape}" if isinstance(depth, np.ndarray) else type(depth).__name__
        )
        raise ObjectnessError(f"depth must be an H x W array of numbers, not {given}")
    if depth.dtype.itemsize == 1:
        raise ObjectnessError(
            "depth in 8 bits is a picture of depth: give 16-bit millimetres or floating-point metres"
        )
    unit = (
        (1 if depth.dtype.kind == "f" else MILLIMETRE) if scale is None else positive_number("scale", scale)
    )
    xyxy, (height, width) = boxes_of(objects), depth.shape[:2]
    if (xyxy[:, 2:] > np.array([width, height]) * 1.05 + 2).any():
        raise ObjectnessError(
            f"a box lies outside the depth image, which is {width}x{height}: align it to the picture"
        )
    image = np.require(
        depth.reshape(height, width), np.uint16 if depth.dtype == np.uint16 else np.float32, "A"
    )
    found = _core.locate(xyxy.tolist(), image, pinhole(intrinsics)) * np.float32(unit)
    return Positions(found[:, :3].copy(), found[:, 3:].copy())


def pinhole(intrinsics: Any) -> Pinhole:
    if isinstance(intrinsics, Mapping):
        intrinsics = [intrinsics.get(name) for name in ("fx", "fy", "cx", "cy")]
    try:
        # ROS 2 spells the matrix k, and ROS 1 K.
        values = np.array(getattr(intrinsics, "k", getattr(intrinsics, "K", intrinsics)), float).ravel()
        fx, fy, cx, cy = (values[[0, 4, 2, 5]] if len(values) == 9 else values).tolist()
    except (TypeError, ValueError):
        raise ObjectnessError(
            "intrinsics must be (fx, fy, cx, cy), a 3 x 3 camera matrix or a CameraInfo"
        ) from None
    if not (fx > 0 and fy > 0 and np.isfinite(values).all()):
        raise ObjectnessError(
            f"the focal lengths must be positive, not {fx:g} and {fy:g}: is the camera calibrated?"
        )
    if len(values) == 9 and values[6:8].any():
        raise ObjectnessError("the camera matrix is transposed: its last row must be 0, 0, 1")
    return fx, fy, cx, cy


class DepthImage(NamedTuple):
    """It shows what its picture shows, perhaps in fewer pixels."""

    values: NDArray[Any]
    camera: Pinhole

    def locate(self, objects: Proposals, picture_size: tuple[int, int]) -> Positions:
        (height, width), zoom = self.values.shape, np.divide(self.values.shape[::-1], picture_size)
        if abs(zoom[0] / zoom[1] - 1) > 0.02:
            sizes = f"{width}x{height}, and the picture {picture_size[0]}x{picture_size[1]}"
            raise ObjectnessError(f"the depth image is {sizes}: give depth that is aligned to the picture")
        return locate(objects.xyxy * np.tile(zoom, 2), self.values, self.camera)
