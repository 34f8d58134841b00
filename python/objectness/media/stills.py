"""Single pictures to and from the bytes of an image file."""

import io
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from objectness._core import MAX_PIXELS
from objectness.errors import ObjectnessError
from objectness.media.ffmpeg import DECODER_LIMITS, open_input
from objectness.media.picture import Picture

# Probing a container decodes the picture an extra time, so the common formats skip it.
CODEC_BY_MAGIC = {b"\xff\xd8\xff": "mjpeg", b"\x89PN": "png"}
# The bytes can come from the network, and a playlist among them must not open files or URLs.
SELF_CONTAINED = {"protocol_whitelist": "none"}


def decode_picture(data: bytes, label: str) -> Picture:
    """The contents of an image file; `label` names it in errors."""
    import av

    try:
        if codec := CODEC_BY_MAGIC.get(data[:3]):
            decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
            decoder.thread_count = 1
            decoder.options = dict(DECODER_LIMITS)
            return Picture.of((decoder.decode(av.Packet(data)) + decoder.decode(None))[0])
        with open_input(io.BytesIO(data), SELF_CONTAINED) as container:
            return Picture.of(next(container.decode(video=0)))
    except (av.FFmpegError, OSError, IndexError, StopIteration):
        raise ObjectnessError(
            f"{label} is damaged, is not an image, or has over {MAX_PIXELS:,} pixels"
        ) from None


def encode_picture(rgb: NDArray[np.uint8], kind: Literal["jpeg", "png"]) -> bytes:
    import av

    codec, pixel_format = ("mjpeg", "yuvj420p") if kind == "jpeg" else ("png", "rgb24")
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "w"))
    encoder.height, encoder.width = rgb.shape[:2]
    encoder.pix_fmt = pixel_format
    encoder.thread_count = 1
    encoder.qmin = encoder.qmax = 4
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=pixel_format)
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
