"""What a sink is."""

from typing import Protocol

from objectness.results.frame import Frame


class Sink(Protocol):
    """Takes frames, from one thread at a time. A kind of sink is built as `Kind(path)`.

    Optional class attributes change that. With `one_source = True`, a file is never given frames of two
    sources, or of two runs of one. With `needs_pixels = True`, frames have pixels. With `draws = True`, it is
    built as `Kind(path, boxes_to_draw)`, and with `draws_objects = True` too that may be None, for the
    objects. Unless it has `holds_objects = True`, `--objects` gives it those as the proposals. With `indexed
    = True`, a live recording rotates daily. An optional `flush()` makes what it holds survive a kill. An
    OSError from any call reaches the user as one line.
    """

    def write(self, frame: Frame) -> None: ...

    def close(self) -> None:
        """Leaves a readable file. Also called after an error or Ctrl-C."""
