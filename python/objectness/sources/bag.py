"""One image topic of a ROS bag or an MCAP file."""

import contextlib
import functools
import itertools
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from objectness._support.redaction import redact
from objectness.errors import ObjectnessError, require_extra
from objectness.results.frame import Header
from objectness.sources.base import Captured, Source
from objectness.sources.images import natural_order
from objectness.sources.options import DEFAULT_FPS, SourceOptions
from objectness.sources.ros_images import COMPRESSED, RAW, picture_loader

require_extra("ros", "mcap", "rosbags")

from mcap.reader import NonSeekingReader, SeekingReader  # noqa: E402
from rosbags import rosbag1, rosbag2  # noqa: E402
from rosbags.serde import SerdeError  # noqa: E402
from rosbags.typesys import Stores, get_typestore  # noqa: E402

ENCODINGS = ("cdr", "ros1")
Topics = Counter[tuple[str, str]]
"""The number of messages, by topic and type."""


class Recorded(NamedTuple):
    topic: str
    kind: str
    log_time: int
    data: bytes
    ros_1: bool


class Bag(Source):
    def __init__(self, location: str, options: SourceOptions) -> None:
        self.label = redact(location)
        self.live = bool(options.live)
        self.period = 1 / (options.fps or DEFAULT_FPS)
        if unknown := options.input_options.keys() - {"topic"}:
            raise ObjectnessError(f"a bag's only input option is topic, not {', '.join(sorted(unknown))}")
        self._path = Path(location)
        self._generation = 1 if ".bag" in self._path.suffixes else 2
        self._parts: list[_Rosbag | _McapFile] = []
        with self._reading():
            self._path.stat()
            topics = self._open_folder() if self._path.is_dir() else self._open_part(self._path)
        images = {
            topic: count for (topic, kind), count in topics.items() if kind in (RAW, COMPRESSED) and count
        }
        self._topic = self._choose(sorted(images), options.input_options.get("topic"))
        self.length = images[self._topic]

    def _open_part(self, path: Path) -> Topics:
        is_mcap = path.suffix.lower() == ".mcap" and path.is_file()
        part = _McapFile(path, self.report_damage) if is_mcap else _Rosbag(path)
        topics = part.topics()
        self._parts.append(part)
        return topics

    def _open_folder(self) -> Topics:
        """After a power cut or a reindexing, the metadata is missing, empty or out of date."""
        files = sorted((p for p in self._path.iterdir() if p.suffix in (".db3", ".mcap")), key=natural_order)
        try:
            described = (self._path / "metadata.yaml").read_text("utf-8")
            listed = re.findall(r"[^\s/'\"]+\.(?:db3|mcap)\b(?!\.)", described)
            if gone := [name for name in listed if not any(p.name.endswith(name) for p in files)]:
                self.report_damage(f"its part {gone[0]} is missing")
            # Only the metadata says how compressed parts are to be read.
            if not files or re.search(r"compression_format: *['\"]?\w", described):
                return self._open_part(self._path)
        except (OSError, UnicodeError):
            if not files:
                raise
        topics = Topics()
        for file in files:
            try:
                topics += self._open_part(file)
            except Exception:
                if file is files[-1] and not self._parts:
                    raise
                self.report_damage(f"its part {file.name} cannot be read")
        return topics

    def files(self) -> list[Path]:
        return [self._path]

    def read(self, stop: Event) -> Iterator[Captured]:
        types, lost = functools.cache(get_typestore), 0
        for recorded in self._messages():
            try:
                message: Any = (
                    types(Stores.ROS1_NOETIC).deserialize_ros1
                    if recorded.ros_1
                    else types(Stores.ROS2_HUMBLE).deserialize_cdr
                )(recorded.data, recorded.kind)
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
                log_time=recorded.log_time,
            )
            lost = 0

    def _messages(self) -> Iterator[Recorded]:
        with self._reading():
            for part in self._parts:
                yield from (each for each in part.messages(self._topic) if each.kind in (RAW, COMPRESSED))

    def _choose(self, topics: list[str], wanted: object) -> str:
        if not topics:
            raise ObjectnessError(
                f"{self.label} has no ROS {self._generation} Image or CompressedImage messages"
            )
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
            raise ObjectnessError(
                f"{self.label} is not a ROS {self._generation} recording, or is damaged: {why}"
            ) from None


class _Rosbag:
    """A ROS 1 bag, a ROS 2 bag's folder, or one SQLite file of it."""

    def __init__(self, path: Path) -> None:
        self._ros_1 = path.is_file() and path.suffix.lower() != ".db3"
        self._reader = functools.partial(rosbag1.Reader if self._ros_1 else rosbag2.Reader, path)

    def topics(self) -> Topics:
        topics = Topics()
        with self._reader() as reader:
            for connection in reader.connections:
                topics[connection.topic, connection.msgtype] += connection.msgcount
        return topics

    def messages(self, topic: str) -> Iterator[Recorded]:
        with self._reader() as reader:
            # Asking for none would give all.
            if wanted := [each for each in reader.connections if each.topic == topic]:
                for connection, time, data in reader.messages(wanted):
                    yield Recorded(topic, connection.msgtype, time, data, self._ros_1)


class _McapFile:
    """Unlike a bag, it may hold channels in other encodings, or have lost its index to a power cut."""

    def __init__(self, path: Path, report_damage: Callable[[str], None]) -> None:
        self._path, self._report_damage = path, report_damage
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
                if channel.message_encoding in ENCODINGS and channel.schema_id:
                    kind = _full_name(summary.schemas[channel.schema_id].name)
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
            self._report_damage(f"it breaks off after {self._cut_after} messages")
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
                if schema and channel.message_encoding in ENCODINGS:
                    ros_1 = channel.message_encoding == "ros1"
                    yield Recorded(
                        channel.topic, _full_name(schema.name), message.log_time, message.data, ros_1
                    )


def _full_name(kind: str) -> str:
    return kind if "/msg/" in kind else kind.replace("/", "/msg/")
