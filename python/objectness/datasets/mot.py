"""MOTChallenge sequences: a folder with img1/ and gt/gt.txt, or a video beside a .txt of the same name."""

import configparser
import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from objectness._support.files import read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES
from objectness.errors import ObjectnessError
from objectness.sources.suffixes import VIDEO_SUFFIX

COLUMNS = "frame, id, left, top, width, height"
LEAST_VISIBILITY = 0.5


@dataclass(frozen=True)
class Clip:
    name: str
    frames: Path
    truth: Path
    fps: float | None = None


@dataclass(frozen=True)
class Truth:
    """A row for each box that is to be found, in frame order."""

    indices: NDArray[np.int64]
    """Frame numbers from 0."""
    ids: NDArray[np.int64]
    xyxy: NDArray[np.float32]

    def rows_of(self, index: int) -> slice:
        return slice(*np.searchsorted(self.indices, [index, index + 1]))


def find_clips(path: Path) -> list[Clip]:
    """The sequence at `path`, or those directly in it."""
    places = [path] if path.is_file() or (path / "gt").is_dir() else sorted(path.iterdir())
    clips = []
    for place in places:
        if (place / "gt" / "gt.txt").is_file():
            clips.append(
                Clip(place.name, place / "img1", place / "gt" / "gt.txt", _frame_rate(place / "seqinfo.ini"))
            )
        elif VIDEO_SUFFIX.fullmatch(place.suffix) and place.with_suffix(".txt").is_file():
            clips.append(Clip(place.stem, place, place.with_suffix(".txt")))
    return clips


def _frame_rate(file: Path) -> float | None:
    if not file.exists():
        return None
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read_file(read_text(file, MAX_ANNOTATION_BYTES).splitlines(), file.name)
        return settings.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise ObjectnessError(f"{file}: {' '.join(str(error).split())}") from None


def read_truth(file: Path) -> Truth:
    """Leaves out rows whose confidence is 0, and those of nine columns that are under half visible."""
    rows = []
    for number, line in enumerate(read_text(file, MAX_ANNOTATION_BYTES).splitlines(), 1):
        if not (fields := line.rstrip(",; \t").lstrip()):
            continue
        # In this order, a decimal comma fails to be a number rather than making two.
        delimiter = next((sign for sign in ";,\t" if sign in fields), " ")
        try:
            row = list(map(float, next(csv.reader([fields], delimiter=delimiter, skipinitialspace=True))))
        except (ValueError, csv.Error):
            row = []
        whole = len(row) >= 6 and all(map(math.isfinite, row)) and row[0].is_integer() and row[1].is_integer()
        if not (whole and 1 <= row[0] < 1 << 31 and abs(row[1]) < 1 << 53):
            raise ObjectnessError(
                f"{file}, line {number}: expected {COLUMNS} as numbers between commas, "
                f"with frames from 1, not {line[:60]!r}"
            )
        if row[6:7] != [0] and not (len(row) == 9 and 0 <= row[8] < LEAST_VISIBILITY):
            rows.append(row[:6])
    if not rows:
        raise ObjectnessError(f"{file} has no boxes")
    rows.sort()
    xyxy = _box_array(
        [(left - 1, top - 1, left - 1 + width, top - 1 + height) for *_, left, top, width, height in rows],
        file,
    )
    indices, ids = np.array(rows)[:, :2].astype(np.int64).T
    return Truth(indices - 1, ids, xyxy)


def _box_array(boxes: list[tuple[float, float, float, float]], where: object) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    for box in xyxy[~(np.isfinite(xyxy).all(1) & (xyxy[:, 2:] >= xyxy[:, :2]).all(1))]:
        raise ObjectnessError(f"{where}: the box {box.tolist()} has a negative or undefined size")
    return xyxy
