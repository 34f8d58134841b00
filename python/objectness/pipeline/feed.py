"""One source's frames with their proposals."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Generator, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from objectness.errors import ObjectnessError
from objectness.frame import Frame
from objectness.logs import Throttle
from objectness.picture import Picture
from objectness.pipeline.mailbox import Mailbox
from objectness.pipeline.reader import Arrival, Reader
from objectness.pipeline.stats import Recent, Stats
from objectness.pipeline.workers import Workers
from objectness.proposer import Proposer
from objectness.sources import Source
from objectness.tracker import Tracker, tracked_by_default

# A reader that is stuck in the network is abandoned after this long. It owns its source, and frees it later.
READER_EXIT_SECONDS = 0.2


class _Analysed(NamedTuple):
    picture: Picture
    result: Any
    load_seconds: float
    propose_seconds: float


def proposer_for(options: Mapping[str, Any], *, alone_and_live: bool) -> Proposer:
    """Only a lone camera spreads one frame over the cores. Otherwise they work on separate frames."""
    return Proposer(**(options if alone_and_live else {**options, "threads": 1}))


class Feed:
    """A reader thread decodes. A file's frames all go to the workers, and come back in order.

    Of a live source's frames only the newest is kept, and it is analysed when the consumer asks for one.
    """

    def __init__(
        self,
        source: Source,
        name: str,
        proposer: Proposer,
        workers: Workers,
        *,
        temporal: bool | None = None,
        realtime: bool = False,
        loop: bool = False,
    ) -> None:
        self.source, self.name = source, name
        self.stats, self.recent = Stats(), Recent()
        if temporal is None:
            temporal = tracked_by_default(proposer.method) and not source.stills
        self._tracker = Tracker(proposer) if temporal else None
        self._propose = self._tracker.analyse if self._tracker else proposer
        self._workers = workers
        self._realtime = realtime
        self.endless = loop
        self._reader = Reader(source, name, self.stats, realtime=realtime, loop=loop)
        self._mailbox: Mailbox[tuple[Arrival, Future[_Analysed | str] | None]] = Mailbox(workers.count + 2)
        self._stop = threading.Event()
        self._failure: BaseException | None = None
        self._last_index, self._last_epoch = -1, 0
        self._warnings = Throttle()

    @property
    def live(self) -> bool:
        return self.source.live or self._realtime

    def stop(self) -> None:
        """Ends `frames` soon. Any thread may call it."""
        self._stop.set()
        self._mailbox.close()

    def frames(self, timeout: float | None = None) -> Generator[Frame, None, None]:
        """Can be iterated once. `timeout` is the longest wait for the source to give a frame."""
        reader = threading.Thread(target=self._read, name=f"objectness-read-{self.name}", daemon=True)
        reader.start()
        process = os.getpid()
        try:
            while self._mailbox.wait(timeout) and not self._stop.is_set():
                if (frame := self._next()) is not None:
                    yield frame
                    if os.getpid() != process:
                        raise ObjectnessError("a stream does not survive a fork: start it where it is read")
            if self._stop.is_set():
                return
            if not self._mailbox.closed:
                why = f": {self.stats.error}" if self.stats.error else ""
                raise ObjectnessError(f"{self.name} gave no frame in {timeout:g} s{why}")
            if self._failure is not None:
                raise self._failure
        finally:
            # At exit, or in a fork, the reader is gone, and perhaps it held a lock.
            if not sys.is_finalizing() and os.getpid() == process:
                self._wind_down(reader)

    def _wind_down(self, reader: threading.Thread) -> None:
        self.stop()
        if reader is not threading.current_thread():
            reader.join(READER_EXIT_SECONDS)
        while self._mailbox.wait(0):
            if (pending := self._mailbox.take()[1]) is not None:
                pending.cancel()

    def _read(self) -> None:
        try:
            with contextlib.closing(self.source):
                for arrival in self._reader.arrivals(self._stop):
                    if arrival.live:
                        self.stats.displaced += self._mailbox.replace((arrival, None))
                    else:
                        self._mailbox.put((arrival, self._workers.pool.submit(self._analyse, arrival)))
        except BaseException as error:
            self._failure = error
        finally:
            self._mailbox.close()

    def _analyse(self, arrival: Arrival) -> _Analysed | str:
        """Returns why, if the picture cannot be decoded."""
        started, picture = time.perf_counter(), arrival.captured.picture
        if not isinstance(picture, Picture):
            try:
                picture = picture()
            except ObjectnessError as error:
                return str(error)
        loaded = time.perf_counter()
        return _Analysed(picture, self._propose(picture), loaded - started, time.perf_counter() - loaded)

    def _next(self) -> Frame | None:
        with self._workers.turn() if self.live else contextlib.nullcontext():
            if self._stop.is_set():
                return None
            arrival, pending = self._mailbox.take()
            analysed = pending.result() if pending else self._analyse(arrival)
        if not isinstance(analysed, str):
            return self._frame(arrival, analysed)
        self.stats.unreadable += 1
        if not self.stats.frames and self.stats.unreadable == self.source.length:
            raise ObjectnessError(f"{self.source.label} has no frame that can be decoded: {analysed}")
        self._warnings.warn(f"{self.name}: skipped frame {arrival.index}: {analysed}")
        return None

    def _frame(self, arrival: Arrival, analysed: _Analysed) -> Frame:
        stats, captured, proposals = self.stats, arrival.captured, analysed.result
        discontinuity, missed = arrival.epoch != self._last_epoch, arrival.index - self._last_index - 1
        self._last_index, self._last_epoch = arrival.index, arrival.epoch
        if self._tracker is not None:
            started = time.perf_counter()
            if discontinuity:
                self._tracker.reset()
            proposals = self._tracker.advance(analysed.result, arrival.time)
            stats.track += time.perf_counter() - started
        stats.load += analysed.load_seconds
        stats.propose += analysed.propose_seconds
        stats.frames += 1
        return Frame(
            self.name,
            arrival.index,
            arrival.time,
            analysed.picture.width,
            analysed.picture.height,
            proposals,
            timestamp=captured.timestamp,
            arrival=arrival.wall_clock,
            live=arrival.live,
            missed=missed,
            epoch=arrival.epoch,
            discontinuity=discontinuity,
            header=captured.header,
            file=captured.file,
            picture=analysed.picture,
        )
