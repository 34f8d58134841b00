"""Where frames go, besides the bus."""

from objectness.sinks.base import Sink
from objectness.sinks.output import Output, check_distinct

__all__ = ["Output", "Sink", "check_distinct"]
