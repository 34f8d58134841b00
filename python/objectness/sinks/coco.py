"""COCO results: one JSON array with an object for each box."""

import re
from itertools import repeat
from pathlib import Path

import msgspec

from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.sinks.records import SCORE_DECIMALS, RecordFile, corner_and_size, rounded

# pycocotools passes over a category that the ground truth lacks, even with useCats=0. Most sets have 1.
CATEGORY = 1
NUMBERED = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{1,18})")


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: list[float]
    score: float


class CocoResults:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = RecordFile(path, opening=b"[", trailer=b"\n]\n")
        self._separator = b"\n"
        self._images: dict[int | str, str] = {}
        self._video: tuple[str, str | None] | None = None

    def write(self, frame: Frame) -> None:
        image_id = self._video_frame_id(frame) if frame.file is None else self._image_id(frame.file)
        if not len(found := frame.proposals):
            return
        boxes, scores = corner_and_size(found.xyxy, origin=0), rounded(found.scores, SCORE_DECIMALS)
        results = map(_Result, repeat(image_id), repeat(CATEGORY), boxes.tolist(), scores.tolist())
        self._file.append(self._separator + msgspec.json.encode(list(results))[1:-1])
        self._separator = b",\n"

    def close(self) -> None:
        self._file.close()

    def _image_id(self, file: str) -> int | str:
        stem = Path(file).stem
        image_id = int(number[1]) if (number := NUMBERED.fullmatch(stem)) else stem
        if self._video or image_id in self._images:
            other = self._video[0] if self._video else self._images[image_id]
            raise self._clash(other, file)
        self._images[image_id] = file
        return image_id

    def _video_frame_id(self, frame: Frame) -> int:
        self._video = self._video or (frame.source, frame.run)
        if self._images or self._video != (frame.source, frame.run):
            raise self._clash(next(iter(self._images.values()), self._video[0]), frame.source)
        return frame.index

    def _clash(self, first: str, second: str) -> ObjectnessError:
        return ObjectnessError(
            f"{first} and {second} would share image ids in {self._path}: it holds one run of one video, "
            "or images with different names; {source} in its name gives each source a file"
        )
