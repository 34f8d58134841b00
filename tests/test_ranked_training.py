import json
import os
import re
import signal
import subprocess

import jax
import numpy as np
import pytest
from support import COMMAND, PATIENCE, one_line_error, run, started

from objectness import Proposer, _core
from objectness.datasets.boxes import read_photos
from objectness.media.picture import Picture
from objectness.media.stills import encode_picture
from objectness.proposing.model_files import ModelBytes, encode_model, read_model
from objectness.results.geometry import iou
from objectness.training.ranked import export, fit, network
from objectness.training.ranked.scenes import OBJECT, Album, SceneMaker


def marked_picture(seed):
    """Bright blocks, which nobody wants, and one faint blue smudge: the user's kind of object."""
    random = np.random.default_rng(seed)
    pixels = random.integers(100, 110, (240, 320, 3), np.uint8)
    for left, top in random.integers(0, (280, 200), (5, 2)):
        pixels[top : top + 40, left : left + 40] = (250, random.integers(100, 250), 0)
    left, top = random.integers(0, (230, 180)).tolist()
    pixels[top : top + 50, left : left + 80] = random.integers((80, 90, 125), (90, 100, 135), (50, 80, 3))
    return pixels, [left, top, 80, 50]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    file = tmp_path_factory.mktemp("own") / "labels.json"
    document = {"images": [], "annotations": []}
    for number in range(24):
        pixels, box = marked_picture(number)
        file.with_name(f"{number}.png").write_bytes(encode_picture(pixels, "png"))
        document["images"].append({"id": number, "file_name": f"{number}.png"})
        document["annotations"].append({"image_id": number, "bbox": box})
    file.write_text(json.dumps(document))
    return file


@pytest.fixture(scope="module")
def shipped():
    return export.dequantise(read_model("ranked"), network.initial_parameters(0))


@pytest.mark.timeout(400)
def test_fine_tuning_learns_a_users_own_objects(dataset, tmp_path):
    model = tmp_path / "own.safetensors"
    subprocess.run(
        [*COMMAND, "train", "ranked", dataset, "--init", "--steps", "40", "--output", model], check=True
    )

    def found_first(proposer):
        tests = map(marked_picture, range(100, 120))
        return np.mean(
            [
                iou(np.float32([x, y, x + w, y + h]), proposer(pixels).xyxy[0]) >= 0.5
                for pixels, (x, y, w, h) in tests
            ]
        )

    assert found_first(Proposer(model=model)) >= max(0.8, found_first(Proposer()) + 0.3)


def test_training_refuses_to_start_on_bad_input(dataset, tmp_path):
    (tmp_path / "taken").write_text("mine")
    assert "exists" in one_line_error(run("train", "ranked", dataset, "--output", tmp_path / "taken"))
    result = run("train", "ranked", dataset, "--init-from", tmp_path / "taken", "--output", tmp_path / "new")
    assert "taken: it is damaged" in one_line_error(result)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_core_computes_what_training_does(shipped):
    """The integer network's best box is one of the floating-point network's, to within rounding."""
    pixels = marked_picture(0)[0][:203, :309]
    frame = np.float32([[309], [203]] * 2)
    cues, regions = _core.ranked_inputs(Picture.of(pixels).pixels)

    @jax.jit
    def hypotheses(parameters):
        maps = network.feature_maps(parameters, cues[None])
        guesses = network.first_pass(parameters, maps)
        best = guesses.xyxy[0][:, jax.lax.top_k(guesses.logits[0], 300)[1]].clip(0, frame)
        boxes = jax.numpy.concatenate([best, regions.T], 1)
        first = network.second_pass(parameters, maps[network.POOLED], boxes[None])[1]
        second = network.second_pass(parameters, maps[network.POOLED], first[:, :, 1].clip(0, frame))[1]
        return jax.numpy.concatenate([first, second], 2)

    expected = np.asarray(hypotheses(shipped)).reshape(4, -1).T.clip(0, [309, 203] * 2)
    found = Proposer(top_k=5)(pixels)
    sides = np.tile(found.xyxy[:, 2:] - found.xyxy[:, :2], 2)
    assert (np.abs(found.xyxy[:, None] - expected) / sides[:, None]).max(2).min(1).max() < 0.02


def test_a_model_survives_the_round_trip_through_floats(shipped):
    tensors = export.quantise(shipped) | {"calibration": fit.KNOTS}
    again = ModelBytes("again", encode_model("ranked", export.VERSION, tensors, {}))
    pixels = marked_picture(1)[0]
    assert np.abs(Proposer(top_k=3, model=again)(pixels).xyxy - Proposer(top_k=3)(pixels).xyxy).max() < 0.5


def test_calibration_rises_and_matches_the_rate_of_hits(shipped, dataset):
    photos, tensors = read_photos(dataset, ""), export.quantise(shipped)
    tensors["calibration"] = fit.calibrate(tensors, photos)
    assert (np.diff(tensors["calibration"]) >= 0).all()
    proposer = Proposer(
        top_k=10, model=ModelBytes("own", encode_model("ranked", export.VERSION, tensors, {}))
    )
    results = [(proposer(photo.read()), photo.xyxy) for photo in photos]
    hits = np.mean([iou(found.xyxy, box) >= 0.5 for found, box in results])
    assert np.mean([found.scores for found, _ in results]) == pytest.approx(hits, abs=0.06)


def test_scenes_are_seeded_and_keep_boxes_on_their_objects(dataset):
    album = Album(read_photos(dataset, ""))
    first, second = (SceneMaker(album, np.random.default_rng(3)) for _ in range(2))
    assert all(map(np.array_equal, first.batch(3, 320, 256), second.batch(3, 320, 256)))
    blue = []
    for scene in (first.scene(320, 256) for _ in range(60)):
        for left, top, right, bottom in scene.xyxy[scene.kinds == OBJECT].round().astype(int):
            blue.append((scene.pixels[top:bottom, left:right, 2] > 120).mean() > 0.9)
    assert np.mean(blue) > 0.6, "the rest are cut-outs, or lie under one"


def test_ctrl_c_does_not_wait_for_the_compiler(dataset, tmp_path):
    logging = {**os.environ, "JAX_LOG_COMPILES": "1"}
    with started("train", "ranked", dataset, "--init", "--output", tmp_path / "own", env=logging) as process:
        next(line for line in process.stderr if "Compiling" in line and "differentiate" in line)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 130, rest
    assert not re.search(r"Finished XLA compilation of \S*differentiate|Traceback", rest)
    assert list(tmp_path.iterdir()) == []
