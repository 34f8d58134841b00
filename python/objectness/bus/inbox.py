"""What a subscriber makes of the messages that it has read. No sockets and no clocks."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from objectness._support.logs import Throttle, log
from objectness.bus import wire
from objectness.bus.recall import Collector
from objectness.errors import CONTROL, ObjectnessError
from objectness.results.frame import Frame, Preview

# Seconds without a word after which a publisher counts as gone, and the same once its connection has closed.
PATIENCE = 10.0
PATIENCE_WHEN_DISCONNECTED = 1.0
MAX_RUNS = 1000
MAX_SOURCES = 10 * wire.MAX_SOURCES


@dataclass(slots=True)
class _Source:
    live: bool
    ended: bool = False
    next_sequence: int | None = None
    last_index: int | None = None
    last_epoch: int | None = None
    preview: Preview | None = None
    kept: bool = False
    """Whether its publisher keeps its frames until we say that they are taken."""
    events: Collector = field(default_factory=Collector)
    """Of a live source."""
    held: wire.FrameMessage | None = None
    """Its newest frame, while events from before that are asked for."""


@dataclass(slots=True)
class _Run:
    sources: dict[str, _Source] = field(default_factory=dict)
    remaining: int = 1
    silence: float = 0
    receipt: int = 0


_Entry = tuple[wire.FrameMessage, _Source] | ObjectnessError | str
"""A frame, a failure, or the name of a source that has ended."""


class Inbox:
    def __init__(
        self, wanted: Collection[str] | None, watch: bool, on_end: Callable[[str], None] | None = None
    ) -> None:
        self._on_end = on_end
        self._wanted = wanted
        self._watch = watch
        self._runs: dict[str, _Run] = {}
        self._sources_known = 0
        self._last_run: dict[str, str] = {}
        # A live frame's key is its source's name, so a newer one takes its place in the line.
        self._line: OrderedDict[str | int, _Entry] = OrderedDict()
        self._tickets = itertools.count()
        self._any_ended = False
        self._rejections = Throttle()
        self._strangers = Throttle(60)
        self.any_live = False
        self.queued = 0
        """How many of the waiting frames belong to files."""
        self.replies: list[tuple[bytes, str, str]] = []
        """What publishers should be told: the kind, the run, and the rest."""
        self.status: dict[str, wire.Status] = {}
        self.dropped = 0
        self.rejected = 0

    @property
    def finished(self) -> bool:
        if self._line or not self._any_ended:
            return False
        if any(source.held for run in self._runs.values() for source in run.sources.values()):
            return False
        present = [run for run in self._runs.values() if run.silence < PATIENCE]
        if self._wanted is None:
            owed = any(source.kept and not source.ended for run in present for source in run.sources.values())
            return not (owed or any(run.remaining for run in present))
        ended = {name for run in self._runs.values() for name, source in run.sources.items() if source.ended}
        going = {name for run in present for name, source in run.sources.items() if not source.ended}
        return not going and ended.issuperset(self._wanted)

    def take(self) -> Frame | None:
        while self._line:
            key, entry = self._line.popitem(last=False)
            self.queued -= isinstance(key, int)
            if isinstance(entry, ObjectnessError):
                raise entry
            if not isinstance(entry, str):
                return self._give(*entry)
            assert self._on_end is not None
            self._on_end(entry)
        return None

    def _give(self, message: wire.FrameMessage, source: _Source) -> Frame:
        frame = wire.to_frame(message)
        frame.preview = source.preview
        frame.missed = max(0, message.index - 1 - (-1 if source.last_index is None else source.last_index))
        restarted = self._last_run.get(message.source, message.run) != message.run
        frame.discontinuity = restarted or source.last_epoch not in (None, message.epoch)
        self._last_run[message.source] = message.run
        source.last_index, source.last_epoch = message.index, message.epoch
        if source.live:
            self.dropped += frame.missed
            frame.events = source.events.take()
        elif source.kept:
            self.replies.append((wire.TAKEN, message.run, f"{message.sequence + 1}/{message.source}"))
        return frame

    def add(self, data: bytes) -> None:
        try:
            message = wire.decode(data)
            run = self._run(message.run)
            if isinstance(message, wire.Hello):
                self._hello(message, run)
            elif self._wanted is None or message.source in self._wanted:
                self._about_source(message, run)
        except ObjectnessError as error:
            self.reject(str(error))

    def reject(self, why: str) -> None:
        self.rejected += 1
        self._rejections.warn(f"ignored a message: {why}")

    def disconnected(self) -> None:
        for run in self._runs.values():
            run.silence = max(run.silence, PATIENCE - PATIENCE_WHEN_DISCONNECTED)

    def listened(self, seconds: float) -> None:
        """Notes time that passed with nothing left to read."""
        for run in self._runs.values():
            run.silence += seconds
            for source in run.sources.values():
                if source.held is not None:
                    source.events.wait(seconds)
                    self._release(source)
            if run.silence < PATIENCE:
                continue
            for name, source in run.sources.items():
                if not (source.live or source.ended):
                    self._finish(source)
                    where = (
                        "its first frame" if source.last_index is None else f"frame {source.last_index + 1}"
                    )
                    self._fail(f"the publisher of {name} vanished before {where}")

    def _run(self, run_id: str) -> _Run:
        if (run := self._runs.get(run_id)) is None:
            if len(self._runs) == MAX_RUNS:
                self._forget_a_run()
            run = self._runs[run_id] = _Run()
        run.silence = 0
        return run

    def _forget_a_run(self) -> None:
        quietest = max(self._runs, key=lambda run_id: self._runs[run_id].silence)
        for name in self._runs.pop(quietest).sources:
            self._sources_known -= 1
            if self._last_run.get(name) == quietest:
                del self._last_run[name]
            if name in self.status and self.status[name].run == quietest:
                del self.status[name]

    def _source(self, run: _Run, name: str, live: bool | None) -> _Source:
        if (source := run.sources.get(name)) is None:
            if CONTROL.search(name):
                raise ObjectnessError("its source's name has control characters")
            if self._sources_known >= MAX_SOURCES:
                self._forget_a_run()
                raise ObjectnessError(f"over {MAX_SOURCES} sources are known")
            source = run.sources[name] = _Source(live=True)
            self._sources_known += 1
        if live is not None:
            source.live = live or self._watch
        return source

    def _hello(self, hello: wire.Hello, run: _Run) -> None:
        run.remaining = sum(not announced.ended for announced in hello.sources)
        self._read_up_to(hello, run)
        for announced in hello.sources:
            if self._wanted is None or announced.name in self._wanted:
                source = self._source(run, announced.name, announced.live)
                if announced.next is not None and not source.ended:
                    self._compare_places(hello.run, announced, source)
                elif announced.ended and not (source.ended or source.kept):
                    self._finish(source)
                    if not source.live:
                        self._missed_the_end(announced.name, source)
        if self._wanted and not self._sources_known:
            names = [announced.name for announced in hello.sources[:20]]
            self._strangers.warn(f"waiting for {sorted(self._wanted)}, but the publisher has {names}")

    def _compare_places(self, run: str, announced: wire.Announced, source: _Source) -> None:
        """All that the publisher had sent us came before its hello, so a difference is a loss."""
        expected, name, source.kept = source.next_sequence, announced.name, True
        if expected is None:
            source.next_sequence = announced.next
            if announced.next:
                log.warning("joined %s after its first %d frames", name, announced.next)
        elif expected < (announced.oldest or 0):
            source.next_sequence = announced.next
            self._fail(f"frames of {name} were lost on the bus, from number {expected} on")
        elif expected < (announced.next or 0):
            self.replies.append((wire.AGAIN, run, f"{expected}/{name}"))

    def _out_of_turn(self, message: wire.FrameMessage | wire.End, run: _Run) -> bool:
        """A kept message that comes before our hello, twice, or after a gap will come again if needed."""
        if not message.kept or self._watch:
            return False
        return message.sequence != self._source(run, message.source, False).next_sequence

    def _missed_the_end(self, name: str, source: _Source) -> None:
        if source.next_sequence is not None:
            self._fail(f"the last frames of {name} were lost on the bus")
        else:
            log.warning("%s had ended before this subscriber joined", name)

    def _about_source(
        self,
        message: wire.FrameMessage | wire.End | wire.PreviewMessage | wire.Recalled | wire.Status,
        run: _Run,
    ) -> None:
        if isinstance(message, wire.FrameMessage):
            self._read_up_to(message, run)
        if isinstance(message, wire.FrameMessage | wire.End) and self._out_of_turn(message, run):
            return
        if isinstance(message, wire.FrameMessage):
            self._frame(message, self._source(run, message.source, message.live))
        elif isinstance(message, wire.End):
            source = self._source(run, message.source, message.live)
            run.remaining = message.remaining
            source.events.wait(math.inf)
            self._release(source)
            self._check_sequence(message, source)
            self._finish(source)
            if self._on_end is not None:
                self._enqueue(message.source)
            if message.error is not None and not self._watch:
                self._fail(
                    f"the publisher did not finish {message.source}: {' '.join(message.error.split())}"
                )
        elif isinstance(message, wire.Recalled):
            (source := self._source(run, message.source, None)).events.answer(message.first, message.events)
            self._release(source)
        elif isinstance(message, wire.PreviewMessage):
            self._source(run, message.source, None).preview = Preview(message.index, message.jpeg)
        else:
            self._source(run, message.source, None)
            self.status[message.source] = message

    def _frame(self, message: wire.FrameMessage, source: _Source) -> None:
        self._check_sequence(message, source)
        if not source.live:
            self._enqueue((message, source))
            return
        self.any_live = True
        if source.last_index is None:
            source.last_index = message.index - 1
        if (first_lacking := source.events.add(message)) is not None:
            self.replies.append((wire.RECALL, message.run, f"{first_lacking}/{message.source}"))
        source.held = message
        self._release(source)

    def _release(self, source: _Source) -> None:
        """Puts a live source's newest frame in the line, unless events are still to come for it."""
        if source.held is None or source.events.waiting:
            return
        message, source.held = source.held, None
        if lost := source.events.lost:
            source.events.lost = 0
            self._rejections.warn(
                f"{lost} events of {message.source} are lost: its publisher no longer has them"
            )
        replaced = self._line.get(message.source)
        if isinstance(replaced, tuple) and replaced[1] is not source:
            source.events.inherit(replaced[1].events)
            # No later frame of that run will show the gap.
            self.dropped += max(0, replaced[0].index - (replaced[1].last_index or 0))
            replaced[1].last_index = replaced[0].index
        self._line[message.source] = message, source

    def _check_sequence(self, message: wire.FrameMessage | wire.End, source: _Source) -> None:
        expected, source.next_sequence = source.next_sequence, message.sequence + 1
        if source.live or message.sequence == (expected or 0):
            return
        if expected is None:
            log.warning("joined %s after its first %d frames", message.source, message.sequence)
        else:
            self._fail(f"frames of {message.source} were lost on the bus, from number {expected} on")

    def _read_up_to(self, message: wire.FrameMessage | wire.Hello, run: _Run) -> None:
        if message.serial - run.receipt >= wire.READ_RECEIPT_EVERY and not self._watch:
            run.receipt = message.serial
            self.replies.append((wire.READ, message.run, str(message.serial)))

    def _finish(self, source: _Source) -> None:
        source.ended = self._any_ended = True

    def _fail(self, why: str) -> None:
        self._enqueue(ObjectnessError(why))

    def _enqueue(self, entry: _Entry) -> None:
        self._line[next(self._tickets)] = entry
        self.queued += 1
