"""From what a labelling tool wrote to photographs: a bad record is mended or skipped, and reported."""

import functools
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from objectness._support.logs import log
from objectness.datasets.photo import Photo
from objectness.errors import ObjectnessError
from objectness.media.picture import Orientation
from objectness.media.stills import stored_size
from objectness.results.geometry import oriented
from objectness.sources.suffixes import IMAGE_SUFFIXES

LEAST_CORNERS = 8
"""A polygon with fewer is a box or a rough guess, and no mask."""


@dataclass
class Record:
    """One picture's labels as a file states them."""

    path: Path
    size: tuple[float, float] | None = None
    """The width and height that the coordinates refer to, if stated."""
    relative: bool = False
    """Whether coordinates are shares of the upright picture's sides."""
    shapes: list[NDArray[np.float64]] = field(default_factory=list)
    """For each object, two opposite corners or a polygon."""
    classes: list[str | None] = field(default_factory=list)
    """None for a difficult object or a crowd."""
    mask: Path | None = None

    def add(self, points: object, name: str | None) -> None:
        self.shapes.append(np.array(points, np.float64).reshape(-1, 2))
        self.classes.append(name)


class Reading:
    """The reading of one data set."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._faults = defaultdict[str, list[str]](list)

    def note(self, what: str, where: object) -> None:
        """`what` says what was done and why, such as "skipped a box with no area"."""
        self._faults[what].append(str(where))

    def find_picture(self, name: str, *folders: Path) -> Path | None:
        """`name` may be a path from another machine, or have another suffix than its file."""
        stated = PurePosixPath(name.replace("\\", "/"))
        for path in (folder / part for part in (stated, stated.name) for folder in folders):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
                return path
        stem = PurePosixPath(unquote(stated.name)).stem.casefold()
        if len(matches := self._pictures_by_stem.get(stem, [])) == 1:
            return matches[0]
        self.note("skipped a record whose picture " + ("has namesakes" if matches else "is missing"), name)
        return None

    def photos(self, records: list[Record]) -> list[Photo]:
        """Reports every fault, and raises if they leave no box."""
        sized = [(record, *found) for record in records if (found := self._stored_size(record.path))]
        # Where a turned picture is stated with its stored size, only the boxes tell which way up they are.
        votes = {
            _fit(record, size) for record, size, turn in sized if turn.transpose and record.size == size
        } - {None}
        as_stored = votes.pop() if len(votes) == 1 else None
        photos = [
            photo for record, size, turn in sized if (photo := self._photo(record, size, turn, as_stored))
        ]
        faults = [
            f"{what}: {places[0]}" + f", and {len(places) - 1} more" * (len(places) > 1)
            for what, places in self._faults.items()
        ]
        if not any(len(photo.xyxy) for photo in photos):
            raise ObjectnessError("; ".join([f"{self.root} has no annotated boxes", *faults]))
        for fault in faults:
            log.warning("%s", fault)
        return photos

    @functools.cached_property
    def _pictures_by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in pictures_in(self.root if self.root.is_dir() else self.root.parent):
            found[path.stem.casefold()].append(path)
        return found

    def _stored_size(self, path: Path) -> tuple[tuple[int, int], Orientation] | None:
        try:
            return stored_size(path)
        except (OSError, ObjectnessError):
            self.note("skipped a picture that cannot be read", path)
            return None

    def _photo(
        self, record: Record, stored: tuple[int, int], turn: Orientation, as_stored: bool | None
    ) -> Photo | None:
        upright, shapes = stored[::-1] if turn.transpose else stored, record.shapes
        if record.relative:
            shapes = [shape * upright for shape in shapes]
        elif record.size == stored != upright:
            if (as_stored := _fit(record, stored) if as_stored is None else as_stored) is None:
                self.note("skipped a turned picture whose boxes could be meant either way up", record.path)
                return None
            self.note(
                "mended the size of a turned picture" + ", and turned its boxes" * as_stored, record.path
            )
            shapes = [oriented(shape / stored, turn) * upright for shape in shapes] if as_stored else shapes
        elif record.size not in (None, upright):
            zoom = np.divide(upright, record.size)
            if abs(zoom[0] / zoom[1] - 1) > 0.02:
                self.note("skipped a picture of another shape than its record states", record.path)
                return None
            self.note("scaled the boxes of a picture that was resized after labelling", record.path)
            shapes = [shape * zoom for shape in shapes]

        corners = np.array([(shape.min(0), shape.max(0)) for shape in shapes]).reshape(-1, 2, 2)
        xyxy = corners.clip(0, upright).reshape(-1, 4).astype(np.float32)
        usable = np.isfinite(corners).all((1, 2)) & (xyxy[:, 2:] > xyxy[:, :2]).all(1)
        for _ in range(np.count_nonzero(~usable)):
            self.note("skipped a box with no area in its picture", record.path)
        sure = usable & np.array([name is not None for name in record.classes], np.bool_)
        outlines = tuple(shapes[index].astype(np.float32) for index in np.flatnonzero(sure))
        return Photo(
            record.path,
            xyxy[sure],
            tuple(str(record.classes[index]) for index in np.flatnonzero(sure)),
            xyxy[usable & ~sure],
            outlines if all(len(outline) >= LEAST_CORNERS for outline in outlines) else (),
            record.mask,
        )


def pictures_in(folder: Path) -> list[Path]:
    """At any depth, in order, without hidden files."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES)


def _fit(record: Record, stored: tuple[int, int]) -> bool | None:
    """Whether the boxes fit only the stored picture, or only the upright one; None if that does not tell."""
    reach = np.max([shape.max(0) for shape in record.shapes], 0, initial=0) - 2
    in_stored, in_upright = bool((reach <= stored).all()), bool((reach <= stored[::-1]).all())
    return None if in_stored == in_upright else in_stored
