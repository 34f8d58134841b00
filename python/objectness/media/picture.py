"""Arrays and decoded frames, described so that the core can read their pixels in place."""

import struct
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objectness import _core
from objectness._support.checks import one_of
from objectness.errors import ObjectnessError
from objectness.media.deep import Span
from objectness.media.ffmpeg import display_matrix

if TYPE_CHECKING:
    from av import VideoFrame


class Orientation(NamedTuple):
    """How to stand a stored picture upright: the flips first, then the transposition."""

    flip_x: bool = False
    flip_y: bool = False
    transpose: bool = False


Image: TypeAlias = "NDArray[Any] | VideoFrame | Picture"
Channels: TypeAlias = tuple[int | None, int | None, int | None]
"""For each of a picture's three channels, its byte within a layer's pixel."""
Layer: TypeAlias = tuple[NDArray[np.uint8], Channels]
YuvMatrix: TypeAlias = tuple[float, float, bool]
"""The shares of red and of blue in luma, and whether the range is full."""
Pixels: TypeAlias = tuple[list[Layer], YuvMatrix | None, Orientation]

_AS_STORED = Orientation()
_GREY: Channels = (0, 0, 0)
_ORDERS: dict[str, Channels] = {"rgb": (0, 1, 2), "bgr": (2, 1, 0)}
_SEPARATE: tuple[Channels, ...] = ((0, None, None), (None, 0, None), (None, None, 0))
_WIDEST_PIXEL = 16  # Past this many bytes from pixel to pixel, a copy is quicker than reading the gaps.

# The formats read in place: for each plane, the bytes of a pixel and the channels in them.
_PLANAR = tuple((1, channels) for channels in _SEPARATE)
_YUV_FORMATS: dict[str, tuple[tuple[int, Channels], ...]] = {
    **{f"{family}{sampling}p": _PLANAR for family in ("yuv", "yuvj") for sampling in (420, 422, 444)},
    "nv12": (_PLANAR[0], (2, (None, 0, 1))),
    "nv21": (_PLANAR[0], (2, (None, 1, 0))),
}
_RGB_FORMATS: dict[str, tuple[tuple[int, Channels], ...]] = {
    "rgb24": ((3, _ORDERS["rgb"]),),
    "bgr24": ((3, _ORDERS["bgr"]),),
    "rgb0": ((4, _ORDERS["rgb"]),),
    "bgr0": ((4, _ORDERS["bgr"]),),
}
# By FFmpeg's AVColorSpace: BT.709, FCC, SMPTE 240M and both BT.2020s. Untagged means BT.601.
_LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.3, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}
_BT601 = (0.299, 0.114)
_FULL_RANGE = 2
# Grey shows both black and white things, where a cut-out has no background of its own.
_BACKDROP = 0.5


def orientation_of(frame: "VideoFrame") -> Orientation | None:
    """What the frame's display matrix says, to the nearest quarter turn; None if it has none."""
    matrix = display_matrix(frame)
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", matrix)
    return Orientation(b < 0, c < 0, True) if abs(b) > abs(a) else Orientation(a < 0, d < 0, False)


class Picture:
    """A view of an image's pixels, with its upright `width` and `height`."""

    __slots__ = ("deep", "height", "pixel_aspect", "pixels", "width")

    def __init__(self, layers: list[Layer], yuv: YuvMatrix | None, orientation: Orientation) -> None:
        self.pixels: Pixels = (layers, yuv, orientation)
        self.deep: tuple[NDArray[Any], Span] | None = None
        """Of a picture with more than eight bits: its values in RGB order, and how they were stretched."""
        self.pixel_aspect = 1.0
        """An upright pixel's width over its height, when it is shown."""
        rows, columns, _ = layers[0][0].shape
        self.width: int = rows if orientation.transpose else columns
        self.height: int = columns if orientation.transpose else rows

    @staticmethod
    def of(image: Image, channel_order: str = "rgb", orientation: Orientation | None = None) -> "Picture":
        """Wraps an array or an `av.VideoFrame`, copying only layouts that the core cannot read."""
        if isinstance(image, np.ndarray):
            if image.dtype == np.uint8:
                return Picture(_array_layers(image, channel_order), None, orientation or _AS_STORED)
            if image.dtype.kind not in "iuf":
                raise ObjectnessError(
                    f"the image's dtype must be a whole or floating-point number, not {image.dtype}"
                )
            values = _checked(image, channel_order)[..., :3][..., :: -1 if channel_order == "bgr" else 1]
            return Picture.stretched(values, Span.of(values), orientation or _AS_STORED)
        if isinstance(image, Picture):
            return image
        # Whoever has a frame has imported av; nobody else should pay for that.
        if "av" in sys.modules and isinstance(image, sys.modules["av"].VideoFrame):
            _check_size(image.width, image.height)
            orientation = orientation or orientation_of(image) or _AS_STORED
            if (found := _frame_layers(image)) is not None:
                return Picture(*found, orientation)
            return Picture.of(_converted(image), orientation=orientation)
        raise ObjectnessError(
            f"an image must be a NumPy array or an av.VideoFrame, not {type(image).__name__}"
        )

    @staticmethod
    def stretched(values: NDArray[Any], span: Span, orientation: Orientation) -> "Picture":
        picture = Picture(_array_layers(span.stretch(values), "rgb"), None, orientation)
        picture.deep = values, span
        return picture

    def to_ndarray(self, size: int | None = None) -> NDArray[np.uint8]:
        """Upright RGB, HxWx3, shrunk if its longer side is over `size`."""
        longest = max(self.width, self.height)
        return _core.to_rgb(self.pixels, min(size or longest, longest))

    def in_order(self, channel_order: str) -> "Picture":
        """A picture whose arrays have their channels in this order."""
        if one_of("channel_order", channel_order, _ORDERS) == "rgb":
            return self
        layers, yuv, orientation = self.pixels
        if yuv is None:
            return Picture([(layer, channels[::-1]) for layer, channels in layers], None, orientation)
        # U and V trade places, and with them blue and red.
        swapped: list[Layer] = [(layer, (y, v, u)) for layer, (y, u, v) in layers]
        return Picture(swapped, (yuv[1], yuv[0], yuv[2]), orientation)

    def resized(self, width: int, height: int) -> NDArray[np.uint8]:
        """Upright RGB at exactly this size."""
        return _core.resize(self.pixels, width, height)


def _check_size(width: int, height: int) -> None:
    if width * height > _core.MAX_PIXELS:
        raise ObjectnessError(f"the image is {width}x{height}, over the limit of {_core.MAX_PIXELS} pixels")
    if width * height == 0:
        raise ObjectnessError(f"the image is empty ({width}x{height})")


def over_backdrop(rgba: NDArray[Any]) -> NDArray[Any]:
    """RGB in which transparent pixels hide what is under them."""
    top = 1 if rgba.dtype.kind == "f" else np.iinfo(rgba.dtype).max
    if rgba[..., 3].min() >= top:
        return rgba[..., :3]
    opacity = rgba[..., 3:].astype(np.float32) / top
    return np.asarray(_BACKDROP * top + opacity * (rgba[..., :3] - np.float32(_BACKDROP * top)), rgba.dtype)


def _checked(image: NDArray[Any], channel_order: str) -> NDArray[Any]:
    """With three axes."""
    one_of("channel_order", channel_order, _ORDERS)
    if image.ndim == 2:
        image = image[:, :, None]
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4):
        raise ObjectnessError(f"the image's shape must be HxW, HxWx3 or HxWx4, not {image.shape}")
    _check_size(image.shape[1], image.shape[0])
    return image


def _array_layers(image: NDArray[np.uint8], channel_order: str) -> list[Layer]:
    image = _checked(image, channel_order)
    depth = image.shape[2]
    channels = _GREY if depth == 1 else _ORDERS[channel_order]
    row, pixel, channel = image.strides
    if row > 0 and depth <= pixel <= _WIDEST_PIXEL and (channel == 1 or depth == 1):
        return [(image, channels)]
    if row > 0 and depth <= pixel <= _WIDEST_PIXEL and channel == -1:  # as in bgr[..., ::-1]
        return [(image[:, :, 2::-1], channels[::-1])]
    if row > 0 and pixel == 1:  # as in chw.transpose(1, 2, 0)
        return [(image[:, :, source, None], alone) for source, alone in zip(channels, _SEPARATE, strict=True)]
    return [(np.ascontiguousarray(image), channels)]


def _frame_layers(frame: "VideoFrame") -> tuple[list[Layer], YuvMatrix | None] | None:
    """None unless the core can read it in place."""
    name = frame.format.name
    planes: tuple[Any, ...] = frame.planes  # They are buffers, which their stubs omit.
    layout = _YUV_FORMATS.get(name) or _RGB_FORMATS.get(name)
    if layout is None or planes[0].line_size < 0:
        return None
    layers: list[Layer] = [
        (
            np.ndarray((plane.height, plane.width, step), np.uint8, plane, 0, (plane.line_size, step, 1)),
            channels,
        )
        for plane, (step, channels) in zip(planes, layout, strict=True)
    ]
    if name in _RGB_FORMATS:
        return layers, None
    full_range = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    return layers, (*_LUMA_SHARES.get(frame.colorspace, _BT601), full_range)


def _converted(frame: "VideoFrame") -> "NDArray[Any] | VideoFrame":
    import av

    try:
        pixels = frame.format
        bits, parts = pixels.components[0].bits, len(pixels.components)
        if pixels.has_palette or any(part.is_alpha for part in pixels.components):
            return over_backdrop(frame.to_ndarray(format="rgba64le" if bits > 8 else "rgba"))
        if bits > 8 and pixels.name.startswith(("grayf32", "gbrpf32")):
            return frame.to_ndarray()
        if bits > 8 and (parts == 1 or pixels.is_rgb or pixels.is_bayer):
            return frame.to_ndarray(format="gray16le" if parts == 1 else "rgb48le")
        if pixels.is_rgb or parts < 3 or pixels.name in _YUV_FORMATS:
            return frame.to_ndarray(format="rgb24")
        # Deep or packed YUV: repacking costs a fraction of FFmpeg's conversion to RGB.
        sampling = 420 if pixels.chroma_height(2) == 1 else 422 if pixels.chroma_width(2) == 1 else 444
        return frame.reformat(format=f"yuv{sampling}p")
    except (av.FFmpegError, ValueError) as error:
        raise ObjectnessError(f"cannot convert a frame in the format {frame.format.name}: {error}") from None
