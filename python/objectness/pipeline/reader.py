"""Reading a source for as long as it lasts: pacing, looping and reconnecting."""

import math
import time
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

from objectness._support.logs import Throttle, log
from objectness.errors import ObjectnessError
from objectness.pipeline.stats import Stats
from objectness.pipeline.timeline import Timeline
from objectness.proposing.processor import Place
from objectness.sources import Captured, Refused, Source, SourceOptions, Unavailable

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.1, 1.0
RETRY_AFTER_REFUSAL = 60.0
# Some containers round timestamps to milliseconds.
ROUNDING = 0.001
# Played as a camera, a file skips over a longer hole in its timestamps.
LONGEST_PAUSE = 10.0


class Arrival(NamedTuple):
    captured: Captured
    place: Place
    last: bool = False
    """Whether the source is known to end with it."""


class Reader:
    def __init__(self, source: Source, name: str, options: SourceOptions, stats: Stats) -> None:
        if options.loop and not (source.replays or source.reopens):
            raise ObjectnessError(f"{source.label} cannot be read twice, so it cannot loop")
        self._source, self._name, self._options, self._stats = source, name, options, stats
        self._timeline = Timeline()
        self._last_read = self._last_time = self._due = self._next_wanted = 0.0
        self._retry = FIRST_RETRY_SECONDS
        self._outage = Throttle(60)

    @property
    def live(self) -> bool | None:
        """None until `settle` has found out."""
        return True if self._options.realtime else self._source.live

    def settle(self, stop: Event) -> None:
        """Finds out whether the source is live. That can take until it first answers."""
        while self._source.live is None and not stop.is_set():
            try:
                self._source.probe(stop)
            except Unavailable as error:
                self._pause(error, stop)

    def arrivals(self, stop: Event) -> Iterator[Arrival]:
        self.settle(stop)
        while not stop.is_set():
            count, began = self._timeline.count, time.monotonic()
            try:
                arrivals = self._one_pass(stop)
                yield from self._paced(_marking_last(arrivals) if self._can_look_ahead else arrivals, stop)
                fault = Unavailable(f"{self._source.label} has ended")
            except Unavailable as error:
                if not self._source.reopens:
                    raise
                fault = error
            if stop.is_set():
                return
            if self._source.reopens:
                if self._timeline.count > count and time.monotonic() - began > LONGEST_RETRY_SECONDS:
                    self._retry = FIRST_RETRY_SECONDS
                self._pause(fault, stop)
            elif self._timeline.count == count:
                raise ObjectnessError(f"{self._source.label} has no frame that can be decoded")
            elif not self._options.loop:
                return

    @property
    def _can_look_ahead(self) -> bool:
        """Whether its next frame is there for the reading, and its end is the end."""
        return self._source.replays and not (self._source.live or self._options.loop)

    def _paced(self, arrivals: Iterator[Arrival], stop: Event) -> Iterator[Arrival]:
        for arrival in arrivals:
            if self._options.realtime and not self._source.live:
                step = min(
                    arrival.place.time - self._last_time,
                    LONGEST_PAUSE + 1 / (self._options.max_fps or math.inf),
                )
                self._due, self._last_time = (
                    self._due + step if self._due else time.monotonic(),
                    arrival.place.time,
                )
                if stop.wait(self._due - time.monotonic()):
                    return
                arrival.place.arrival = time.time()
            yield arrival

    def _pause(self, fault: Unavailable, stop: Event) -> None:
        self._stats.state, self._stats.error = "reconnecting", str(fault)
        self._outage.warn(f"{self._name}: {fault}; trying again until it is back")
        stop.wait(RETRY_AFTER_REFUSAL if isinstance(fault, Refused) else self._retry)
        self._retry = min(2 * self._retry, LONGEST_RETRY_SECONDS)

    def _one_pass(self, stop: Event) -> Iterator[Arrival]:
        source, stats, reopened = self._source, self._stats, True
        for captured in source.read(stop):
            now, first = time.monotonic(), not self._timeline.count
            restarted = (reopened or captured.discontinuity) and not first
            if stats.state == "reconnecting":
                log.info("%s: connected", self._name)
                self._outage = Throttle(60) if now - self._last_read > 5 else self._outage
            stats.state, stats.error = "running", None
            stats.reconnections += restarted and source.reopens
            stats.lost += captured.lost
            stats.read += captured.decode_seconds
            step = now - self._last_read if source.live else source.period * (1 + captured.lost)
            place = self._timeline.place(captured, step, live=bool(self.live), restarted=restarted)
            self._last_read, reopened = now, False
            if self._is_wanted(place.time):
                yield Arrival(captured, place)
            else:
                stats.dropped += 1
            if stop.is_set():
                return

    def _is_wanted(self, time: float) -> bool:
        if self._options.max_fps is None:
            return True
        interval = 1 / self._options.max_fps
        if time < self._next_wanted - min(ROUNDING, interval / 4):
            return False
        self._next_wanted = max(self._next_wanted + interval, time + interval / 2)
        return True


def _marking_last(arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
    """The frame before a failure is the last too."""
    held, failure = next(arrivals, None), None
    while held is not None:
        try:
            following = next(arrivals, None)
        except ObjectnessError as error:
            following, failure = None, error
        yield held._replace(last=following is None)
        held = following
    if failure is not None:
        raise failure
