"""`objectness train bing`, `evaluate` on boxes, and `bench`."""

import json

import numpy as np
import pytest
from support import one_line_error, run

from objectness import ObjectnessError
from objectness.datasets.boxes import read_photos
from objectness.evaluation.boxes import Overlaps, best_overlaps, tabulate
from objectness.evaluation.kinds import evaluate
from objectness.evaluation.report import Request
from objectness.media.stills import encode_picture
from objectness.training.bing import train


def write_coco(folder, photos):
    """Bright squares and tall bars, one to a photo, on a grainy ground."""
    random = np.random.default_rng(0)
    images, annotations = [], []
    for index in range(photos):
        image = random.integers(60, 90, (200, 260, 3), np.uint8)
        x, y, height = random.integers((0, 0, 55), (180, 120, 75)).tolist()
        width = height // (1 + index % 2)
        image[y : y + height, x : x + width] = 220
        (folder / f"{index}.png").write_bytes(encode_picture(image, "png"))
        images.append({"id": index, "file_name": f"{index}.png"})
        annotations.append({"image_id": index, "bbox": [x, y, width, height], "category_id": index % 2})
    categories = [{"id": 0, "name": "square"}, {"id": 1, "name": "tall bar"}]
    path = folder / "boxes.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("coco"), 40)


def test_figures_by_hand():
    objects = np.float32([[0, 0, 10, 10], [0, 0, 100, 100]])
    best = best_overlaps(objects, np.float32([[0, 0, 10, 6], [0, 0, 10, 8]]), [1, 5])
    np.testing.assert_allclose(best, [[0.6, 0.8], [0.006, 0.008]])
    assert not best_overlaps(objects, np.zeros((0, 4), np.float32), [1]).any()

    best, areas = np.float32([[0.8], [0.6], [0.1]]), np.float32([10, 10, 10_000])
    tables = tabulate(Overlaps([5], best, np.array([0, 1, 1]), np.array(["a", "a", "b"]), areas), [5])
    assert tables["by image"]["5 proposals"] == pytest.approx({"R50": 75, "R70": 50, "AR": 35, "ABO": 57.5})
    pooled = {"R50": 200 / 3, "R70": 100 / 3, "AR": 80 / 3, "ABO": 50, "MABO": 40}
    assert tables["by object"]["5 proposals"] == pytest.approx(pooled)
    assert [(row["objects"], row["R50"]) for row in tables["by area"].values()] == [(2, 100), (1, 0)]


def test_a_trained_model_beats_the_shipped_one_on_its_own_kind_of_picture(coco, tmp_path):
    model = tmp_path / "mine.safetensors"
    assert run("train", "bing", coco, "--output", model).returncode == 0
    assert "--overwrite" in one_line_error(run("train", "bing", coco, "--output", model))

    def recall(**options):
        return evaluate(Request(coco, {"method": "bing", "top_k": 3, **options})).tables["by object"][
            "3 proposals"
        ]["R50"]

    assert recall(model=model) >= max(80, recall() + 20)


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(ObjectnessError, match="too little to train on"):
        train(read_photos(write_coco(tmp_path, 1), "train"))


def test_the_command_prints_and_plots(coco, tmp_path):
    result = run("evaluate", coco, "--method", "bing", "--limit", 6, "--plot", tmp_path / "curves.svg")
    assert "6 objects in 6 photos" in result.stdout
    assert "MABO" in result.stdout
    assert "IoU 0.7" in (tmp_path / "curves.svg").read_text()
    result = run(
        "evaluate",
        coco,
        "--method",
        "bing",
        "--classes",
        "square, tall bar",
        "--without-classes",
        "square",
        "--json",
    )
    assert {name: row["objects"] for name, row in json.loads(result.stdout)["by class"].items()} == {
        "tall bar": 20
    }


def test_what_cannot_be_evaluated_is_named(coco, tmp_path):
    for request, cause in [
        (Request(coco, classes=["circle"]), "no class 'circle'"),
        (Request(coco, without_classes=["square", "tall bar"]), "every class"),
        (Request(tmp_path), "is none of"),
        (Request(tmp_path / "absent"), "does not exist"),
    ]:
        with pytest.raises(ObjectnessError, match=cause):
            evaluate(request)


@pytest.mark.parametrize(
    ("method", "least"), [("bing", {"R50": 95}), ("bing-e", {"R50": 94.5, "R70": 80, "ABO": 78})]
)
def test_recall_on_voc(shared, method, least):
    figures = evaluate(Request(shared / "voc2007", {"method": method})).tables["by image"]["1000 proposals"]
    assert all(figures[name] >= value for name, value in least.items()), figures


def test_bench_times_each_stage():
    stages = json.loads(run("bench", "--method", "bing-e", "--seconds", 0, "--json").stdout)["bing-e"]
    assert {"shrink", "superpixels", "merging", "MTSE", "whole call"} <= stages.keys()
    assert 0 < stages["merging"] < stages["whole call"]


def test_a_plot_replaces_no_file_unasked(coco, tmp_path):
    (tmp_path / "mine.png").write_text("mine")
    assert "--overwrite" in run("evaluate", coco, "--plot", tmp_path / "mine.png").stderr
    assert (tmp_path / "mine.png").read_text() == "mine"
