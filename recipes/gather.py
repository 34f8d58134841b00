"""Lays out the public data sets that a recipe names, each as a YOLO folder.

    python recipes/gather.py recipes/ranked.toml DATA

Each set's `origin` says where it is on GitHub, and how it is prepared:

| key | meaning |
|---|---|
| `repository`, `commit`, `folders` | Where its files are. Clones are kept in DATA/clones. |
| `parts` | The splits to take; by default all. |
| `without` | Classes to drop, such as parts of objects. |
| `unless_named`, `least` | Leaves out pictures whose names match, or that are not so many pixels long. |
| `every`, `most` | Takes every nth picture, and at most so many. |
| `aspect` | Width over height, for pictures that were stretched. |
| `labels` | `coco` joins COCO's own by id, `masks` makes them of masks, `teacher` has a model make them. |

The teacher needs `pip install transformers timm`, and about half a second of a core for a picture.
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from objectness.datasets.boxes import read_photos
from objectness.datasets.records import pictures_in
from objectness.errors import ObjectnessError
from objectness.media.stills import stored_size
from objectness.sources import read_image
from objectness.training.ranked.recipe import read_recipe

LONGEST = 800
MOST_PICTURES = 16_000
COCO_LABELS = {
    "repository": "insigh1/Interactive_ABCs_with_American_Sign_Language_using_Yolov5",
    "commit": "a10d7489",
    "folders": ["coco/labels/train2017"],
}
MOST_SALIENT_OBJECTS, LEAST_SHARE_OF_LARGEST = 6, 0.08


class Example(NamedTuple):
    picture: Path
    lines: list[str]
    mask: Path | None = None


@contextlib.contextmanager
def checked_out(origin: dict[str, Any], clones: Path) -> Iterator[list[Path]]:
    """The origin's folders, for a while."""
    clone = clones / origin["repository"]
    if not clone.exists():
        subprocess.run(
            ["git", "clone", "--bare", f"https://github.com/{origin['repository']}", clone], check=True
        )
    git = ["git", "-C", str(clone)]
    listing = subprocess.check_output([*git, "ls-tree", "-rz", origin["commit"], "--", *origin["folders"]])
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as blobs,
    ):
        assert blobs.stdin and blobs.stdout  # noqa: PT018
        for entry in listing.split(b"\0")[:-1]:
            about, _, name = entry.partition(b"\t")
            blobs.stdin.write(about.split()[2] + b"\n")
            blobs.stdin.flush()
            if (size := blobs.stdout.readline().split()[-1]).isdigit():
                (path := Path(scratch, name.decode())).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blobs.stdout.read(int(size) + 1)[:-1])
        yield [Path(scratch, folder) for folder in origin["folders"]]


def line(points: NDArray[Any], kind: int = 0) -> str:
    """Of a polygon, or of two corners."""
    values = points.ravel() if len(points) > 2 else np.hstack([points.mean(0), points[1] - points[0]])
    return " ".join([str(kind), *(f"{value:.5f}" for value in values)])


def own_labels(folders: list[Path], origin: dict[str, Any]) -> Iterator[Example]:
    seen = set()
    for folder, part in (
        (f, part) for f in folders for part in origin.get("parts", ["train", "val", "test"])
    ):
        try:
            photos = read_photos(folder, part)
        except ObjectnessError:
            continue
        for photo in (each.without(origin.get("without", ())) for each in photos):
            # Roboflow's altered copies of one picture share its stem, and the classes that it shows.
            key = photo.path.name.partition(".rf.")[0], frozenset(photo.classes)
            if len(photo.xyxy) and key not in seen:
                seen.add(key)
                size = photo.read().shape[1::-1]
                shapes = photo.outlines or photo.xyxy.reshape(-1, 2, 2)
                unsure = [] if "without" in origin else photo.uncertain.reshape(-1, 2, 2)
                yield Example(
                    photo.path, [line(s / size) for s in shapes] + [line(s / size, 1) for s in unsure]
                )


def coco_labels(pictures: list[Path], clones: Path) -> Iterator[Example]:
    """Only train2017 has labels there, so no picture of val2017 gets in."""
    with checked_out(COCO_LABELS, clones) as (folder,):
        for picture in pictures:
            if (file := folder / f"{picture.stem[-12:]}.txt").is_file():
                yield Example(picture, [re.sub(r"^\d+", "0", text) for text in file.read_text().splitlines()])


def mask_labels(pictures: list[Path]) -> Iterator[Example]:
    for picture in (path for path in pictures if path.parent.name.endswith("-Image")):
        mask = Path(str(picture).replace("-Image/", "-Mask/")).with_suffix(".png")
        pieces, _ = ndimage.label(read_image(mask)[..., 0] > 127)
        sizes = np.bincount(pieces.ravel())[1:]
        found = [
            s
            for s, size in zip(ndimage.find_objects(pieces), sizes, strict=True)
            if size > LEAST_SHARE_OF_LARGEST * sizes.max()
        ]
        if 0 < len(found) <= MOST_SALIENT_OBJECTS:
            boxes = np.array([((x.start, y.start), (x.stop, y.stop)) for y, x in found]) / pieces.shape[::-1]
            yield Example(picture, list(map(line, boxes)), mask)


def teacher_labels(pictures: list[Path], aspect: float | None) -> Iterator[Example]:
    from teacher import label

    for picture in pictures:
        boxes, sure = label(shaped(picture, aspect))
        if sure.any():
            yield Example(
                picture,
                [line(box.reshape(2, 2), int(not is_sure)) for box, is_sure in zip(boxes, sure, strict=True)],
            )


def shaped(path: Path, aspect: float | None) -> Image.Image:
    picture = Image.fromarray(read_image(path))
    return picture.resize((picture.width, round(picture.width / aspect))) if aspect else picture


def examples(folders: list[Path], origin: dict[str, Any], clones: Path) -> Iterator[Example]:
    pictures = [path for folder in folders for path in pictures_in(folder)]
    pictures = [path for path in pictures if not re.search(origin.get("unless_named", "$^"), path.name)]
    pictures = [
        path for path in pictures if "least" not in origin or max(stored_size(path)[0]) >= origin["least"]
    ]
    pictures = pictures[:: origin.get("every", 1)]
    match origin.get("labels"):
        case "coco":
            return coco_labels(pictures, clones)
        case "masks":
            return mask_labels(pictures)
        case "teacher":
            return teacher_labels(pictures, origin.get("aspect"))
    return own_labels(folders, origin)


def write(example: Example, stem: str, aspect: float | None, folder: Path) -> None:
    with Image.open(example.picture) as stored:
        as_it_is = stored.format == "JPEG" and max(stored.size) <= LONGEST and not aspect
    if as_it_is:
        shutil.copy(example.picture, folder / f"images/{stem}.jpg")
    else:
        picture = shaped(example.picture, aspect)
        picture.thumbnail((LONGEST, LONGEST))
        picture.save(folder / f"images/{stem}.jpg", quality=92)
    (folder / f"labels/{stem}.txt").write_text("".join(f"{text}\n" for text in example.lines))
    if example.mask:
        shutil.copy(example.mask, folder / f"masks/{stem}.png")


def common_name(name: str) -> str:
    """COCO's releases of 2014 and 2017 name the same picture differently."""
    return re.sub(r"^COCO_[a-z]+2014_", "", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--leave-out", type=Path, help="a list of pictures' file names, such as those you evaluate on"
    )
    arguments = parser.parse_args()
    left_out = set(map(common_name, arguments.leave_out.read_text().split() if arguments.leave_out else ()))
    for each in read_recipe(arguments.recipe, arguments.data).sets:
        folder, origin, count = Path(each.path), each.origin, 0
        if folder.exists():
            continue
        if "repository" not in origin:
            raise SystemExit(f"put {origin['credit']} at {folder}")
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        for name in ("images", "labels", "masks"):
            (partial / name).mkdir(parents=True)
        (partial / "classes.txt").write_text("object\nunsure\n")
        with checked_out(origin, arguments.data / "clones") as folders:
            for example in examples(folders, origin, arguments.data / "clones"):
                is_wanted = common_name(example.picture.name) not in left_out
                if is_wanted and count < origin.get("most", MOST_PICTURES):
                    write(example, f"{count:05}", origin.get("aspect"), partial)
                    count += 1
        partial.rename(folder)
        print(f"{folder.name}: {count} pictures", flush=True)


if __name__ == "__main__":
    main()
