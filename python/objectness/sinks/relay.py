"""Live frames on their way to one recording, which falls behind or fails alone."""

import contextlib
import dataclasses
import math
import threading
import time
from collections import Counter, deque

from objectness._support.logs import Throttle, log
from objectness.results.events import Event, joined
from objectness.results.frame import Frame
from objectness.results.health import STALLED_SECONDS, Consumer
from objectness.sinks.recording import Recording

QUEUED_FRAMES, QUEUED_PICTURES = 2000, 32
QUEUED_FOR_A_PIPE = 4
"""For each source. A program that reads live frames wants fresh ones."""
RETRY_SECONDS = 30.0


class Relay:
    def __init__(self, recording: Recording, *, keeps_pixels: bool) -> None:
        self.failure: Exception | None = None
        """Set while frames cannot be written."""
        self.first_failure: Exception | None = None
        self._recording, self._keeps_pixels = recording, keeps_pixels
        self._queue = deque[Frame]()
        self._changed = threading.Condition()
        self._dropped = Counter[str]()
        self._owed: dict[str, tuple[int, bool, list[Event]]] = {}
        """By source, the `missed`, `discontinuity` and `events` that dropped frames leave to the next."""
        self._busy_since: float | None = None
        self._retry_at = 0.0
        self._ending = False
        self._warnings = Throttle(60)
        self._thread = threading.Thread(target=self._write_all, name="objectness-output", daemon=True)
        self._thread.start()

    def put(self, frame: Frame) -> None:
        frame = frame if self._keeps_pixels else dataclasses.replace(frame, picture=None)
        with self._changed:
            self._dropped.setdefault(frame.source, 0)
            room = QUEUED_PICTURES if self._keeps_pixels else QUEUED_FRAMES
            full = len(self._queue) >= (
                QUEUED_FOR_A_PIPE * len(self._dropped) if self._recording.is_pipe else room
            )
            if full:
                self._drop(self._queue.popleft())
            self._queue.append(frame)
            self._changed.notify()
        if full:
            self._warnings.warn(f"{self._recording.name} does not keep up, so frames are dropped for it")

    def health(self, source: str) -> Consumer:
        failure, name = self.failure, self._recording.name
        if failure is not None:
            return Consumer(name, "failed", self._dropped[source], str(failure))
        return Consumer(name, "stalled" if self._stalled else "running", self._dropped[source])

    def drain(self) -> None:
        """Returns once all is written, or a pipe has stalled."""
        with self._changed:
            self._ending = True
            self._changed.notify()
        while self._thread.is_alive() and not (self._recording.is_pipe and self._stalled):
            self._thread.join(0.1)

    @property
    def _stalled(self) -> bool:
        return time.monotonic() - (self._busy_since or math.inf) > STALLED_SECONDS

    def _drop(self, frame: Frame) -> None:
        missed, broken, events = self._owed.get(frame.source, (0, False, []))
        events = joined(events, frame.events) if frame.events else events
        self._owed[frame.source] = missed + frame.missed + 1, broken or frame.discontinuity, events
        self._dropped[frame.source] += 1

    def _write_all(self) -> None:
        while self._queue or not self._ending:
            frame = self._take()
            self._busy_since = time.monotonic()
            try:
                if frame is not None:
                    self._recording.write(frame)
                    self.failure = None
                self._recording.flush_if_due()
            except Exception as error:  # Another package's sink can raise anything.
                self._fail(error, frame)
            self._busy_since = None

    def _take(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._ending, 1)
            while self._queue and time.monotonic() < self._retry_at:
                self._drop(self._queue.popleft())
            if not self._queue:
                return None
            frame = self._queue.popleft()
            missed, broken, events = self._owed.pop(frame.source, (0, False, []))
        if not missed:
            return frame
        return dataclasses.replace(
            frame,
            missed=frame.missed + missed,
            discontinuity=frame.discontinuity or broken,
            events=joined(events, frame.events),
        )

    def _fail(self, error: Exception, frame: Frame | None) -> None:
        with contextlib.suppress(Exception):
            self._recording.end_file()
        if self.failure is None and not isinstance(error, BrokenPipeError):
            log.error("%s; live frames are dropped for it", error)
        self.failure, self.first_failure = error, self.first_failure or error
        self._retry_at = time.monotonic() + RETRY_SECONDS
        if frame is not None:
            with self._changed:
                self._drop(frame)
