"""Prometheus metrics."""

import contextlib
import socket
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from objectness._support.sockets import is_loopback
from objectness.errors import ObjectnessError, require_extra
from objectness.pipeline.feed import Feed
from objectness.pipeline.settings import MetricsOptions
from objectness.pipeline.stats import STAGES
from objectness.results.health import Consumer

if TYPE_CHECKING:
    from prometheus_client import Metric

Consumers = Callable[[str], list[Consumer]]
COUNTERS = {
    "frames": "Frames analysed.",
    "dropped": "Live frames dropped for newer ones.",
    "damaged": "Frames that could not be decoded.",
    "reconnections": "Times that the source came back after a break.",
}


@contextlib.contextmanager
def serve_metrics(
    settings: MetricsOptions, feeds: Sequence[Feed], consumers: Consumers = lambda source: []
) -> Iterator[None]:
    require_extra("metrics", "prometheus_client")
    from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

    address = f"{settings.host}:{settings.port}"
    if not (is_loopback(settings.host) or settings.insecure):
        raise ObjectnessError(f"metrics on {address} are open to other machines: allow that with --insecure")
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Collector(feeds, consumers))
    try:
        server, _ = start_http_server(settings.port, settings.host.strip("[]"), registry)
    except OSError as error:
        raise ObjectnessError(f"cannot serve metrics on {address}: {error.strerror}") from None
    try:
        yield
    finally:
        # Wakes the server, which would otherwise take up to half a second to notice.
        with contextlib.suppress(OSError):
            server.socket.shutdown(socket.SHUT_RDWR)
        server.shutdown()
        server.server_close()


class _Collector:
    """Reads the feeds' own counts when scraped, so a frame costs nothing extra."""

    def __init__(self, feeds: Sequence[Feed], consumers: Consumers) -> None:
        self._feeds, self._consumers = feeds, consumers

    def collect(self) -> list["Metric"]:
        from prometheus_client.core import CounterMetricFamily as Counter
        from prometheus_client.core import GaugeMetricFamily as Gauge

        counters = {
            name: Counter(f"objectness_{name}", text, labels=["source"]) for name, text in COUNTERS.items()
        }
        stages = Counter("objectness_stage_seconds", "Time spent in each stage.", labels=["source", "stage"])
        up = Gauge("objectness_up", "Whether the source is giving frames.", labels=["source"])
        fps = Gauge("objectness_frames_per_second", "Frame rate over the last second.", labels=["source"])
        age = Gauge("objectness_age_seconds", "Mean time from decoder to last sink.", labels=["source"])
        pair = ["source", "consumer"]
        taking = Gauge("objectness_consumer_up", "Whether the consumer is taking frames.", labels=pair)
        lost = Counter("objectness_consumer_dropped", "Frames that this consumer alone lost.", labels=pair)
        for feed in self._feeds:
            for consumer in self._consumers(feed.name):
                taking.add_metric([feed.name, consumer.name], consumer.state == "running")
                lost.add_metric([feed.name, consumer.name], consumer.dropped)
            for name, counter in counters.items():
                counter.add_metric([feed.name], getattr(feed.stats, name))
            for stage in STAGES:
                stages.add_metric([feed.name, stage], getattr(feed.stats, stage))
            up.add_metric([feed.name], feed.stats.state == "running")
            fps.add_metric([feed.name], feed.recent.fps)
            if (seconds := feed.recent.age) is not None:
                age.add_metric([feed.name], seconds)
        return [*counters.values(), stages, up, fps, age, taking, lost]
