"""From annotated photographs to a model file."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load
from sklearn.isotonic import IsotonicRegression

from objectness._support.progress import Progress
from objectness.datasets.photo import Photo
from objectness.errors import ObjectnessError
from objectness.proposing.model_files import ModelBytes, encode_model, read_model
from objectness.proposing.proposer import Proposer
from objectness.results.geometry import iou
from objectness.training.ranked.descent import descend
from objectness.training.ranked.export import VERSION, Tensors, dequantise, quantise
from objectness.training.ranked.network import initial_parameters
from objectness.training.ranked.scenes import Album

FROM_SCRATCH, FINE_TUNING = (12_000, 0.008), (400, 0.002)
"""Steps and learning rate."""
HELD_OUT_EVERY, FEWEST_HELD_OUT, MOST_HELD_OUT = 12, 20, 1000
KNOTS = np.linspace(0, 1, 33, dtype=np.float32) ** 2
"""The scores at which the model file gives the chance of an object."""


def train(
    photos: Sequence[Photo], init: ModelBytes | None, steps: int | None, seed: int, progress: Progress
) -> bytes:
    """Trains on most of `photos` and calibrates on the rest. A few dozen are too few to spare any, so
    then the calibration of `init`, or of the shipped model, is kept."""
    parameters = initial_parameters(seed)
    if init is not None:
        Proposer("ranked", model=init)  # Refuses a damaged file by name.
        parameters = dequantise(init, parameters)
    default_steps, rate = FINE_TUNING if init else FROM_SCRATCH
    steps = steps or default_steps
    held_out = (
        photos[::HELD_OUT_EVERY][:MOST_HELD_OUT] if len(photos) >= HELD_OUT_EVERY * FEWEST_HELD_OUT else []
    )
    spared = set(held_out)
    album = Album([photo for photo in photos if photo not in spared])
    # A bad photograph is better found now than after the training.
    for index in progress(range(len(album)), "Reading"):
        album[index]
    for photo in held_out:
        photo.read()

    tensors = quantise(descend(parameters, album, steps, rate, seed, progress(range(steps), "Training")))
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise ObjectnessError("the training diverged: try another --seed")
    if held_out:
        tensors["calibration"] = calibrate(tensors, progress(held_out, "Calibrating"))
    else:
        tensors["calibration"] = load((init or read_model("ranked")).content)["calibration"]
    settings = {"photos": len(album), "held_out": len(held_out), "steps": steps, "rate": rate, "seed": seed}
    return encode_model("ranked", VERSION, tensors, settings | {"fine_tuned": init is not None})


def calibrate(tensors: Tensors, photos: Iterable[Photo]) -> NDArray[np.float32]:
    """The chance of IoU 0.5 at each knot, for boxes as they come out of suppression."""
    plain = ModelBytes("in training", encode_model("ranked", VERSION, tensors | {"calibration": KNOTS}, {}))
    proposer, scores, hits, weights = Proposer("ranked", top_k=100, model=plain), [], [], []
    for photo in photos:
        found = proposer(photo.read())
        scores.append(found.scores)
        hits.append(iou(found.xyxy[:, None], photo.xyxy).max(1, initial=0) >= 0.5)
        # Most users read only the first few boxes, so those matter most.
        weights.append(1 / (1 + (np.arange(len(found)) / 10) ** 4))
    curve = IsotonicRegression(y_max=0.99, out_of_bounds="clip").fit(
        *map(np.concatenate, (scores, hits, weights))
    )
    # Smoothed, and tilted a little, so that boxes of different scores do not share a step of the curve.
    chances = np.convolve(np.pad(curve.predict(KNOTS), 1, "edge"), (0.25, 0.5, 0.25), "valid")
    return np.asarray(0.95 * chances + 0.05 * KNOTS, np.float32)
