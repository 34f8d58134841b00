"""PASCAL VOC XML: in Annotations/ with JPEGImages/ and perhaps ImageSets/Main/, or beside the pictures."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from objectness._support.files import read_file, read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES
from objectness.datasets.records import Reading, Record
from objectness.errors import ObjectnessError


def find(path: Path, splits: Sequence[str]) -> Callable[[Reading], list[Record]] | None:
    places = (path / inner / name for inner in (*splits, "") for name in ("Annotations", "annotations", ""))
    folder = next((place for place in places if place.is_dir() and any(place.glob("[!.]*.xml"))), None)
    return functools.partial(_read, folder, splits) if folder else None


def _read(folder: Path, splits: Sequence[str], reading: Reading) -> list[Record]:
    """The photos that the split's list names, or all of them in a folder that has no lists."""
    files = sorted(folder.glob("[!.]*.xml"))
    if (lists := folder.parent / "ImageSets" / "Main").is_dir():
        # CVAT calls its only list "default".
        named = [lists / f"{split}.txt" for split in (*splits, "default")]
        lines = read_text(next(filter(Path.exists, named), named[0]), MAX_ANNOTATION_BYTES).splitlines()
        files = [folder / f"{line.strip()}.xml" for line in lines if line.strip()]
    folders = (folder.parent / "JPEGImages", folder, folder.parent / "images")
    return [record for file in files if (record := _read_record(file, folders, reading))]


def _read_record(file: Path, folders: Sequence[Path], reading: Reading) -> Record | None:
    try:
        document = ElementTree.fromstring(read_file(file, MAX_ANNOTATION_BYTES))
    except (ElementTree.ParseError, LookupError, ValueError, ObjectnessError) as error:
        reading.note("skipped a file that is missing or not valid XML", f"{file} ({error})")
        return None

    def number(element: ElementTree.Element, field: str, default: str = "") -> float:
        text = (element.findtext("{*}" + field.replace("/", "/{*}")) or "").strip() or default
        try:
            if math.isfinite(value := float({"true": "1", "false": "0"}.get(text.lower(), text))):
                return value
        except ValueError:
            pass
        reading.note("passed over what is not a number", f"{file}: {field} is {text!r:.60}")
        return math.nan

    width, height = (number(document, f"size/{side}", "0") for side in ("width", "height"))
    # The file's own name is surer than the one inside it, which renaming leaves behind.
    stated = document.findtext("{*}filename", "").strip()
    own = (
        folder / f"{file.stem}{suffix}"
        for suffix in (".jpg", Path(stated).suffix, ".png")
        for folder in folders
    )
    if (
        path := next(filter(Path.is_file, own), None) or reading.find_picture(stated or file.name, *folders)
    ) is None:
        return None
    record = Record(path, (width, height) if width > 0 and height > 0 else None)
    for thing in document.iterfind("{*}object"):
        xs, ys = (sorted(number(thing, f"bndbox/{axis}{end}") for end in ("min", "max")) for axis in "xy")
        name = None if number(thing, "difficult", "0") > 0 else thing.findtext("{*}name", "").strip()
        # VOC counts from 1, and includes both ends. Tools write a click without a drag as equal ends.
        start = 1 if xs[0] < xs[1] or ys[0] < ys[1] else 0
        record.add((xs[0] - start, ys[0] - start, xs[1], ys[1]), name)
    return record
