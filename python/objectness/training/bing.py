"""BING's two linear SVMs: the filter, and then each window size's calibration."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import LinearSVC

from objectness import _core
from objectness._support.progress import Progress, unshown
from objectness.datasets.photo import Photo
from objectness.errors import ObjectnessError
from objectness.media.picture import Picture
from objectness.proposing.model_files import encode_model
from objectness.results.geometry import iou

KIND, VERSION = "bing", 1
WINDOW = 8
SIDES = 6
WORKING_SIZE = 500
HIT = 0.5
FILTER_C, CALIBRATION_C = 10, 100
NEGATIVES_PER_SIZE = 3
MOST_FILTER_PHOTOS = 10_000
"""More add nothing to 32 weights, and the samples must fit in memory."""
FEWEST_POSITIVES = 10
SCORE_BINS = 512

Floats = NDArray[np.float32]


def train(photos: Sequence[Photo], seed: int = 0, progress: Progress = unshown) -> bytes:
    """A model file's content."""
    random = np.random.default_rng(seed)
    chosen = [photos[index] for index in random.permutation(len(photos))[:MOST_FILTER_PHOTOS]]
    weights = _fit_filter(progress(chosen, "Filter"), random)
    calibration = _fit_calibration(progress(photos, "Calibration"), weights)
    settings = {"photos": len(photos), "seed": seed, "C": [FILTER_C, CALIBRATION_C]}
    return encode_model(KIND, VERSION, {"filter": weights, "calibration": calibration}, settings)


def _working_copy(photo: Photo) -> tuple[Picture, Floats, Floats]:
    """The picture as a proposer shrinks it, with its objects and its uncertain boxes."""
    whole = Picture.of(photo.read())
    shrunk = Picture.of(whole.to_ndarray(WORKING_SIZE))
    scale = np.array([shrunk.width / whole.width, shrunk.height / whole.height] * 2, np.float32)
    return shrunk, photo.xyxy * scale, photo.uncertain * scale


def _filter_samples(photo: Photo, random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """At each size, the window centred on each object if it covers it, and random ones that cover none."""
    picture, objects, uncertain = _working_copy(photo)
    centres, avoided = (objects[:, :2] + objects[:, 2:]) / 2, np.concatenate([objects, uncertain])
    features, labels = [], []
    for halvings, gradients in _core.bing_gradients(picture.pixels):
        cell, last = 1 << np.array(halvings), np.array(gradients.shape[::-1]) - WINDOW
        # Objects seldom have extreme shapes, so such windows would only teach the filter that.
        drawn = NEGATIVES_PER_SIZE if abs(halvings[0] - halvings[1]) <= 2 else 0
        centred = np.rint(centres / cell - WINDOW / 2).clip(0, last).astype(int)
        corners = np.concatenate([centred, random.integers(0, last + 1, (drawn, 2))])
        ends = np.minimum((corners + WINDOW) * cell, (picture.width, picture.height))
        hits = iou(np.hstack([corners * cell, ends])[:, None], avoided) >= HIT
        for index, (x, y) in enumerate(corners):
            positive = index < len(objects)
            if hits[index, index] if positive else not hits[index].any():
                features.append(gradients[y : y + WINDOW, x : x + WINDOW])
                labels.append(positive)
    return np.array(features, np.uint8).reshape(-1, WINDOW, WINDOW), np.array(labels, bool)


def _fit_filter(photos: Iterable[Photo], random: np.random.Generator) -> Floats:
    """The left half of the filter. Training on windows and their mirror images makes the right the same."""
    samples = [_filter_samples(photo, random) for photo in photos]
    features, labels = (np.concatenate(part) for part in zip(*samples, strict=True))
    if min(labels.sum(), (~labels).sum()) < FEWEST_POSITIVES:
        raise ObjectnessError(
            f"too little to train on: {labels.sum()} windows cover an object and {(~labels).sum()} do not, "
            f"and {FEWEST_POSITIVES} of each are needed"
        )
    folded = (features / np.float32(255) + features[..., ::-1] / np.float32(255))[..., : WINDOW // 2]
    svm = LinearSVC(C=FILTER_C, dual=False).fit(folded.reshape(len(labels), -1), labels)
    if not svm.coef_.any():
        raise ObjectnessError("the photos have no gradients to train on")
    return np.array(svm.coef_.reshape(WINDOW, -1) / 255, np.float32)


def _fit_calibration(photos: Iterable[Photo], weights: Floats) -> Floats:
    """For each window size, the slope and bias from the filter's score to the chance of a hit."""
    reach = 2 * 255 * float(np.abs(weights).sum())
    counts = np.zeros((SIDES * SIDES, 2, SCORE_BINS))
    for photo in photos:
        picture, objects, _ = _working_copy(photo)
        boxes, scores, sizes = _core.bing_windows(picture.pixels, weights.tolist())
        hits = (iou(objects[:, None], boxes) >= HIT).any(0)
        bins = ((scores / reach + 1) / 2 * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1)
        places = np.ravel_multi_index((sizes, hits, bins), counts.shape)
        counts += np.bincount(places, minlength=counts.size).reshape(counts.shape)

    scores_of_bins = ((np.arange(SCORE_BINS) + 0.5) / SCORE_BINS * 2 - 1) * reach
    # A size with too few hits for a trend of its own takes the common one, scaled to its rate of hits.
    common = _fit_line(counts.sum(0), scores_of_bins)
    common_rate = (counts[:, 1].sum() + 1) / (counts.sum() + 2)
    common = np.array([0, common_rate]) if common is None else common
    lines = []
    for size in counts:
        line, rate = _fit_line(size, scores_of_bins), (size[1].sum() + 1) / (size.sum() + 1 / common_rate)
        lines.append(common * rate / common_rate if line is None else line)
    return np.array(lines, np.float32).reshape(SIDES, SIDES, 2)


def _fit_line(counts: NDArray[np.float64], scores: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """From the misses and the hits at each score; None unless they show a rise."""
    if counts.sum(1).min() < FEWEST_POSITIVES:
        return None
    labels, bins = counts.nonzero()
    svm = LinearSVC(C=CALIBRATION_C, dual=False, tol=1e-8)
    svm.fit(scores[bins, None], labels, sample_weight=counts[labels, bins])
    # With the squared hinge loss, an SVM's output estimates twice the chance less one.
    line = np.array([svm.coef_[0, 0], svm.intercept_[0] + 1]) / 2
    return line if line[0] > 0 else None
