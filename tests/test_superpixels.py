import numpy as np
import pytest
import skimage
from support import one_line_error, run

import objectness
from objectness.evaluation.timing import dead_leaves
from objectness.media.stills import encode_picture
from objectness.segmentation.superpixels import draw_labels
from objectness.sources import read_image

LEAVES = dead_leaves(0)


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (9, 4000), (4000, 3), (61, 83)])
def test_labels_cover_the_image_without_gaps(shape, merge):
    labels = objectness.superpixels(np.random.default_rng(0).integers(0, 256, shape, np.uint8), merge=merge)
    assert (labels.shape, labels.dtype) == (shape, np.int32)
    assert np.bincount(labels.ravel()).all()


def test_segments_are_whole_superpixels_and_at_least_six():
    pairs = np.stack([objectness.superpixels(LEAVES, merge=merge).ravel() for merge in (False, True)])
    superpixels, segments = np.unique(pairs, axis=1)
    assert len(superpixels) == superpixels.max() + 1 == pytest.approx(500 * 375 / 16, rel=0.05)
    assert np.bincount(segments).min() >= 6


def test_a_flat_image_is_one_segment():
    assert not objectness.superpixels(np.full((90, 130), 7, np.uint8), merge=True).any()


def test_superpixels_fit_the_picture_as_scikit_images_do():
    def error(labels):
        return np.abs(draw_labels(LEAVES, labels, outline=False) - LEAVES.astype(int)).mean()

    theirs = skimage.segmentation.slic(LEAVES, 500 * 375 // 16, compactness=10, max_num_iter=3)
    assert error(objectness.superpixels(LEAVES)) < 1.05 * error(theirs)


@pytest.mark.parametrize("k", [30, 120])
def test_merging_agrees_with_scikit_image(k):
    """Blocks around the seeds become one superpixel each, which scikit-image sees as one pixel each."""
    grey = dead_leaves(3, 1000, 8)[:1, :, 1]  # One row, where both link the same neighbours.
    image = np.kron(grey, np.ones((2, 4), np.uint8))[:, 2:-2]
    ours = objectness.superpixels(image, merge=True, k=k, compactness=60, rounds=1)[0, ::4]
    lightness = np.rint(skimage.color.rgb2lab(np.dstack([grey] * 3))[..., 0] * 2.55)
    # Its scale is for 8-bit values, and its images run to 1.
    theirs = skimage.segmentation.felzenszwalb(lightness / 255, scale=k, sigma=0, min_size=6)[0, :-1]
    ours, theirs = (set(np.flatnonzero(np.diff(labels))) for labels in (ours, theirs))
    assert len(ours & theirs) >= 0.95 * max(len(ours), len(theirs), 10)


def test_size_shrinks_the_map_and_is_needed_past_the_limit():
    wide = np.zeros((50, 5000), np.uint8)
    assert objectness.superpixels(wide, size=1000).shape == (10, 1000)
    with pytest.raises(objectness.ObjectnessError, match=r"4096.*size"):
        objectness.superpixels(wide)


def test_the_command_draws_both_maps_and_replaces_nothing(tmp_path):
    (tmp_path / "a b.png").write_bytes(encode_picture(LEAVES, "png"))
    command = (
        "segment",
        tmp_path / "a b.png",
        "--method",
        "superpixels",
        "-o",
        tmp_path / "out",
        "--option",
        "k=200",
    )
    assert run(*command).returncode == 0
    assert np.abs(read_image(tmp_path / "out/a b-superpixels.png") - LEAVES.astype(int)).mean() < 8
    assert 0.01 < (read_image(tmp_path / "out/a b-segments.png") == 255).all(2).mean() < 0.2
    assert "--overwrite" in one_line_error(run(*command))
