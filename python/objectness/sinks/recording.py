"""What one path of an output is written as: a file, and the neighbours that continue it."""

import contextlib
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from objectness._support.files import write_error
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.sinks import paths
from objectness.sinks.base import Sink
from objectness.sinks.kinds import STANDARD_OUTPUT
from objectness.sinks.options import DRAWN_PROPOSALS, WriteOptions

FLUSH_SECONDS = 10.0
LONGEST_INDEXED_SECONDS = 24 * 3600.0
"""How long a live recording may grow in a format whose index is held in memory."""


class Recording:
    """Nothing is made or replaced before the first frame. Any thread may call it.

    `is_spared` says of a file that it is somebody else's.
    """

    def __init__(
        self,
        path: str,
        kind: Callable[..., Sink],
        options: WriteOptions,
        *,
        making_folders: bool,
        is_spared: Callable[[Path], bool],
    ) -> None:
        self.path = path
        self.name = "standard output" if path == STANDARD_OUTPUT else path
        self.is_pipe = path == STANDARD_OUTPUT or paths.is_pipe(path)
        self.live: bool | None = None
        """Whether it is to hold a live source. None until a frame says."""
        self.begun = False
        self._kind, self._options = kind, options
        self._making_folders, self._is_spared = making_folders, is_spared
        self._lock = threading.Lock()
        self._sink: Sink | None = None
        self._file = Path(path)
        self._run: str | None = None
        self._began = self._flush_due = 0.0
        self._closed = False

    def check(self) -> None:
        if self.path == STANDARD_OUTPUT:
            return
        file = paths.at_this_time(self.path)
        with self._writing():
            if file.is_file() and (self._options.overwrite or self.live is False):
                self._check_may_replace(file)
            elif file.is_file():
                file = next(iter(paths.neighbours(file)))
            paths.check_writable(file, making_folders=self._making_folders)

    def write(self, frame: Frame) -> None:
        with self._lock, self._writing():
            if self._closed:
                return
            self.live = self.live or frame.live
            now = time.monotonic() if self.live else frame.time
            if self._sink is not None and self._is_over(frame, now):
                self._end_file()
            if self._sink is None:
                self._sink, self._began, self._run = self._open(), now, frame.run
            self._sink.write(frame)

    def flush_if_due(self) -> None:
        with self._lock, self._writing():
            if not self.is_pipe and hasattr(self._sink, "flush") and time.monotonic() >= self._flush_due:
                self._flush_due = time.monotonic() + FLUSH_SECONDS
                self._sink.flush()  # type: ignore[union-attr]

    def end_file(self) -> None:
        """A later frame begins a neighbour."""
        with self._lock, self._writing():
            self._end_file()

    def close(self, *, even_if_empty: bool = False) -> None:
        with self._lock, self._writing():
            if even_if_empty and self.live is False and not (self.begun or self._closed or self.is_pipe):
                self._sink = self._open()
            self._closed = True
            self._end_file()

    def _is_over(self, frame: Frame, now: float) -> bool:
        if getattr(self._kind, "one_source", False) and frame.run != self._run:
            if self.is_pipe or not frame.live:
                raise ObjectnessError(f"{frame.source} has restarted, and {self.name} can hold only one run")
            return True
        indexed = self.live and getattr(self._kind, "indexed", False)
        longest = self._options.rotate or (LONGEST_INDEXED_SECONDS if indexed else math.inf)
        return now - self._began >= longest - 1e-9 and not self.is_pipe

    def _end_file(self) -> None:
        sink, self._sink = self._sink, None
        try:
            if sink is not None:
                sink.close()
        except BaseException:
            self._remove_if_empty()
            raise

    def _open(self) -> Sink:
        if not self.is_pipe:
            self._file = self._claim()
        self.begun = True
        try:
            if self._options.keep and not self.is_pipe:
                self._delete_oldest(self._options.keep)
            draw = self._options.draw
            if draw is None and not getattr(self._kind, "draws_objects", False):
                draw = DRAWN_PROPOSALS
            return self._kind(self._file, *[draw] * getattr(self._kind, "draws", False))
        except BaseException:
            self._remove_if_empty()
            raise

    def _claim(self) -> Path:
        file = paths.at_this_time(self.path)
        if self._making_folders:
            file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_file() and not self.begun and (self._options.overwrite or not self.live):
            self._check_may_replace(file)
            return file
        # After the first has been deleted as the oldest, its name would be out of order.
        continues = (self.begun or (self.live and not self._options.overwrite)) and paths.series(str(file))
        for candidate in itertools.chain([] if continues else [file], paths.neighbours(file)):
            with contextlib.suppress(FileExistsError):
                if candidate == file or not self._is_spared(candidate):
                    candidate.resolve().touch(exist_ok=False)
                    break
        return candidate

    def _check_may_replace(self, file: Path) -> None:
        if self._is_spared(file):
            raise ObjectnessError(f"{file} is an input too: choose another output")
        if not self._options.overwrite:
            raise ObjectnessError(f"{file} exists: give --overwrite to replace it")

    def _delete_oldest(self, keep: int) -> None:
        series = paths.series(self.path)
        earlier = [file for file in series if file != self._file and not self._is_spared(file)]
        earlier.sort(key=lambda file: (file.stat().st_mtime_ns, series[file]), reverse=True)
        for file in earlier[keep - 1 :]:
            file.unlink(missing_ok=True)

    def _remove_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            if not self.is_pipe and not self._file.stat().st_size:
                self._file.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # A reader such as `head` leaving is no fault, and the command line ends quietly on it.
            if self.path == STANDARD_OUTPUT and isinstance(error, BrokenPipeError):
                raise
            raise write_error(self.name if self.is_pipe else self._file, error) from None
