"""A file's messages, kept until a reader has taken them, so that the next reader can have those left over."""

from collections import deque
from dataclasses import dataclass

from objectness.bus import wire
from objectness.bus.audience import Listener

WINDOW = 512
"""How far a file runs ahead of the slowest reader that says what it has taken."""
MOST_KEPT, MOST_BYTES_KEPT = 4096, 64 << 20
"""For clients that do not say: more than their queues hold by default."""

Entry = wire.FrameMessage | wire.End


@dataclass(slots=True)
class Position:
    """One reader's place, in sequence numbers."""

    next: int
    """To be sent to it."""
    taken: int
    began: bool = False


class Backlog:
    def __init__(self) -> None:
        self._entries = deque[Entry]()
        self._sizes = deque[int]()
        self._bytes = 0
        self.oldest = 0
        self.next = 0
        """To be sent to everybody."""
        self.taken = 0
        """By any reader."""
        self.readers: dict[Listener, Position] = {}
        self._abandoned = False

    def __getitem__(self, sequence: int) -> Entry:
        return self._entries[sequence - self.oldest]

    @property
    def count(self) -> int:
        return self.oldest + len(self._entries)

    @property
    def all_sent(self) -> bool:
        return bool(self._entries) and self.next == self.count and isinstance(self._entries[-1], wire.End)

    @property
    def may_send(self) -> bool:
        """Whether there is a message for everybody, and every reader is ready for it."""
        ready = all(at.next == self.next < at.taken + WINDOW for at in self.readers.values())
        return ready and self.next < self.count

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._sizes.append(wire.size_of(entry))
        self._bytes += self._sizes[-1]

    def mark_sent(self) -> None:
        self.next += 1
        for position in self.readers.values():
            position.next = self.next
        self._abandoned = False
        self._trim()

    def follow(self, readers: list[Listener], anybody: bool) -> None:
        """Takes in who reads the file now. With nobody left, what was not taken waits for the next."""
        gone = self.readers.keys() - readers
        start = max(self.oldest, self.taken)
        self.readers = {reader: self.readers.get(reader) or Position(start, start) for reader in readers}
        self._abandoned = (self._abandoned or bool(gone)) and self.taken < self.count - 1
        if not (anybody or readers) and (self._abandoned or not self.all_sent):
            self.next = start
        self._trim()

    def confirm(self, reader: Listener, taken: int) -> None:
        if position := self.readers.get(reader):
            position.taken, position.began = max(position.taken, min(taken, self.next)), True
            self.taken = max(self.taken, position.taken)
            self._trim()

    def repeat(self, reader: Listener, sequence: int) -> None:
        if position := self.readers.get(reader):
            position.next = min(position.next, max(sequence, self.oldest))
            position.taken = min(position.taken, position.next)

    def _trim(self) -> None:
        needed = min((at.taken for at in self.readers.values()), default=self.next)
        # The last entry stays, since it may be the end.
        while self.oldest < needed and len(self._entries) > 1:
            if (
                self.oldest >= self.taken
                and len(self._entries) <= MOST_KEPT
                and self._bytes <= MOST_BYTES_KEPT
            ):
                return
            self._entries.popleft()
            self._bytes -= self._sizes.popleft()
            self.oldest += 1
