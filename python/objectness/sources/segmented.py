"""The frames of an HLS playlist."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit
from urllib.request import url2pathname

from objectness._support.files import read_file
from objectness.errors import ObjectnessError
from objectness.sources.base import Captured, Unavailable
from objectness.sources.hls import MAX_SEGMENT_BYTES, Playlist
from objectness.sources.options import SourceOptions
from objectness.sources.pace import paced
from objectness.sources.video import Video


class Segmented(Video):
    """One on disk. `Web` reads those on servers."""

    _playlist: Playlist | None = None

    def __init__(self, location: str, options: SourceOptions) -> None:
        self._configure(location, options)
        address = Path(location).absolute().as_uri()
        self._playlist = Playlist(
            address, (read_file(location, MAX_SEGMENT_BYTES), address), _from_disk, self.label
        )
        self.live = self.reopens = not self._playlist.finite if options.live is None else options.live

    def files(self) -> list[str | int]:
        assert self._playlist is not None
        return [self._address, *map(_path_of, self._playlist.addresses)]

    def read(self, stop: Event) -> Iterator[Captured]:
        frames = self._frames_of_runs(stop)
        return paced(frames, stop) if self.live else frames

    def _frames_of_runs(self, stop: Event) -> Iterator[Captured]:
        playlist = self._playlist
        assert playlist is not None
        for number, run in enumerate(playlist.runs(stop, self._options.stall_timeout)):
            try:
                with self._open(run) as container:
                    frames = self._frames(container, stop, run.lost_segments)
                    with contextlib.closing(frames):
                        for first in itertools.islice(frames, 1):
                            first.discontinuity |= number > 0
                            yield first
                        yield from frames
            except Unavailable:
                if not (run.failure or run.empty):
                    raise
            if run.failure:
                raise run.failure
            if run.lost_segments():
                self.report_damage("a segment is missing")


def _from_disk(address: str, start: int, length: int | None) -> tuple[bytes, str]:
    if urlsplit(address).scheme != "file":
        raise ObjectnessError("a playlist on disk can only name files: give its URL as the source")
    try:
        with Path(_path_of(address)).open("rb") as file:
            file.seek(start)
            return file.read(min(length or os.fstat(file.fileno()).st_size, MAX_SEGMENT_BYTES)), address
    except OSError as error:
        raise Unavailable(f"cannot read {error.filename}: {error.strerror}") from None


def _path_of(address: str) -> str:
    return url2pathname(urlsplit(address).path)
