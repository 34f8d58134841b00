"""Counts and times of one source, for status messages and metrics."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal

from objectness.bus.wire import Status

STAGES = ("decode", "propose", "track", "deliver")


@dataclass(slots=True)
class Stats:
    """Totals since the start. Each field has one thread that writes it."""

    state: Literal["starting", "running", "reconnecting", "ended", "failed"] = "starting"
    error: str | None = None
    frames: int = 0
    dropped: int = 0
    """Live frames that a newer one replaced, and those over `max_fps`."""
    lost: int = 0
    """Frames that the decoder could not make."""
    unreadable: int = 0
    """Pictures that a worker could not decode."""
    reconnections: int = 0
    read: float = 0
    """Seconds of decoding by the reader."""
    load: float = 0
    """And by the workers."""
    propose: float = 0
    track: float = 0
    deliver: float = 0
    age: float = 0

    @property
    def damaged(self) -> int:
        return self.lost + self.unreadable

    @property
    def decode(self) -> float:
        return self.read + self.load


@dataclass(slots=True)
class Recent:
    """Rates and mean times between the last two calls of `update`."""

    fps: float = 0
    age: float | None = None
    stages: dict[str, float] = field(default_factory=dict)
    _before: Stats = field(default_factory=Stats)
    _then: float = field(default_factory=time.monotonic)

    def update(self, stats: Stats) -> None:
        now, after = time.monotonic(), replace(stats)
        frames = after.frames - self._before.frames
        self.fps = frames / max(now - self._then, 1e-6)
        self.age = (after.age - self._before.age) / frames if frames else None
        spent = {stage: getattr(after, stage) - getattr(self._before, stage) for stage in STAGES}
        self.stages = {stage: seconds / frames for stage, seconds in spent.items()} if frames else {}
        self._before, self._then = after, now


def status_of(run: str, source: str, live: bool, stats: Stats, recent: Recent) -> Status:
    return Status(
        run=run,
        source=source,
        live=live,
        state=stats.state,
        error=stats.error,
        frames=stats.frames,
        dropped=stats.dropped,
        damaged=stats.damaged,
        reconnections=stats.reconnections,
        fps=round(recent.fps, 2),
        age_ms=None if recent.age is None else round(1000 * recent.age, 3),
        stage_ms={stage: round(1000 * seconds, 3) for stage, seconds in recent.stages.items()},
    )
