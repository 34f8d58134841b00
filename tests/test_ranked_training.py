import json
import signal

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import PATIENCE, RANKED_VERSION_1, one_line_error, run, started, still_life

from objectness import ObjectnessError, Proposer, _core
from objectness._support.progress import unshown
from objectness.datasets.boxes import read_photos
from objectness.media.picture import Picture
from objectness.media.stills import encode_picture
from objectness.proposing.model_files import ModelBytes, encode_model, read_model
from objectness.results.geometry import iou
from objectness.training.ranked import calibration, checkpoint, export, fit, muon
from objectness.training.ranked.graph import TOP, new_graph
from objectness.training.ranked.network import Network
from objectness.training.ranked.quantisation import quantise
from objectness.training.ranked.recipe import DataSet, Recipe, Round, read_recipe
from objectness.training.ranked.scenes import Scenes, Source

MODELS = pytest.mark.parametrize("path", [None, RANKED_VERSION_1], ids=["shipped", "version 1"])


def marked_picture(seed):
    """Bright blocks, which nobody wants, and one faint blue smudge: the user's kind of object."""
    random = np.random.default_rng(seed)
    pixels = random.integers(100, 110, (240, 320, 3), np.uint8)
    for left, top in random.integers(0, (280, 200), (5, 2)):
        pixels[top : top + 40, left : left + 40] = (250, random.integers(100, 250), 0)
    left, top = random.integers(0, (230, 180)).tolist()
    pixels[top : top + 50, left : left + 80] = random.integers((90, 95, 115), (100, 105, 125), (50, 80, 3))
    return pixels, np.float32([left, top, left + 80, top + 50])


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for number in range(24):
        pixels, (left, top, *_) = marked_picture(number)
        (folder / f"{number}.png").write_bytes(encode_picture(pixels, "png"))
        (folder / f"{number}.txt").write_text(
            f"0 {(left + 40) / 320} {(top + 25) / 240} {80 / 320} {50 / 240}"
        )
    return folder


@pytest.mark.timeout(400)
@MODELS
def test_fine_tuning_learns_a_users_own_objects_and_reports_it(dataset, tmp_path, path):
    start, model = ["--init-from", path] if path else ["--init"], tmp_path / "own.safetensors"
    with started("train", "ranked", dataset, *start, "--steps", 80, "-o", model, stdout=-1) as process:
        printed, complaints = process.communicate()
    assert process.returncode == 0, complaints
    assert all(word in printed for word in ("before", "after", "R50@10"))

    def found_first(proposer):
        tests = map(marked_picture, range(100, 120))
        return np.mean([iou(box, proposer(pixels).xyxy[0]) >= 0.5 for pixels, box in tests])

    assert found_first(Proposer(model=model)) >= max(0.8, found_first(Proposer(model=path)) + 0.3)
    assert [each.name for each in tmp_path.iterdir()] == [model.name]


def test_training_refuses_to_start_on_bad_input(dataset, tmp_path):
    (tmp_path / "taken").write_text("mine")
    assert "exists" in one_line_error(run("train", "ranked", dataset, "--output", tmp_path / "taken"))
    result = run("train", "ranked", dataset, "--init-from", tmp_path / "taken", "--output", tmp_path / "new")
    assert "taken: it is damaged" in one_line_error(result)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    (tmp_path / "r.toml").write_text("[[round]]\nsteps = 1\n[[set]]\npath = 'a'\nwieght = 2")
    assert "wieght" in one_line_error(run("train", "ranked", tmp_path / "r.toml", "-o", tmp_path / "new"))


@MODELS
def test_the_core_computes_what_training_does(path):
    """Each of the integer network's best boxes is one of the floating-point network's, to within rounding."""
    (graph, parameters, _), pixels = export.from_model(read_model("ranked", path)), still_life()[:288, :384]
    inputs, regions = _core.ranked_inputs(Picture.of(pixels).pixels, graph.reads_cues)
    network, frame = Network(graph, parameters, rounds=True), torch.tensor([384, 288] * 2)[:, None, None]
    maps = network.feature_maps(torch.tensor(inputs[None]))
    anchored = network.anchor_heads(maps)
    best = anchored.xyxy[..., anchored.logits[0].topk(300).indices].clamp(min=0).minimum(frame)
    first = network.roi_head(maps, torch.cat([best, torch.tensor(regions.T[:, None])], 2))[1]
    second = network.roi_head(maps, first[..., 1].clamp(min=0).minimum(frame))[1]
    expected = torch.cat([first, second], 2).flatten(1).T.numpy().clip(0, [384, 288] * 2)
    found = Proposer(top_k=4, model=path)(pixels)
    sides = np.tile(found.xyxy[:, 2:] - found.xyxy[:, :2], 2)
    assert (np.abs(found.xyxy[:, None] - expected) / sides[:, None]).max(2).min(1).max() < 0.01


@MODELS
def test_a_model_survives_the_round_trip_through_floats(path):
    graph, parameters, _ = export.from_model(read_model("ranked", path))
    again = calibration.uncalibrated(export.to_tensors(graph, parameters))
    before, after = (Proposer(top_k=4, model=model)(still_life()).xyxy for model in (path, again))
    assert iou(before[:, None], after).max(1).min() > 0.95


@pytest.mark.parametrize(
    ("weights", "complaint"), [("[1]", "one for each of 2 rounds"), ("[1, 0]", "any weight in round 2")]
)
def test_each_round_of_a_recipe_needs_its_weights(tmp_path, weights, complaint):
    text = 'round = [{steps = 1}, {steps = 1}]\nset = [{path = "a", weight = WEIGHTS}]'
    (file := tmp_path / "recipe.toml").write_text(text.replace("WEIGHTS", "[0, 3]}, {path = 'b'"))
    assert [each.weight_in(n) for each in read_recipe(file, None).sets for n in (0, 1)] == [0, 3, 1, 1]
    file.write_text(text.replace("WEIGHTS", weights))
    with pytest.raises(ObjectnessError, match=complaint):
        read_recipe(file, None)


def test_the_shipped_model_is_what_the_recipe_trains(request):
    assert export.from_model(read_model("ranked"))[0].layers == new_graph().layers
    recipe = read_recipe(request.config.rootpath / "recipes/ranked.toml", None)
    assert all(each.origin["credit"] and each.origin["terms"] for each in recipe.sets)


@pytest.mark.parametrize("depthwise", [False, True])
def test_quantised_weights_fit_the_cores_16_bit_sums(depthwise):
    weights = torch.rand(64, 25 if depthwise else 96, generator=torch.Generator().manual_seed(0)) - 0.2
    whole, unit = quantise(weights, depthwise)
    sums = whole.abs().sum(1) / 2 if depthwise else whole.clamp(min=0).view(64, -1, 4, 2, 2).sum((2, 4))
    assert 200 < sums.max() <= 32767 / TOP
    assert ((whole * unit - weights).abs() <= 0.501 * unit).all()


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_steps_as_pytorchs_does(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = ({"params": [start.clone()], "lr": 0.1, "weight_decay": 0.5} for _ in range(2))
    optimisers = (
        muon.Muon([ours], torch.float32),
        torch.optim.Muon([theirs], momentum=muon.MOMENTUM, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in gradients:
        for group, optimiser in zip((ours, theirs), optimisers, strict=True):
            group["params"][0].grad = gradient
            optimiser.step()
    torch.testing.assert_close(ours["params"], theirs["params"], atol=0.004, rtol=0)


def test_calibration_rises_and_matches_the_rate_of_hits(dataset):
    photos, tensors = (
        read_photos(dataset, "train"),
        export.to_tensors(*export.from_model(read_model("ranked"))[:2]),
    )
    tensors["calibration"] = calibration.calibrate(tensors, photos)
    assert (np.diff(tensors["calibration"]) >= 0).all()
    proposer = Proposer(
        top_k=10, model=ModelBytes("own", encode_model("ranked", export.VERSION, tensors, {}))
    )
    results = [(proposer(photo.read()), photo.xyxy) for photo in photos]
    hits = np.mean([iou(found.xyxy, box) >= 0.5 for found, box in results])
    assert np.mean([found.scores for found, _ in results]) == pytest.approx(hits, abs=0.06)


def test_scenes_follow_from_their_numbers_and_keep_boxes_on_their_objects(dataset, monkeypatch):
    monkeypatch.setattr("objectness.training.ranked.scenes.relight", lambda picture, _: np.asarray(picture))
    sources = [Source(read_photos(dataset, "train"), 1, 1, from_above=True, mosaics=0.4)]
    first, second = (Scenes(sources, 0.5, 3) for _ in range(2))
    first.scene(9, 320, 256)
    assert all(
        all(map(np.array_equal, first.scene(n, 320, 256), second.scene(n, 320, 256))) for n in range(8)
    )
    blue = [
        (scene.pixels[top:bottom, left:right, 2] > 112).mean()
        for scene in (Scenes(sources, 0, 3).scene(number, 320, 256) for number in range(40))
        for left, top, right, bottom in scene.objects.round().astype(int)
    ]
    assert len(blue) > 30
    assert min(blue) > 0.8


def test_outlines_become_cut_outs(tmp_path):
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[40:160, 40:160] = (0, 255, 0)
    ring = 0.5 + 0.25 * np.stack([np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)], 1)
    (tmp_path / "a.png").write_bytes(encode_picture(pixels, "png"))
    (tmp_path / "a.txt").write_text("0 " + " ".join(map(str, ring.ravel())))
    things, random = (
        Scenes([Source(read_photos(tmp_path, "train"), 1, 1, False, 0)], 1, 0)._things,
        np.random.default_rng(0),
    )
    drawn = [np.asarray(things.draw(0, random)) for _ in range(12)]
    discs = [thing for thing in drawn if thing.shape == (100, 100, 4)]
    assert discs
    assert all(disc[50, 50].tolist() == [0, 255, 0, 255] and disc[0, 0, 3] == 0 for disc in discs)


def test_a_stopped_run_resumes_to_the_same_model(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    sets = [DataSet(path=str(dataset)), DataSet(path=str(dataset), weight=3, from_above=True)]
    recipe, taken = Recipe(sets=sets, rounds=[Round(steps=2, scenes=4), Round(steps=3, scenes=4)]), []

    def stopping(items, name):
        for item in items:
            if name == "Training" and (taken.append(item) or len(taken) == 4):
                raise KeyboardInterrupt
            yield item

    fit.train(recipe, None, 0, tmp_path / "whole", unshown)
    with pytest.raises(KeyboardInterrupt):
        fit.train(recipe, None, 0, tmp_path / "resumed", stopping)
    fit.train(recipe, None, 0, tmp_path / "resumed", stopping)
    assert taken == [0, 1, 0, 1, 1, 2]
    resumed = load_file(tmp_path / "resumed")
    for name, tensor in load_file(tmp_path / "whole").items():
        np.testing.assert_allclose(resumed[name], tensor, 1e-4, 1e-4 if tensor.dtype.kind == "f" else 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


@pytest.mark.timeout(400)
def test_a_run_starts_from_the_published_backbone(dataset, tmp_path, backbone):
    recipe = Recipe(
        sets=[DataSet(path=str(dataset))], rounds=[Round(steps=60, scenes=8)], backbone=backbone, clutter=0
    )
    (figures,) = fit.train(recipe, None, 0, tmp_path / "own", unshown).values()
    assert figures["R50@10"] >= 75
    about = json.loads(
        (content := (tmp_path / "own").read_bytes())[8 : 8 + int.from_bytes(content[:8], "little")]
    )
    assert json.loads(about["__metadata__"]["settings"])["photos"] == 20


def test_ctrl_c_stops_a_run_at_once(dataset, tmp_path):
    with started("train", "ranked", dataset, "--init", "--steps", 9999, "-o", tmp_path / "own") as process:
        assert "Training" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, "Traceback" in rest) == (130, False), rest
