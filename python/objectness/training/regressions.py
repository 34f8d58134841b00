"""The edge forest's two logistic regressions: which boundaries people draw, and which groups are objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize, special

from objectness import _core
from objectness.datasets.bsds import SegmentedPhoto, read_truth
from objectness.proposing.model_files import ModelBytes
from objectness.proposing.proposer import Proposer
from objectness.results.geometry import areas, iou
from objectness.sources import read_picture

CUTS = (400, 100, 25)
"""Boundaries are sampled where this many regions are left. Groups are sampled from the first."""
PRIOR = 10.0
"""How strongly the weights are held to those that fitting starts from, so that few photographs do no harm."""

Examples = tuple[NDArray[np.float32], NDArray[Any], NDArray[Any]]
"""Terms, outcomes and weights."""


def fit(forest: ModelBytes, photos: Iterable[SegmentedPhoto]) -> dict[str, NDArray[np.float32]]:
    proposers = [Proposer("regions", threads=1, model=forest, regions=count) for count in CUTS]
    boundaries, groups = list[Examples](), list[Examples]()
    for photo in photos:
        picture, people = read_picture(photo.path), np.array(read_truth(photo.truth_path).segmentations)
        for proposer in proposers:
            labels, neighbours, boundary_terms, boxes, group_terms = _core.region_samples(
                proposer.engine, picture.pixels
            )
            rows, columns = (
                np.arange(side) * whole // side
                for side, whole in zip(labels.shape, people.shape[1:], strict=True)
            )
            segments = people[:, rows[:, None], columns]
            drawn = _share_drawn(labels, neighbours, segments)
            boundaries.append((boundary_terms, drawn, np.full(len(drawn), 100 / max(len(drawn), 100))))
            if proposer is proposers[0]:
                groups.append((group_terms, _fits_best(boxes, segments), np.ones(len(boxes))))
    first_boundary, first_group = _core.EdgeTrainer.FIRST_WEIGHTS
    return {
        "boundary_weights": _regress(boundaries, first_boundary),
        "group_weights": _regress(groups, first_group),
    }


def _share_drawn(
    labels: NDArray[np.uint16], neighbours: NDArray[np.uint32], segments: NDArray[np.uint16]
) -> NDArray[Any]:
    """For each pair of regions, the share of people who put most of the one and of the other apart."""
    apart, count = [], int(labels.max()) + 1
    for person in segments:
        kinds, compact = np.unique(person, return_inverse=True)
        votes = np.bincount(
            labels.ravel().astype(int) * len(kinds) + compact.ravel(), minlength=count * len(kinds)
        )
        owner = votes.reshape(count, -1).argmax(1)
        apart.append(owner[neighbours[:, 0]] != owner[neighbours[:, 1]])
    return np.asarray(np.mean(apart, 0))


def _fits_best(boxes: NDArray[np.float32], segments: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Which boxes are the best for some object: a segment that is no speck, and does not span the picture."""
    height, width = segments.shape[1:]
    slices = [found for person in segments for found in ndimage.find_objects(person.astype(int) + 1) if found]
    truth = np.array([(x.start, y.start, x.stop, y.stop) for y, x in slices], np.float32)
    rims = (truth == (0, 0, width, height)).sum(1)
    overlaps = iou(truth[(rims < 2) & (areas(truth) > 0.01 * width * height), None], boxes)
    best = np.zeros(len(boxes), np.bool_)
    best[overlaps.argmax(1)[overlaps.max(1) >= 0.5]] = True
    return best


def _regress(examples: list[Examples], start: list[float]) -> NDArray[np.float32]:
    terms, outcomes, counts = (np.concatenate(part).astype(float) for part in zip(*examples, strict=True))

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds, away = terms @ weights, weights - start
        misfit = counts @ (np.logaddexp(0, odds) - outcomes * odds)
        return misfit + PRIOR / 2 * away @ away, (
            counts * (special.expit(odds) - outcomes)
        ) @ terms + PRIOR * away

    return np.asarray(optimize.minimize(cost, start, jac=True, method="L-BFGS-B").x, np.float32)
