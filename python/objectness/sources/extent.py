"""How much of a container has been read, in bytes and in time, against what it says it holds."""

from typing import Any

import av
from av.container import InputContainer

# More than the headers between two of Matroska's blocks.
OVERHEAD_BYTES = 256
TRANSPORT_PACKET_BYTES = (188, 192, 204)


class Extent:
    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._format, self._size = container.format.name, max(container.size or 0, 0)
        self.every_stream = self._format.startswith("matroska")
        """Whether it must see all packets: nothing else shows where Matroska's reader skips damage."""
        self._stated_end = _stated_end(container, stream)
        self._latest_end = 0.0
        self._position = self._read_to = 0

    def follows_a_skip(self, packet: "av.Packet[Any]") -> bool:
        """Notes a packet. Returns whether bytes before it were passed over."""
        if packet.pts is not None and packet.time_base:
            end = (packet.pts + (packet.duration or 0)) * packet.time_base.numerator
            self._latest_end = max(self._latest_end, end / packet.time_base.denominator)
        if not self.every_stream or packet.pos is None:
            return False
        skipped = 0 < self._read_to < packet.pos - OVERHEAD_BYTES
        # Laced packets share a position.
        self._read_to = (self._read_to if packet.pos == self._position else packet.pos) + packet.size
        self._position = packet.pos
        return skipped

    def cut_short(self, period: float) -> bool:
        if self._format == "mpegts":
            return all(self._size % size for size in TRANSPORT_PACKET_BYTES)
        if self.every_stream and not self._stated_end:
            # A recorder that is killed states no length, and leaves half a block.
            return 0 < self._read_to < self._size - OVERHEAD_BYTES
        return 0 < self._latest_end < self._stated_end - max(0.25, 3 * period)


def _stated_end(container: InputContainer, stream: av.VideoStream) -> float:
    """In seconds; 0 where that is not known."""
    tick = float(stream.time_base or 0)
    if container.format.name == "avi":
        return stream.frames * tick
    if container.format.name.startswith("mov"):
        return (stream.duration or 0) * tick
    if container.format.name.startswith("matroska"):
        return (container.duration or 0) / av.time_base
    return 0
