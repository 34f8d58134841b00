"""Who is listening to a publisher, as told by their subscriptions."""

from objectness.bus import wire


class Audience:
    def __init__(self, run: str) -> None:
        self._receipt = wire.READ + run.encode() + b"/"
        self._subscriptions: set[bytes] = set()
        self._wanted: dict[bytes, bool] = {}
        self.greeted: set[bytes] = set()
        """The hello topic of each subscriber that has introduced itself."""
        self.read_up_to: dict[bytes, int] = {}
        """By hello topic, the last serial number that each reader is known to have passed."""

    def update(self, event: bytes, serial: int) -> bool:
        """Takes in one message from the XPUB socket. True if a new subscriber wants a hello."""
        joining, prefix = event[:1] == b"\1", event[1:]
        if prefix.startswith(wire.READ):
            token, _, number = prefix.removeprefix(self._receipt).partition(b"/")
            reader = wire.HELLO + token + wire.TERMINATOR
            if reader in self.read_up_to and number.isdigit():
                self.read_up_to[reader] = int(number)
        elif prefix.startswith(wire.HELLO) and prefix.endswith(wire.TERMINATOR):
            if not joining:
                self.greeted.discard(prefix)
                self.read_up_to.pop(prefix, None)
                return False
            self.greeted.add(prefix)
            if prefix.startswith(wire.HELLO + wire.READER.encode()):
                self.read_up_to.setdefault(prefix, serial)
            return True
        elif event[:1] in (b"\0", b"\1"):
            (self._subscriptions.add if joining else self._subscriptions.discard)(prefix)
            self._wanted.clear()
        return False

    def wants(self, topic: bytes) -> bool:
        if (wanted := self._wanted.get(topic)) is None:
            # A subscription to everything should not bring each frame twice, or cause JPEG encoding.
            shortest = 0 if topic.startswith(wire.FRAMES) else topic.index(b"/") + 1
            wanted = any(topic[:end] in self._subscriptions for end in range(shortest, len(topic) + 1))
            self._wanted[topic] = wanted
        return wanted
