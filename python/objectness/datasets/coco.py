"""COCO instances JSON."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from objectness._support.files import read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES
from objectness.datasets.records import Reading, Record
from objectness.errors import ObjectnessError

T = TypeVar("T")
# Python writes these, though JSON has none. As null, each spoils its own record at most.
_NOT_A_NUMBER = re.compile(r"(?:NaN|-?Infinity)(?=\s*[,\]}])")


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float] | float] | dict[str, Any] | None = None
    category_id: int | str | None = 0
    iscrowd: int | bool | None = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Document(msgspec.Struct):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw]
    categories: list[msgspec.Raw] | None = None


def find(path: Path, splits: Sequence[str]) -> Callable[[Reading], list[Record]] | None:
    """The file itself, or the one that Roboflow, COCO, CVAT or Label Studio put in a folder."""
    names = [
        name
        for split in splits
        for name in (
            f"{split}/_annotations.coco.json",
            f"{split}/*{split}*.json",
            f"annotations/instances_{split}*.json",
        )
    ]
    names += ["_annotations.coco.json", "annotations/instances_default.json", "result.json", "instances.json"]
    files = (
        [path]
        if path.suffix.lower() == ".json" and path.is_file()
        else (f for n in names for f in sorted(path.glob(n)))
    )
    return next((functools.partial(_read, file) for file in files), None)


def _read(file: Path, reading: Reading) -> list[Record]:
    try:
        text = _NOT_A_NUMBER.sub("null", read_text(file, MAX_ANNOTATION_BYTES))
        document = msgspec.json.decode(text, type=_Document)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ObjectnessError(f"{file} is not COCO JSON: {error}") from None

    def entries(listed: list[msgspec.Raw] | None, kind: type[T], name: str) -> Iterator[T]:
        decode = msgspec.json.Decoder(kind, strict=False).decode
        for number, raw in enumerate(listed or (), 1):
            try:
                yield decode(raw)
            except (msgspec.DecodeError, RecursionError) as error:
                reading.note(f"skipped a malformed {name}", f"number {number} in {file} ({error})")

    names = {str(each.id): each.name for each in entries(document.categories, _Category, "category")}
    images = list(entries(document.images, _Image, "image record"))
    # Beside the file, or where COCO puts them: val2017/ for annotations/instances_val2017.json.
    above, part = file.absolute().parent.parent, file.stem.rpartition("_")[2]
    folders = (file.parent, file.parent / "images", above / part, above / "images" / part, above / "images")
    listed, records = Counter(str(image.id) for image in images), dict[str, Record]()
    for image in images:
        if listed[str(image.id)] > 1:
            reading.note("skipped an image that shares its id with another", f"{image.id} in {file}")
        elif path := reading.find_picture(image.file_name, *folders):
            records[str(image.id)] = Record(
                path, (image.width, image.height) if image.width and image.height else None
            )
    for annotation in entries(document.annotations, _Annotation, "annotation"):
        if (image_id := str(annotation.image_id)) not in listed:
            reading.note("skipped an annotation whose image is not listed", f"{image_id} in {file}")
        elif record := records.get(image_id):
            category = str(annotation.category_id)
            record.add(_shape(annotation), None if annotation.iscrowd else names.get(category, category))
    return list(records.values())


def _shape(annotation: _Annotation) -> object:
    """Its polygon if that is one piece which fills its box, or stands in for it. Else the box."""
    x, y, width, height = (
        annotation.bbox if len(annotation.bbox or ()) == 4 and annotation.bbox else (0, 0, 0, 0)
    )
    box = np.array([(x, y), (x + width, y + height)])
    with contextlib.suppress(ValueError, TypeError):
        outlines: Any = annotation.segmentation
        points = np.hstack(outlines).reshape(-1, 2)
        hull = np.array([points.min(0), points.max(0)])
        if not (width and height) or (
            len(annotation.segmentation or ()) == 1 and abs(hull - box).max() < 0.1
        ):
            return points
    return box
