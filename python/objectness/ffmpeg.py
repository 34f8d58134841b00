"""Opening input with PyAV, which is imported late: loaded before OpenCV, it makes `cv2.imshow` hang."""

from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

from objectness._core import MAX_PIXELS

if TYPE_CHECKING:
    from av.container import InputContainer

# FFmpeg applies its limit to padded buffers, so it gets some slack and Picture gives the exact verdict.
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS + MAX_PIXELS // 4)}


def open_input(file: str | IO[bytes], options: Mapping[str, str], **arguments: Any) -> "InputContainer":
    import av

    # Older versions refuse a file whose title is not UTF-8, unless told otherwise.
    if int(av.__version__.partition(".")[0]) < 19:
        arguments["metadata_errors"] = "replace"
    # Probing decodes too, so the limits go to the streams as well as the container.
    container: InputContainer = av.open(file, "r", options={**DECODER_LIMITS, **options}, **arguments)
    return container
