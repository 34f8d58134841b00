"""The PASCAL VOC layout: Annotations/, JPEGImages/ and, optionally, ImageSets/Main/."""

import contextlib
import math
from pathlib import Path
from xml.etree import ElementTree

from objectness._support.files import read_file, read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES, Photo, box_array
from objectness.errors import ObjectnessError


def read_voc(root: Path, split: str) -> list[Photo]:
    """The photos that the split's list names, or all of them in a folder that has no lists."""
    lists = root / "ImageSets" / "Main"
    if lists.is_dir():
        names = [
            line.strip() for line in read_text(lists / f"{split}.txt", MAX_ANNOTATION_BYTES).splitlines()
        ]
        files = [root / "Annotations" / f"{name}.xml" for name in names if name]
    else:
        files = sorted((root / "Annotations").glob("[!.]*.xml"))
    return [_read_photo(file, root / "JPEGImages") for file in files]


def _read_photo(file: Path, images: Path) -> Photo:
    try:
        document = ElementTree.fromstring(read_file(file, MAX_ANNOTATION_BYTES))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ObjectnessError(f"{file} is not valid XML: {error}") from None

    def number(element: ElementTree.Element, field: str, default: str = "") -> float:
        text = (element.findtext("{*}" + field.replace("/", "/{*}")) or "").strip() or default
        with contextlib.suppress(ValueError):
            if math.isfinite(value := float(text)):
                return value
        raise ObjectnessError(f"{file}: {field} must be a number, not {text!r:.60}")

    boxes, classes, uncertain = [], [], []
    for thing in document.iterfind("{*}object"):
        left, top, right, bottom = (
            number(thing, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")
        )
        box = (left - 1, top - 1, right, bottom)  # VOC counts from 1, and includes both ends.
        if number(thing, "difficult", "0"):
            uncertain.append(box)
        else:
            boxes.append(box)
            classes.append(thing.findtext("{*}name", "").strip())
    width, height = (round(number(document, f"size/{side}", "0")) for side in ("width", "height"))
    path = images / f"{file.stem}.jpg"
    if not path.exists():
        path = images / (document.findtext("{*}filename", "").strip() or path.name)
    size = (width, height) if width and height else None
    return Photo(path, box_array(boxes, file), tuple(classes), box_array(uncertain, file), size)
