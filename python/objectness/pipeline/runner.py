"""Many feeds into the bus and files, until they end or are stopped."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Sequence

from objectness.bus.publisher import Publisher
from objectness.bus.wire import Status
from objectness.errors import ObjectnessError
from objectness.logs import log
from objectness.pipeline.assembly import build_feeds
from objectness.pipeline.feed import Feed
from objectness.pipeline.metrics import serve_metrics
from objectness.pipeline.settings import PublishSettings, Settings
from objectness.pipeline.workers import Workers
from objectness.sinks import Output, check_distinct

STATUS_SECONDS = 1.0
WAKE_SECONDS = 0.1
STOP_SECONDS = 0.4
# Each holds a decoder's worth of memory. Without a bus files go one by one, which keeps outputs reproducible.
FILES_AT_ONCE = 4


class Pipeline:
    """Each live source has a thread that proposes and delivers, and the files share a few.

    Building one checks the settings, binds and opens the outputs. Use it once, in a `with` block.
    """

    def __init__(self, settings: Settings) -> None:
        with contextlib.ExitStack() as resources:
            workers = Workers(settings.proposer.get("threads"))
            resources.callback(workers.close)
            self.feeds = build_feeds(settings, workers)
            self._unstarted = list(self.feeds)
            resources.callback(self._close_unstarted)
            self._outputs = _checked_outputs(settings, [feed.name for feed in self.feeds])
            if settings.metrics is not None:
                resources.enter_context(serve_metrics(settings.metrics, self.feeds))
            self.publisher = self._publisher(
                settings.publish or (None if self._outputs else PublishSettings())
            )
            if self.publisher is not None:
                resources.enter_context(self.publisher)
            for output in self._outputs:
                resources.enter_context(output)
            self._resources = resources.pop_all()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._failures: list[BaseException] = []

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def run(self, on_tick: Callable[[], None] = lambda: None) -> None:
        """Returns when every source has ended, or after `stop`. `on_tick` is called ten times a second.

        A source that fails does not stop the others: its error is raised once they have ended.
        """
        cameras = [feed for feed in self.feeds if feed.live or feed.endless]
        self._unstarted = [feed for feed in self.feeds if feed not in cameras]
        lanes = min(len(self._unstarted), FILES_AT_ONCE if self.publisher else 1)
        jobs = [functools.partial(self._drive, feed) for feed in cameras] + [self._drive_files] * lanes
        finished: list[threading.Event] = []
        try:
            finished.extend(map(_start, jobs))
            self._supervise(finished, on_tick)
        finally:
            if sum(done.is_set() for done in finished) < len(jobs):
                self.stop()
                deadline = time.monotonic() + STOP_SECONDS
                for done in finished:
                    done.wait(deadline - time.monotonic())
        if self._failures:
            raise self._failures[-1]

    def stop(self) -> None:
        """Any thread may call it."""
        self._stop.set()
        for feed in self.feeds:
            feed.stop()
        if self.publisher is not None:
            self.publisher.interrupt()

    def _publisher(self, settings: PublishSettings | None) -> Publisher | None:
        if settings is None:
            return None
        return Publisher(
            settings.endpoint,
            sources={feed.name: feed.live for feed in self.feeds},
            previews=settings.previews,
            connect=settings.connect,
            keys=settings.keys,
            insecure=settings.insecure,
        )

    def _supervise(self, finished: list[threading.Event], on_tick: Callable[[], None]) -> None:
        status_due = time.monotonic() + STATUS_SECONDS
        for done in finished:
            while not (done.wait(WAKE_SECONDS) or self._stop.is_set()):
                on_tick()
                if time.monotonic() >= status_due:
                    status_due = time.monotonic() + STATUS_SECONDS
                    for feed in self.feeds:
                        feed.recent.update(feed.stats)
                        if feed.stats.state not in ("ended", "failed") and feed not in self._unstarted:
                            self._send_status(feed)

    def _drive_files(self) -> None:
        while self._unstarted and not self._stop.is_set():
            with self._lock:
                # A file that nobody has subscribed to must not hold up one that somebody has.
                feed = next(
                    (f for f in self._unstarted if not self.publisher or self.publisher.ready(f.name)), None
                )
                if feed is not None:
                    self._unstarted.remove(feed)
            if feed is None:
                self._stop.wait(WAKE_SECONDS / 5)
            else:
                self._drive(feed)

    def _drive(self, feed: Feed) -> None:
        try:
            error = self._deliver_all(feed)
            if self._stop.is_set():
                return
            feed.stats.state, feed.stats.error = ("failed", str(error)) if error else ("ended", None)
            self._send_status(feed)
            if self.publisher is not None:
                self.publisher.end(feed.name, feed.stats.error)
            for output in self._outputs:
                output.finish(feed.name)
        except BaseException as fatal:
            if not self._stop.is_set():
                self._failures.append(fatal)
                self.stop()

    def _deliver_all(self, feed: Feed) -> ObjectnessError | None:
        """Returns the source's error, if any. A sink's error is raised, since it ends the whole run."""
        stats, publisher = feed.stats, self.publisher
        with contextlib.closing(feed.frames()) as frames:
            while True:
                try:
                    frame = next(frames)
                except StopIteration:
                    return None
                except ObjectnessError as error:
                    if len(self.feeds) > 1:
                        log.error("%s has failed: %s", feed.name, error)
                    self._failures.append(error)
                    return error
                started = time.perf_counter()
                if publisher is not None and not publisher.send(frame) and frame.live:
                    stats.unsent += 1
                for output in self._outputs:
                    output.write(frame)
                stats.deliver += time.perf_counter() - started
                stats.age += frame.age

    def _send_status(self, feed: Feed) -> None:
        if self.publisher is None:
            return
        stats, recent = feed.stats, feed.recent
        status = Status(
            run=self.publisher.run,
            source=feed.name,
            live=feed.live,
            state=stats.state,
            error=stats.error,
            frames=stats.frames,
            dropped=stats.dropped,
            damaged=stats.damaged,
            reconnections=stats.reconnections,
            fps=round(recent.fps, 2),
            age_ms=None if recent.age is None else round(1000 * recent.age, 3),
            stage_ms={stage: round(1000 * seconds, 3) for stage, seconds in recent.stages.items()},
        )
        self.publisher.send_status(status)

    def _close_unstarted(self) -> None:
        for feed in list(self._unstarted):
            feed.source.close()


def _start(job: Callable[[], None]) -> threading.Event:
    """The event says when the job is done. `Thread.join` cannot: after Ctrl-C it may report that too soon."""
    done = threading.Event()

    def work() -> None:
        try:
            job()
        finally:
            done.set()

    threading.Thread(target=work, name="objectness-feed", daemon=True).start()
    return done


def _checked_outputs(settings: Settings, names: Sequence[str]) -> list[Output]:
    check_distinct([output.path for output in settings.outputs])
    inputs = [source.location for source in settings.sources]
    return [
        Output(output.path, overwrite=output.overwrite, draw=output.draw, sources=names, inputs=inputs)
        for output in settings.outputs
    ]
