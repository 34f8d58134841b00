"""Reading a source for as long as it lasts: numbering, pacing, looping and reconnecting."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event

from objectness.errors import ObjectnessError
from objectness.logs import Throttle, log
from objectness.pipeline.stats import Stats
from objectness.pipeline.timeline import Timeline
from objectness.sources import Captured, Source, Unavailable

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.1, 1.0
# Played as a camera, a file skips over a longer hole in its timestamps.
LONGEST_PAUSE = 10.0


@dataclass(slots=True)
class Arrival:
    captured: Captured
    index: int
    time: float
    epoch: int
    wall_clock: float
    live: bool


class Reader:
    def __init__(self, source: Source, name: str, stats: Stats, *, realtime: bool, loop: bool) -> None:
        if loop and not (source.replays or source.reopens):
            raise ObjectnessError(f"{source.label} cannot be read twice, so it cannot loop")
        self._source = source
        self._name = name
        self._stats = stats
        self._realtime = realtime
        self._loop = loop
        self._timeline = Timeline()
        self._index = self._epoch = 0
        self._last_read = self._last_time = self._due = 0.0
        self._outage = Throttle(60)

    def arrivals(self, stop: Event) -> Iterator[Arrival]:
        retry = FIRST_RETRY_SECONDS
        while not stop.is_set():
            first_index, began = self._index, time.monotonic()
            try:
                yield from self._one_pass(stop)
                fault = f"{self._source.label} has ended"
            except Unavailable as error:
                if not self._source.reopens:
                    raise
                fault = str(error)
            if stop.is_set():
                return
            if self._source.reopens:
                self._stats.state, self._stats.error = "reconnecting", fault
                self._outage.warn(f"{self._name}: {fault}; trying again until it is back")
                if self._index > first_index and time.monotonic() - began > LONGEST_RETRY_SECONDS:
                    retry = FIRST_RETRY_SECONDS
                stop.wait(retry)
                retry = min(2 * retry, LONGEST_RETRY_SECONDS)
            elif self._index == first_index:
                raise ObjectnessError(f"{self._source.label} has no frame that can be decoded")
            elif not self._loop:
                return

    def _one_pass(self, stop: Event) -> Iterator[Arrival]:
        source, stats, reopened = self._source, self._stats, True
        for captured in source.read(stop):
            now, first = time.monotonic(), not self._index
            restarted = (reopened or captured.discontinuity) and not first
            if stats.state == "reconnecting":
                log.info("%s: connected", self._name)
                self._outage = Throttle(60) if now - self._last_read > 5 else self._outage
            stats.state, stats.error = "running", None
            stats.reconnections += restarted and source.reopens
            stats.lost += captured.lost
            stats.read += captured.decode_seconds
            self._epoch += restarted
            self._index += captured.lost
            step = now - self._last_read if source.live else source.period * (1 + captured.lost)
            seconds = self._timeline.advance(captured.timestamp, step, restarted=restarted)
            if self._realtime and not source.live:
                self._due = now if first else self._due + min(seconds - self._last_time, LONGEST_PAUSE)
                if stop.wait(self._due - now):
                    return
            self._last_read, self._last_time, reopened = now, seconds, False
            yield Arrival(
                captured, self._index, seconds, self._epoch, time.time(), source.live or self._realtime
            )
            self._index += 1
            if stop.is_set():
                return
