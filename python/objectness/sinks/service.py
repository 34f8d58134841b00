"""Outputs that are addresses and not files."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

from objectness._support.redaction import URL, redact
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.results.health import Consumer

# As "module:Class", imported on use.
BY_SCHEME = {
    "mqtt": "objectness.sinks.mqtt:Mqtt",
    "mqtts": "objectness.sinks.mqtt:Mqtt",
    "ros2": "objectness.sinks.ros2:Ros2",
}

Self = TypeVar("Self", bound="Service")


class Service(ABC):
    """Built as `Kind(address, sources)`, which only checks. `sources` says of those to come whether each is
    live.

    It connects on entering a `with` block. Any thread may write, and a live frame never waits.
    """

    name: str
    """How messages name it. Never holds credentials."""
    failure: Exception | None = None
    """Why it can never work, once that is known."""

    def __enter__(self: Self) -> Self:
        self.open()
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close(hurried=kind is not None)

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def write(self, frame: Frame) -> None: ...

    @abstractmethod
    def report(self, status: Mapping[str, Any]) -> None:
        """Takes a source's status, once a second."""

    def health(self, source: str) -> Consumer | None:
        return Consumer(self.name, "running")

    def finish(self, source: str) -> None:  # noqa: B027
        """The source has ended."""

    def interrupt(self) -> None:  # noqa: B027
        """Ends every wait. Any thread may call it."""

    @abstractmethod
    def close(self, *, hurried: bool = False) -> None: ...


def service_at(address: str, sources: Mapping[str, bool | None]) -> Service | None:
    """None if it is a path."""
    if (url := URL.fullmatch(address)) is None:
        return None
    if url[1].lower() not in BY_SCHEME:
        known = ", ".join(f"{scheme}://" for scheme in BY_SCHEME)
        raise ObjectnessError(f"an output is a file, or an address with {known}, not {redact(address)}")
    service: Service = pkgutil.resolve_name(BY_SCHEME[url[1].lower()])(address, sources)
    return service
