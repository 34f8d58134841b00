"""Image files, alone or as a sequence."""

import functools
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import NDArray

from objectness._support.files import read_file
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.media.stills import decode_picture, is_picture
from objectness.sources.base import Captured, Source
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIX, is_image, report_left_out

MAX_FILE_BYTES = 1 << 30


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as an upright RGB array."""
    return read_picture(path).to_ndarray()


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """An image file as decoded, which a `Proposer` reads without converting it."""
    return decode_picture(read_file(path, MAX_FILE_BYTES), redact(os.fspath(path)))


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """Sorts `2.jpg` before `10.jpg`."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(path)


def printable(name: str) -> str:
    """A file name that can be written as UTF-8, and stays apart from others, whatever its bytes."""
    return os.fsencode(name).decode(errors="backslashreplace")


class Still(Source):
    stills, length = True, 1

    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label, self.live = redact(location), bool(options.live)
        self.period = 1 / (options.fps or DEFAULT_FPS)
        self._path = Path(location)
        self.report_unused(options.input_options)
        # A bad one is refused now. A good one is not kept, since a pipeline can have a thousand.
        if not is_picture(self._path):
            read_picture(location)

    def files(self) -> list[Path]:
        return [self._path]

    def read(self, stop: Event) -> Iterator[Captured]:
        yield Captured(read_picture(self._path), 0.0)


class ImageSequence(Source):
    """The images in a folder, or those that a glob matches, in natural order."""

    stills = True

    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label = redact(location)
        self.live = bool(options.live)
        self.period = 1 / (options.fps or DEFAULT_FPS)
        self.report_unused(options.input_options)
        folder = os.path.isdir(location)  # noqa: PTH112 (Path.is_dir can raise)
        pattern = f"{glob.escape(location)}/*" if folder else location
        found = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 (it may be absolute)
        self._paths = sorted(filter(is_image, found), key=natural_order)
        self.length = len(self._paths)
        if not self._paths and any(VIDEO_SUFFIX.fullmatch(path.suffix) for path in found):
            raise ObjectnessError(
                f"{self.label} has videos, not images: name each as a source, or use `batch`"
            )
        if not self._paths:
            suffixes = " ".join(sorted(IMAGE_SUFFIXES))
            verb = "holds" if folder else "is not a file, and matches"
            raise ObjectnessError(f"{self.label} {verb} no images ({suffixes})")
        report_left_out([p for p in set(found).difference(self._paths) if not p.is_dir()], "images")
        self._root = os.path.commonpath([path.parent for path in self._paths])

    def files(self) -> list[Path]:
        return self._paths

    def read(self, stop: Event) -> Iterator[Captured]:
        for path in self._paths:
            name = printable(str(path.relative_to(self._root)))
            yield Captured(functools.partial(read_picture, path), file=name)
