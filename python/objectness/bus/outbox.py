"""What a publisher sends to whom, and when. It runs on the socket's thread, and never waits.

While a file is open, a message goes to all its subscribers or to none (`XPUB_NODROP`), since after one
dropped message ZeroMQ passes a subscriber over in silence. What must not wait for a full subscriber then
goes to the others one by one, on their own `hello/` topics.
"""

import time
from collections.abc import Callable

from objectness._support.logs import Throttle, log
from objectness.bus import wire
from objectness.bus.audience import Audience, Listener
from objectness.bus.channel import Channel

# Subscribers that were started first try to connect every 0.1 to 0.2 s. A file lets them all in.
GATHER_SECONDS = 0.25
REMINDER_SECONDS, STALL_WARNING_SECONDS = 60.0, 10.0
# How long plain clients go without a camera's frames before the one that is full is passed over.
PASS_OVER_SECONDS = 2.0


class Outbox:
    """`offer(data, lossless)` hands a message to the socket, and says whether it was taken."""

    def __init__(self, run: str, endpoint: str, offer: Callable[[bytes, bool], bool]) -> None:
        self.channels: dict[str, Channel] = {}
        self.audience = Audience(run)
        self.serial = 0
        self.loss: str | None = None
        """Says which file a subscriber is known to have lost frames of."""
        self._run, self._endpoint, self._offer = run, endpoint, offer
        self._gathered = time.monotonic() + GATHER_SECONDS
        self._hello_due = self._reminder_due = 0.0
        self._open_files = 0
        self._busy: dict[str, Channel] = {}
        """The files that have messages to send."""
        self._blocked_since: dict[bytes, float] = {}
        self._warnings = Throttle(60)

    def add(self, channel: Channel) -> None:
        self.channels[channel.name] = channel
        self._open_files += not channel.live
        self.audience.changed = True

    def settle(self, channel: Channel, live: bool) -> None:
        if channel.live is None:
            channel.live, self.audience.changed = live, True

    def when_wanted(self, channel: Channel, call: Callable[[], None]) -> None:
        channel.on_wanted.append(call)
        self.audience.changed = True

    def hear(self, event: bytes) -> None:
        if (request := self.audience.update(event, self.serial)) is not None:
            kind, reader, sequence, name = request
            if (channel := self.channels.get(name)) and kind == wire.RECALL:
                first, events = channel.history.since(sequence)
                self._send(
                    reader.topic
                    + wire.encode(wire.Recalled(run=self._run, source=name, first=first, events=events))
                )
            elif channel:
                (channel.backlog.confirm if kind == wire.TAKEN else channel.backlog.repeat)(reader, sequence)
                self._busy[name] = channel

    def post(
        self, channel: Channel, message: wire.FrameMessage | wire.End, preview: wire.PreviewMessage | None
    ) -> None:
        # A source that fails before it is settled is not waited for.
        self.settle(channel, message.live)
        channel.ending = isinstance(message, wire.End)
        if preview is not None:
            channel.previews[message.sequence] = preview
        if channel.live:
            if isinstance(message, wire.FrameMessage):
                channel.history.add(message)
            self._send_preview(channel, message)
            self._spread(channel.frames, body := self._encode(message), reads=True)
            self._mark_sent(channel, message, body)
        else:
            channel.backlog.add(message)
            self._busy[channel.name] = channel

    def post_status(self, status: wire.Status) -> None:
        self._spread(wire.topic(wire.STATUS, status.source), wire.encode(status))

    def flush(self) -> float:
        """Sends what can be sent. Returns the seconds until there may be more to do unasked."""
        now = time.monotonic()
        if self.audience.changed and now >= self._gathered:
            self._follow_audience(now)
        if now >= self._hello_due:
            self._greet(now)
        full = [channel for channel in self._busy.values() if not self._send_file(channel, now)]
        self._busy = {channel.name: channel for channel in full}
        # ZeroMQ does not say when a full queue has room again.
        return 0.01 if full or now < self._gathered else self._hello_due - now

    def stop(self) -> None:
        """Tells the files' subscribers. A live source is left open: its subscribers wait for a restart."""
        for channel in self.channels.values():
            if channel.live is False and not channel.ended:
                end = wire.end(self._run, channel.name, False, channel.backlog.next, "it was stopped")
                end.kept = False
                self._send(channel.frames + self._encode(end))

    def _follow_audience(self, now: float) -> None:
        readers = self.audience.with_role(reads=True)
        self.audience.changed, self._hello_due = False, now
        for name, channel in self.channels.items():
            anybody = self.audience.count(channel.frames) > 0
            channel.previewed = self.audience.count(channel.preview) > 0
            if channel.live is False:
                names = {b"", name.encode()}
                channel.backlog.follow([reader for reader in readers if reader.confirms & names], anybody)
                channel.ended, self._busy[name] = channel.backlog.all_sent, channel
                while anybody and channel.on_wanted:
                    channel.on_wanted.pop(0)()
        self._count_open_files()

    def _count_open_files(self) -> None:
        self._open_files = sum(not (channel.live or channel.ended) for channel in self.channels.values())

    def _greet(self, now: float) -> None:
        self._hello_due = now + wire.HELLO_SECONDS
        for channel in self.channels.values():
            if now - (channel.held_since or now) > STALL_WARNING_SECONDS:
                self._warnings.warn(f"a subscriber has stalled, and {channel.name} waits for it")
        for listener in self.audience.listeners.values():
            self._send_hello(listener)
        unread = (c for c in self.channels.values() if c.live is False and not c.ended)
        if now >= max(self._reminder_due, self._gathered) and any(
            not self.audience.count(c.frames) for c in unread
        ):
            log.info("waiting for a subscriber, such as `objectness listen %s`", self._endpoint)
            self._reminder_due = now + REMINDER_SECONDS

    def _send_hello(self, listener: Listener) -> bool:
        """Tells a subscriber that we are still here, and how far its files have got."""
        sources = [wire.Announced(name, c.live is not False, c.ended) for name, c in self.channels.items()]
        for source, channel in zip(sources, self.channels.values(), strict=True):
            if position := channel.backlog.readers.get(listener):
                source.oldest, source.next = channel.backlog.oldest, position.next
        hello = wire.Hello(run=self._run, serial=self.serial, sources=sources)
        return self._send(listener.topic + wire.encode(hello))

    def _send_file(self, channel: Channel, now: float) -> bool:
        """False if a subscriber's queue is full."""
        backlog = channel.backlog
        for reader, position in backlog.readers.items():
            while position.next < backlog.next:
                if not self._send(reader.topic + self._encode(backlog[position.next]), lossless=True):
                    return False
                position.next += 1
        if now < self._gathered or not self.audience.count(channel.frames):
            channel.held_since = None
            return True
        while backlog.may_send:
            self._send_preview(channel, message := backlog[backlog.next])
            if not self._send(channel.frames + (body := self._encode(message))):
                channel.held_since = channel.held_since or now
                return False
            backlog.mark_sent()
            self._mark_sent(channel, message, body)
        channel.held_since = (channel.held_since or now) if backlog.next < backlog.count else None
        return True

    def _mark_sent(self, channel: Channel, message: wire.FrameMessage | wire.End, body: bytes) -> None:
        channel.held_since = None
        if message.sequence == channel.sent:
            channel.sent += 1
            channel.room.release()
            if self.audience.count(channel.watch):
                self._spread(channel.watch, body, reads=False)
        if isinstance(message, wire.End):
            channel.ended = True
            self._count_open_files()

    def _send_preview(self, channel: Channel, message: wire.FrameMessage | wire.End) -> None:
        if preview := channel.previews.pop(message.sequence, None):
            self._spread(channel.preview, wire.encode(preview))

    def _encode(self, message: wire.FrameMessage | wire.End) -> bytes:
        if isinstance(message, wire.End):
            message.remaining = sum(
                not c.ended for name, c in self.channels.items() if name != message.source
            )
        else:
            message.serial, message.published = self.serial, time.time()
        return wire.encode(message)

    def _spread(self, topic: bytes, body: bytes, reads: bool | None = None) -> None:
        """Sends what waits for nobody. `reads` says that it is only for readers, or only for watchers."""
        if self._send(topic + body):
            self._blocked_since.pop(topic, None)
            return
        listeners = [each for each in self.audience.listeners.values() if reads in (None, each.reads)]
        now = time.monotonic()
        overdue = now - self._blocked_since.setdefault(topic, now) > PASS_OVER_SECONDS
        if overdue and reads and self._pass_over(topic, body, listeners):
            return
        for listener in listeners:
            self._send(listener.topic + body)

    def _pass_over(self, topic: bytes, body: bytes, readers: list[Listener]) -> bool:
        """Leaves a full subscriber behind, if a plain client would else go on missing a camera's frames."""
        plain = self.audience.count(topic) - len(readers)
        full = [reader for reader in readers if plain > 0 and not self._send_hello(reader)]
        if plain < (1 if full else 2):
            return False
        # A reader that says what it has taken asks for the rest again. No other can.
        if not (full and all(reader.confirms for reader in full)):
            self.loss = "a subscriber stalled, and lost frames of a file so that the cameras could go on"
            self._warnings.warn(self.loss)
        return self._send(topic + body, lossless=False)

    def _send(self, data: bytes, lossless: bool | None = None) -> bool:
        sent = self._offer(data, self._open_files > 0 if lossless is None else lossless)
        self.serial += sent
        return sent
