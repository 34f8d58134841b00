"""One picture with its objects or its best proposals drawn."""

from pathlib import Path

from objectness.drawing import draw_frame
from objectness.errors import ObjectnessError
from objectness.media.stills import encode_picture
from objectness.results.frame import Frame


class DrawnPicture:
    draws = draws_objects = holds_objects = needs_pixels = one_source = True

    def __init__(self, path: Path, boxes_to_draw: int | None) -> None:
        self._path = path
        self._boxes_to_draw = boxes_to_draw
        self._written = False

    def write(self, frame: Frame) -> None:
        if self._written:
            raise ObjectnessError(f"{self._path} can hold only one frame: write an .mp4")
        drawn = draw_frame(frame, self._boxes_to_draw)
        self._path.write_bytes(
            encode_picture(drawn, "png" if self._path.suffix.lower() == ".png" else "jpeg")
        )
        self._written = True

    def close(self) -> None:
        if self._path.is_file() and not self._path.stat().st_size:
            self._path.unlink()
