"""Grows the structured edge forest, keeping each finished tree so that a stopped run can go on."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from objectness import _core
from objectness._support.checks import whole_number
from objectness._support.progress import Progress, unshown
from objectness.datasets.bsds import SegmentedPhoto, read_truth
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.proposing.model_files import ModelBytes, encode_model, read_model, write_model
from objectness.sources import read_image
from objectness.training import regressions

KIND, VERSION = _core.EdgeTrainer.MODEL
TREES_ALONE = 1
"""The version of the format that holds no regressions."""
MOST_THREADS_BY_DEFAULT = 4  # Each growing tree holds over 1 GB.

Tensors = dict[str, NDArray[Any]]


class Settings(NamedTuple):
    trees: int
    patches: int
    """For each tree; half of them hold a boundary."""
    leaf_size: int
    seed: int


def train(
    photos: Sequence[SegmentedPhoto],
    settings: Settings,
    output: Path,
    threads: int | None = None,
    progress: Progress = unshown,
) -> None:
    """Writes the forest to `output`. Until then, finished trees wait in files beside it."""
    if not 1 <= settings.trees <= _core.EdgeTrainer.MAX_TREES:
        raise ObjectnessError(f"trees must be 1 to {_core.EdgeTrainer.MAX_TREES}, not {settings.trees}")
    options = whole_number("patches", settings.patches), whole_number("leaf_size", settings.leaf_size)
    trainer = _core.EdgeTrainer(*options)
    # A tree from other data or settings has another name, and so is never taken for one of these.
    fingerprint = hashlib.sha256(f"{_core.__version__} {options} {settings.seed}".encode())
    for photo in progress(photos, "Reading"):
        image, people = read_image(photo.path), read_truth(photo.truth_path).segmentations
        try:
            trainer.add(Picture.of(image).pixels, people)
        except ObjectnessError as error:
            raise ObjectnessError(f"{photo.path}: {error}") from None
        fingerprint.update(image.tobytes() + np.array(people).tobytes())
    stem = f"{output.name}.{fingerprint.hexdigest()[:8]}"
    paths = [output.with_name(f"{stem}.tree{number}") for number in range(settings.trees)]

    def tree(number: int) -> Tensors:
        with suppress(ObjectnessError):  # One that is missing or damaged is grown.
            return _read_tree(paths[number])
        seed = np.random.SeedSequence([settings.seed, number]).generate_state(1, np.uint64)
        tensors = trainer.grow(int(seed[0]))
        write_model(paths[number], encode_model(KIND, TREES_ALONE, tensors, {}))
        return tensors

    # Unlike an executor's, this pool's threads do not hold up Ctrl-C until their trees are grown.
    with ThreadPool(threads or min(os.cpu_count() or 1, MOST_THREADS_BY_DEFAULT)) as pool:
        growing = [pool.apply_async(tree, [number]) for number in range(settings.trees)]
        trees = [job.get() for job in progress(growing, "Growing trees")]
    forest = {name: np.concatenate([tensors[name] for tensors in trees]) for name in trees[0]}
    grown = ModelBytes("the new forest", encode_model(KIND, TREES_ALONE, forest, {}))
    forest |= regressions.fit(grown, progress(photos, "Fitting"))
    write_model(output, encode_model(KIND, VERSION, forest, {**settings._asdict(), "images": len(photos)}))
    for path in paths:
        path.unlink(missing_ok=True)


def _read_tree(path: Path) -> Tensors:
    model = read_model(KIND, path)
    _core.Segmenter(model, "fast", 1)  # Refuses a damaged file.
    tensors: Tensors = load(model.content)
    return tensors
