"""From sources, through the proposer, to sinks."""

from objectness.pipeline.runner import Pipeline
from objectness.pipeline.settings import OutputSettings, PublishSettings, Settings, SourceSettings
from objectness.pipeline.single import stream

__all__ = ["OutputSettings", "Pipeline", "PublishSettings", "Settings", "SourceSettings", "stream"]
