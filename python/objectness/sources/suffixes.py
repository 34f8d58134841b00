"""The files that count as images and as videos when a folder is searched."""

import mimetypes
import re
from collections.abc import Collection
from pathlib import Path

from objectness._support.logs import log
from objectness.media.stills import is_picture

IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".exr", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".qoi", ".tif", ".tiff", ".webp"),
}
VIDEO_SUFFIX = re.compile(
    r"\.(h?26[45]|3g[p2]|asf|avi|dav|dv|flv|gif|hevc|ivf|m2ts|m[24]v|mjpe?g|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts"
    r"|vob|webm|wmv|y4m)",
    re.IGNORECASE,
)


def is_image(path: Path) -> bool:
    """By its suffix or, if that says nothing, by its first bytes."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if VIDEO_SUFFIX.fullmatch(path.suffix) and path.suffix.lower() != ".gif":
        return False
    named = mimetypes.types_map.get(path.suffix.lower(), "image/")
    return named.startswith(("image/", "application/octet-stream")) and is_picture(path)


def report_left_out(paths: Collection[Path], wanted: str) -> None:
    if paths:
        suffixes = " ".join(sorted({path.suffix.lower() or "(none)" for path in paths})[:10])
        log.warning("left out %d files that are not %s: %s", len(paths), wanted, suffixes)
