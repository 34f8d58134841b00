"""The user's own steps, and the classifier."""

import json
import subprocess
import sys

import imagenet_classifier
import onnx
import pytest
from onnx import TensorProto, helper
from scenes import BLUE, RED, ZONES, passage, picture, write_video
from support import PATIENCE, one_line_error, run, started

from objectness import ObjectnessError, Subscriber, stream
from objectness.steps import Classifier

STEPS = """
import time

class Counter:
    def __init__(self, start=0):
        self.count = start

    def __call__(self, frame):
        self.count += 1
        frame.data["count"] = self.count

def slow(frame):
    time.sleep(3600)

def broken(frame):
    frame.data["half"] = "done"
    raise KeyError("lens")
"""


@pytest.fixture
def folder(tmp_path):
    write_video(tmp_path / "clip.mp4", passage(10, 2), 10)
    (tmp_path / "steps.py").write_text(STEPS)
    return tmp_path


def test_steps_see_full_pixels_in_order_and_labels_stay_with_ids():
    def name_once(frame):
        if any(event.kind == "appeared" for event in frame.events):
            frame.objects.labels[0] = "first"

    def measure(frame):
        frame.data["seen"] = [frame.to_ndarray().shape, *frame.objects.labels]

    frames = list(stream(passage(10), zones=ZONES, fps=10, size=200, steps=[name_once, measure]))
    assert frames[20].data == {"seen": [(240, 400, 3), "first"]}
    assert {event.label for frame in frames for event in frame.events} == {"first"}


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda frame: 1 / 0, "failed on frame 0 .* ZeroDivisionError"),
        (lambda frame: setattr(frame.objects, "labels", ["a"] * 9), "one for each"),
        (lambda frame: frame.data.update(x=object()), "JSON can hold"),
        (3, "a step is a callable"),
        ("no_such_module:step", "cannot load the step"),
    ],
)
def test_a_bad_step_is_named(step, cause):
    with pytest.raises(ObjectnessError, match=cause):
        list(stream(passage(10, 1), steps=[step]))


def test_the_command_line_takes_steps_and_stops_a_file_whose_step_fails(folder):
    lines = run("stream", "clip.mp4", "--step", "steps.py:Counter", "-o", "-", cwd=folder).stdout.splitlines()
    assert [json.loads(line)["data"]["count"] for line in lines] == list(range(1, 21))
    assert "lens" in one_line_error(
        run("stream", "clip.mp4", "--step", "steps.py:broken", "-o", "-", cwd=folder)
    )


def test_a_stuck_or_failing_step_harms_no_other_camera(folder, endpoint):
    steps = {
        "good": '{ call = "steps.py:Counter", start = 100 }',
        "failing": '"steps.py:broken"',
        **{f"stuck{number}": '"steps.py:slow"' for number in range(3)},
    }
    sources = [
        f'[[source]]\nlocation="clip.mp4"\nname="{name}"\nrealtime=true\nloop=true\nsteps=[{step}]\n'
        for name, step in steps.items()
    ]
    (folder / "pipeline.toml").write_text("".join(sources) + f'[publish]\nendpoint = "{endpoint}"')
    data = {"good": [], "failing": []}
    with started("run", folder / "pipeline.toml") as process, Subscriber(endpoint, timeout=PATIENCE) as bus:
        while min(map(len, data.values())) < 15:
            data[(frame := next(bus)).source].append(frame.data)
        process.terminate()
        log = process.communicate(timeout=PATIENCE)[1]
    assert data["good"][-1]["count"] >= 115
    assert not any(data["failing"])
    assert log.count("lens") == 1


def colour_classifier(path, shape=(1, 3, 32, 32), kind=TensorProto.FLOAT):
    """Its three classes are the means of red, green and blue."""
    nodes = [
        helper.make_node("Cast", ["pixels"], ["numbers"], to=TensorProto.FLOAT),
        helper.make_node(
            "ReduceMean", ["numbers"], ["means"], axes=[2, 3] if shape[1] == 3 else [1, 2], keepdims=0
        ),
    ]
    ends = (
        [helper.make_tensor_value_info("pixels", kind, shape)],
        [helper.make_tensor_value_info("means", TensorProto.FLOAT, [shape[0], 3])],
    )
    model = helper.make_model(
        helper.make_graph(nodes, "colours", *ends), opset_imports=[helper.make_opsetid("", 13)], ir_version=8
    )
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((1, 3, 32, 32), TensorProto.FLOAT),
        (("n", 3, "h", "w"), TensorProto.FLOAT),
        ((4, 24, 32, 3), TensorProto.UINT8),
    ],
)
def test_each_object_is_named_once_and_seldom_after(tmp_path, shape, kind):
    classifier = Classifier(colour_classifier(tmp_path / "a.onnx", shape, kind), ["red", "green", "blue"])
    images = [picture((RED, 20 + 2 * n, 20), (BLUE, 330 - 2 * n, 140)) for n in range(150)]
    frames = list(stream(images, steps=[classifier]))
    for frame in frames[10:]:
        assert [frame.objects.labels[at] for at in frame.objects.xyxy[:, 1].argsort()] == ["red", "blue"]
    assert classifier.calls == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "\ufeffred\r\ngreen \r\nblue\r\n\r\n"),
        ("names.json", '["red", "green", "blue"]'),
        ("config.json", '{"id2label": {"2": "blue", "0": "red", "1": "green"}}'),
    ],
)
def test_the_command_line_takes_a_classifier_and_its_names(folder, name, text):
    (folder / name).write_text(text, newline="")
    flags = "--classifier", colour_classifier(folder / "a.onnx"), "--classes", name
    last = json.loads(run("stream", "clip.mp4", *flags, "-o", "-", cwd=folder).stdout.splitlines()[-1])
    assert last["objects"]["labels"] == [last["events"][0]["label"]] == ["red"]


def test_a_wrong_classifier_is_named(folder):
    for arguments, cause in (
        ((folder / "clip.mp4",), "not an ONNX model"),
        ((folder / "none.onnx",), "none.onnx"),
        ((colour_classifier(folder / "a.onnx"), ["one"]), "3 classes, but there are 1 names"),
    ):
        with pytest.raises(ObjectnessError, match=cause):
            Classifier(*arguments)


def test_a_pretrained_classifier_names_a_real_swan(shared, backbone, tmp_path):
    # In another process, since the exporter's own warnings are no fault of this package.
    subprocess.run([sys.executable, "-W", "ignore", imagenet_classifier.__file__, tmp_path], check=True)
    classifier = Classifier(tmp_path / "classifier.onnx", tmp_path / "classes.txt")
    frames = list(stream(shared / "video/davis-blackswan.mp4", steps=[classifier]))
    for frame in frames[10:]:
        assert dict(zip(frame.objects.ids, frame.objects.labels, strict=True))[1] == "black swan"
    assert classifier.calls < len(frames) / 5
