"""Uncompressed frames as other frameworks hand them over: one buffer, with rows at a stride."""

from collections.abc import Sequence

import av
import numpy as np
from numpy.typing import NDArray

from objectness._core import MAX_PIXELS
from objectness.errors import ObjectnessError


def frame_from_buffer(
    data: NDArray[np.uint8], pixel_format: str, width: int, height: int, planes: Sequence[tuple[int, int]]
) -> av.VideoFrame:
    """A copy. `pixel_format` is FFmpeg's name for it, and `planes` has each plane's offset and stride."""
    if not 0 < width * height <= MAX_PIXELS:
        raise ObjectnessError(f"a frame of {width}x{height} is empty or has over {MAX_PIXELS:,} pixels")
    frame = av.VideoFrame(width, height, pixel_format)
    for plane, (offset, stride) in zip(frame.planes, planes, strict=True):
        rows = data[offset : offset + plane.height * stride]
        if len(rows) < plane.height * stride:
            raise ObjectnessError(f"{len(data)} bytes are too few for a frame of {width}x{height}")
        shared = min(stride, plane.line_size)
        target = np.frombuffer(plane, np.uint8, plane.height * plane.line_size)  # type: ignore[call-overload]
        target.reshape(plane.height, -1)[:, :shared] = rows.reshape(plane.height, stride)[:, :shared]
    return frame
