"""YOLO labels: a text file for each picture, with a box or a polygon a line, in shares of its sides."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from objectness._support.files import read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES
from objectness.datasets.records import Reading, Record, pictures_in
from objectness.errors import ObjectnessError, require_extra

MAX_YAML_BYTES = 1 << 20
NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels", "labels/classes.txt")
# Shares run a little over 1 where a box crosses the edge. Pixels run far over.
LARGEST_SHARE = 2


def find(path: Path, splits: Sequence[str]) -> Callable[[Reading], list[Record]] | None:
    files = [path] if path.is_file() else [path / name for name in ("data.yaml", "dataset.yaml", "data.yml")]
    for file in files:
        if file.suffix.lower() in (".yaml", ".yml") and file.is_file():
            return functools.partial(_read_described, file, splits)
    inner = [name for split in splits for name in (f"images/{split}", f"{split}/images", split)]
    for folder in (path / name for name in (*inner, "images", "obj_train_data", "")):
        # Any text file beside a picture could be anything, so one must bear a picture's name.
        if folder.is_dir() and any(folder.glob("*.*")) and any(map(_label_of, _first_pictures(folder))):
            return functools.partial(_read_folder, path, folder)
    return None


def _first_pictures(folder: Path) -> list[Path]:
    return [path for path, _ in zip(folder.glob("*.*"), range(2000), strict=False) if path.suffix != ".txt"]


def _read_folder(root: Path, folder: Path, reading: Reading) -> list[Record]:
    file = next(
        (place / name for place in (root, folder) for name in NAME_FILES if (place / name).is_file()), None
    )
    names = read_text(file, MAX_YAML_BYTES).splitlines() if file else []
    return _records(pictures_in(folder), dict(enumerate(map(str.strip, names))), False, reading)


def _read_described(file: Path, splits: Sequence[str], reading: Reading) -> list[Record]:
    about = _parse(file)
    entries = next(filter(None, map(about.get, splits)), None)
    if not entries:
        raise ObjectnessError(f"{file} has no part {splits[0]!r}: name one of its keys with --split")
    roots = (file.parent / str(about.get("path") or "").replace("\\", "/"), file.parent)
    pictures = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if (place := _locate(str(entry), roots)) is None:
            raise ObjectnessError(f"{file} names {entry}, which is not there")
        if place.is_dir():
            pictures += pictures_in(place / "images" if (place / "images").is_dir() else place)
        else:
            lines = filter(None, map(str.strip, read_text(place, MAX_ANNOTATION_BYTES).splitlines()))
            pictures += filter(
                None, (_locate(line, (place.parent, *roots)) or reading.find_picture(line) for line in lines)
            )
    names = about.get("names") or {}
    numbered = (
        names if isinstance(names, dict) else dict(enumerate(names if isinstance(names, list) else [names]))
    )
    return _records(pictures, numbered, "kpt_shape" in about, reading)


def _parse(file: Path) -> dict[str, Any]:
    require_extra("evaluate", "yaml")
    import yaml

    try:
        about = yaml.safe_load(read_text(file, MAX_YAML_BYTES))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ObjectnessError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(about, dict):
        raise ObjectnessError(f"{file} must have keys such as train, val and names")
    return about


def _locate(stated: str, roots: Sequence[Path]) -> Path | None:
    """Exports hold another machine's paths, or Roboflow's "../", so ever shorter tails are tried."""
    parts = Path(stated.replace("\\", "/")).parts
    tails = [parts[start:] for start in range(len(parts))] or [()]
    # A tail that leaves the data set comes last, since a neighbour may have the same folders.
    places = (root.joinpath(*tail) for tail in sorted(tails, key=lambda t: ".." in t) for root in roots)
    return next(filter(Path.exists, places), None)


def _beside(picture: Path, folder: str, suffix: str) -> Path | None:
    """With the last `images` in its path replaced by `folder`."""
    found = re.sub(r"(.*)(^|/)images/", rf"\1\2{folder}/", picture.absolute().as_posix(), count=1)
    path = Path(found).with_suffix(suffix)
    return path if path != picture.absolute() and path.is_file() else None


def _label_of(picture: Path) -> Path | None:
    return _beside(picture, "labels", ".txt") or _beside(picture, "images", ".txt")


def _records(
    pictures: list[Path], names: dict[Any, Any], has_keypoints: bool, reading: Reading
) -> list[Record]:
    """A picture with no label file has no objects."""
    records = []
    for picture in pictures:
        record, file = Record(picture, relative=True), _label_of(picture)
        record.mask = _beside(picture, "masks", ".png") if "images" in picture.absolute().parts else None
        try:
            lines = read_text(file, MAX_ANNOTATION_BYTES).splitlines() if file else []
        except ObjectnessError as error:
            reading.note("skipped a picture whose labels cannot be read", error)
            continue
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    kind, points = _parse_line(line, has_keypoints)
                    record.add(points, str(names.get(kind, names.get(str(kind), kind))))
                except (ValueError, OverflowError):
                    reading.note(
                        "skipped a line that is not a class and a box or polygon from 0 to 1",
                        f"{file}:{number}",
                    )
        records.append(record)
    return records


def _parse_line(line: str, has_keypoints: bool) -> tuple[int, list[float]]:
    kind, *values = map(float, line.split())
    # A detector's output ends in a confidence.
    values = values[:4] if has_keypoints else values[: len(values) // 2 * 2]
    if len(values) < 4 or not all(abs(value) <= LARGEST_SHARE for value in values):
        raise ValueError
    if len(values) > 4:
        return int(kind), values
    x, y, width, height = values
    return int(kind), [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
