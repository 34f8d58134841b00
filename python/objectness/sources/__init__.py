"""Where frames come from. Importing this does not import PyAV."""

import os
import pkgutil
import re
from pathlib import Path

from objectness._support.checks import path_text
from objectness._support.names import check_name
from objectness._support.redaction import URL, host_of, redact
from objectness.errors import CONTROL
from objectness.sources.base import Captured, Source, Unavailable
from objectness.sources.images import ImageSequence, read_image, read_picture
from objectness.sources.options import SourceOptions

__all__ = [
    "Captured",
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
    "imagezmq": "objectness.sources.imagezmq:ImageZmq",
    "imagezmq+sub": "objectness.sources.imagezmq:ImageZmq",
}
BAG = "objectness.sources.bag:Bag"
BY_SUFFIX = {".db3": BAG, ".mcap": BAG}
FFMPEG = "objectness.sources.video:Video"


def open_source(location: str | os.PathLike[str], options: SourceOptions | None = None) -> Source:
    """The source at a path, glob, device or URL; `-` is standard input."""
    location = path_text("a source", location, "a path, a URL or a device such as /dev/video0")
    options = options or SourceOptions()
    if url := URL.fullmatch(location):
        kind = BY_SCHEME.get(url[1].lower(), FFMPEG)
    elif options.format:
        kind = FFMPEG
    elif _is_bag_folder(location):
        kind = BAG
    elif os.path.isdir(location) or is_glob(location):  # noqa: PTH112 (Path.is_dir can raise)
        return ImageSequence(location, options)
    else:
        kind = BY_SUFFIX.get(Path(location).suffix.lower(), FFMPEG)
    source: Source = pkgutil.resolve_name(kind)(location, options)
    return source


def default_name(location: str | os.PathLike[str]) -> str:
    """A file's name without its suffix, a folder's name, or a URL's host."""
    location = os.fspath(location)
    if url := URL.fullmatch(location):
        name = (host_of(location) or url[1]).replace(":", "-")
    elif location == "-":
        name = "stdin"
    else:
        path = Path(re.split(r"[*?[]", location)[0] + "_").parent if is_glob(location) else Path(location)
        name = path.resolve().name if os.path.isdir(path) else path.stem  # noqa: PTH112
    return check_name(CONTROL.sub("_", redact(name))[:100] or "source")


def _is_bag_folder(location: str) -> bool:
    described = os.path.isfile(Path(location, "metadata.yaml"))  # noqa: PTH113 (Path.is_file can raise)
    return described and any(any(Path(location).glob(f"*{suffix}*")) for suffix in BY_SUFFIX)


def is_glob(location: str) -> bool:
    return any(sign in location for sign in "*?[") and not os.path.lexists(location)
