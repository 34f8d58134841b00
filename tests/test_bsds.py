"""The Berkeley benchmark, and training the forest on data in its layout."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy import ndimage
from scipy.io import loadmat, savemat
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist
from skimage.morphology import thin
from support import one_line_error, run

from objectness import ObjectnessError, Proposer, _core, detect_edges
from objectness.datasets.bsds import read_bsds, read_truth
from objectness.evaluation import berkeley, kinds
from objectness.evaluation.report import Request
from objectness.media.stills import encode_picture
from objectness.proposing.model_files import ModelBytes, encode_model
from objectness.sources import read_image
from objectness.training import edges as training

SMALL = training.Settings(trees=3, patches=6000, leaf_size=8, seed=0)


def write_truth(path, labels):
    boundaries = (np.diff(labels, axis=0, append=labels[-1:]) | np.diff(labels, append=labels[:, -1:])) != 0
    people = np.empty((1, 2), object)
    people[:] = {"Segmentation": labels.astype(np.uint16), "Boundaries": boundaries.astype(np.uint8)}
    savemat(path, {"groundTruth": people})


@pytest.fixture
def cells(tmp_path):
    """A data set of pictures that are cut into cells of random colours."""
    generator, root = np.random.default_rng(0), tmp_path / "cells"
    for split, name in [("train", "a"), ("train", "b"), ("train", "c"), ("val", "d")]:
        pixels = np.indices((140, 180)).reshape(2, -1).T
        labels = 1 + cdist(pixels, generator.random((7, 2)) * (140, 180)).argmin(1).reshape(140, 180)
        image = generator.integers(20, 230, (8, 3))[labels] + generator.integers(-6, 7, (140, 180, 3))
        for folder in ("images", "groundTruth"):
            (root / folder / split).mkdir(parents=True, exist_ok=True)
        (root / "images" / split / f"{name}.png").write_bytes(encode_picture(image.astype(np.uint8), "png"))
        write_truth(root / "groundTruth" / split / f"{name}.mat", labels)
    return root


def test_the_official_figures_are_reproduced(shared):
    root, levels = shared / "bsds500/benchmark-check", np.arange(1, 6) / 6
    counts, regions = [], []
    for path in sorted((root / "ucm2").glob("*.mat")):
        ucm, truth = loadmat(path)["ucm2"].astype(np.float32), read_truth(root / "groundTruth" / path.name)
        counts.append(berkeley.count_boundaries(ucm[2::2, 2::2], levels, truth.boundaries))
        cuts = [ndimage.label(ucm <= level, np.ones((3, 3)))[0][1::2, 1::2] for level in levels]
        _, firsts, finest = np.unique(cuts[0], return_index=True, return_inverse=True)
        groupings = [cut.ravel()[firsts] for cut in cuts]
        regions.append(berkeley.score_regions(finest.reshape(cuts[0].shape), groupings, truth.segmentations))

    def check(ours, name, columns):
        np.testing.assert_allclose(
            ours, np.loadtxt(root / f"expected/eval_{name}.txt").T[columns], atol=0.002
        )

    figures = berkeley.region_figures(regions)
    check(berkeley.recall_and_precision(np.sum(counts, axis=0)), "bdry_thr", [1, 2])
    check(list(berkeley.boundary_figures(counts).values()), "bdry", [3, 6, 7])
    check(list(figures["covering"].values()), "cover", [1, 2, 3])
    check([*figures["PRI"].values(), *figures["VI"].values()], "RI_VOI", [1, 2, 4, 5])


@given(st.integers(0, 1000), st.floats(0.005, 0.2))
def test_thinning_and_matching_agree_with_scikit_image_and_scipy(seed, density):
    generator = np.random.default_rng(seed)
    strength = ndimage.gaussian_filter(generator.random((16, 400), np.float32), 1.5)
    truth = generator.random(strength.shape) < density
    drawn = thin(strength >= 0.5)
    near = cdist(np.argwhere(drawn), np.argwhere(truth)) <= 0.0075 * np.hypot(*truth.shape)
    matched = (maximum_bipartite_matching(csr_array(near)) >= 0).sum()
    counts = berkeley.count_boundaries(strength, np.array([0.5]), [truth])
    assert counts.tolist() == [[matched, truth.sum(), matched, drawn.sum()]]


def test_quality_on_a_part_of_bsds500(shared):
    tables = kinds.evaluate(Request(shared / "bsds500", limit=6)).tables
    assert tables["boundaries"]["F"]["ODS"] > 0.7
    assert tables["regions"]["covering"]["ODS"] > 0.55


def test_train_then_evaluate_from_the_command_line(cells, tmp_path):
    model, plot = tmp_path / "own.safetensors", tmp_path / "curve.png"
    command = ("train", "edges", cells, "--output", model, "--trees", 2, "--patches", 8000, "--leaf-size", 8)
    assert run(*command).returncode == 0
    assert "exists" in one_line_error(run(*command))
    result = run("evaluate", cells, "--model", model, "--json", "--plot", plot)
    tables = json.loads(result.stdout)
    assert tables["boundaries"]["F"]["ODS"] > 0.85
    assert tables["regions"]["covering"]["ODS"] > 0.85
    assert read_image(plot).std() > 0
    photo = read_image(cells / "images/val/d.png")
    assert (detect_edges(photo, model=model) != detect_edges(photo)).any()


def test_training_resumes_and_is_seeded(cells, tmp_path, monkeypatch):
    photos, write, written = read_bsds(cells, "train"), training.write_model, []

    def trained(name, settings, threads):
        training.train(photos, settings, tmp_path / name, threads)
        return {key: tensor.tolist() for key, tensor in load_file(tmp_path / name).items()}

    def fail_at_the_end(path, content):
        if path.name == "resumed":
            raise KeyboardInterrupt
        write(path, content)

    whole = trained("whole", SMALL, 2)
    assert whole != trained("reseeded", SMALL._replace(seed=1), 2)
    monkeypatch.setattr(training, "write_model", fail_at_the_end)
    with pytest.raises(KeyboardInterrupt):
        trained("resumed", SMALL, 1)
    damaged = next(tmp_path.glob("resumed.*.tree1"))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    monkeypatch.setattr(
        training, "write_model", lambda path, content: (written.append(path), write(path, content))
    )
    assert trained("resumed", SMALL, 1) == whole
    assert written == [damaged, tmp_path / "resumed"]
    assert not list(tmp_path.glob("*.tree*"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "b.mat is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "b.mat is not a BSDS500 ground truth"),
        (lambda path: savemat(path, {"other": 1}), "b.mat is not a BSDS500 ground truth"),
        (lambda path: write_truth(path, np.ones((50, 50), int)), "size"),
    ],
)
def test_bad_ground_truth_is_named(cells, tmp_path, damage, cause):
    damage(cells / "groundTruth/train/b.mat")
    with pytest.raises(ObjectnessError, match=cause):
        training.train(read_bsds(cells, "train"), SMALL, tmp_path / "model")
    with pytest.raises(ObjectnessError, match=cause):
        kinds.evaluate(Request(cells, split="train"))


def test_the_regressions_are_fitted_stored_and_used(cells, tmp_path):
    training.train(read_bsds(cells, "train"), SMALL, tmp_path / "own")
    tensors, photo = load_file(tmp_path / "own"), read_image(cells / "images/val/d.png")
    assert not np.allclose(tensors["boundary_weights"], _core.EdgeTrainer.FIRST_WEIGHTS[0], atol=0.05)
    assert not np.allclose(tensors["group_weights"], _core.EdgeTrainer.FIRST_WEIGHTS[1], atol=0.05)
    unfitted = ModelBytes("trees alone", encode_model("edges", 1, tensors, {}))
    fitted, plain = (Proposer("regions", 10, model=model)(photo) for model in (tmp_path / "own", unfitted))
    assert not np.array_equal(fitted.scores, plain.scores)
