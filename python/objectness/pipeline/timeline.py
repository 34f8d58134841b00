"""A source's time, which always increases whatever its timestamps do."""

SMALLEST_STEP = 1e-6


class Timeline:
    def __init__(self) -> None:
        self._time: float | None = None
        self._offset: float | None = None

    def advance(self, timestamp: float | None, step: float, *, restarted: bool = False) -> float:
        """The next frame's time. `step` stands in where the timestamp is missing or of no use."""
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
