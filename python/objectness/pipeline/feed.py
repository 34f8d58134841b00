"""One source's frames: a reader, a processor, and the threads between them."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from objectness._support.logs import Throttle
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.pipeline.mailbox import Mailbox
from objectness.pipeline.reader import Arrival, Reader
from objectness.pipeline.stats import Recent, Stats
from objectness.pipeline.workers import Workers
from objectness.proposing.processor import Analysed, Processor
from objectness.proposing.proposer import Proposer
from objectness.results.frame import Frame
from objectness.sources import Source, SourceOptions
from objectness.steps.chain import Chain
from objectness.steps.loading import steps_of

# A reader that is stuck in the network is abandoned after this long. It owns its source, and frees it later.
READER_EXIT_SECONDS = 0.2
# How long a frame of a pipe or an iterator is held to see whether it is the last: at first, and once the
# source has shown that it can take longer, perhaps because it waits for that frame.
END_SECONDS, BRIEF_END_SECONDS = 0.2, 0.002


class _Timed(NamedTuple):
    analysed: Analysed
    load_seconds: float
    propose_seconds: float


class _Turn(NamedTuple):
    """Workers start frames in order, so the one that is waited for is always running."""

    after: threading.Event | None
    over: threading.Event

    def end(self, cancelled_or_done: object) -> None:
        self.over.set()


class _Unreadable(ObjectnessError):
    """One picture cannot be decoded."""


def check_zones(options: SourceOptions) -> None:
    """As the processor will, which is made only once the source has answered."""
    if options.zones:
        Processor("", Proposer("bing", threads=1), options.temporal, zones=options.zones)


class Feed:
    """A reader thread decodes. A file's frames all go to the workers, and come back in order.

    Of a live source's frames only the newest is kept, and it is analysed when the consumer asks for one.
    `proposer` is told whether the source is live, once that is settled. With `spares_cameras`, a step that
    fails on a live frame is logged and not raised.
    """

    def __init__(
        self,
        source: Source,
        name: str,
        options: SourceOptions,
        proposer: Callable[[bool], Proposer],
        *,
        spares_cameras: bool = False,
    ) -> None:
        check_zones(options)
        self.source, self.name, self.options = source, name, options
        self.stats, self.recent = Stats(), Recent()
        self.steps = Chain(steps_of(options), spares_cameras=spares_cameras)
        self._proposer = proposer
        self._end_seconds = END_SECONDS
        self._reader = Reader(source, name, options, self.stats)
        self._mailbox = Mailbox[tuple[Arrival, Future[_Timed] | None]]()
        self._stop = threading.Event()
        self._failure: BaseException | None = None
        self._warnings = Throttle()

    @property
    def live(self) -> bool | None:
        """None until `settle` has found out."""
        return self._reader.live

    @property
    def damage(self) -> str | None:
        """What was wrong with the source, if anything."""
        if count := self.stats.damaged:
            return f"{count} frames are lost to damage"
        return self.source.damage

    def settle(self) -> None:
        self._reader.settle(self._stop)

    def stop(self) -> None:
        """Ends `settle` and `frames` soon. Any thread may call it."""
        self._stop.set()
        self._mailbox.close()

    def frames_here(self) -> Generator[Frame, None, None]:
        """A file's frames with no other thread, which is cheapest when every core has a file of its own."""
        with contextlib.closing(self.source):
            for arrival in self._reader.arrivals(self._stop):
                if (frame := self._finish(arrival)) is not None:
                    yield frame
            yield from self._closing_frames()

    def frames(self, workers: Workers, timeout: float | None = None) -> Generator[Frame, None, None]:
        """Can be iterated once. `timeout` is the longest wait for the source to give a frame."""
        reader = threading.Thread(
            target=self._read, args=[workers], name=f"objectness-read-{self.name}", daemon=True
        )
        reader.start()
        process = os.getpid()
        try:
            while self._mailbox.wait(timeout) and not self._stop.is_set():
                if (frame := self._next(workers)) is not None:
                    yield frame
                    if os.getpid() != process:
                        raise ObjectnessError("a stream does not survive a fork: start it where it is read")
            if self._stop.is_set():
                return
            if not self._mailbox.closed:
                why = f": {self.stats.error}" if self.stats.error else ""
                raise ObjectnessError(f"{self.name} gave no frame in {timeout:g} s{why}")
            yield from self._closing_frames()
            if self._failure is not None:
                raise self._failure
        finally:
            # At exit, or in a fork, the reader is gone, and perhaps it held a lock.
            if not sys.is_finalizing() and os.getpid() == process:
                self._wind_down(reader)

    @functools.cached_property
    def _processor(self) -> Processor:
        proposer, options = self._proposer(bool(self.live)), self.options
        return Processor(
            self.name, proposer, options.temporal, stills=self.source.stills, zones=options.zones
        )

    def _closing_frames(self) -> Iterator[Frame]:
        if self.stats.frames and (frame := self._processor.closing_frame()) is not None:
            self.steps.finish(frame)
            yield frame

    def _has_ended(self) -> bool:
        """Whether no frame follows, as far as a short wait shows."""
        if self._mailbox.wait(0 if self.live or self.source.replays else self._end_seconds):
            return False
        self._end_seconds = BRIEF_END_SECONDS
        return self._mailbox.closed and not self._mailbox.wait(0) and not self._stop.is_set()

    def _wind_down(self, reader: threading.Thread) -> None:
        self.stop()
        if reader is not threading.current_thread():
            reader.join(READER_EXIT_SECONDS)
        while self._mailbox.wait(0):
            if (pending := self._mailbox.take()[1]) is not None:
                pending.cancel()

    def _read(self, workers: Workers) -> None:
        turn: _Turn | None = None
        try:
            with contextlib.closing(self.source):
                for arrival in self._reader.arrivals(self._stop):
                    if arrival.place.live:
                        self.stats.dropped += self._mailbox.replace((arrival, None))
                    else:
                        turn = _Turn(turn.over if turn else None, threading.Event())
                        pending = workers.submit(functools.partial(_analyse, self._processor, arrival, turn))
                        pending.add_done_callback(turn.end)
                        self._mailbox.put((arrival, pending), workers.count + 2)
        except BaseException as error:
            self._failure = error
        finally:
            self._mailbox.close()

    def _next(self, workers: Workers) -> Frame | None:
        # A camera's frame is taken only once it is its turn, so that it is the newest.
        with workers.turn() if self.live else contextlib.nullcontext():
            frame = None if self._stop.is_set() else self._finish(*self._mailbox.take())
        if frame is not None:
            if self._processor.has_objects and self._has_ended():
                self._processor.end(frame)
            # Outside the turn, so that a slow step keeps no other camera from a core.
            self.steps(frame)
        return frame

    def _finish(self, arrival: Arrival, pending: Future[_Timed] | None = None) -> Frame | None:
        stats = self.stats
        try:
            timed = pending.result() if pending else _analyse(self._processor, arrival)
        except _Unreadable as error:
            stats.unreadable += 1
            if not stats.frames and stats.unreadable == self.source.length:
                raise ObjectnessError(
                    f"{self.source.label} has no frame that can be decoded: {error}"
                ) from None
            self._warnings.warn(f"{self.name}: skipped frame {arrival.place.index}: {error}")
            return None
        started = time.perf_counter()
        frame = self._processor.advance(timed.analysed, arrival.place)
        if arrival.last:
            self._processor.end(frame)
        stats.track += time.perf_counter() - started
        stats.load += timed.load_seconds
        stats.propose += timed.propose_seconds
        stats.frames += 1
        return frame


def _analyse(processor: Processor, arrival: Arrival, turn: _Turn | None = None) -> _Timed:
    started, picture = time.perf_counter(), arrival.captured.picture
    with contextlib.ExitStack() as in_order:
        if turn is not None:
            in_order.callback(turn.over.set)
        try:
            picture = picture if isinstance(picture, Picture) else picture()
        except ObjectnessError as error:
            raise _Unreadable(error) from None
        finally:
            loading = time.perf_counter() - started
            if turn is not None and turn.after is not None:
                turn.after.wait()
        started = time.perf_counter()
        screened = processor.screen(picture, arrival.place)
    return _Timed(processor.analyse(screened), loading, time.perf_counter() - started)
