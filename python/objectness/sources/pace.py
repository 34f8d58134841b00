"""Video time against the wall clock: telling a camera from a download, and smoothing one that bursts."""

import math
import time
from collections.abc import Iterable, Iterator
from threading import Event

from objectness.sources.base import Captured

WINDOW_SECONDS = 1.0
DOWNLOAD_SPEED = 2.0
"""Seconds of video a second, above which it is no camera's."""
# A little fast, so that a backlog wears away and the delay settles at the least that the bursts allow.
PLAYING_SPEED = 1.02
CATCH_UP_SECONDS = 10.0
LONGEST_STEP = 1.0


def arrives_at_its_own_pace(timestamps: Iterable[float]) -> bool:
    """Takes them as they arrive. A camera may begin with a burst, so a download must keep its speed up."""
    mark, latest, fast_windows = None, -math.inf, 0
    for timestamp in timestamps:
        now, latest = time.monotonic(), max(latest, timestamp)
        mark = mark or (now, latest)
        if now - mark[0] >= WINDOW_SECONDS:
            if latest - mark[1] < DOWNLOAD_SPEED * (now - mark[0]):
                return True
            mark, fast_windows = (now, latest), fast_windows + 1
            if fast_windows == 2:
                break
    return False


def paced(frames: Iterable[Captured], stop: Event, backlog_until: float = -math.inf) -> Iterator[Captured]:
    """Spreads bursts out, or a consumer that takes the newest frame would get one of each."""
    last, due, behind = None, 0.0, 0.0
    for captured in frames:
        now, timestamp = time.monotonic(), captured.timestamp
        if timestamp is None or last is None or timestamp <= backlog_until:
            due = now
        else:
            step, backlog_until = min(max(timestamp - last, 0), LONGEST_STEP), -math.inf
            played = step / (PLAYING_SPEED + min(1, behind / CATCH_UP_SECONDS))
            due, behind = due + played, max(0, behind - (step - played))
            if due < now:
                due, behind = now, now - due
        last = timestamp
        if stop.wait(due - now):
            return
        yield captured
