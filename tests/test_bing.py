"""The methods bing and bing-e, as Python calls them."""

import numpy as np
import pytest

from objectness import ObjectnessError, Proposer
from objectness.evaluation.timing import dead_leaves
from objectness.proposing.model_files import ModelBytes, encode_model, read_model
from objectness.results.geometry import iou

both_methods = pytest.mark.parametrize("method", ["bing", "bing-e"])
LEAVES = dead_leaves(0)


def scene(boxes, width=500, height=375):
    image = np.full((height, width, 3), 90, np.uint8)
    for left, top, right, bottom in boxes:
        image[top:bottom, left:right] = (230, 200, 40)
    return image


def best_overlaps(boxes, found):
    return iou(np.float32(boxes)[:, None], found.xyxy).max(1)


@pytest.mark.parametrize(("method", "least"), [("bing", 0.5), ("bing-e", 0.9)])
def test_finds_plain_objects(method, least):
    boxes = [(40, 50, 190, 160), (300, 100, 370, 300)]
    assert best_overlaps(boxes, Proposer(method, top_k=100)(scene(boxes))).min() >= least


@both_methods
def test_a_larger_size_finds_smaller_objects_and_keeps_the_large(method):
    boxes = [(100, 100, 1500, 1300), (1700, 300, 1760, 360)]
    image = scene(boxes, 2000, 1500)
    assert best_overlaps(boxes, Proposer(method, top_k=3000, size=2000)(image)).min() >= 0.5
    assert best_overlaps(boxes, Proposer(method, top_k=30, size=2000)(image))[0] >= 0.5


@both_methods
@pytest.mark.parametrize("shape", [(1, 1), (9, 4000), (4000, 9), (9, 9), (17, 33), (120, 160), (375, 500)])
@pytest.mark.parametrize("flat", [False, True])
def test_any_frame_gives_a_valid_result(method, shape, flat):
    image = np.random.default_rng(0).integers(255 * flat, 256, (*shape, 3), np.uint8)
    found = Proposer(method, top_k=100_000)(image)
    assert (found.xyxy[:, :2] >= 0).all()
    assert (found.xyxy[:, :2] < found.xyxy[:, 2:]).all()
    assert (found.xyxy[:, 2:] <= shape[::-1]).all()
    assert (np.diff(found.scores, prepend=1, append=0) <= 0).all()
    assert len(found.xyxy) == 0 if flat else len(found.xyxy) > 0 or min(shape) < 32


@both_methods
def test_nothing_but_the_picture_decides_the_boxes(method, use_level):
    wanted = Proposer(method, top_k=1000, threads=1)(LEAVES)
    use_level()
    for threads, top_k in [(2, 1000), (3, 1000), (1, 37)]:
        proposer = Proposer(method, top_k=top_k, threads=threads)
        proposer(dead_leaves(1, 333, 480))
        found = proposer(LEAVES)
        np.testing.assert_array_equal(found.xyxy, wanted.xyxy[:top_k])
        np.testing.assert_array_equal(found.scores, wanted.scores[:top_k])


@both_methods
def test_filters_reach_past_the_first_boxes(method):
    found = Proposer(method, top_k=20, max_size=40)(LEAVES)
    assert len(found.xyxy) == 20
    assert (found.xyxy[:, 2:] - found.xyxy[:, :2]).max() <= 40


@pytest.mark.parametrize("nms", [0.5, 0.8])
def test_bing_e_suppresses_overlaps(nms):
    xyxy = Proposer("bing-e", top_k=500, nms=nms)(LEAVES).xyxy
    assert nms - 0.05 < np.triu(iou(xyxy[:, None], xyxy), 1).max() <= nms + 1e-6


@pytest.mark.parametrize("options", [{"n_w": 3}, {"n_g": 3}, {"binarise": False}])
def test_other_approximations_share_the_calibration(options):
    usual, other = Proposer("bing")(LEAVES), Proposer("bing", **options)(LEAVES)
    assert not np.array_equal(usual.xyxy, other.xyxy)
    assert other.scores.mean() == pytest.approx(usual.scores.mean(), rel=0.2)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("bing", "n_w", 0),
        ("bing", "n_g", 5),
        ("bing", "k", 1),
        ("bing-e", "thresholds", []),
        ("bing-e", "thresholds", [0]),
        ("bing-e", "superpixel_size", 9),
        ("bing-e", "rounds", 1.5),
        ("bing-e", "nms", 2),
    ],
)
def test_a_bad_option_is_named(method, name, value):
    with pytest.raises(ObjectnessError, match=name):
        Proposer(method, **{name: value})


def test_a_bad_model_is_named():
    tensors = {"filter": np.ones((8, 4), np.float32), "calibration": np.ones((6, 6, 2), np.float32)}
    Proposer("bing", model=ModelBytes("mine", encode_model("bing", 1, tensors, {})))
    for reason, content in {
        "damaged": read_model("bing").content[:-1],
        "version": encode_model("bing", 2, tensors, {}),
        "edges": encode_model("edges", 1, tensors, {}),
        "filter is zero": encode_model("bing", 1, {**tensors, "filter": 0 * tensors["filter"]}, {}),
        "calibration falls": encode_model("bing", 1, {**tensors, "calibration": -tensors["calibration"]}, {}),
    }.items():
        with pytest.raises(ObjectnessError, match=f"mine.*{reason}"):
            Proposer("bing", model=ModelBytes("mine", content))
