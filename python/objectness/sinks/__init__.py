"""Where frames go, besides the bus."""

from objectness.sinks.base import Sink
from objectness.sinks.output import Output

__all__ = ["Output", "Sink"]
