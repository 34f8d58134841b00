"""One image topic of a ROS 2 bag or an MCAP file."""

import contextlib
import itertools
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from objectness._support.logs import log
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError, require_extra
from objectness.results.frame import Header
from objectness.sources.base import Captured, Source
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.ros_images import COMPRESSED, RAW, picture_loader

require_extra("ros", "mcap", "rosbags")

from mcap.reader import NonSeekingReader, SeekingReader  # noqa: E402
from rosbags.rosbag2 import Reader  # noqa: E402
from rosbags.serde import SerdeError  # noqa: E402
from rosbags.typesys import Stores, get_typestore  # noqa: E402

Topics = Counter[tuple[str, str]]
"""The number of messages, by topic and type."""


class Recorded(NamedTuple):
    topic: str
    kind: str
    log_time: int
    data: bytes


class Bag(Source):
    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label = redact(location)
        self.live = bool(options.live)
        self.period = 1 / (options.fps or DEFAULT_FPS)
        if unknown := options.input_options.keys() - {"topic"}:
            raise ObjectnessError(f"a bag's only input option is topic, not {', '.join(sorted(unknown))}")
        path = Path(location)
        with self._reading():
            path.stat()
            self._storage = (
                _McapFile(path) if path.suffix.lower() == ".mcap" and path.is_file() else _Rosbag(path)
            )
            topics = self._storage.topics()
        images = {
            topic: count for (topic, kind), count in topics.items() if kind in (RAW, COMPRESSED) and count
        }
        self._topic = self._choose(sorted(images), options.input_options.get("topic"))
        self.length = images[self._topic]

    def read(self, stop: Event) -> Iterator[Captured]:
        types, lost = get_typestore(Stores.ROS2_HUMBLE), 0
        for recorded in self._messages():
            try:
                message: Any = types.deserialize_cdr(recorded.data, recorded.kind)
            except (SerdeError, struct.error):
                lost += 1
                continue
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            yield Captured(
                picture_loader(message, recorded.kind, f"{self._topic} in {self.label}"),
                # Some drivers leave the stamp at zero.
                timestamp=(stamp or recorded.log_time) / 1e9,
                lost=lost,
                header=Header(stamp, message.header.frame_id),
            )
            lost = 0

    def _messages(self) -> Iterator[Recorded]:
        with self._reading():
            yield from (
                each for each in self._storage.messages(self._topic) if each.kind in (RAW, COMPRESSED)
            )

    def _choose(self, topics: list[str], wanted: object) -> str:
        if not topics:
            raise ObjectnessError(f"{self.label} has no ROS 2 Image or CompressedImage messages")
        chosen = [topic for topic in topics if wanted is None or topic.lstrip("/") == str(wanted).lstrip("/")]
        if len(chosen) != 1:
            problem = "several image topics" if chosen else f"no images on {wanted}"
            raise ObjectnessError(
                f"{self.label} has {problem}: give --input-option topic=NAME, one of {str(topics)[1:-1]}"
            )
        return chosen[0]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ObjectnessError(f"cannot read {self.label}: {error.strerror or error}") from None
        except Exception as error:  # Damage surfaces as any error of the readers and their decompressors.
            why = " ".join(str(error).split())[:200] or type(error).__name__
            raise ObjectnessError(f"{self.label} is not a ROS 2 recording, or is damaged: {why}") from None


class _Rosbag:
    """A bag's folder, or one SQLite file of it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def topics(self) -> Topics:
        topics = Topics()
        with Reader(self._path) as reader:
            for connection in reader.connections:
                topics[connection.topic, connection.msgtype] += connection.msgcount
        return topics

    def messages(self, topic: str) -> Iterator[Recorded]:
        with Reader(self._path) as reader:
            for connection, time, data in reader.messages(
                [c for c in reader.connections if c.topic == topic]
            ):
                yield Recorded(topic, connection.msgtype, time, data)


class _McapFile:
    """Unlike a bag, it may hold channels in other encodings, or have lost its index to a power cut."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            reader = SeekingReader(file)
            self._summary = None
            with contextlib.suppress(Exception):
                self._summary = reader.get_summary()
        self._cut_after: int | None = None

    def topics(self) -> Topics:
        topics, summary = Topics(), self._summary
        if summary and summary.statistics and summary.channels and summary.schemas:
            for number, channel in summary.channels.items():
                if channel.message_encoding == "cdr" and channel.schema_id:
                    kind = summary.schemas[channel.schema_id].name
                    topics[channel.topic, kind] += summary.statistics.channel_message_counts.get(number, 0)
            return topics
        self._summary = None
        try:
            for recorded in self._scan():
                topics[recorded.topic, recorded.kind] += 1
        except Exception:
            if not topics:
                raise
            self._cut_after = topics.total()
            log.warning("%s is damaged: it breaks off after %d messages", self._path, self._cut_after)
        return topics

    def messages(self, topic: str) -> Iterator[Recorded]:
        if self._summary and self._summary.chunk_indexes:
            return self._scan(topic)
        return (each for each in itertools.islice(self._scan(), self._cut_after) if each.topic == topic)

    def _scan(self, indexed_topic: str | None = None) -> Iterator[Recorded]:
        """One topic through the index, in the order of logging; else everything, in the file's order."""
        with self._path.open("rb") as file:
            found = (
                SeekingReader(file, validate_crcs=True).iter_messages([indexed_topic])
                if indexed_topic
                else NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False)
            )
            for schema, channel, message in found:
                if schema and channel.message_encoding == "cdr":
                    yield Recorded(channel.topic, schema.name, message.log_time, message.data)
