"""When a publisher whose sources have all ended may hang up."""

import time

from objectness.bus.outbox import Outbox

# When a publisher hangs up, a subscriber whose queue is full loses what is still in the system's buffer.
# So a file's publisher stays until the unread messages fit in any reader's queue.
SAFELY_UNREAD = 800
# A reader that has taken nothing by then may be waiting for the publisher to exit, its frames queued.
FIRST_TAKE_SECONDS = 2.0
WATCHER_SECONDS = 0.5
FLUSH_SECONDS, HURRIED_FLUSH_SECONDS = 30.0, 0.1


class Farewell:
    def __init__(self, outbox: Outbox, endpoint: str) -> None:
        self._outbox, self._over_ipc = outbox, endpoint.startswith("ipc")
        self._files = [channel for channel in outbox.channels.values() if not channel.live]
        self._all_sent: tuple[float, int] | None = None
        """Since when, and at which serial number."""

    def linger(self) -> float | None:
        """How long unsent messages may take once the socket closes, or None if it must stay open."""
        outbox, now = self._outbox, time.monotonic()
        if not (self._files and all(channel.ending for channel in outbox.channels.values())):
            return HURRIED_FLUSH_SECONDS
        if not all(channel.ended for channel in self._files):
            self._all_sent = None
            return None
        since, serial = self._all_sent = self._all_sent or (now, outbox.serial)
        if not all(self._taken(now - since)):
            return None
        needed, readers = serial - SAFELY_UNREAD, outbox.audience.with_role(reads=True)
        wanted = any(outbox.audience.count(channel.frames) for channel in self._files)
        if any(reader.read_up_to < needed for reader in readers):
            return None
        # Over ipc://, a client that sends no receipts gets a while to finish and leave.
        if wanted and not readers and self._over_ipc and needed > 0 and now - since < FLUSH_SECONDS:
            return None
        # Flushing waits for every peer, so it is skipped if it could wait only for a stalled watcher.
        if not outbox.audience.with_role(reads=False):
            return FLUSH_SECONDS
        if not wanted:
            return HURRIED_FLUSH_SECONDS
        return None if now - since < WATCHER_SECONDS else FLUSH_SECONDS

    def _taken(self, waited: float) -> list[bool]:
        patient = waited < FIRST_TAKE_SECONDS
        return [
            at.next == channel.backlog.count and (at.taken >= at.next - 1 or not (at.began or patient))
            for channel in self._files
            for at in channel.backlog.readers.values()
        ]
