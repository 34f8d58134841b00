"""The package's logger, which prints nothing until the application sets up `logging`."""

import logging
import math
import time

log = logging.getLogger("objectness")
log.addHandler(logging.NullHandler())


class Throttle:
    """Warns at most once in `seconds`, so that a lasting fault does not fill the log."""

    def __init__(self, seconds: float = 10) -> None:
        self._seconds = seconds
        self._last = -math.inf
        self._held = 0

    def warn(self, message: str) -> None:
        now = time.monotonic()
        if now - self._last < self._seconds:
            self._held += 1
            return
        log.warning("%s%s", message, f" (and {self._held} more since the last warning)" if self._held else "")
        self._last, self._held = now, 0
