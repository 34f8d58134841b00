"""Photographs that people have segmented, in the layout of BSDS500."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from objectness.errors import ObjectnessError, require_extra
from objectness.sources.suffixes import IMAGE_SUFFIXES


class Truth(NamedTuple):
    """One map for each person who segmented a photograph."""

    segmentations: list[NDArray[np.uint16]]
    boundaries: list[NDArray[np.bool_]]


@dataclass(frozen=True)
class SegmentedPhoto:
    path: Path
    truth_path: Path


def find_root(path: Path) -> Path | None:
    """The folder with images/ and groundTruth/: `path`, or where the official archive puts it."""
    places = (path / inner for inner in ("", "data", "BSDS500/data", "BSR/BSDS500/data"))
    return next((place for place in places if (place / "groundTruth").is_dir()), None)


def read_bsds(path: Path, split: str) -> list[SegmentedPhoto]:
    root = find_root(path)
    if root is None:
        raise ObjectnessError(f"{path} is not a BSDS500 folder (with images/ and groundTruth/)")
    files = sorted((root / "images" / split).glob("[!.]*"))
    photos = [
        SegmentedPhoto(file, root / "groundTruth" / split / f"{file.stem}.mat")
        for file in files
        if file.suffix.lower() in IMAGE_SUFFIXES
    ]
    if not photos:
        raise ObjectnessError(f"{root / 'images' / split} has no images")
    for photo in photos:
        if not photo.truth_path.is_file():
            raise ObjectnessError(f"{photo.path} has no segmentations: {photo.truth_path} is missing")
    return photos


def read_truth(path: Path) -> Truth:
    require_extra("evaluate", "scipy")
    from scipy.io import loadmat

    try:
        people = loadmat(path)["groundTruth"].ravel()
        truth = Truth(
            [person["Segmentation"][0, 0].astype(np.uint16) for person in people],
            [person["Boundaries"][0, 0].astype(np.bool_) for person in people],
        )
    except Exception as error:  # SciPy raises a dozen kinds for a damaged file.
        raise ObjectnessError(f"{path} is not a BSDS500 ground truth file ({error!r})") from None
    shapes = {labels.shape for labels in (*truth.segmentations, *truth.boundaries)}
    if len(shapes) != 1 or len(shapes.pop()) != 2:
        raise ObjectnessError(f"{path} must hold one or more segmentations of the same size")
    return truth
