"""One `--output`: which recording each source's frames go to."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from objectness._support.checks import StrPath, path_text
from objectness._support.redaction import URL, redact
from objectness._support.threads import in_background
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.results.health import STALLED_SECONDS, Consumer
from objectness.sinks import paths
from objectness.sinks.kinds import kind_of, may_read_pixels
from objectness.sinks.options import WriteOptions
from objectness.sinks.recording import Recording
from objectness.sinks.relay import Relay

# A write to a pipe that nobody reads never returns, and must not keep the process from stopping.
STUCK_PIPE_SECONDS = 0.1


def common_failure(failures: list[Exception | None]) -> Exception | None:
    """The first, if all have failed."""
    return failures[0] if failures and all(failures) else None


class Output:
    """Writes frames to `path` in the format of its suffix; with `{source}` in it, to a file per source.

    Building one only checks; a file is made at its first frame. `sources` are the names to come, if known;
    as a mapping, it says whether each is live, or None if that is open. `inputs` are the paths or descriptors
    of files that must survive. With `isolated`, live frames are written by another thread, and never wait.
    `options` are the fields of `WriteOptions`. Any thread may write.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        sources: Collection[str] | Mapping[str, bool | None] = (),
        inputs: Iterable[StrPath | int] = (),
        has_pixels: bool = True,
        isolated: bool = False,
        **options: Any,
    ) -> None:
        self._options = WriteOptions(**options)
        self.path = path_text("an output", path)
        if URL.fullmatch(self.path):
            raise ObjectnessError(
                f"an Output is a file: for {redact(self.path)}, use objectness.sinks.service_at"
            )
        self._kind = kind_of(self.path)
        if getattr(self._kind, "needs_pixels", False) and not has_pixels:
            raise ObjectnessError(f"{self.path} needs pixels, which the bus does not carry: use `stream`")
        self._given_inputs, self._isolated = list(inputs), isolated
        self._by_path: dict[str, Recording] = {}
        self._by_source: dict[str, Recording] = {}
        self._relays: dict[Recording, Relay] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._plan(sources if isinstance(sources, Mapping) else dict.fromkeys(sources, False))

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close(hurried=kind is not None)

    @property
    def targets(self) -> Collection[str]:
        return list(self._by_path)

    @property
    def failure(self) -> Exception | None:
        """Why nothing can be written at present, if that is so."""
        relays = [self._relays.get(recording) for recording in list(self._by_source.values())]
        return common_failure([relay.failure if relay else None for relay in relays])

    def write(self, frame: Frame) -> None:
        if self._options.objects and not getattr(self._kind, "holds_objects", False):
            frame = dataclasses.replace(frame, proposals=frame.objects)
        with self._lock:
            if self._closed:
                return
            recording = self._recording_of(frame.source)
            if self._isolated and frame.live and recording not in self._relays:
                self._relays[recording] = Relay(recording, keeps_pixels=may_read_pixels(self.path))
        if self._isolated and frame.live:
            self._relays[recording].put(frame)
        else:
            recording.write(frame)

    def health(self, source: str) -> Consumer | None:
        """Of a live source's recording."""
        recording = self._by_source.get(source)
        relay = self._relays.get(recording) if recording else None
        return relay.health(source) if relay else None

    def finish(self, source: str) -> None:
        """Closes the source's own file, if it has one."""
        if paths.SOURCE in self.path and (recording := self._by_source.get(source)):
            self._drain(recording)
            if not recording.is_pipe or not recording.live:
                recording.end_file()

    def close(self, *, hurried: bool = False) -> None:
        """When `hurried`, a pipe is not waited for."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        # Not on this thread, where a signal could cut a file's last words in two.
        files: list[Future[None]] = []
        pipes = [
            in_background(self._close, [each], hurried) for each in self._by_path.values() if each.is_pipe
        ]
        try:
            files.append(
                in_background(self._close, [r for r in self._by_path.values() if not r.is_pipe], hurried)
            )
            live = any(recording.live for recording in self._by_path.values())
            wait(files + pipes, STUCK_PIPE_SECONDS if hurried else 2 * STALLED_SECONDS if live else None)
        finally:
            wait(files)
        for closing in files + pipes:
            if closing.done():
                closing.result()

    def _close(self, recordings: list[Recording], hurried: bool) -> None:
        with contextlib.ExitStack() as closing:
            for recording in recordings:
                closing.callback(recording.close, even_if_empty=not hurried and paths.SOURCE not in self.path)
                closing.callback(self._drain, recording, quietly=hurried)

    def _drain(self, recording: Recording, *, quietly: bool = False) -> None:
        if relay := self._relays.get(recording):
            relay.drain()
            self._relays.pop(recording, None)
            if relay.first_failure is not None and not quietly:
                raise relay.first_failure

    def _plan(self, sources: Mapping[str, bool | None]) -> None:
        for name in sources:
            self._recording_of(name).live = False
        for name, live in sources.items():
            recording = self._by_source[name]
            if live is not False:
                recording.live = recording.live or live
        if not sources and paths.SOURCE not in self.path:
            self._recording_at(self.path).live = None if self._isolated else False
        for recording in self._by_path.values():
            recording.check()

    def _recording_of(self, source: str) -> Recording:
        if (recording := self._by_source.get(source)) is not None:
            return recording
        path = paths.for_source(self.path, source)
        known = path in self._by_path
        owner = next((name for name, r in self._by_source.items() if r.path == path), None) if known else None
        if owner is not None and paths.SOURCE in self.path:
            raise ObjectnessError(f"the sources {owner} and {source} would both be written to {path}")
        if owner is not None and getattr(self._kind, "one_source", False):
            raise ObjectnessError(f"{path} can hold only one source: put {paths.SOURCE} in its name")
        recording = self._by_source[source] = self._recording_at(path)
        return recording

    def _recording_at(self, path: str) -> Recording:
        if path not in self._by_path:
            self._by_path[path] = Recording(
                path,
                self._kind,
                self._options,
                making_folders=paths.SOURCE in self.path or paths.TIME in self.path,
                is_spared=functools.partial(self._is_spared, path),
            )
        return self._by_path[path]

    def _is_spared(self, own: str, file: Path) -> bool:
        """Whether it is an input, or goes by another source's name."""
        if file != Path(own) and file in map(Path, self.targets):
            return True
        return file.exists() and paths.identities([file]) <= self._inputs

    @functools.cached_property
    def _inputs(self) -> set[paths.Identity]:
        return paths.identities(self._given_inputs)
