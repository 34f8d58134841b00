"""Numbering a source's frames, and giving them a time that always increases whatever their timestamps do."""

import math
import time

from objectness.proposing.processor import Place
from objectness.sources import Captured

SMALLEST_STEP = 1e-6
LONGEST_STUMBLE = 0.2
"""A clock that goes back by more seconds than this has restarted."""


class Timeline:
    def __init__(self) -> None:
        self.count = 0
        """The frames so far, lost ones included."""
        self._epoch = 0
        self._timestamp = -math.inf
        self._time: float | None = None
        self._offset: float | None = None

    def place(self, captured: Captured, step: float, *, live: bool, restarted: bool = False) -> Place:
        """The next frame's. `step` stands in where its timestamp is missing or of no use."""
        if captured.timestamp is not None:
            restarted |= captured.timestamp < self._timestamp - LONGEST_STUMBLE
            self._timestamp = captured.timestamp
        restarted = restarted and self.count > 0
        self._epoch += restarted
        self.count += 1 + captured.lost
        seconds = self.advance(captured.timestamp, step, restarted=restarted)
        return Place(
            self.count - 1,
            seconds,
            self._epoch,
            time.time(),
            live,
            captured.timestamp,
            captured.header,
            captured.file,
            captured.log_time,
            captured.depth,
        )

    def advance(self, timestamp: float | None, step: float, *, restarted: bool = False) -> float:
        guess = 0.0 if self._time is None else self._time + max(step, SMALLEST_STEP)
        if restarted:
            self._offset = None
        if timestamp is None:
            self._time = guess
        elif (
            self._time is None
            or self._offset is None
            or timestamp + self._offset < self._time + SMALLEST_STEP
        ):
            self._time, self._offset = guess, guess - timestamp
        else:
            self._time = timestamp + self._offset
        return self._time
