"""COCO instances JSON."""

from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from objectness._support.files import read_text
from objectness.datasets.photo import MAX_ANNOTATION_BYTES, Photo, box_array
from objectness.errors import ObjectnessError


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int = 0
    height: int = 0


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    category_id: int | str = 0
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(file: Path) -> list[Photo]:
    try:
        document = msgspec.json.decode(read_text(file, MAX_ANNOTATION_BYTES), type=_Document, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ObjectnessError(f"{file} is not COCO JSON: {error}") from None
    names = {str(category.id): category.name for category in document.categories}
    by_image = defaultdict(list)
    for annotation in document.annotations:
        by_image[str(annotation.image_id)].append(annotation)
    listed = Counter(str(image.id) for image in document.images)
    for repeated in listed - Counter(listed.keys()):
        raise ObjectnessError(f"{file}: several images have the id {repeated}")
    for unknown in sorted(by_image.keys() - listed.keys()):
        raise ObjectnessError(f"{file}: an annotation names image {unknown}, which is not listed")
    folder = _image_folder(file, document.images[0].file_name) if document.images else file.parent
    photos = []
    for image in document.images:
        boxes, classes, crowds = [], [], []
        for annotation in by_image[str(image.id)]:
            x, y, width, height = annotation.bbox
            if annotation.iscrowd:
                crowds.append((x, y, x + width, y + height))
            else:
                boxes.append((x, y, x + width, y + height))
                classes.append(names.get(str(annotation.category_id), str(annotation.category_id)))
        size = (image.width, image.height) if image.width and image.height else None
        photos.append(
            Photo(
                folder / image.file_name,
                box_array(boxes, file),
                tuple(classes),
                box_array(crowds, file),
                size,
            )
        )
    return photos


def _image_folder(file: Path, first_image: str) -> Path:
    """Beside the file, or where COCO puts them: val2017/ for annotations/instances_val2017.json."""
    above, part = file.absolute().parent.parent, file.stem.rpartition("_")[2]
    places = (file.parent, file.parent / "images", above / part, above / "images" / part, above / "images")
    for place in places:
        if (place / first_image).is_file():
            return place
    raise ObjectnessError(f"{file} lists {first_image}, which is in none of {', '.join(map(str, places))}")
