"""Depth images and camera information from ROS topics, paired with pictures by their stamps."""

import io
import struct
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError
from objectness.results.depth import DepthImage, pinhole
from objectness.sources.ros_images import stamp_of

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
INPUT_OPTIONS = ("depth", "camera_info")
DTYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
FARTHEST_APART, SIMULTANEOUS = 100_000_000, 5_000_000
"""In nanoseconds, between the stamps of a picture and its depth."""
KEPT = 16
COMPRESSED_HEADER = struct.Struct("<iff")


class DepthTopics(NamedTuple):
    depth: str
    camera_info: str

    @staticmethod
    def of(options: Mapping[str, object]) -> "DepthTopics | None":
        given = [str(options[name]) for name in INPUT_OPTIONS if name in options]
        if len(given) == 1:
            raise ObjectnessError("positions need two input options, depth=TOPIC and camera_info=TOPIC")
        return DepthTopics(*given) if given else None


class DepthPairing:
    """The latest messages of both topics. One thread may add while another asks."""

    def __init__(self, label: str) -> None:
        self.camera_info: Any = None
        self._label = label
        self._recent = deque[Any](maxlen=KEPT)

    def add(self, depth: Any) -> None:
        self._recent.append(depth)

    def lead_over(self, stamp: int) -> int | None:
        """How far the latest depth is ahead of a picture, or None if depth cannot be given yet."""
        return stamp_of(self._recent[-1]) - stamp if self._recent and self.camera_info is not None else None

    def is_ready_for(self, stamp: int) -> bool:
        """Whether nothing better can still come."""
        return (lead := self.lead_over(stamp)) is not None and lead >= -SIMULTANEOUS

    def nearest(self, stamp: int) -> Any:
        """The message, or None if there is none close enough."""
        found = min(list(self._recent)[::-1], key=lambda each: abs(stamp_of(each) - stamp), default=None)
        is_close = found is not None and abs(stamp_of(found) - stamp) <= FARTHEST_APART
        return found if is_close and self.camera_info is not None else None

    def image(self, message: Any) -> DepthImage | None:
        if message is None:
            return None
        info, values = (
            self.camera_info,
            self._raw(message) if hasattr(message, "encoding") else self._compressed(message),
        )
        height, width = values.shape
        (fx, fy, cx, cy), across, down = (
            pinhole(info),
            width / (info.width or width),
            height / (info.height or height),
        )
        return DepthImage(
            values, (fx * across, fy * down, (cx + 0.5) * across - 0.5, (cy + 0.5) * down - 0.5)
        )

    def _raw(self, image: Any) -> NDArray[Any]:
        if image.encoding not in DTYPES:
            raise ObjectnessError(
                f"{self._label} has the encoding {image.encoding!r:.40}, not 16UC1 or 32FC1"
            )
        dtype = np.dtype((">" if image.is_bigendian else "<") + DTYPES[image.encoding])
        if not (
            0 < image.width * dtype.itemsize <= image.step
            and 0 < image.height * image.step <= len(image.data)
        ):
            raise ObjectnessError(f"{self._label} has too few bytes for {image.width}x{image.height} pixels")
        return np.ndarray((image.height, image.width), dtype, image.data, 0, (image.step, dtype.itemsize))

    def _compressed(self, image: Any) -> NDArray[Any]:
        """A PNG after a short header. Metres are stored as their inverse."""
        from PIL import Image

        data = image.data.tobytes()
        try:
            _, scale, offset = COMPRESSED_HEADER.unpack_from(data)
            values = np.array(
                Image.open(io.BytesIO(data[COMPRESSED_HEADER.size :]), formats=["PNG"]), np.uint16
            )
        except (OSError, struct.error, Image.DecompressionBombError):
            raise ObjectnessError(
                f"{self._label} has the format {image.format!r:.60}, not depth as PNG"
            ) from None
        if not image.format.startswith("32FC1"):
            return values
        metres: NDArray[np.float32] = np.divide(
            scale, values - np.float32(offset), np.zeros(values.shape, np.float32), where=values > 0
        )
        return metres
