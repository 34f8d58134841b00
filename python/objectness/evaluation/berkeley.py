"""The figures of the Berkeley segmentation benchmark.

ODS takes the one threshold that is best for the whole set, and OIS the best for each image.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objectness import _core

Floats = NDArray[np.float64]


def count_boundaries(
    strength: NDArray[np.float32], thresholds: Floats, people: list[NDArray[np.bool_]]
) -> NDArray[np.uint32]:
    """For each threshold: true pixels that are matched, all of them, drawn pixels matched, all of them."""
    return _core.boundary_counts(strength, thresholds.tolist(), people)


def recall_and_precision(counts: NDArray[Any]) -> tuple[Floats, Floats]:
    ratios = counts[..., ::2] / np.maximum(counts[..., 1::2], 1)
    return ratios[..., 0], ratios[..., 1]


def f_measure(recall: Floats, precision: Floats) -> Floats:
    return 2 * recall * precision / np.maximum(recall + precision, 1e-12)


def boundary_figures(by_image: Sequence[NDArray[np.uint32]]) -> dict[str, float]:
    counts = np.array(by_image, np.float64)
    recall, precision = recall_and_precision(counts.sum(0))
    steps = np.arange(len(recall))
    between = np.linspace(0, steps[-1], 100 * len(steps))
    best = f_measure(*recall_and_precision(counts)).argmax(1)
    known, first = np.unique(recall[counts[..., 3].any(0)], return_index=True)
    curve = np.interp(np.linspace(0, 1, 101), known, precision[first], 0, 0) if len(known) else known
    return {
        "ODS": float(f_measure(*(np.interp(between, steps, side) for side in (recall, precision))).max()),
        "OIS": float(f_measure(*recall_and_precision(counts[np.arange(len(counts)), best].sum(0)))),
        "AP": float(curve.sum() / 100),
    }


class RegionScores(NamedTuple):
    """Of one image, at each threshold, as means over the people who segmented it."""

    covering: Floats
    rand_index: Floats
    information: Floats
    """The variation of information, in bits."""
    best_covering: float
    """With each true region covered at the threshold that suits it."""
    weight: int
    """Of the image in the set's covering: its labelled pixels."""


def score_regions(
    finest: NDArray[np.int32], groupings: Sequence[NDArray[np.int32]], people: list[NDArray[np.uint16]]
) -> RegionScores:
    """`groupings` gives, for each threshold, the region that each of the `finest` ones belongs to."""
    scores, best = np.zeros((3, len(groupings))), 0.0
    for person in people:
        span = int(person.max()) + 1
        pairs, areas = np.unique(finest.astype(np.int64) * span + person, return_counts=True)
        basins, true_labels = np.divmod(pairs, span)
        shares = areas / finest.size
        theirs, covered = np.bincount(true_labels, shares), np.zeros((len(groupings), span))
        for step, grouping in enumerate(groupings):
            cells, places = np.unique(grouping[basins] * np.int64(span) + true_labels, return_inverse=True)
            joint, (rows, columns) = np.bincount(places, shares), np.divmod(cells, span)
            ours = np.bincount(rows, joint)
            np.maximum.at(covered[step], columns, joint / (ours[rows] + theirs[columns] - joint))
            scores[:, step] += (
                covered[step] @ theirs,
                1 - ours @ ours - theirs @ theirs + 2 * joint @ joint,
                2 * _entropy(joint) - _entropy(ours) - _entropy(theirs),
            )
        best += covered.max(0) @ theirs
    covering, rand_index, information = scores / len(people)
    return RegionScores(covering, rand_index, information, best / len(people), len(people) * finest.size)


def _entropy(shares: NDArray[Any]) -> float:
    present = shares[shares > 0]
    return float(-present @ np.log2(present))


def region_figures(by_image: Sequence[RegionScores]) -> dict[str, dict[str, float]]:
    covering, rand_index, information, best, weights = map(np.array, zip(*by_image, strict=True))
    weights = weights / weights.sum()
    return {
        "covering": {
            "ODS": float((weights @ covering).max()),
            "OIS": float(weights @ covering.max(1)),
            "best": float(weights @ best),
        },
        "PRI": {"ODS": float(rand_index.mean(0).max()), "OIS": float(rand_index.max(1).mean())},
        "VI": {"ODS": float(information.mean(0).min()), "OIS": float(information.min(1).mean())},
    }
