"""What every kind of source has in common."""

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from threading import Event

from objectness._support.logs import Throttle, log
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.results.depth import DepthImage
from objectness.results.frame import Header
from objectness.sources.options import DEFAULT_FPS


class Unavailable(ObjectnessError):
    """A failure that may pass, so a live source is opened again."""


class Refused(Unavailable):
    """A login has failed. Cameras lock out a client that keeps trying."""


class Missing(Unavailable):
    """The server has nothing at that address, or is not the one that the address names."""


@dataclass(slots=True)
class Captured:
    """One frame as its source gives it."""

    picture: Picture | Callable[[], Picture]
    """A function leaves decoding to a worker, and saves it if the frame is dropped. If it raises
    ObjectnessError, the frame counts as damaged."""
    timestamp: float | None = None
    """Seconds on the source's own clock."""
    lost: int = 0
    """Frames lost to damage just before this one."""
    discontinuity: bool = False
    header: Header | None = None
    file: str | None = None
    log_time: int | None = None
    decode_seconds: float = 0
    depth: Callable[[], DepthImage | None] | None = None


class Source(ABC):
    """A kind of source is built as `Kind(location, options)`, which raises if it can never work."""

    label: str
    """How errors name it. Never holds credentials."""
    live: bool | None = False
    """Whether frames come at their own pace. None until `probe` has found out."""
    reopens = False
    """Whether its end is a fault, after which `read` is called again."""
    replays = True
    """Whether `read` can start over, as --loop needs."""
    stills = False
    """Whether its frames are unrelated pictures."""
    period = 1 / DEFAULT_FPS
    """Seconds from frame to frame where timestamps do not say."""
    length: int | None = None
    """The number of frames, if known beforehand."""

    decoder_threads = 0
    """0 lets the decoder choose. One is cheapest where every core has a file of its own."""

    damage: str | None = None
    """The first that was found."""

    def report_damage(self, how: str) -> None:
        self.damage = self.damage or how
        self._damage_warnings.warn(f"{self.label} is damaged: {how}")

    def report_unused(self, input_options: Collection[str]) -> None:
        if input_options:
            log.warning("%s: nothing has used the input option %s", self.label, ", ".join(input_options))

    @functools.cached_property
    def _damage_warnings(self) -> Throttle:
        return Throttle()

    def files(self) -> Iterable[str | os.PathLike[str] | int]:
        """The paths or descriptors of all that it reads from disk, which no output may replace."""
        return ()

    def probe(self, stop: Event) -> None:  # noqa: B027
        """Settles `live`, where only the source's first answer can tell."""

    @abstractmethod
    def read(self, stop: Event) -> Iterator[Captured]:
        """Every frame, in order. Runs on a thread that is abandoned if it blocks after `stop` is set."""

    def close(self) -> None:  # noqa: B027
        """Frees what outlives `read`. Called on the thread that read."""
