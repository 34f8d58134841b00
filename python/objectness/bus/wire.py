"""The messages on the bus, as docs/connecting/wire-format.md specifies them."""

import math
import time
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness._core import MAX_PIXELS
from objectness._support.names import MAX_NAME_LENGTH
from objectness.drawing import labels_of
from objectness.errors import ObjectnessError
from objectness.results.attached import plain_data
from objectness.results.events import Event
from objectness.results.frame import Frame, Header
from objectness.results.health import Consumer
from objectness.results.positions import Positions
from objectness.results.proposals import Proposals
from objectness.results.zones import Outline

VERSION = 1
MAX_MESSAGE_BYTES = 1 << 24
MAX_SOURCES = 1000

# A topic is one of these, a name and the terminator.
FRAMES = b"frames/"
WATCH = b"watch/"
PREVIEW = b"preview/"
STATUS = b"status/"
HELLO = b"hello/"
TERMINATOR = b"\0"
# Subscriptions are all that travels upstream, also through a proxy, so they carry the subscriber's side:
# HELLO + role + token introduces it, and READ + "run/token/serial" says how far it has read.
READER, WATCHER = "reader-", "watcher-"
READ = b"read/"
# TAKES + "token/name" promises a TAKEN + "run/token/count/name" for a file's frames. AGAIN asks anew.
TAKES, TAKEN, AGAIN = b"takes/", b"taken/", b"again/"
# RECALL + "run/token/number/name" asks for a live source's events from that number on.
RECALL = b"recall/"
HELLO_SECONDS = 0.5
READ_RECEIPT_EVERY = 256

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, msgspec.Meta(max_length=4096)]
# Each array's type, and the shape of one box's part of it.
ARRAYS: dict[str, tuple[np.dtype[Any], tuple[int, ...]]] = {
    "xyxy": (np.dtype("<f4"), (4,)),
    "scores": (np.dtype("<f4"), ()),
    "ids": (np.dtype("<i8"), ()),
    "ages": (np.dtype("<f4"), ()),
    "velocities": (np.dtype("<f4"), (2,)),
    "moving": (np.dtype("?"), ()),
    "positions": (np.dtype("<f4"), (3,)),
    "sizes": (np.dtype("<f4"), (3,)),
}
_BYTES_A_BOX = {name: dtype.itemsize * math.prod(shape) for name, (dtype, shape) in ARRAYS.items()}
_OF_PROPOSALS = ("xyxy", "scores", "ids", "ages", "velocities")


class Message(msgspec.Struct, tag_field="type", kw_only=True):
    version: int = VERSION
    run: Name


class Objects(msgspec.Struct, omit_defaults=True):
    xyxy: bytearray
    scores: bytearray
    labels: list[Text | None]
    ids: bytearray | None = None
    ages: bytearray | None = None
    velocities: bytearray | None = None
    moving: bytearray | None = None
    positions: bytearray | None = None
    sizes: bytearray | None = None

    def __post_init__(self) -> None:
        _check_lengths(self, len(self.labels))
        if (self.positions is None) != (self.sizes is None):
            raise ValueError("it has positions or sizes, but not both")


class FrameMessage(Message, tag="frame"):
    source: Name
    live: bool
    serial: Count
    sequence: Count
    index: Count
    time: float
    timestamp: float | None
    arrival: float
    published: float
    epoch: Count
    discontinuity: bool
    width: Count
    height: Count
    xyxy: bytearray
    scores: bytearray
    ids: bytearray | None = None
    ages: bytearray | None = None
    velocities: bytearray | None = None
    header: Header | None = None
    file: Text | None = None
    log_time: Annotated[int, msgspec.Meta(ge=0)] | None = None
    kept: bool = False
    """Whether the publisher keeps it for readers that say what they have taken."""
    objects: Objects | None = None
    events: list[Event] = msgspec.field(default_factory=list)
    event_count: Count = 0
    """How many events of this source there have been, these included."""
    counts: dict[Name, Count] = msgspec.field(default_factory=dict)
    zones: dict[Name, Outline] = msgspec.field(default_factory=dict)
    ignored: tuple[Outline, ...] = ()
    data: dict[str, Any] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_lengths(self, len(self.scores) // 4)
        if not all(len(outline) >= 2 for outline in (*self.zones.values(), *self.ignored)):
            raise ValueError("an outline has under two points")
        if not 0 < self.width * self.height <= MAX_PIXELS:
            raise ValueError("its frame is empty or too large")
        if not math.isfinite(self.time + self.arrival + self.published):
            raise ValueError("a time is not a finite number")
        if self.header and self.header.stamp >= 1 << 63:
            raise ValueError("its stamp is too large")


class Recalled(Message, tag="events"):
    source: Name
    first: Count
    events: list[Event]


class End(Message, tag="end"):
    source: Name
    live: bool
    sequence: Count
    remaining: Count
    error: Text | None = None
    kept: bool = False


class Announced(msgspec.Struct, omit_defaults=True):
    name: Name
    live: bool
    ended: bool
    oldest: Count | None = None
    """For a reader that says what it has taken: the first frame still kept, and the next to be sent."""
    next: Count | None = None


class Hello(Message, tag="hello"):
    serial: Count
    sources: Annotated[list[Announced], msgspec.Meta(max_length=MAX_SOURCES)]


class PreviewMessage(Message, tag="preview"):
    source: Name
    index: Count
    jpeg: bytes


class Status(Message, tag="status"):
    """A source's health. Counts cover the whole run; rates and times, the last second."""

    source: Name
    live: bool
    state: Literal["starting", "running", "reconnecting", "ended", "failed"]
    error: Text | None
    frames: Count
    dropped: Count
    damaged: Count
    reconnections: Count
    fps: float
    age_ms: float | None
    """From the decoder to the last sink, on average."""
    stage_ms: dict[str, float]
    """The mean time of `decode`, `propose`, `track` and `deliver`."""
    consumers: list[Consumer] = msgspec.field(default_factory=list)


AnyMessage = FrameMessage | End | Hello | PreviewMessage | Recalled | Status


class _Versioned(msgspec.Struct):
    version: int


# A frame of the user's own making can have NumPy's numbers.
encode = msgspec.msgpack.Encoder(enc_hook=np.generic.item).encode
_decode = msgspec.msgpack.Decoder(AnyMessage).decode
_decode_version = msgspec.msgpack.Decoder(_Versioned).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def topic(kind: bytes, name: str) -> bytes:
    return kind + name.encode() + TERMINATOR


def decode(data: bytes) -> AnyMessage:
    """Reads one message off the wire, or says why it cannot be read."""
    body = memoryview(data)[data.find(TERMINATOR) + 1 :]
    try:
        message: AnyMessage = _decode(body)
    except _UNREADABLE as error:
        try:
            version = _decode_version(body).version
        except _UNREADABLE:
            version = VERSION
        if version == VERSION:
            raise ObjectnessError(f"it is malformed: {str(error)[:200]!r}") from None
    else:
        if (version := message.version) == VERSION:
            return message
    raise ObjectnessError(f"it has format version {version}, and this release reads version {VERSION}")


def from_frame(frame: Frame, run: str, sequence: int, earlier_events: int = 0) -> FrameMessage:
    return FrameMessage(
        run=run,
        source=frame.source,
        live=frame.live,
        serial=0,
        sequence=sequence,
        index=frame.index,
        time=frame.time,
        timestamp=frame.timestamp,
        arrival=frame.arrival,
        published=time.time(),
        epoch=frame.epoch,
        discontinuity=frame.discontinuity,
        width=frame.width,
        height=frame.height,
        **_packed(frame.proposals, _OF_PROPOSALS),
        header=frame.header,
        file=frame.file,
        log_time=frame.log_time,
        kept=not frame.live,
        objects=_pack_objects(frame.objects),
        events=list(frame.events),
        event_count=earlier_events + len(frame.events),
        counts=dict(frame.counts),
        zones=dict(frame.zones),
        ignored=tuple(frame.ignored),
        data=plain_data(frame.data) if frame.data else {},
    )


def end(run: str, source: str, live: bool, sequence: int, error: str | None) -> End:
    return End(
        run=run, source=source, live=live, sequence=sequence, remaining=0, error=short(error), kept=not live
    )


def short(error: str | None) -> str | None:
    """A path in an error can be long, and need not be valid UTF-8."""
    return error and error[:1000].encode(errors="replace").decode()


def size_of(message: FrameMessage | End) -> int:
    """A little more than its bytes on the wire, whichever numbers it is sent with."""
    return 1024 + len(encode(message))


def to_frame(message: FrameMessage) -> Frame:
    return Frame(
        message.source,
        message.index,
        message.time,
        message.width,
        message.height,
        Proposals(*(_unpacked(message, name) for name in _OF_PROPOSALS)),
        timestamp=message.timestamp,
        arrival=message.arrival,
        live=message.live,
        epoch=message.epoch,
        header=message.header,
        file=message.file,
        log_time=message.log_time,
        run=message.run,
        sequence=message.sequence,
        published=message.published,
        objects=Proposals.none() if message.objects is None else _unpack_objects(message.objects),
        events=message.events,
        counts=message.counts,
        zones=message.zones,
        ignored=message.ignored,
        data=message.data,
    )


def _pack_objects(found: Proposals) -> Objects:
    arrays = _packed(found, (*_OF_PROPOSALS, "moving"))
    if found.positions is not None:
        arrays |= {
            "positions": _bytes(found.positions.xyz, "positions"),
            "sizes": _bytes(found.positions.sizes, "sizes"),
        }
    return Objects(labels=list(labels_of(found)), **arrays)


def _unpack_objects(packed: Objects) -> Proposals:
    *arrays, xyz, sizes = (_unpacked(packed, name) for name in ARRAYS)
    found = Proposals(*arrays)
    found.labels, found.positions = packed.labels, None if xyz is None else Positions(xyz, sizes)
    return found


def _packed(found: Proposals, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: _bytes(array, name) for name in names if (array := getattr(found, name)) is not None}


def _bytes(array: NDArray[Any], name: str) -> bytearray:
    return bytearray(np.asarray(array, ARRAYS[name][0]).tobytes())


def _unpacked(holder: FrameMessage | Objects, name: str) -> Any:
    data, (dtype, shape) = getattr(holder, name), ARRAYS[name]
    return None if data is None else np.frombuffer(data, dtype).reshape(-1, *shape)


def _check_lengths(holder: FrameMessage | Objects, count: int) -> None:
    for name, size in _BYTES_A_BOX.items():
        if (array := getattr(holder, name, None)) is not None and len(array) != count * size:
            raise ValueError("its arrays differ in length")
