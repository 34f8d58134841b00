"""Single pictures to and from the bytes of an image file. Pillow is imported late, to keep start-up short."""

import contextlib
import functools
import io
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from objectness._core import MAX_PIXELS
from objectness.errors import ObjectnessError
from objectness.media.ffmpeg import open_input
from objectness.media.kinds import kind_of
from objectness.media.picture import Orientation, Picture, over_backdrop

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# The bytes can come from the network: no reader that runs another program, and no playlist that opens files.
FORMATS = (
    "JPEG",
    "PNG",
    "WEBP",
    "TIFF",
    "BMP",
    "GIF",
    "PPM",
    "AVIF",
    "JPEG2000",
    "QOI",
    "ICO",
    "PSD",
    "HEIF",
)
SELF_CONTAINED = {"protocol_whitelist": "none"}
JPEG_QUALITY = 85
_ORIENTATION, _BITS_A_SAMPLE, _TILE_WIDTH = 274, 258, 322
# By EXIF's number, from 1.
_TURNS = [Orientation(bool(x), bool(y), number > 3) for number, (x, y) in enumerate(
    [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (0, 1), (1, 1), (1, 0)]
)]  # fmt: skip


def decode_picture(data: bytes, label: str) -> Picture:
    """The contents of an image file; `label` names it in errors."""
    from PIL import ImageOps

    if (image := _open(io.BytesIO(data), label)) is None:
        return _through_ffmpeg(data, label)
    with image:
        if _has_deep_colour(image):
            return _deep_colour(image, data, label)
        try:
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
        except Exception as error:  # Damage surfaces as any error of the readers.
            how = "is cut short" if "truncated" in str(error).lower() else "is damaged"
            raise ObjectnessError(f"{label} {how}: {error}") from None
        if image.has_transparency_data and not image.mode.startswith(("I", "F")):
            return Picture.of(over_backdrop(np.asarray(image.convert("RGBA"))))
        direct = image.mode in ("RGB", "L", "F") or image.mode.startswith("I")
        return Picture.of(np.asarray(image if direct else image.convert("RGB")))


def stored_size(path: Path) -> tuple[tuple[int, int], Orientation]:
    """An image file's width and height as stored, and how it is stood upright; mostly from its header."""
    with path.open("rb") as file:
        if (image := _open(file, str(path))) is None:
            picture = _through_ffmpeg(path.read_bytes(), str(path))
            return (picture.width, picture.height), Orientation()
        turn = 1
        # Pillow gives a TIFF's size upright, and would decode a PNG to look for EXIF at its end.
        with contextlib.suppress(Exception):
            if image.format != "TIFF" and "exif" in image.info:
                turn = image.getexif().get(_ORIENTATION, 1)
        return image.size, _TURNS[turn - 1 if turn in range(1, 9) else 0]


def is_picture(path: Path) -> bool:
    with contextlib.suppress(OSError, ObjectnessError):
        if path.is_file():
            with path.open("rb") as file:
                return _open(file, str(path)) is not None
    return False


def encode_picture(rgb: NDArray[np.uint8], kind: Literal["jpeg", "png"]) -> bytes:
    from PIL import Image

    Image.fromarray(rgb).save(file := io.BytesIO(), kind, quality=JPEG_QUALITY, compress_level=3)
    return file.getvalue()


def _open(file: IO[bytes], label: str) -> "ImageFile | None":
    """None if Pillow does not know the format."""
    from PIL import Image, UnidentifiedImageError

    for formats in (lambda: FORMATS[:-1], _with_heif):
        try:
            image = Image.open(file, formats=formats())
        except UnidentifiedImageError:
            continue
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            break
        except Exception as error:
            raise ObjectnessError(f"{label} is damaged or cut short: {error}") from None
        if image.width * image.height > MAX_PIXELS:
            break
        return image
    else:
        return None
    raise ObjectnessError(f"{label} has over {MAX_PIXELS:,} pixels")


@functools.cache
def _with_heif() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    return FORMATS[-1:]


def _has_deep_colour(image: "ImageFile") -> bool:
    """Pillow keeps only the top eight bits of such a picture, and a narrow range lies in the rest."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_BITS_A_SAMPLE, 8)) > 8)
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in image.tile)


def _deep_colour(image: "ImageFile", data: bytes, label: str) -> Picture:
    # FFmpeg would give a tiled TIFF as black.
    if image.format == "TIFF" and _TILE_WIDTH in image.getexif():
        raise ObjectnessError(
            f"{label} is a tiled TIFF with 16-bit colour, which cannot be read: save it in strips"
        )
    return _through_ffmpeg(data, label, trusted=True)


def _through_ffmpeg(data: bytes, label: str, *, trusted: bool = False) -> Picture:
    """For OpenEXR, DPX and the other formats that only FFmpeg reads."""
    import av

    kind = kind_of(data)
    pillow_knows_best = kind and kind.suffix in (".tif", ".tiff", ".jpg", ".jpeg", ".jfif", ".png")
    if trusted or not pillow_knows_best:
        with (
            contextlib.suppress(av.FFmpegError, OSError, IndexError, StopIteration),
            open_input(io.BytesIO(data), SELF_CONTAINED) as container,
        ):
            # That format finds a JPEG inside any file.
            if container.format.name != "mjpeg":
                return Picture.of(next(container.decode(video=0)))
    if kind is None:
        raise ObjectnessError(f"{label} is not an image, or is damaged")
    if trusted or kind.suffix in (".jpg", ".jpeg", ".jfif", ".png"):
        raise ObjectnessError(f"{label} is damaged or cut short")
    raise ObjectnessError(f"{label} is not an image that can be read here: it is of the kind {kind.name!r}")
