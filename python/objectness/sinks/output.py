"""One `--output`: the care that every kind of sink needs."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from objectness._support.checks import path_text
from objectness._support.files import write_error
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.sinks.base import Sink
from objectness.sinks.kinds import STANDARD_OUTPUT, kind_of
from objectness.sinks.options import WriteOptions

PLACEHOLDER = "{source}"
# A write to a pipe that nobody reads never returns, and must not keep the process from stopping.
STUCK_PIPE_SECONDS = 0.1


class Output:
    """Writes frames to `path` in the format of its suffix; with `{source}` in it, to a file per source.

    Building one only checks; files are made by `open`, or at their first frame. `sources` are the names
    to come, if known. `inputs` are files that must survive. `options` are the fields of
    `WriteOptions`. Any thread may write.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        sources: Sequence[str] = (),
        inputs: Sequence[str] = (),
        has_pixels: bool = True,
        **options: Any,
    ) -> None:
        given = WriteOptions(**options)
        self.path = path_text("an output", path)
        self._kind = kind_of(self.path)
        self._overwrite = given.overwrite
        self._arguments = (given.draw,) if getattr(self._kind, "draws", False) else ()
        self._one_source = getattr(self._kind, "one_source", False)
        self._owners: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._runs: dict[str, str | None] = {}
        self._sinks: dict[str, Sink] = {}
        self._lock = threading.Lock()
        self._closed = False
        if getattr(self._kind, "needs_pixels", False) and not has_pixels:
            raise ObjectnessError(f"{self.path} needs pixels, which the bus does not carry: use `stream`")
        planned = [self._path_for(name) for name in sources] if sources else [self.path]
        for target in set(planned) - {STANDARD_OUTPUT}:
            if os.path.isfile(target):  # noqa: PTH113 (Path.is_file can raise)
                if any(_is_read_as(Path(target), location) for location in inputs):
                    raise ObjectnessError(f"{target} is an input too: choose another output")
                self._check_may_replace(target)

    def __enter__(self) -> "Output":
        self.open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open(self) -> None:
        """Makes the file now, so that a path that cannot be written fails before any work is done."""
        if PLACEHOLDER not in self.path:
            self._sink_at(self.path)

    def write(self, frame: Frame) -> None:
        with self._lock:
            if self._closed:
                return
            path = self._paths.get(frame.source) or self._path_for(frame.source)
            if self._one_source and self._runs.setdefault(path, frame.run) != frame.run:
                raise ObjectnessError(f"{frame.source} has restarted, and {path} can hold only one run of it")
            sink = self._sinks.get(path) or self._sink_at(path)
            with _writing(path):
                sink.write(frame)

    def finish(self, source: str) -> None:
        """Closes the source's own file, if it has one."""
        if PLACEHOLDER in self.path:
            with self._lock:
                path = self._paths.get(source, "")
                if (sink := self._sinks.pop(path, None)) is not None:
                    _close(path, sink)

    def close(self) -> None:
        self._closed = True
        is_file = self.path != STANDARD_OUTPUT and os.path.isfile(self.path)  # noqa: PTH113
        on_disk = PLACEHOLDER in self.path or is_file
        if not self._lock.acquire(timeout=-1 if on_disk else STUCK_PIPE_SECONDS):
            return
        with contextlib.ExitStack() as closing:
            closing.callback(self._lock.release)
            while self._sinks:
                closing.callback(_close, *self._sinks.popitem())

    def _path_for(self, source: str) -> str:
        # A name can come from the bus, so it must not lead out of the folder.
        path = self.path.replace(PLACEHOLDER, re.sub(r"[/\\]|^\.", "_", source))
        owner = self._owners.setdefault(path, source)
        if owner != source and PLACEHOLDER in self.path:
            raise ObjectnessError(f"the sources {owner} and {source} would both be written to {path}")
        if owner != source and self._one_source:
            raise ObjectnessError(f"{path} can hold only one source: put {PLACEHOLDER} in its name")
        self._paths[source] = path
        return path

    def _check_may_replace(self, path: str) -> None:
        if not self._overwrite:
            raise ObjectnessError(f"{path} exists: give --overwrite to replace it")

    def _sink_at(self, path: str) -> Sink:
        with _writing(path):
            created = path != STANDARD_OUTPUT and self._claim(Path(path))
            try:
                sink = self._sinks[path] = self._kind(Path(path), *self._arguments)
            except BaseException:
                if created:
                    Path(path).unlink()
                raise
        return sink

    def _claim(self, path: Path) -> bool:
        if PLACEHOLDER in self.path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if path.is_file():
                self._check_may_replace(str(path))
            return False
        return True


def _is_read_as(target: Path, location: str) -> bool:
    """Whether the file is that source, or one of the pictures or recordings in that folder."""
    if not os.path.exists(location):  # noqa: PTH110 (Path.exists can raise)
        return False
    in_folder = target.suffix.lower() in (".jpg", ".mcap", ".png") and target.parent.samefile(location)
    return in_folder or target.samefile(location)


def _close(path: str, sink: Sink) -> None:
    with _writing(path):
        sink.close()


@contextlib.contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A reader such as `head` leaving is no fault, and the command line ends quietly on it.
        if path == STANDARD_OUTPUT and isinstance(error, BrokenPipeError):
            raise
        raise write_error("standard output" if path == STANDARD_OUTPUT else path, error) from None
