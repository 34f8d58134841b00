"""What a pipeline is to do. The command line and pipeline files both fill these in."""

from typing import Annotated, Any

from msgspec import Meta, field

from objectness._support.options import Insecure, Options, Text
from objectness.bus.options import PublishOptions
from objectness.proposing.proposer import DEFAULT_METHOD
from objectness.sinks.options import OutputOptions
from objectness.sources import SourceOptions


class SourceSettings(SourceOptions, kw_only=True):
    location: Text
    proposer: dict[str, Any] = field(default_factory=dict)
    """Overrides the pipeline's."""


class MetricsOptions(Options, kw_only=True):
    port: Annotated[int, Meta(ge=1, le=65535)]
    host: Text = "127.0.0.1"
    insecure: Insecure = False


class Settings(Options, kw_only=True):
    version: int = 1
    sources: list[SourceSettings] = field(name="source")
    proposer: dict[str, Any] = field(default_factory=dict)
    """The arguments of `Proposer`, with `threads` for the whole pipeline."""
    publish: PublishOptions | None = None
    """With neither this nor an output, the pipeline publishes on the default endpoint."""
    outputs: list[OutputOptions] = field(name="output", default_factory=list)
    metrics: MetricsOptions | None = None
    show: bool = False
    """Whether the command opens a window for each source."""

    @property
    def finds_objects(self) -> bool:
        """Whether some source's method can tell objects from guesses."""
        return any(
            (self.proposer | each.proposer).get("method", DEFAULT_METHOD) == DEFAULT_METHOD
            for each in self.sources
        )
