"""The receiving end of the bus, for threads and for asyncio."""

import math
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import zmq
from zmq.utils.monitor import parse_monitor_message

from objectness._support.checks import check_flags, number, positive_number
from objectness._support.logs import Throttle
from objectness._support.names import check_name
from objectness._support.sockets import Port
from objectness.bus import DEFAULT_ENDPOINT, wire
from objectness.bus.inbox import Inbox
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame

QUEUED_MESSAGES = 2000
# How many of a file's frames are read ahead to reach the live frames behind them.
READ_AHEAD = 256
TICK_SECONDS = 0.1
LAST_REPLY_SECONDS = 0.1
# A backlog this long means that more, just as stale, waits in the network and at the publisher.
# It gets a moment to arrive, though never more than the limit in all.
LONG_BACKLOG = 500
CATCH_UP_SECONDS = 0.1
CATCH_UP_LIMIT = 2.0
REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_CONNECT_RETRIED
    | REFUSALS
)

Self = TypeVar("Self", bound="_Receiver")


class _Receiver:
    """Everything but the waiting."""

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        sources: str | Iterable[str] | None = None,
        timeout: float | None = None,
        *,
        keys: str | os.PathLike[str] | None = None,
        watch: bool = False,
        on_end: Callable[[str], None] | None = None,
    ) -> None:
        check_flags(watch=watch)
        names = sources if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
        wanted = None if sources is None else frozenset(map(check_name, names))
        if wanted == frozenset():
            raise ObjectnessError("sources is empty: give names, or None for every source")
        self.endpoint = endpoint
        self._timeout = None if timeout is None else positive_number("timeout", timeout)
        self._inbox = Inbox(wanted, watch, on_end)
        self._token = (wire.WATCHER if watch else wire.READER) + uuid.uuid4().hex[:16]
        # Subscriptions are messages too, and past a mark they would be dropped in silence.
        options = {zmq.RCVHWM: QUEUED_MESSAGES, zmq.MAXMSGSIZE: wire.MAX_MESSAGE_BYTES, zmq.SNDHWM: 0}
        self._port = Port(zmq.SUB, endpoint, bind=False, keys=keys, options=options, monitor=EVENTS)
        self._process = os.getpid()
        self._replied = threading.Event()
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._release = weakref.finalize(
            self, _close_in, self._process, self._port, self._replied, self._lock, self._closing
        )
        self._socket = self._port.socket
        self._socket.subscribe(wire.topic(wire.HELLO, self._token))
        for name in [] if watch else wanted or [""]:
            self._socket.subscribe(wire.topic(wire.TAKES, f"{self._token}/{name}"))
        for kind in (wire.STATUS, wire.PREVIEW, wire.WATCH if watch else wire.FRAMES):
            for prefix in [kind] if wanted is None else [wire.topic(kind, name) for name in wanted]:
                self._socket.subscribe(prefix)
        self._connected = False
        self._ticked = time.monotonic()
        self._hung_up: tuple[float, bool] | None = None
        self._backlog = 0
        self._stale_until = self._stale_limit = 0.0
        self._warnings = Throttle(60)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.endpoint!r})"

    @property
    def dropped(self) -> int:
        """Live frames that this subscriber was not given, wherever they were dropped."""
        return self._inbox.dropped

    @property
    def rejected(self) -> int:
        """Messages that were malformed, oversized or of another version. The log says which."""
        return self._inbox.rejected

    @property
    def status(self) -> Mapping[str, wire.Status]:
        """Each source's latest status."""
        return dict(self._inbox.status)

    @property
    def closed(self) -> bool:
        """Whether every source has ended, or `close` was called."""
        return self._closing.is_set()

    def close(self) -> None:
        """Any thread may call it, which ends the iteration."""
        self._release()

    def _attempts(self, seconds: float | None) -> Iterator[Frame | int]:
        """Yields how many milliseconds to wait on the socket, until it yields a frame or time is up."""
        if os.getpid() != self._process:
            raise ObjectnessError("a subscriber does not survive a fork: make it in the process that uses it")
        deadline = time.monotonic() + (math.inf if seconds is None else number("seconds", seconds))
        while True:
            with self._lock:
                frame = None if self.closed else self._step()
            if frame is not None:
                yield frame
            left = deadline - time.monotonic()
            if self.closed or left <= 0:
                return
            yield math.ceil(1000 * min(left, TICK_SECONDS))

    def _step(self) -> Frame | None:
        inbox, drained, count = self._inbox, False, 0
        while inbox.queued < (READ_AHEAD if inbox.any_live else 1) and count < QUEUED_MESSAGES:
            try:
                inbox.add(self._socket.recv(zmq.DONTWAIT))
            except zmq.Again:
                drained = True
                break
            count += 1
        now = time.monotonic()
        if drained and now - self._ticked >= TICK_SECONDS / 2:
            self._tick(now)
        waiting = self._catching_up(count, now) and not inbox.queued
        frame = None if waiting else inbox.take()
        while inbox.replies:
            kind, run, rest = inbox.replies.pop(0)
            self._socket.subscribe(reply := kind + f"{run}/{self._token}/{rest}".encode())
            self._socket.unsubscribe(reply)
            self._replied.set()
        if frame is None and not waiting and inbox.finished:
            self.close()
        return frame

    def _catching_up(self, count: int, now: float) -> bool:
        if now >= self._stale_until:
            self._backlog, self._stale_limit = 0, now + CATCH_UP_LIMIT
        self._backlog += count
        if self._backlog >= LONG_BACKLOG:
            self._backlog, self._stale_until = 0, min(now + CATCH_UP_SECONDS, self._stale_limit)
        return now < self._stale_until

    def _tick(self, now: float) -> None:
        # Capped, since time spent elsewhere, or suspended, says nothing about the publisher.
        self._inbox.listened(min(now - self._ticked, 2 * TICK_SECONDS))
        self._ticked = now
        events = self._port.events
        assert events is not None
        while events.poll(0):
            self._handle(parse_monitor_message(events.recv_multipart())["event"], now)
        # After an oversized message or a failed handshake, ZeroMQ hangs up and does not try again.
        if self._hung_up is not None and now - self._hung_up[0] > 2 * TICK_SECONDS:
            if self._hung_up[1]:
                self._inbox.reject("it is over 16 MiB, or is not ZeroMQ")
            self._hung_up = None
            self._port.reconnect()

    def _handle(self, event: int, now: float) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._connected = True
        elif event == zmq.EVENT_CONNECT_RETRIED:
            self._hung_up = None
        elif event == zmq.EVENT_DISCONNECTED:
            self._inbox.disconnected()
            self._replied.clear()
            self._hung_up, self._connected = (now, self._connected), False
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise ObjectnessError(f"{self.endpoint} refused our key: it is not in the publisher's trusted/")
        elif event & REFUSALS:
            self._warnings.warn(f"no handshake with {self.endpoint}: check that both ends' keys match")

    def _frame_or_timeout(self, frame: Frame | None) -> Frame | None:
        if frame is None and not self.closed:
            why = "connected, but no frame came" if self._connected else "no publisher answered"
            faults = [status.error for status in self._inbox.status.values() if status.error]
            detail = f" ({' '.join(faults[0].split())})" if faults and self._connected else ""
            raise ObjectnessError(f"{self.endpoint}: {why} in {self._timeout:g} s{detail}")
        return frame


class Subscriber(_Receiver):
    """Iterates over the frames that a publisher sends, until its sources have ended.

    A file's frames all come, in order; of a live source's, the newest. `sources` picks some by name.
    `timeout` is the longest wait for a frame before an error. `keys` is a client's folder from
    `objectness keys`. With `watch`, files are treated as live: they neither wait for this subscriber
    nor slow down for it. `on_end` is called with a source's name after its last frame has been given.
    """

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> "Subscriber":
        return self

    def __next__(self) -> Frame:
        if (frame := self._frame_or_timeout(self.poll(self._timeout))) is None:
            raise StopIteration
        return frame

    def poll(self, seconds: float | None = 0) -> Frame | None:
        """The next frame, or None if none comes in `seconds` or the subscriber is `closed`."""
        for attempt in self._attempts(seconds):
            if isinstance(attempt, Frame):
                return attempt
            with self._lock:
                if not self.closed:
                    self._socket.poll(attempt)
        return None


class AsyncSubscriber(_Receiver):
    """`Subscriber` for `async with` and `async for`. Cancelling a wait loses no frame."""

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> "AsyncSubscriber":
        return self

    async def __anext__(self) -> Frame:
        if (frame := self._frame_or_timeout(await self.poll(self._timeout))) is None:
            raise StopAsyncIteration
        return frame

    async def poll(self, seconds: float | None = 0) -> Frame | None:
        """The next frame, or None if none comes in `seconds` or the subscriber is `closed`."""
        import asyncio

        # Other tasks get a turn even while frames are always ready.
        await asyncio.sleep(0)
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        for attempt in self._attempts(seconds):
            if isinstance(attempt, Frame):
                return attempt
            # The descriptor signals only changes, so the socket is asked first.
            if self._socket.poll(0):
                await asyncio.sleep(0)
                continue
            # A copy stays valid if another task closes the socket meanwhile.
            descriptor = os.dup(self._socket.fileno())
            woken.clear()
            loop.add_reader(descriptor, woken.set)
            timer = loop.call_later(attempt / 1000, woken.set)
            try:
                await woken.wait()
            finally:
                timer.cancel()
                loop.remove_reader(descriptor)
                os.close(descriptor)
        return None


def _close_in(
    process: int, port: Port, replied: threading.Event, lock: "threading.RLock", closing: threading.Event
) -> None:
    """It also runs at exit, when a daemon thread may be reading. A forked child leaves the socket alone."""
    closing.set()
    if os.getpid() == process:
        with lock:
            port.close(LAST_REPLY_SECONDS if replied.is_set() else 0)
