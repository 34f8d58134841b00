"""Opening a data set of photographs with boxes, whichever format it has."""

from pathlib import Path

from objectness.datasets.coco import read_coco
from objectness.datasets.photo import Photo
from objectness.datasets.voc import read_voc
from objectness.errors import ObjectnessError


def read_photos(path: Path, split: str) -> list[Photo]:
    """From a VOC folder, where `split` names the list to take, or from a COCO JSON file."""
    if (path / "Annotations").is_dir():
        photos = read_voc(path, split)
    elif path.is_file():
        photos = read_coco(path)
    else:
        raise ObjectnessError(f"{path} is neither a VOC folder (with Annotations/) nor a COCO JSON file")
    if not any(len(photo.xyxy) for photo in photos):
        raise ObjectnessError(f"{path} has no annotated boxes")
    return photos
