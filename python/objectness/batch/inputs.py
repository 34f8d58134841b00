"""Finding the files of a batch."""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from objectness._support.files import read_file
from objectness._support.redaction import URL, redact
from objectness.errors import ObjectnessError
from objectness.sources import is_glob
from objectness.sources.images import natural_order, printable
from objectness.sources.suffixes import VIDEO_SUFFIX, is_image, report_left_out

LIST_SUFFIXES = {".txt", ".lst", ".list"}
MAX_LIST_BYTES = 1 << 30


class Input(NamedTuple):
    path: Path
    """Absolute, so that it means the same to a later run and to another machine."""
    source: str
    size: int
    modified: int

    @property
    def file(self) -> str:
        return printable(str(self.path))

    @property
    def is_image(self) -> bool:
        return not VIDEO_SUFFIX.fullmatch(self.path.suffix) and is_image(self.path)


def find_inputs(locations: Sequence[str]) -> tuple[list[Input], list[str]]:
    """The files, each once, and what is wrong with those that cannot be read."""
    finder = _Finder()
    for location in locations:
        if Path(location).suffix.lower() in LIST_SUFFIXES and not os.path.isdir(location):  # noqa: PTH112
            for entry in _entries(location):
                finder.add(entry, Path(location).parent)
        else:
            finder.add(location, Path())
    report_left_out(finder.passed_over, "videos or images")
    if not finder.inputs:
        raise ObjectnessError(
            finder.faults[0] if finder.faults else "there are no videos or images to work on"
        )
    return list(finder.inputs.values()), finder.faults


def _entries(location: str) -> Iterator[str]:
    # Not decoded as UTF-8: a name on disk can be any bytes.
    data = read_file(location, MAX_LIST_BYTES)
    if b"\0" in data:
        raise ObjectnessError(f"{location} is not UTF-8 text: save it as UTF-8")
    for line in data.splitlines():
        entry = os.fsdecode(line).lstrip("\ufeff").strip()
        if entry and not entry.startswith("#"):
            yield entry[1:-1] if entry[0] == entry[-1] == '"' else entry


class _Finder:
    def __init__(self) -> None:
        self.inputs: dict[Path, Input] = {}
        self.faults: list[str] = []
        self.passed_over: list[Path] = []

    def add(self, location: str, base: Path) -> None:
        # Not resolved: a link keeps its own name.
        path = Path(os.path.abspath(base / os.path.expanduser(location)))  # noqa: PTH100, PTH111
        if URL.fullmatch(location):
            self.faults.append(f"{redact(location)} is not a file: use `stream` for URLs")
        elif os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            self._add_media(list(self._walk(path)), path)
        elif is_glob(location) and not os.path.lexists(path):
            names = glob.glob(os.path.expanduser(location), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
            matches = [Path(os.path.abspath(base / name)) for name in names]  # noqa: PTH100
            if matches:
                root = Path(os.path.commonpath([match.parent for match in matches]))
                self._add_media([match for match in matches if not match.is_dir()], root)
            else:
                self.faults.append(f"{redact(location)} is not a file, and matches none")
        else:
            self._add_file(path, path.stem)

    def _walk(self, folder: Path) -> Iterator[Path]:
        seen: set[str] = set()
        for parent, folders, files in os.walk(folder, onerror=self._unreadable, followlinks=True):
            # A link can lead in a circle.
            if (real := os.path.realpath(parent)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (Path(parent, name) for name in files if not name.startswith("."))

    def _add_media(self, paths: list[Path], root: Path) -> None:
        for path in sorted(paths, key=natural_order):
            if VIDEO_SUFFIX.fullmatch(suffix := path.suffix.lower()) or is_image(path):
                self._add_file(path, str(path.relative_to(root).with_suffix("")))
            elif suffix != ".parquet":
                self.passed_over.append(path)

    def _add_file(self, path: Path, source: str) -> None:
        try:
            about = path.stat()
        except OSError as error:
            self._unreadable(error)
            return
        if stat.S_ISREG(about.st_mode):
            self.inputs.setdefault(path, Input(path, printable(source), about.st_size, about.st_mtime_ns))
        else:
            self.faults.append(f"{path} is not a regular file")

    def _unreadable(self, error: OSError) -> None:
        self.faults.append(f"cannot read {redact(str(error.filename))}: {error.strerror}")
