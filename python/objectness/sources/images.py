"""Still images."""

import io
import os
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError
from objectness.picture import Picture

# Probing a container decodes the picture an extra time, so the common formats skip it.
CODEC_BY_MAGIC = {b"\xff\xd8\xff": "mjpeg", b"\x89PN": "png"}


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as an upright RGB array."""
    return read_picture(path).to_ndarray()


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """An image file as decoded, which a `Proposer` reads without converting it."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ObjectnessError(f"cannot read {path}: {error.strerror}") from None
    return decode_picture(data, str(path))


def decode_picture(data: bytes, label: str) -> Picture:
    """The contents of an image file; `label` names it in errors."""
    try:
        if codec := CODEC_BY_MAGIC.get(data[:3]):
            decoder = av.CodecContext.create(codec, "r")
            assert isinstance(decoder, av.VideoCodecContext)
            decoder.thread_count = 1
            frames = decoder.decode(av.Packet(data)) + decoder.decode(None)
            return Picture.of(frames[0])
        with av.open(io.BytesIO(data), "r", metadata_errors="replace") as container:
            return Picture.of(next(container.decode(video=0)))
    except (av.FFmpegError, OSError, IndexError, StopIteration):
        raise ObjectnessError(f"{label} is not an image, or is damaged") from None
