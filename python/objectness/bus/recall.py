"""A live source's events, so that none is lost with the frames that ZeroMQ or a subscriber drops.

Events are numbered. A subscriber that finds a gap asks the publisher, which keeps the latest, for what it
lacks.
"""

import itertools
from collections import deque

from objectness.bus import wire
from objectness.results.events import MAX_OWED_EVENTS, Event, joined

PATIENCE = 0.5
"""Seconds for which a subscriber holds a frame back while it waits for the answer."""


class History:
    """The publisher's side."""

    def __init__(self) -> None:
        self._events = deque[Event](maxlen=MAX_OWED_EVENTS)
        self._count = 0

    def add(self, message: wire.FrameMessage) -> None:
        self._events += message.events
        self._count = message.event_count

    def since(self, first: int) -> tuple[int, list[Event]]:
        """As far as they are kept, with the number of the first that is."""
        oldest = self._count - len(self._events)
        return max(first, oldest), list(itertools.islice(self._events, max(first - oldest, 0), None))


class Collector:
    """The subscriber's side: a source's events that have arrived, and that no frame has been given with."""

    def __init__(self) -> None:
        self.lost = 0
        self.waiting = 0.0
        """How much longer an answer is waited for."""
        self._ready: list[Event] = []
        self._next: int | None = None
        self._after_gap: list[tuple[int, list[Event]]] = []

    def add(self, message: wire.FrameMessage) -> int | None:
        """Returns the number from which to ask, if there is a new gap."""
        first = message.event_count - len(message.events)
        self._next = first if self._next is None else self._next
        if not self.waiting and first <= self._next:
            self._append(first, message.events)
            return None
        if message.events or not self._after_gap:
            self._after_gap.append((first, message.events))
        asks, self.waiting = not self.waiting, self.waiting or PATIENCE
        return self._next if asks else None

    def answer(self, first: int, events: list[Event]) -> None:
        if self.waiting:
            self._after_gap.append((first, events))
            self.wait(PATIENCE)

    def wait(self, seconds: float) -> None:
        self.waiting = max(0, self.waiting - seconds)
        if not self.waiting:
            for first, events in sorted(self._after_gap, key=lambda run: run[0]):
                self._append(first, events)
            self._after_gap.clear()

    def inherit(self, earlier: "Collector") -> None:
        """Takes over what an earlier run of the source had left."""
        earlier.wait(PATIENCE)
        self._ready = joined(earlier.take(), self._ready)

    def take(self) -> list[Event]:
        events, self._ready = self._ready, []
        return events

    def _append(self, first: int, events: list[Event]) -> None:
        known = self._next or 0
        self.lost += max(0, first - known)
        if fresh := events[max(0, known - first) :]:
            self._ready += fresh
            del self._ready[:-MAX_OWED_EVENTS]
        self._next = max(known, first + len(events))
