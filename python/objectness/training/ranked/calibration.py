"""What a model finds in photographs that it was not trained on: its calibration, and its recall."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sklearn.isotonic import IsotonicRegression

from objectness.datasets.photo import Photo
from objectness.evaluation.boxes import best_overlaps
from objectness.proposing.model_files import ModelBytes, encode_model
from objectness.proposing.proposer import Proposer
from objectness.results.geometry import iou
from objectness.training.ranked.export import VERSION, Tensors

KNOTS = np.linspace(0, 1, 33, dtype=np.float32) ** 2
"""The scores at which the model file gives the probability of an object."""


def uncalibrated(tensors: Tensors) -> ModelBytes:
    return ModelBytes("in training", encode_model("ranked", VERSION, tensors | {"calibration": KNOTS}, {}))


def calibrate(tensors: Tensors, photos: Iterable[Photo]) -> NDArray[np.float32]:
    """The probability of IoU 0.5 at each knot, for boxes as they come out of suppression."""
    proposer, scores, hits, weights = Proposer("ranked", top_k=100, model=uncalibrated(tensors)), [], [], []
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


def recall(model: ModelBytes, photos: Iterable[Photo]) -> dict[str, float]:
    """In percent, by object."""
    proposer = Proposer("ranked", model=model)
    best = np.concatenate([best_overlaps(p.xyxy, proposer(p.read()).xyxy, [10, 100]) for p in photos])
    ten, hundred = best.T.astype(float)
    return {
        "R50@10": 100 * np.mean(ten >= 0.5),
        "R70@10": 100 * np.mean(ten >= 0.7),
        "AR@100": 200 * (hundred - 0.5).clip(0).mean(),
    }
