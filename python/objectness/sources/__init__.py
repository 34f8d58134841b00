"""Where frames come from. Importing this does not import PyAV."""

import contextlib
import io
import os
import pkgutil
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias
from urllib.parse import unquote

from objectness._support.checks import path_text
from objectness._support.names import check_name
from objectness._support.redaction import URL, host_of, redact
from objectness.errors import CONTROL
from objectness.sources.arrays import Arrays, Capture
from objectness.sources.base import Captured, Refused, Source, Unavailable
from objectness.sources.images import ImageSequence, Still, read_image, read_picture
from objectness.sources.options import SourceOptions
from objectness.sources.suffixes import is_image

__all__ = [
    "Captured",
    "Location",
    "Refused",
    "Source",
    "SourceOptions",
    "Unavailable",
    "default_name",
    "is_glob",
    "open_source",
    "read_image",
    "read_picture",
]

# Kinds of source as "module:Class", imported on use. FFmpeg gets whatever is not listed.
BY_SCHEME = {
    "http": "objectness.sources.web:Web",
    "https": "objectness.sources.web:Web",
    "ros2": "objectness.sources.ros2:Ros2",
    "imagezmq": "objectness.sources.imagezmq:ImageZmq",
    "imagezmq+sub": "objectness.sources.imagezmq:ImageZmq",
}
BAG = "objectness.sources.bag:Bag"
BY_SUFFIX = {".bag": BAG, ".db3": BAG, ".mcap": BAG, ".m3u8": "objectness.sources.segmented:Segmented"}
MAX_CAMERAS = 1000
ROS_1_OPENING = b"#ROSBAG"
FFMPEG = "objectness.sources.video:Video"


class VideoCapture(Protocol):
    def isOpened(self) -> bool: ...


Location: TypeAlias = str | os.PathLike[str] | int | VideoCapture | Iterable[Any]


def open_source(location: Location, options: SourceOptions | None = None) -> Source:
    """A path, glob, device or URL, `-` for standard input, a camera's number, a capture or an iterable."""
    options = options or SourceOptions()
    if own := _own_kind(location):
        return own(location, options)  # type: ignore[arg-type]
    location = _as_text(location)
    if url := URL.fullmatch(location):
        kind = BY_SCHEME.get(url[1].lower(), FFMPEG)
    elif options.format:
        kind = FFMPEG
    elif _is_bag(location):
        kind = BAG
    elif os.path.isdir(location) or is_glob(location):  # noqa: PTH112 (Path.is_dir can raise)
        return ImageSequence(location, options)
    elif os.path.isfile(location) and not location.lower().endswith(".gif") and is_image(Path(location)):  # noqa: PTH113
        return Still(location, options)
    else:
        kind = BY_SUFFIX.get(Path(location).suffix.lower(), FFMPEG)
    source: Source = pkgutil.resolve_name(kind)(location, options)
    return source


def default_name(location: Location) -> str:
    """A file's name without its suffix, a folder's name, a URL's host, or a topic."""
    if own := _own_kind(location):
        return own.__name__.lower()
    location = _as_text(location)
    if (url := URL.fullmatch(location)) and url[1].lower() == "ros2":
        name = url[2].strip("/~").replace("/", "_")
    elif url:
        name = (host_of(location) or url[1]).replace(":", "-")
    elif location == "-":
        name = "stdin"
    else:
        path = Path(re.split(r"[*?[]", location)[0] + "_").parent if is_glob(location) else Path(location)
        name = path.resolve().name if os.path.isdir(path) else path.stem  # noqa: PTH112
        name = name if os.path.lexists(path) else redact(name)
    return check_name(CONTROL.sub("_", name)[:100] or "source")


def _own_kind(location: Any) -> type[Arrays | Capture] | None:
    if hasattr(location, "isOpened"):
        return Capture
    is_name = isinstance(location, str | bytes | os.PathLike | Mapping | io.IOBase)
    return Arrays if isinstance(location, Iterable) and not is_name else None


def _as_text(location: Location) -> str:
    if type(location) is int and 0 <= location < MAX_CAMERAS:
        return str(location)
    text = path_text(
        "a source",
        location,
        "a path, a URL or a device such as /dev/video0, a capture, or an iterable of arrays",
    )
    if (url := URL.fullmatch(text)) and url[1].lower() == "file":
        path = url[2].removeprefix("localhost")
        # FFmpeg takes the rest as it stands, and other programs escape it.
        return path if os.path.lexists(path) else unquote(path, errors="surrogateescape")
    return text


def _is_bag(location: str) -> bool:
    """A ROS 1 bag under any name, or a folder of ROS 2's parts, whether or not its metadata has survived."""
    path = Path(location)
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(ROS_1_OPENING)) == ROS_1_OPENING
        part = "*" if (path / "metadata.yaml").is_file() else "*_[0-9]*"
        return any(any(path.glob(f"{part}{suffix}*")) for suffix in (".db3", ".mcap"))
    return False


def is_glob(location: str) -> bool:
    return any(sign in location for sign in "*?[") and not os.path.lexists(location)
