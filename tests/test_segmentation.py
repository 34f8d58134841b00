"""Edges, the hierarchy and the method regions, with scikit-image and higra as independent checks."""

import pickle
import subprocess
import sys

import higra
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.segmentation import watershed
from support import one_line_error, run

import objectness
from objectness import Hierarchy, ObjectnessError, Proposer, _core, detect_edges, segment
from objectness.media.stills import encode_picture
from objectness.proposing.model_files import read_model
from objectness.results.geometry import iou
from objectness.sources import read_image

ROWS, COLUMNS = np.mgrid[:120, :160]
DISC = np.hypot(COLUMNS - 50, ROWS - 60) < 30
BLOCK = (abs(COLUMNS - 119.5) < 20) & (abs(ROWS - 54.5) < 35)


def scene():
    image = np.full((120, 160, 3), (90, 140, 200))
    image[DISC], image[BLOCK] = (220, 50, 40), (30, 90, 30)
    return (image + np.random.default_rng(0).integers(-8, 9, image.shape)).astype(np.uint8)


@st.composite
def reliefs(draw, least=1):
    """Smooth maps in which no two pixels are equal."""
    shape = draw(st.tuples(st.integers(least, 40), st.integers(least, 140)))
    noise = np.random.default_rng(draw(st.integers(0, 1000))).random(shape)
    ranks = ndimage.gaussian_filter(noise, draw(st.sampled_from([0, 1, 2]))).argsort(None).argsort()
    return ((1 + ranks.reshape(shape)) / ranks.size).astype(np.float32)


def same_partition(a, b):
    pairs = np.unique(np.stack([a.ravel(), b.ravel()]), axis=1)
    return pairs.shape[1] == len(np.unique(a)) == len(np.unique(b))


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@given(reliefs(least=2))
def test_basins_are_those_of_scikit_image(relief):
    assert same_partition(Hierarchy.from_edges(relief).basins, watershed(relief))


@given(reliefs(least=12))
def test_merges_are_the_average_linkage_of_higra(relief):
    tree, arcs = _core.segment_edges(relief)
    hierarchy = Hierarchy(*tree)
    if len(hierarchy.merges) < 2:
        return
    pairs, places = np.unique(np.sort(arcs[:, :2].astype(int)), axis=0, return_inverse=True)
    lengths, strengths = (np.bincount(places.ravel(), arcs[:, column]) for column in (2, 3))
    graph = higra.UndirectedGraph(len(hierarchy.merges) + 1)
    graph.add_edges(*pairs.T)
    theirs, levels = higra.binary_partition_tree_average_linkage(graph, strengths / lengths, lengths)
    np.testing.assert_allclose(hierarchy.levels, levels[theirs.num_leaves() :], atol=1e-5)

    grid = higra.get_4_adjacency_graph(relief.shape)
    a, b = (hierarchy.basins.ravel()[ends] for ends in grid.edge_list())
    saliency = levels[theirs.lowest_common_ancestor(a, b)]
    drawn = higra.graph_4_adjacency_2_khalimsky(grid, saliency, relief.shape)
    np.testing.assert_allclose(hierarchy.ucm[1:-1, 1:-1], drawn, atol=1e-5)


@given(reliefs())
def test_arcs_join_exactly_the_basins_that_touch(relief):
    (basins, *_), arcs = _core.segment_edges(relief)
    sides = [(basins[1:], basins[:-1]), (basins[:, 1:], basins[:, :-1])]
    cracks = [frozenset(pair) for a, b in sides for pair in zip(a[a != b], b[a != b], strict=True)]
    assert {frozenset(arc[:2]) for arc in arcs} == set(cracks)
    assert 0.3 * len(cracks) <= arcs[:, 2].sum() <= len(cracks) + 1e-3


def test_a_strong_edge_does_not_leak_into_an_arc_that_crosses_it():
    rows, columns = np.mgrid[:13, :41]
    strong, weak = np.exp(-((rows - 6.2) ** 2) / 8), 0.01 * np.exp(-((columns - 20.2) ** 2) / 8)
    hierarchy = Hierarchy.from_edges(0.9 * strong + weak)
    unoriented = np.sqrt(0.9 * strong[:, 20]).mean()
    assert hierarchy.ucm[5, 36:48].max() < 0.6 * unoriented
    assert hierarchy.levels[-1] > 0.9


@pytest.mark.parametrize("quality", ["fast", "best", "paper"])
def test_three_regions_are_the_two_shapes_and_the_background(quality):
    hierarchy = segment(scene(), quality=quality)
    labels = hierarchy.labels(regions=3)
    assert overlap(labels == labels[60, 50], DISC) > 0.95
    assert overlap(labels == labels[60, 120], BLOCK) > 0.95
    assert same_partition(hierarchy.labels(0.4), labels)


def test_labels_agree_with_the_contour_map():
    hierarchy = segment(
        ndimage.zoom(np.random.default_rng(1).integers(0, 255, (9, 12, 3), np.uint8), (15, 15, 1), order=1)
    )
    assert (hierarchy.ucm.shape, hierarchy.ucm.dtype) == ((271, 361), np.float32)
    assert 0 <= hierarchy.ucm.min() < hierarchy.ucm.max() <= 1
    for level in [0, *hierarchy.levels[::25], 1]:
        labels = hierarchy.labels(level)
        components, count = ndimage.label(hierarchy.ucm <= level, np.ones((3, 3)))
        assert same_partition(labels, components[1::2, 1::2])
        assert (labels.dtype, labels.min(), labels.max()) == (np.int32, 0, count - 1)
    assert [hierarchy.labels(regions=count).max() + 1 for count in (1, 7, 50)] == [1, 7, 50]
    assert (hierarchy.labels(regions=10**9) == hierarchy.basins).all()
    assert (pickle.loads(pickle.dumps(hierarchy)).labels(0.3) == hierarchy.labels(0.3)).all()


def test_edges_lie_on_the_outlines_and_face_across_them():
    strength, angles = detect_edges(scene(), orientation=True)
    crests = detect_edges(scene(), thin=True)
    assert (strength.shape, strength.dtype) == ((120, 160), np.float32)
    near = ndimage.binary_dilation(DISC | BLOCK, iterations=5) & ~ndimage.binary_erosion(
        DISC | BLOCK, iterations=5
    )
    assert strength[~near].max() < 0.1 < strength[60, 20] <= 1
    assert ((crests == strength) | (crests == 0)).all()
    rim = (crests > 0.1) & (COLUMNS < 88)
    assert 150 < rim.sum() < 300
    assert abs(np.hypot(COLUMNS - 50, ROWS - 60)[rim] - 30).max() < 1.5
    assert abs(np.cos(angles - np.arctan2(ROWS - 60, COLUMNS - 50))[rim]).min() > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 3), (17, 600), (64, 64)])
@pytest.mark.parametrize("most", [1, 256])
def test_flat_and_noisy_images_of_any_shape(shape, most):
    image = np.random.default_rng(0).integers(0, most, (*shape, 3), np.uint8)
    hierarchy = segment(image)
    assert hierarchy.ucm.shape == (2 * shape[0] + 1, 2 * shape[1] + 1)
    assert not hierarchy.labels(0.05 if most == 1 else 1).any()
    assert np.isfinite(detect_edges(image, thin=True, orientation=True)).all()
    found, masks = Proposer("regions").with_masks(image)
    assert len(found) == len(masks) >= 1
    assert masks[0].shape == shape


def test_results_are_the_same_for_every_thread_count_and_instruction_set(use_level):
    script = """
import hashlib, sys, numpy as np, objectness
image = np.random.default_rng(0).integers(0, 255, (9, 29, 3), np.uint8).repeat(11, 0).repeat(11, 1)
threads = int(sys.argv[1])
found = objectness.Proposer("regions", threads=threads)(image)
edges = objectness.detect_edges(image, threads, thin=True, orientation=True)
arrays = (objectness.segment(image, threads).ucm, *edges, found.xyxy, found.scores)
print([hashlib.sha256(array).hexdigest() for array in arrays])
"""
    wanted = subprocess.check_output([sys.executable, "-c", script, "1"])
    use_level()
    assert subprocess.check_output([sys.executable, "-c", script, "3"]) == wanted


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: segment(scene(), quality="good"), "quality must be one of fast, best, paper"),
        (lambda: segment(scene(), threads=0), "threads must be"),
        (lambda: segment(scene().astype(complex)), "dtype"),
        (lambda: segment(np.zeros((1, 20_000), np.uint8)), "no side over 16384"),
        (lambda: detect_edges(scene(), model=read_model("bing").name), "is needed"),
        (lambda: segment(scene()).labels(), "either a level or a number"),
        (lambda: segment(scene()).labels(20), "use regions="),
        (lambda: segment(scene()).labels(regions=0), "positive whole number"),
        (lambda: Hierarchy.from_edges([[0.5, np.nan]]), "must be 0 to 1"),
        (lambda: Hierarchy.from_edges(scene()), "HxW"),
        (lambda: Hierarchy.from_edges(np.zeros((0, 4))), "4x0"),
        (lambda: Proposer("regions", regions=1), "regions must be 2 to"),
        (lambda: Proposer("regions", quality="good"), "quality"),
        (lambda: Proposer("bing").with_masks(scene()), "only the method regions"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ObjectnessError, match=cause):
        call()


@pytest.mark.parametrize(("zoom", "options"), [(1, {}), (5, {}), (1, {"min_size": 30, "quality": "paper"})])
def test_proposals_and_their_masks(zoom, options):
    def enlarged(array):
        return array.repeat(zoom, 0).repeat(zoom, 1)

    proposer = Proposer("regions", top_k=20, **options)
    found, masks = proposer.with_masks(enlarged(scene()))
    assert (found.xyxy == proposer(enlarged(scene())).xyxy).all()
    assert (np.diff(found.scores) <= 0).all()
    for shape, box in [(DISC, (21, 31, 80, 90)), (BLOCK, (100, 20, 140, 90))]:
        assert iou(zoom * np.float32(box), found.xyxy).max() > 0.9
        assert max(overlap(mask, enlarged(shape)) for mask in masks) > 0.85
    for mask, box in zip(masks[:], found.xyxy, strict=True):
        rows, columns = ndimage.find_objects(mask.view(np.uint8))[0]
        np.testing.assert_allclose([columns.start, rows.start, columns.stop, rows.stop], box, atol=1)
        assert ndimage.label(mask)[1] == 1


def test_regions_on_a_stream(short_clip):
    frames = list(objectness.stream(short_clip, method="regions", top_k=5))
    assert frames
    assert all(len(frame.proposals) for frame in frames)


def test_recall_on_voc(shared):
    from objectness.evaluation import kinds
    from objectness.evaluation.report import Request

    report = kinds.evaluate(Request(shared / "voc2007", {"method": "regions"}, limit=60))
    assert report.tables["by object"]["1000 proposals"]["MABO"] > 79


def test_the_command_draws_three_pictures(tmp_path):
    path = tmp_path / "scene.png"
    path.write_bytes(encode_picture(scene(), "png"))
    result = run("segment", path, "--output", tmp_path, "--regions", 3)
    assert result.returncode == 0, result.stderr
    edges, ucm, regions = (read_image(tmp_path / f"scene-{name}.png") for name in ("edges", "ucm", "regions"))
    for ink in (edges, ucm):
        assert ink[60, 18:24].min() < 128 < ink[60, 40:60].min()
    assert len(np.unique(regions[50:70, 40:60].reshape(-1, 3), axis=0)) == 1
    assert "no option k" in one_line_error(run("segment", path, "--option", "k=3"))
