"""Proposals in the shapes that other Python libraries take."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from objectness._support.checks import instance, number, whole_number
from objectness.errors import ObjectnessError, require_extra
from objectness.media.picture import Image, Picture
from objectness.results.proposals import Proposals

if TYPE_CHECKING:
    from supervision import Detections

MAX_CROP_SIDE = 4096
MAX_MARGIN = 1000
MAX_BATCH_BYTES = 1 << 32


def to_supervision(found: Proposals) -> "Detections":
    """The boxes as `supervision.Detections`, all of class 0, with ids as `tracker_id`. Nothing is shared."""
    instance("found", found, Proposals)
    require_extra("supervision", "supervision")
    from supervision import Detections

    data = {"class_name": np.full(len(found), "object"), "age": found.ages, "velocity": found.velocities}
    return Detections(
        xyxy=found.xyxy.copy(),
        confidence=found.scores.copy(),
        # supervision's annotators choose their colours by class.
        class_id=np.zeros(len(found), int),
        tracker_id=None if found.ids is None else found.ids.copy(),
        data={name: values.copy() for name, values in data.items() if values is not None},
    )


def crops(
    image: Image,
    found: Proposals,
    size: int | tuple[int, int] = 224,
    *,
    margin: float = 0,
    channel_order: str = "rgb",
) -> NDArray[np.uint8]:
    """The contents of each box, stretched to `size`, as one RGB batch: N x height x width x 3.

    Args:
        image: what the proposer was given, or `frame.to_ndarray()`.
        size: a side, or (width, height).
        margin: the share of a box's width and height to add on each side, as far as the image goes.
        channel_order: that of `image`.
    """
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise ObjectnessError(f"size must be a side or (width, height), not {len(sides)} numbers")
    width, height = (whole_number("size", side, MAX_CROP_SIDE) for side in sides)
    margin = number("margin", margin, 0, MAX_MARGIN)
    instance("found", found, Proposals)
    if len(found) * width * height * 3 > MAX_BATCH_BYTES:
        raise ObjectnessError(
            f"{len(found)} crops of {width}x{height} are over 4 GiB: take fewer, found[:10]"
        )
    rgb = Picture.of(image, channel_order).to_ndarray()
    limit = np.array(rgb.shape[1::-1])
    near, far = found.xyxy[:, :2], found.xyxy[:, 2:]
    if not np.all((near < limit) & (far > 0)):
        raise ObjectnessError(f"a box lies outside the image, which is {limit[0]}x{limit[1]}")
    slack = margin * (far - near)
    starts = np.clip(np.rint(near - slack), 0, limit - 1).astype(int)
    ends = np.clip(np.rint(far + slack), starts + 1, limit).astype(int)
    batch = np.empty((len(found), height, width, 3), np.uint8)
    for crop, (left, top), (right, bottom) in zip(batch, starts, ends, strict=True):
        crop[:] = Picture.of(rgb[top:bottom, left:right]).resized(width, height)
    return batch
