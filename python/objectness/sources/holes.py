"""Frames that never reached the decoder. A gap in time alone proves nothing, since a rate may vary."""

import statistics
from collections import deque

NEARBY_FRAMES = 8
"""How far reordering can put a gap from the damage that made it."""


class Holes:
    """Times are in seconds."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._steps: deque[float] = deque([period], maxlen=15)
        self._damage: deque[float] = deque(maxlen=256)

    def suspect(self, time: float) -> None:
        """Something was wrong with the data at about this time."""
        self._damage.append(time)

    def frames_between(self, before: float, after: float, *, certain: bool = False) -> int:
        """How many are missing between two that follow each other. `certain` says that some data is."""
        missing = 0
        if after - before > 1.5 * self._period and (certain or self._damage):
            usual = statistics.median(self._steps)
            # The stated rate is more exact than rounded timestamps, unless it is not the real one.
            step = self._period if abs(usual - self._period) < 0.1 * self._period else usual
            slack = NEARBY_FRAMES * step
            if certain or any(before - slack <= time <= after + slack for time in self._damage):
                missing = max(0, round((after - before) / step) - 1)
        if after > before and not missing:
            self._steps.append(after - before)
        return missing
