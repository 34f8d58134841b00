"""What a pipeline is to do. The command line and pipeline files both fill these in."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from objectness.bus import DEFAULT_ENDPOINT
from objectness.redaction import redact
from objectness.sinks.output import BOXES_TO_DRAW
from objectness.sources import SourceOptions

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Words = Annotated[str, Meta(min_length=1)]


class SourceSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    location: Words
    name: Words | None = None
    realtime: bool = False
    loop: bool = False
    live: bool | None = None
    temporal: bool | None = None
    fps: Positive | None = None
    format: Words | None = None
    input_options: dict[str, str | int | float] = field(default_factory=dict)
    stall_timeout: Positive = SourceOptions.stall_timeout
    keys: Words | None = None
    insecure: bool = False
    proposer: dict[str, Any] = field(default_factory=dict)
    """Overrides the pipeline's."""

    def __repr__(self) -> str:
        return f"SourceSettings({redact(self.location)!r}, name={self.name!r})"

    def __rich_repr__(self) -> list[tuple[str, str | None]]:
        return [("location", redact(self.location)), ("name", self.name)]


class PublishSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    endpoint: Words = DEFAULT_ENDPOINT
    connect: bool = False
    previews: Annotated[float, Meta(ge=0, le=1000)] = 0
    keys: Words | None = None
    insecure: bool = False


class OutputSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    path: Words
    overwrite: bool = False
    draw: Annotated[int, Meta(ge=0)] = BOXES_TO_DRAW


class MetricsSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    port: Annotated[int, Meta(ge=1, le=65535)]
    host: Words = "127.0.0.1"
    insecure: bool = False


class Settings(Struct, forbid_unknown_fields=True, kw_only=True):
    version: int = 1
    sources: list[SourceSettings] = field(name="source")
    proposer: dict[str, Any] = field(default_factory=dict)
    """The arguments of `Proposer`, with `threads` for the whole pipeline."""
    publish: PublishSettings | None = None
    """With neither this nor an output, the pipeline publishes on the default endpoint."""
    outputs: list[OutputSettings] = field(name="output", default_factory=list)
    metrics: MetricsSettings | None = None
