"""What differs between PyAV's versions. It is imported late: before OpenCV, it makes `cv2.imshow` hang."""

import io
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from objectness._core import MAX_PIXELS

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

# FFmpeg applies its limit to padded buffers, so it gets some slack and Picture gives the exact verdict.
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS + MAX_PIXELS // 4)}
_EXIF_SIDE_DATA = 31


def open_input(file: str | io.IOBase, options: Mapping[str, str], **arguments: Any) -> "InputContainer":
    import av

    # Older versions refuse a file whose title is not UTF-8, unless told otherwise.
    if _before_19():
        arguments["metadata_errors"] = "replace"
    # Probing decodes too, so the limits go to the streams as well as the container.
    container = av.open(file, "r", options={**DECODER_LIMITS, **options}, **arguments)
    assert isinstance(container, av.container.InputContainer)
    return container


def display_matrix(frame: "VideoFrame") -> bytes | None:
    """Nine 32-bit numbers that say how to turn and mirror the frame; `frame.rotation` loses the mirroring."""
    matrix = (_stand_in(frame) if _before_19() else frame).side_data.get("DISPLAYMATRIX")
    return None if matrix is None else bytes(matrix)


def _stand_in(frame: "VideoFrame") -> "VideoFrame":
    """One pixel with the frame's side data, less its EXIF.

    Before PyAV 19, `side_data` raises at EXIF, and ties its frame into a cycle that holds the pixels until
    the next collection.
    """
    from av.filter import Graph

    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)),
        graph.add("crop", "1:1:exact=1"),
        graph.add("sidedata", f"mode=delete:type={_EXIF_SIDE_DATA}"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    pixel = graph.vpull()
    # Copies the pixel, and so lets go of the frame's buffers.
    pixel.make_writable()
    return pixel


def _before_19() -> bool:
    import av

    return int(av.__version__.partition(".")[0]) < 19
