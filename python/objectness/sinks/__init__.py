"""Where frames go, besides the bus."""

from objectness.sinks.base import Sink
from objectness.sinks.output import Output
from objectness.sinks.service import Service, service_at

__all__ = ["Output", "Service", "Sink", "service_at"]
