"""Events, counts and availability over MQTT. docs/connecting/mqtt.md lists the topics."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from objectness._support.logs import Throttle
from objectness.errors import ObjectnessError
from objectness.results.attached import plain_data
from objectness.results.frame import Frame
from objectness.results.health import Consumer
from objectness.sinks.broker import Broker
from objectness.sinks.home_assistant import BIRTH, Topics
from objectness.sinks.jsonl import event_record
from objectness.sinks.service import Service

# How long a file waits for a broker that has not yet answered, and for one that has gone away.
FIRST_PATIENCE, PATIENCE = 5.0, 60.0
FAREWELL_SECONDS = 0.5
FILE_BACKLOG = 1000


class Mqtt(Service):
    def __init__(self, address: str, sources: Mapping[str, bool | None] | None = None) -> None:
        self._broker = Broker(address, BIRTH, self._send_state)
        self.name = self._broker.name
        self._only_files = bool(sources) and all(live is False for live in (sources or {}).values())
        self._has_files = False
        self._state: dict[str, str | bytes] = {}
        """By topic, what the broker is to retain."""
        self._last: dict[str, tuple[Any, ...]] = {}
        """By source, the numbers of the latest frame."""
        self._lock = threading.Lock()
        self._dropped = Counter[str]()
        self._warnings = Throttle(60)

    @property
    def failure(self) -> Exception | None:  # type: ignore[override]
        return self._error() if self._broker.refused else None

    def open(self) -> None:
        self._broker.open()
        if self._only_files and not self._broker.flush(FIRST_PATIENCE):
            error = self._error()
            self._broker.close(0)
            raise error

    def write(self, frame: Frame) -> None:
        topics, moving = Topics(self._broker.prefix, frame.source), frame.objects.moving
        numbers = len(frame.objects), 0 if moving is None else int(moving.sum()), frame.counts
        if (last := self._last.get(frame.source)) != numbers:
            if last is None or last[2].keys() != frame.counts.keys():
                self._retain(
                    {topic: msgspec.json.encode(entity) for topic, entity in topics.discovery(frame.counts)}
                )
            self._last[frame.source] = numbers
            counts = {topics.of("zones", zone): str(count) for zone, count in frame.counts.items()}
            self._retain(
                {
                    topics.of("status"): "online",
                    topics.of("objects"): str(numbers[0]),
                    topics.of("moving"): str(numbers[1]),
                    **counts,
                }
            )
        if frame.data:
            self._retain({topics.of("data"): msgspec.json.encode(plain_data(frame.data))})
        for event in frame.events:
            if not frame.live:
                self._has_files = True
                if not self._broker.flush(PATIENCE, FILE_BACKLOG):
                    raise self._error()
            # Home Assistant's event entities go by `event_type`.
            record = {"source": frame.source, **event_record(event), "event_type": event.kind}
            if frame.live:
                record["arrival"] = frame.arrival - (frame.time - event.time)
            if not self._broker.send(topics.of("events"), msgspec.json.encode(record)):
                self._dropped[frame.source] += 1
                self._warnings.warn(f"{self.name} has been away for so long that events are dropped for it")

    def report(self, status: Mapping[str, Any]) -> None:
        is_running = status["state"] == "running"
        self._retain(
            {
                Topics(self._broker.prefix, status["source"]).of("status"): "online"
                if is_running
                else "offline"
            }
        )

    def health(self, source: str) -> Consumer:
        error = self._broker.error
        return Consumer(self.name, "failed" if error else "running", self._dropped[source], error)

    def finish(self, source: str) -> None:
        self._last.pop(source, None)
        self.report({"source": source, "state": "ended"})

    def interrupt(self) -> None:
        self._broker.interrupt()

    def close(self, *, hurried: bool = False) -> None:
        is_owed = self._has_files and not hurried
        if not self._broker.close(PATIENCE if is_owed else FAREWELL_SECONDS) and is_owed:
            raise self._error()

    def _retain(self, values: Mapping[str, str | bytes]) -> None:
        with self._lock:
            for topic, value in values.items():
                # While it is away only the latest value matters, and that is sent when it is back.
                if self._state.get(topic) != value and not self._broker.error:
                    self._broker.send(topic, value, retain=True)
                self._state[topic] = value

    def _send_state(self) -> None:
        with self._lock:
            for topic, value in self._state.items():
                self._broker.send(topic, value, retain=True)

    def _error(self) -> ObjectnessError:
        return ObjectnessError(
            f"cannot publish to {self.name}: {self._broker.error or 'it takes no more messages'}"
        )
