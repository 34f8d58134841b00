"""The messages on the bus, as docs/wire-format.md specifies them."""

import math
import time
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from objectness._core import MAX_PIXELS
from objectness._support.names import MAX_NAME_LENGTH
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame, Header
from objectness.results.health import Consumer
from objectness.results.proposals import Proposals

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
HELLO_SECONDS = 0.5
READ_RECEIPT_EVERY = 256

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, msgspec.Meta(max_length=4096)]


class Message(msgspec.Struct, tag_field="type", kw_only=True):
    version: int = VERSION
    run: Name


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

    def __post_init__(self) -> None:
        count = len(self.scores) // 4
        for array, size in (
            (self.scores, 4),
            (self.xyxy, 16),
            (self.ids, 8),
            (self.ages, 4),
            (self.velocities, 8),
        ):
            if array is not None and len(array) != count * size:
                raise ValueError("its arrays differ in length")
        if not 0 < self.width * self.height <= MAX_PIXELS:
            raise ValueError("its frame is empty or too large")
        if not math.isfinite(self.time + self.arrival + self.published):
            raise ValueError("a time is not a finite number")
        if self.header and self.header.stamp >= 1 << 63:
            raise ValueError("its stamp is too large")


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


AnyMessage = FrameMessage | End | Hello | PreviewMessage | Status


class _Versioned(msgspec.Struct):
    version: int


encode = msgspec.msgpack.Encoder().encode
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


def from_frame(frame: Frame, run: str, sequence: int, serial: int = 0) -> FrameMessage:
    found = frame.proposals
    return FrameMessage(
        run=run,
        source=frame.source,
        live=frame.live,
        serial=serial,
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
        xyxy=_bytes(found.xyxy, "<f4"),
        scores=_bytes(found.scores, "<f4"),
        ids=None if found.ids is None else _bytes(found.ids, "<i8"),
        ages=None if found.ages is None else _bytes(found.ages, "<f4"),
        velocities=None if found.velocities is None else _bytes(found.velocities, "<f4"),
        header=frame.header,
        file=frame.file,
        log_time=frame.log_time,
        kept=not frame.live,
    )


def end(run: str, source: str, live: bool, sequence: int, error: str | None) -> End:
    return End(
        run=run, source=source, live=live, sequence=sequence, remaining=0, error=short(error), kept=not live
    )


def short(error: str | None) -> str | None:
    """A path in an error can be long, and need not be valid UTF-8."""
    return error and error[:1000].encode(errors="replace").decode()


def size_of(message: FrameMessage | End) -> int:
    """A little more than its bytes on the wire."""
    return 1024 + sum(
        len(part) for part in msgspec.structs.astuple(message) if isinstance(part, bytearray | str)
    )


def to_frame(message: FrameMessage) -> Frame:
    proposals = Proposals(
        np.frombuffer(message.xyxy, "<f4").reshape(-1, 4),
        np.frombuffer(message.scores, "<f4"),
        None if message.ids is None else np.frombuffer(message.ids, "<i8"),
        None if message.ages is None else np.frombuffer(message.ages, "<f4"),
        None if message.velocities is None else np.frombuffer(message.velocities, "<f4").reshape(-1, 2),
    )
    return Frame(
        message.source,
        message.index,
        message.time,
        message.width,
        message.height,
        proposals,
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
    )


def _bytes(array: NDArray[Any], dtype: str) -> bytearray:
    return bytearray(np.asarray(array, dtype).tobytes())
