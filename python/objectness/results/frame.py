"""One frame's result, the same whether it comes from `stream` or from the bus."""

import time as clock
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.media.stills import decode_picture
from objectness.results.events import Event
from objectness.results.proposals import Proposals
from objectness.results.zones import Outline, Zones


@dataclass(frozen=True, slots=True)
class Header:
    """What the capturing device said of a frame, as in a ROS header."""

    stamp: int
    """Nanoseconds since 1970, or on the device's own clock."""
    frame_id: str


@dataclass(frozen=True, slots=True)
class Preview:
    """A small upright picture of the frame numbered `index`."""

    index: int
    jpeg: bytes = field(repr=False)


@dataclass(slots=True, eq=False)
class Frame:
    source: str
    index: int
    """The frame's place in its source, from 0. Dropped and damaged frames keep their numbers."""
    time: float
    """Seconds since the source's first frame. Always increases."""
    width: int
    height: int
    proposals: Proposals = field(repr=False)
    timestamp: float | None = None
    """The source's own timestamp in seconds, which can be missing or restart."""
    arrival: float = field(default_factory=clock.time)
    """When the frame left the decoder, in seconds since 1970."""
    live: bool = False
    missed: int = 0
    """Frames dropped or damaged since the previous one that this consumer was given."""
    epoch: int = 0
    """How often the source has reconnected or looped."""
    discontinuity: bool = False
    """Whether the source reconnected, looped or restarted since that previous frame."""
    header: Header | None = None
    file: str | None = None
    """The image file's name, for folders and globs."""
    run: str | None = None
    """From the bus, like the next three: an id that changes when the publisher restarts."""
    sequence: int | None = None
    """How many frames of this source the publisher had sent before."""
    published: float | None = None
    """When it was sent, in seconds since 1970."""
    preview: Preview | None = None
    """The source's latest preview, which can show an earlier frame."""
    picture: Picture | None = field(default=None, repr=False)
    """The decoded pixels. They do not cross the bus."""
    log_time: int | None = None
    """When a bag recorded the image, in nanoseconds."""
    objects: Proposals = field(default_factory=Proposals.none, repr=False)
    """One box for each object. On video, only confirmed ones."""
    events: list[Event] = field(default_factory=list)
    """All that happened since the previous frame that this consumer was given."""
    counts: dict[str, int] = field(default_factory=dict)
    """For each polygon among the zones, the objects that have entered it and not exited."""
    zones: Zones = field(default_factory=dict, repr=False)
    ignored: Sequence[Outline] = field(default=(), repr=False)
    data: dict[str, Any] = field(default_factory=dict, repr=False)
    """Whatever steps have attached."""

    @property
    def age(self) -> float:
        """Seconds since `arrival`. Between machines it is as right as their clocks."""
        return clock.time() - self.arrival

    def to_ndarray(self, channel_order: str = "rgb") -> NDArray[np.uint8]:
        """The upright picture, `height` x `width` x 3. From the bus, the latest preview at that size."""
        if self.picture is not None:
            return self.picture.in_order(channel_order).to_ndarray()
        if self.preview is None:
            raise ObjectnessError("a frame from the bus has no pixels unless its publisher has --previews")
        small = decode_picture(self.preview.jpeg, f"the preview of {self.source}")
        return small.in_order(channel_order).resized(self.width, self.height)
