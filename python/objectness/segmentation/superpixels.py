"""SLIC superpixels, and the segments that BING-E merges them into."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness._support.checks import check_flags, thread_count, whole_number
from objectness._support.core_options import to_json
from objectness.errors import ObjectnessError
from objectness.media.picture import Image, Picture

MAX_SIDE = 4096


def superpixels(
    image: Image,
    /,
    *,
    merge: bool = False,
    size: int | None = None,
    threads: int | None = None,
    channel_order: str = "rgb",
    **options: Any,
) -> NDArray[np.int32]:
    """Each pixel's superpixel, numbered from 0 without gaps.

    Args:
        merge: gives the segments that the superpixels merge into, in their place.
        size: shrinks the image, and so the map, to this longest side.
        options: `superpixel_size`, `compactness` and `rounds`; for merging, `k` and `min_superpixels`.
    """
    check_flags(merge=merge)
    picture = Picture.of(image, channel_order)
    longest = max(picture.width, picture.height)
    longest = longest if size is None else min(longest, whole_number("size", size))
    if not 1 <= longest <= MAX_SIDE:
        raise ObjectnessError(f"superpixels need a longest side of 1 to {MAX_SIDE}, not {longest}: set size")
    labeller = _labeller(to_json(options), thread_count(threads))
    return labeller.label(picture.pixels, longest, bool(merge)).view(np.int32)


def draw_labels(rgb: NDArray[np.uint8], labels: NDArray[np.int32], outline: bool = True) -> NDArray[np.uint8]:
    """Each region in its mean colour, with a white line between regions."""
    flat = labels.ravel()
    sums = np.stack([np.bincount(flat, rgb[..., channel].ravel()) for channel in range(3)], axis=1)
    drawn: NDArray[np.uint8] = np.rint(sums / np.bincount(flat).clip(1)[:, None]).astype(np.uint8)[labels]
    if outline:
        drawn[:, 1:][labels[:, 1:] != labels[:, :-1]] = 255
        drawn[1:][labels[1:] != labels[:-1]] = 255
    return drawn


# Keeps the buffers and threads of the last call, which a loop over frames would otherwise make each time.
_labeller = functools.lru_cache(maxsize=1)(_core.Labeller)
