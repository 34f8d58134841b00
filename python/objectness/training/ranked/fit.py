"""From a recipe to a model file."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch

from objectness._support.logs import log
from objectness._support.progress import Progress
from objectness.datasets.boxes import read_photos
from objectness.datasets.photo import Photo
from objectness.errors import ObjectnessError
from objectness.evaluation.boxes import readable
from objectness.evaluation.report import Table
from objectness.proposing.model_files import ModelBytes, encode_model, read_model, write_model
from objectness.training.ranked import backbone, calibration
from objectness.training.ranked.checkpoint import Checkpoint
from objectness.training.ranked.descent import CANVASES, Descent, make_batch
from objectness.training.ranked.export import VERSION, from_model, to_tensors
from objectness.training.ranked.graph import Graph, new_graph
from objectness.training.ranked.network import Parameters, initial_parameters
from objectness.training.ranked.recipe import DataSet, Recipe
from objectness.training.ranked.scenes import Scenes, Source

FEWEST_TO_SPLIT, MOST_KEPT_BACK = 10, 200
FEWEST_TO_CALIBRATE = 20


class _Split(NamedTuple):
    about: DataSet
    trained: list[Photo]
    kept_back: list[Photo]


def train(recipe: Recipe, init: ModelBytes | None, seed: int, output: Path, progress: Progress) -> Table:
    """Writes the model. Returns its recall on the pictures kept back from each set, and that of `init`."""
    start = from_model(init) if init else None
    splits = [_split(each, progress) for each in recipe.sets]
    checkpoint = Checkpoint(output, _fingerprint(recipe, splits, init, seed))
    graph, saved = start[0] if start else new_graph(), checkpoint.read()
    parameters = saved["parameters"] if saved else start[1] if start else None
    for number, round_ in list(enumerate(recipe.rounds))[saved["round"] if saved else 0 :]:
        sources = [
            Source(photos, about.weight_in(number), about.background, about.from_above, about.mosaics)
            for about, photos, _ in splits
            if about.weight_in(number)
        ]
        scenes = Scenes(sources, recipe.clutter, seed + number)
        parameters = parameters or _first_parameters(graph, recipe.backbone, scenes, seed)
        descent = Descent(
            graph, parameters, round_, bool(init or recipe.backbone or number), scenes, seed + number
        )
        if saved and saved["round"] == number:
            descent.restore(saved)
            log.info("resuming at step %d, from %s", descent.step, checkpoint.path)
        with descent.running() as step:
            for _ in progress(range(descent.step, round_.steps), "Training"):
                if not math.isfinite(step()):
                    raise ObjectnessError("the training diverged: try another --seed, or a lower rate")
                if checkpoint.due:
                    checkpoint.write(descent.state() | {"round": number})
        parameters = from_model(calibration.uncalibrated(to_tensors(graph, descent.parameters)))[1]

    assert parameters is not None
    if start is not None:
        parameters = {name: value.lerp(start[1][name], recipe.keep) for name, value in parameters.items()}
    tensors = to_tensors(graph, parameters)
    calibrating = [
        photo for split in [s for s in splits if s.about.calibrates] or splits for photo in split.kept_back
    ]
    if len(calibrating) >= FEWEST_TO_CALIBRATE:
        tensors["calibration"] = calibration.calibrate(tensors, progress(calibrating, "Calibrating"))
    else:
        tensors["calibration"] = (start or from_model(read_model("ranked")))[2]
    settings = {
        "photos": sum(len(split.trained) for split in splits),
        "rounds": msgspec.to_builtins(recipe.rounds),
        "seed": seed,
        "fine_tuned": init is not None,
    }
    model = ModelBytes(str(output), encode_model("ranked", VERSION, tensors, settings))
    write_model(output, model.content)
    checkpoint.path.unlink(missing_ok=True)
    return _report(splits, {"before": init, "after": model} if init else {"": model})


def _split(about: DataSet, progress: Progress) -> _Split:
    """A fifth of a small set is kept back, and ever less of a larger one."""
    photos = [photo.without(about.unsure) for photo in read_photos(Path(about.path), about.split)]
    # A bad photograph is better found now than in the middle of the training.
    photos = [photo for photo, _ in readable(progress(photos, "Reading"))]
    count = min(len(photos) // 5, 2 * math.isqrt(len(photos)), MOST_KEPT_BACK) * (
        len(photos) >= FEWEST_TO_SPLIT
    )
    places = {(2 * place + 1) * len(photos) // (2 * count) for place in range(count)}
    trained = [photo for place, photo in enumerate(photos) if place not in places]
    if not any(len(photo.xyxy) for photo in trained):
        raise ObjectnessError(f"{about.path} has no boxes left to train on")
    return _Split(about, trained, [photos[place] for place in sorted(places)])


def _fingerprint(recipe: Recipe, splits: list[_Split], init: ModelBytes | None, seed: int) -> str:
    digest = hashlib.sha256(msgspec.json.encode([recipe, seed]) + (init.content if init else b""))
    for photo in (photo for split in splits for photo in split.trained):
        digest.update(photo.xyxy.tobytes())
    return digest.hexdigest()


def _first_parameters(graph: Graph, pretrained: str | None, scenes: Scenes, seed: int) -> Parameters:
    parameters = initial_parameters(graph, seed)
    if pretrained is None:
        return parameters
    batches = [
        make_batch(scenes, graph, part * len(CANVASES), np.random.default_rng(seed)) for part in range(12)
    ]
    return parameters | backbone.adopt(
        graph, backbone.read(pretrained), torch.cat([inputs for inputs, _ in batches])
    )


def _report(splits: list[_Split], models: dict[str, ModelBytes]) -> Table:
    return {
        f"{Path(split.about.path).name} {when}".strip(): {"pictures": len(split.kept_back)}
        | calibration.recall(model, split.kept_back)
        for split in splits
        if any(len(photo.xyxy) for photo in split.kept_back)
        for when, model in models.items()
    }
