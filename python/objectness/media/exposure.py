"""One video's deep pictures, stretched alike so that their greys do not jump from frame to frame."""

from objectness.media.deep import Span
from objectness.media.picture import Picture


class Exposure:
    def __init__(self) -> None:
        self._span: Span | None = None
        self._time = 0.0

    def steady(self, picture: Picture, time: float | None) -> Picture:
        """Takes the frames in order. `time` is None for stills."""
        if picture.deep is None:
            return picture
        values, own = picture.deep
        seconds = None if time is None else max(time - self._time, 0)
        self._span, self._time = self._span.following(own, seconds) if self._span else own, time or 0
        if self._span == own:
            return picture
        steadied = Picture.stretched(values, self._span, picture.pixels[2])
        steadied.pixel_aspect = picture.pixel_aspect
        return steadied
