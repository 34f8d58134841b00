"""What every kind of source has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from objectness.checks import StrPath, check_flags, instance, named_values, positive_number
from objectness.errors import ObjectnessError
from objectness.frame import Header
from objectness.picture import Picture

DEFAULT_FPS = 30.0


class Unavailable(ObjectnessError):
    """A failure that may pass, so a live source is opened again."""


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    live: bool | None = None
    """Whether the newest frame wins. None tells from the source."""
    format: str | None = None
    """An FFmpeg input format, such as `v4l2`."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """FFmpeg's options for it, or those of another kind of source."""
    fps: float | None = None
    """The frame rate of images, and of video without timestamps."""
    stall_timeout: float = 3.0
    """Seconds of silence after which a network stream is given up and opened again."""
    decoder_threads: int = 0
    """0 lets FFmpeg choose. One is cheapest where every core has a file of its own."""
    keys: StrPath | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        check_flags(live=self.live, insecure=self.insecure)
        positive_number("stall_timeout", self.stall_timeout, 1e6)
        if self.fps is not None:
            positive_number("fps", self.fps, 1e6)
        if self.format is not None and not instance("format", self.format, str):
            raise ObjectnessError("format cannot be empty")
        named_values("input_options", self.options)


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
    decode_seconds: float = 0


class Source(ABC):
    """A kind of source is built as `Kind(location, options)`, which raises if it can never work."""

    label: str
    """How errors name it. Never holds credentials."""
    live = False
    """Whether frames come at their own pace. `read` may clear it on finding a finite file."""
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

    @abstractmethod
    def read(self, stop: Event) -> Iterator[Captured]:
        """Every frame, in order. Runs on a thread that is abandoned if it blocks after `stop` is set."""

    def close(self) -> None:  # noqa: B027
        """Frees what outlives `read`. Called on the thread that read."""
