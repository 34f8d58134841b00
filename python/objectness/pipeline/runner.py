"""Many feeds into the bus and files, until they end or are stopped."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import msgspec
from msgspec import structs

from objectness._support.logs import log
from objectness._support.threads import in_background
from objectness.bus.options import PublishOptions
from objectness.bus.publisher import Publisher
from objectness.errors import ObjectnessError
from objectness.pipeline.assembly import build_feeds
from objectness.pipeline.feed import Feed
from objectness.pipeline.metrics import serve_metrics
from objectness.pipeline.settings import Settings
from objectness.pipeline.stats import status_of
from objectness.pipeline.workers import Workers
from objectness.results.frame import Frame
from objectness.results.health import Consumer
from objectness.sinks.outputs import Outputs

STATUS_SECONDS = 1.0
TICK_SECONDS = 0.1
STOP_SECONDS = 0.4
# Each holds a decoder's worth of memory. Without a bus files go one by one, which keeps outputs reproducible.
FILES_AT_ONCE = 4


class Pipeline:
    """Each live source has a thread that proposes and delivers, and the files share a few lanes.

    Building one checks the settings and the outputs' paths, and binds. Use it once, in a `with` block.
    `on_frame` is called with every frame, on its source's thread, and counts as an output.
    """

    def __init__(self, settings: Settings, on_frame: Callable[[Frame], None] | None = None) -> None:
        self._on_frame = on_frame
        self._waiting: dict[str, Feed] = {}
        """The feeds that no thread drives yet."""
        self._ready = queue.SimpleQueue[str | None]()
        """The names of the files that a lane may start."""
        self._stop = threading.Event()
        self._failures: list[BaseException] = []
        self._done = threading.Semaphore(0)
        with contextlib.ExitStack() as resources:
            self._workers = resources.enter_context(
                contextlib.closing(Workers(settings.proposer.get("threads")))
            )
            self.feeds = build_feeds(settings)
            self._by_name = {feed.name: feed for feed in self.feeds}
            self._waiting |= self._by_name
            resources.callback(self._close_waiting)
            inputs = [file for feed in self.feeds for file in feed.source.files()]
            sources = {feed.name: feed.live for feed in self.feeds}
            self._outputs = Outputs(
                settings.outputs, sources=sources, inputs=inputs, finds_objects=settings.finds_objects
            )
            self.publisher: Publisher | None = None
            if settings.metrics is not None:
                resources.enter_context(serve_metrics(settings.metrics, self.feeds, self._consumers))
            if publish := settings.publish or (None if settings.outputs or on_frame else PublishOptions()):
                self.publisher = resources.enter_context(
                    Publisher(sources=sources, **structs.asdict(publish))
                )
            resources.enter_context(self._outputs)
            self._resources = resources.pop_all()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    def run(self, on_tick: Callable[[], None] = lambda: None, tick_seconds: float = TICK_SECONDS) -> None:
        """Returns when every source has ended, or after `stop`. `on_tick` is called on this thread.

        A source that fails does not stop the others: its error is raised once they have ended.
        """
        running: list[Future[None]] = []
        try:
            for _ in range(FILES_AT_ONCE if self.publisher else 1):
                running.append(in_background(self._drive_files))
            for feed in self.feeds:
                if feed.live is False and not feed.options.loop:
                    self._queue_file(feed)
                else:
                    running.append(in_background(self._settle_and_drive, self._waiting.pop(feed.name)))
            self._supervise(on_tick, tick_seconds)
        except BaseException:
            self.stop()
            raise
        finally:
            self._ready.put(None)
            wait(running, STOP_SECONDS)
        if self._failures:
            raise self._failures[-1]

    def stop(self) -> None:
        """Any thread may call it."""
        self._stop.set()
        for feed in self.feeds:
            feed.stop()
        self._outputs.interrupt()
        if self.publisher is not None:
            self.publisher.interrupt()

    def _supervise(self, on_tick: Callable[[], None], tick_seconds: float) -> None:
        left, status_due = len(self.feeds), time.monotonic() + STATUS_SECONDS
        while left and not self._stop.is_set():
            left -= self._done.acquire(timeout=tick_seconds)
            on_tick()
            if self.publisher is None and self._on_frame is None:
                self._outputs.check_any_works()
            if time.monotonic() >= status_due:
                status_due = time.monotonic() + STATUS_SECONDS
                for feed in self.feeds:
                    feed.recent.update(feed.stats)
                    if feed.stats.state not in ("ended", "failed") and feed.name not in self._waiting:
                        self._send_status(feed)

    def _queue_file(self, feed: Feed) -> None:
        self._waiting[feed.name] = feed
        # A file that nobody has subscribed to must not hold up one that somebody has.
        if self.publisher is None:
            self._ready.put(feed.name)
        else:
            self.publisher.when_wanted(feed.name, self._ready.put)

    def _drive_files(self) -> None:
        while (name := self._ready.get()) is not None and not self._stop.is_set():
            self._drive(self._waiting.pop(name))
        self._ready.put(None)

    def _settle_and_drive(self, feed: Feed) -> None:
        try:
            feed.settle()
        except ObjectnessError as error:
            self._drive(feed, error)
            return
        if self.publisher is not None and feed.live is not None:
            self.publisher.settle(feed.name, feed.live)
        if feed.live is False and not feed.options.loop:
            self._queue_file(feed)
        else:
            self._drive(feed)

    def _drive(self, feed: Feed, error: ObjectnessError | None = None) -> None:
        try:
            error = error or self._deliver_all(feed)
            if self._stop.is_set():
                return
            if error is not None:
                self._failures.append(error)
                if len(self.feeds) > 1:
                    log.error("%s has failed: %s", feed.name, error)
            feed.stats.state, feed.stats.error = ("failed", str(error)) if error else ("ended", None)
            self._send_status(feed)
            if self.publisher is not None:
                self.publisher.end(feed.name, feed.stats.error)
            if error := self._to_outputs(self._outputs.finish, feed.name):
                self._failures.append(error)
        except BaseException as fatal:
            if not self._stop.is_set():
                self._failures.append(fatal)
                self.stop()
        finally:
            self._done.release()

    def _deliver_all(self, feed: Feed) -> ObjectnessError | None:
        """Returns why the source could not be finished."""
        with contextlib.closing(feed.frames(self._workers)) as frames:
            while True:
                try:
                    frame = next(frames)
                except StopIteration:
                    return None
                except ObjectnessError as error:
                    return error
                started = time.perf_counter()
                if self._on_frame is not None:
                    self._on_frame(frame)
                if self.publisher is not None:
                    self.publisher.send(frame)
                if failure := self._to_outputs(self._outputs.write, frame):
                    return failure
                feed.stats.deliver += time.perf_counter() - started
                feed.stats.age += frame.age

    def _to_outputs(self, call: Callable[[Any], None], argument: object) -> ObjectnessError | None:
        """An output's error ends the whole run, unless that would stop cameras."""
        try:
            call(argument)
        except ObjectnessError as error:
            if all(feed.live is False for feed in self.feeds):
                raise
            return error
        return None

    def _consumers(self, source: str) -> list[Consumer]:
        bus = [self.publisher.health(source)] if self.publisher else []
        return self._by_name[source].steps.health() + self._outputs.health(source) + bus

    def _send_status(self, feed: Feed) -> None:
        status = status_of(
            self.publisher.run if self.publisher else "",
            feed.name,
            feed.live is not False,
            feed.stats,
            feed.recent,
        )
        status.consumers = self._consumers(feed.name)
        self._outputs.report(msgspec.to_builtins(status))
        if self.publisher is not None:
            self.publisher.send_status(status)

    def _close_waiting(self) -> None:
        for feed in list(self._waiting.values()):
            feed.source.close()
