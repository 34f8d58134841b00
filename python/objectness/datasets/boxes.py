"""Opening a data set of photographs with boxes, whichever format it has."""

from collections.abc import Callable
from pathlib import Path

from objectness.datasets import coco, voc, yolo
from objectness.datasets.photo import Photo
from objectness.datasets.records import Reading, Record
from objectness.errors import ObjectnessError

DESCRIPTION = "a data set of boxes: YOLO (a folder or its data.yaml), VOC (a folder) or COCO (a JSON file)"
_SYNONYMS = {"val": ("valid", "validation", "validate"), "valid": ("val",), "train": ("training",)}

Reader = Callable[[Reading], list[Record]]


def find_reader(path: Path, split: str) -> Reader | None:
    """`split` names the part to take, where the data set has parts."""
    if not split or Path(split).is_absolute():
        raise ObjectnessError(f"a split is a name such as train or val, not {split!r}")
    splits = (split, *_SYNONYMS.get(split, ()))
    return next(filter(None, (kind.find(path, splits) for kind in (voc, coco, yolo))), None)


def read_photos(path: Path, split: str) -> list[Photo]:
    if (reader := find_reader(path, split)) is None:
        raise ObjectnessError(f"{path} is not {DESCRIPTION}" if path.exists() else f"{path} does not exist")
    reading = Reading(path)
    return reading.photos(reader(reading))
