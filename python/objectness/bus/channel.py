"""What a publisher knows of one source."""

import threading
from collections.abc import Callable

from objectness.bus import wire
from objectness.bus.backlog import Backlog
from objectness.bus.recall import History

QUEUED_FRAMES = 8


class Channel:
    def __init__(self, name: str, live: bool | None) -> None:
        self.name = name
        self.frames, self.watch, self.preview = (
            wire.topic(kind, name) for kind in (wire.FRAMES, wire.WATCH, wire.PREVIEW)
        )

        # The socket's thread alone writes these.
        self.live = live
        """None until it is settled."""
        self.backlog = Backlog()
        self.history = History()
        self.previews: dict[int, wire.PreviewMessage] = {}
        """Those that wait for their frames, by sequence number."""
        self.sent = 0
        """How many messages have gone out at least once."""
        self.ending = self.ended = False
        """Whether its end has been given, and has been sent."""
        self.previewed = False
        self.held_since: float | None = None
        """Since when a subscriber has kept its next frame back."""
        self.on_wanted: list[Callable[[], None]] = []

        # The thread that sends its frames writes these, or waits on them.
        self.sequence = self.event_count = 0
        self.open = True
        """Until its end is posted."""
        self.preview_due = 0.0
        self.wanted = threading.Event()
        self.room = threading.Semaphore(QUEUED_FRAMES)
