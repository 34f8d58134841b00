"""Proposals in the shapes that other Python libraries take."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objectness._support.checks import check_flags, instance, number, whole_number
from objectness.drawing import labels_of
from objectness.errors import ObjectnessError, require_extra
from objectness.media.picture import Image, Picture
from objectness.results.proposals import Proposals, boxes_of

if TYPE_CHECKING:
    from supervision import Detections

MAX_CROP_SIDE = 4096
MAX_MARGIN = 1000
MAX_BATCH_BYTES = 1 << 32
PADDING = 114


def to_supervision(found: Proposals) -> "Detections":
    """The boxes as `supervision.Detections`, all of class 0, with ids as `tracker_id`. Nothing is shared."""
    instance("found", found, Proposals)
    require_extra("supervision", "supervision")
    from supervision import Detections

    data = {
        "class_name": np.array([label or "object" for label in labels_of(found)], str),
        "age": found.ages,
        "velocity": found.velocities,
        "moving": found.moving,
        "position": None if found.positions is None else found.positions.xyz,
    }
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
    found: Proposals | ArrayLike,
    size: int | tuple[int, int] = 224,
    *,
    margin: float = 0,
    keep_aspect: bool = False,
    channel_order: str = "rgb",
) -> NDArray[np.uint8]:
    """The contents of each box, stretched to `size`, as one RGB batch: N x height x width x 3.

    Args:
        image: what the proposer was given, or `frame.to_ndarray()`.
        found: proposals, or N x 4 boxes.
        size: a side, or (width, height).
        margin: the share of a box's width and height to add on each side, as far as the image goes.
        keep_aspect: do not stretch: fit each box in the middle of its crop, and fill the rest with grey.
        channel_order: that of `image`.
    """
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise ObjectnessError(f"size must be a side or (width, height), not {len(sides)} numbers")
    width, height = (whole_number("size", side, MAX_CROP_SIDE) for side in sides)
    margin = number("margin", margin, 0, MAX_MARGIN)
    check_flags(keep_aspect=keep_aspect)
    xyxy = boxes_of(found)
    if len(xyxy) * width * height * 3 > MAX_BATCH_BYTES:
        raise ObjectnessError(f"{len(xyxy)} crops of {width}x{height} are over 4 GiB: take fewer, found[:10]")
    picture = Picture.of(image, channel_order)
    limit = np.array([picture.width, picture.height])
    near, far = xyxy[:, :2], xyxy[:, 2:]
    if not np.all((near < limit) & (far > 0)):
        raise ObjectnessError(f"a box lies outside the image, which is {limit[0]}x{limit[1]}")
    slack = margin * (far - near)
    starts = np.clip(np.rint(near - slack), 0, limit - 1).astype(int)
    ends = np.clip(np.rint(far + slack), starts + 1, limit).astype(int)
    batch = np.full((len(xyxy), height, width, 3), PADDING, np.uint8)
    # A plain array's pixels are read where they lie, so a few crops do not cost a copy of the picture.
    is_plain = isinstance(image, np.ndarray) and image.dtype == np.uint8
    pixels, order = (image, channel_order) if is_plain else (picture.to_ndarray(), "rgb")
    assert isinstance(pixels, np.ndarray)
    for crop, (left, top), (right, bottom) in zip(batch, starts.tolist(), ends.tolist(), strict=True):
        zoom = min(width / (right - left), height / (bottom - top))
        across, down = (
            (max(1, round(zoom * side)) for side in (right - left, bottom - top))
            if keep_aspect
            else (width, height)
        )
        x, y = (width - across) // 2, (height - down) // 2
        crop[y : y + down, x : x + across] = Picture.of(pixels[top:bottom, left:right], order).resized(
            across, down
        )
    return batch
