"""Matching a decoder's frames to its packets, so that the survivors of damage keep their numbers.

Errors alone cannot tell where frames went missing: reordering and threads delay them, and one bad packet
can silently cost several frames.
"""

import heapq
import math

MAX_AWAITED = 1000


class Ledger:
    """Timestamps are in the stream's own ticks, as is `period`."""

    def __init__(self, period: float, *, from_the_start: bool) -> None:
        self._period = period
        # A heap of (restarts before it, presentation time), one for each frame still to come.
        self._awaited: list[tuple[int, int]] = []
        self._earliest = -math.inf if from_the_start else math.inf
        self._last_dts = -math.inf
        self._given_up: set[int] = set()
        self._restarts_received = self._errors_explained = 0
        self.started = from_the_start
        """Until then, packets that cannot be decoded are no damage."""
        self.last_pts: int | None = None
        self.frames = self.errors = self.restarts = 0

    @property
    def outstanding(self) -> int:
        return len(self._awaited)

    def sent(self, pts: int | None, dts: int | None, is_key: bool) -> None:
        if is_key and not self.started:
            self.started, self._earliest = True, -math.inf if pts is None else pts
        if dts is not None:
            if dts < self._last_dts:
                self.restarts, self._given_up = self.restarts + 1, set()
            self._last_dts = dts
        if pts is not None and self.started and (self.restarts or pts >= self._earliest):
            push = heapq.heappush if len(self._awaited) < MAX_AWAITED else heapq.heappushpop
            push(self._awaited, (self.restarts, pts))

    def is_overdue(self, pts: int | None) -> bool:
        """After a hole, a decoder can give a frame from before it long after that was counted as lost."""
        return pts is not None and pts in self._given_up and (self.last_pts or 0) - pts > 8 * self._period

    def received(self, pts: int | None) -> int:
        """How many frames were lost just before this one."""
        unexplained = self.errors - self._errors_explained
        previous, self.last_pts = self.last_pts, pts
        self.frames += 1
        if pts is None:
            self._awaited.clear()
            self._errors_explained = self.errors
            return unexplained
        if self._restarts_received < self.restarts and (self._restarts_received, pts) not in self._awaited:
            self._restarts_received += 1
        here, passed_over = (self._restarts_received, pts), set()
        while self._awaited and self._awaited[0] <= here:
            passed_over.add(heapq.heappop(self._awaited))
        lost = len(passed_over - {here})
        self._given_up = {each for _, each in passed_over} if lost else self._given_up
        if lost and previous is not None:
            # Second fields and hidden reference frames are packets too, but leave no gap in time.
            lost = min(lost, max(unexplained, round((pts - previous) / self._period) - 1))
        self._errors_explained += min(lost, unexplained)
        return lost
