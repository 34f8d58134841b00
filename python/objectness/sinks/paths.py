"""The files of one output: their names, their numbered neighbours, and whether they can be written."""

import contextlib
import errno
import glob
import os
import re
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from objectness._support.checks import StrPath

SOURCE, TIME = "{source}", "{time}"
TIME_FORMAT, TIME_PATTERN = "%Y%m%dT%H%M%SZ", r"\d{8}T\d{6}Z"
Identity = tuple[int, int]


def for_source(path: str, source: str) -> str:
    # A name can come from the bus, so it must neither lead out of the folder nor act as a placeholder.
    return path.replace(SOURCE, re.sub(r"[/\\]|^\.|{(?=time})", "_", source))


def at_this_time(path: str) -> Path:
    return Path(path.replace(TIME, time.strftime(TIME_FORMAT, time.gmtime())))


def is_pipe(path: str) -> bool:
    """Or a device: whatever exists and is no regular file."""
    with contextlib.suppress(OSError, ValueError):
        return not stat.S_ISREG(os.stat(path).st_mode)  # noqa: PTH116
    return False


def identities(files: Iterable[StrPath | int]) -> set[Identity]:
    """The same for every name and link of a file. A folder stands for the files in it."""
    found = set()
    for file in files:
        with contextlib.suppress(OSError, ValueError):
            about = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
            inside = [each.stat() for each in os.scandir(file)] if stat.S_ISDIR(about.st_mode) else []
            found |= {(each.st_dev, each.st_ino) for each in (about, *inside)}
    return found


def series(path: str) -> dict[Path, int]:
    """The files that `path` has stood for, at any time, each with its number."""
    stem, suffix = os.path.splitext(Path(path))  # noqa: PTH122 (the stem keeps its folders)
    pieces = stem.split(TIME)
    pattern = re.compile(TIME_PATTERN.join(map(re.escape, pieces)) + r"(?:_(\d{4,}))?" + re.escape(suffix))
    found = map(pattern.fullmatch, glob.glob("*".join(map(glob.escape, pieces)) + "*"))  # noqa: PTH207
    return {Path(each[0]): int(each[1] or 1) for each in found if each}


def neighbours(path: Path) -> Iterable[Path]:
    """The names that follow the last of its series."""
    number = max(series(str(path)).values(), default=1)
    while True:
        number += 1
        yield path.with_stem(f"{path.stem}_{number:04}")


def check_writable(path: Path, *, making_folders: bool) -> None:
    """Raises an OSError if it is not. It leaves the disk as it was."""
    if making_folders:
        path = next((p for p in (path, *path.parents) if p.parent.exists()), path)
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if path.exists():
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    else:
        # A link may lead to a file that is yet to be made.
        (target := Path(os.path.realpath(path))).touch(exist_ok=False)
        target.unlink()
