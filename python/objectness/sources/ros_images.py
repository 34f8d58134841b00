"""The pixels of `sensor_msgs/Image` and `sensor_msgs/CompressedImage`."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.media.raw_pixels import frame_from_buffer
from objectness.media.stills import decode_picture

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
# By ROS encoding: FFmpeg's format, with {} for the byte order, and the bytes of a pixel in the first plane.
ENCODINGS = {
    "rgb8": ("rgb24", 3),
    "bgr8": ("bgr24", 3),
    "8UC3": ("bgr24", 3),
    "rgba8": ("rgb0", 4),
    "bgra8": ("bgr0", 4),
    "8UC4": ("bgr0", 4),
    "mono8": ("gray", 1),
    "8UC1": ("gray", 1),
    "mono16": ("gray16{}", 2),
    "16UC1": ("gray16{}", 2),
    "32FC1": ("grayf32{}", 4),
    "16UC3": ("bgr48{}", 6),
    "rgb16": ("rgb48{}", 6),
    "bgr16": ("bgr48{}", 6),
    "uyvy": ("uyvy422", 2),
    "yuv422": ("uyvy422", 2),
    "yuyv": ("yuyv422", 2),
    "yuv422_yuy2": ("yuyv422", 2),
    "nv12": ("nv12", 1),
    "nv21": ("nv21", 1),
    **{f"bayer_{cell}8": (f"bayer_{cell}8", 1) for cell in ("rggb", "bggr", "gbrg", "grbg")},
    **{f"bayer_{cell}16": (f"bayer_{cell}16{{}}", 2) for cell in ("rggb", "bggr", "gbrg", "grbg")},
}
IN_PLACE = {"rgb24": "rgb", "rgb0": "rgb", "bgr24": "bgr", "bgr0": "bgr", "gray": "rgb"}
NOT_A_PICTURE_FILE = re.compile(r"depth|h26[45]|hevc|av1|vp[89]", re.IGNORECASE)


def picture_loader(message: Any, kind: str, label: str) -> Callable[[], Picture]:
    """Raises if no message like this one can be read. The loader raises if this one is damaged."""
    if kind == COMPRESSED:
        if NOT_A_PICTURE_FILE.search(message.format):
            raise ObjectnessError(f"{label} has the format {message.format!r:.60}, not JPEG or PNG pictures")
        return lambda: decode_picture(message.data.tobytes(), "a message")
    if message.encoding not in ENCODINGS:
        known = ", ".join(ENCODINGS)
        raise ObjectnessError(f"{label} has the encoding {message.encoding!r:.40}, not one of {known}")
    return functools.partial(_raw_picture, message)


def _raw_picture(image: Any) -> Picture:
    name, pixel_bytes = ENCODINGS[image.encoding]
    if image.step < image.width * pixel_bytes:
        raise ObjectnessError(f"a step of {image.step} bytes is too short for {image.width} pixels")
    # FFmpeg's conversion assumes whole 2x2 cells.
    if name.startswith("bayer") and (image.width % 2 or image.height % 2):
        raise ObjectnessError(f"a Bayer mosaic of {image.width}x{image.height} has an odd side")
    if name in IN_PLACE and 0 < image.height * image.step <= len(image.data):
        shape, strides = (image.height, image.width, pixel_bytes), (image.step, pixel_bytes, 1)
        return Picture.of(np.ndarray(shape, np.uint8, image.data, 0, strides), IN_PLACE[name])
    planes = [(0, image.step)] + [(image.height * image.step, image.step)] * name.startswith("nv")
    pixel_format = name.format("be" if image.is_bigendian else "le")
    return Picture.of(
        frame_from_buffer(
            np.frombuffer(image.data, np.uint8), pixel_format, image.width, image.height, planes
        )
    )


def stamp_of(message: Any) -> int:
    """Its header's, in nanoseconds."""
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
