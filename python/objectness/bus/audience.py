"""Who is listening to a publisher, as told by their subscriptions."""

from collections import Counter
from dataclasses import dataclass, field

from objectness.bus import wire


@dataclass(slots=True, eq=False)
class Listener:
    """A subscriber that has introduced itself."""

    topic: bytes
    """Its `hello/` topic, which reaches it alone."""
    reads: bool
    """Whether files wait for it, and it sends receipts."""
    read_up_to: int
    """The last serial number that it is known to have passed."""
    confirms: set[bytes] = field(default_factory=set)
    """The sources whose frames it will say it has taken. An empty name stands for all."""


class Audience:
    def __init__(self, run: str) -> None:
        self._run = run.encode()
        self._subscriptions = Counter[bytes]()
        self._counts: dict[bytes, int] = {}
        self.listeners: dict[bytes, Listener] = {}
        """By token."""
        self.changed = False
        """Whether anybody came or went since this was last cleared."""

    def update(self, event: bytes, serial: int) -> tuple[bytes, Listener, int, str] | None:
        """Takes in one message from the XPUB socket. Of a `taken/`, `again/` or `recall/`, returns which it
        is, who sent it, and the number and the source that it names."""
        joining, prefix = event[:1] == b"\1", event[1:]
        kind, rest = prefix[: prefix.find(b"/") + 1], prefix[prefix.find(b"/") + 1 :]
        if kind in (wire.READ, wire.TAKEN, wire.AGAIN, wire.RECALL):
            run, token, number, name, *_ = *rest.split(b"/", 3), b"", b"", b""
            if joining and run == self._run and token in self.listeners and number.isdigit():
                if kind != wire.READ:
                    return kind, self.listeners[token], int(number), name.decode(errors="replace")
                self.listeners[token].read_up_to = int(number)
        elif event[:1] in (b"\0", b"\1"):
            self.changed = True
            self._subscribe(joining, kind, rest, serial)
        return None

    def count(self, topic: bytes) -> int:
        """The subscriptions that want it."""
        if (count := self._counts.get(topic)) is None:
            # A subscription to everything should not bring each frame twice, or cause JPEG encoding.
            shortest = 0 if topic.startswith(wire.FRAMES) else topic.index(b"/") + 1
            count = sum(self._subscriptions[topic[:end]] for end in range(shortest, len(topic) + 1))
            self._counts[topic] = count
        return count

    def with_role(self, *, reads: bool) -> list[Listener]:
        return [listener for listener in self.listeners.values() if listener.reads == reads]

    def _subscribe(self, joining: bool, kind: bytes, rest: bytes, serial: int) -> None:
        token, _, name = rest.removesuffix(wire.TERMINATOR).partition(b"/")
        if kind == wire.HELLO and rest.endswith(wire.TERMINATOR):
            if joining:
                self.listeners.setdefault(
                    token, Listener(kind + rest, token.startswith(wire.READER.encode()), serial)
                )
            else:
                self.listeners.pop(token, None)
        elif kind == wire.TAKES:
            if listener := self.listeners.get(token):
                (listener.confirms.add if joining else listener.confirms.discard)(name)
        else:
            self._subscriptions[kind + rest] += 1 if joining else -1
            if self._subscriptions[kind + rest] <= 0:
                del self._subscriptions[kind + rest]
            self._counts.clear()
