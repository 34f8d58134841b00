"""Wrong arguments, odd names and broken surroundings: each gives one line, never a traceback or a hang."""

import functools
import inspect
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, PATIENCE, numbered_picture, one_line_error, run

import objectness
from objectness import ObjectnessError, Proposer, Subscriber, Tracker
from objectness._support.files import read_file, read_text
from objectness.batch import run_batch
from objectness.datasets.boxes import read_photos
from objectness.datasets.mot import find_clips
from objectness.media.stills import decode_picture, encode_picture
from objectness.sources import read_image

IMAGE = numbered_picture(0, 48, 36)
ODD_VALUES = [
    *(None, True, -1, 0, 2.5, float("nan"), float("inf"), 10**30, 10**400),
    *("x", "", "a\0b", "a\nb", "\udcff", "x" * 300, b"x", Path("missing")),
    *([], [1], [[1], [1, 2]], {}, {1: 2}, {(): 1}, object(), np.array([1, 2]), np.int64(2), np.float32(0.5)),
]


@pytest.fixture
def folder(tmp_path, short_clip, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(short_clip, "clip.mp4")
    Path("photo.jpg").write_bytes(encode_picture(IMAGE, "jpeg"))
    return tmp_path


def first_frame(frames):
    next(frames)
    frames.close()


def one_poll(subscriber):
    with subscriber:
        subscriber.poll()


def poll_after_closing(seconds):
    with Subscriber("ipc://bus") as subscriber:
        subscriber.close()
        subscriber.poll(seconds)


def public_calls():
    """Each with arguments that work, and what to do with its result."""
    proposer, small = Proposer(), {"image": IMAGE, "quality": "fast"}
    found = proposer(IMAGE)[:2]
    return {
        "Proposer": (Proposer, {}, lambda made: made(IMAGE)),
        "propose": (proposer, {"image": IMAGE}, None),
        "Tracker": (Tracker, {}, lambda made: made(IMAGE)),
        "track": (Tracker(proposer), {"image": IMAGE}, None),
        "advance": (Tracker(proposer).advance, {"analysis": None}, None),
        "stream": (objectness.stream, {"source": "photo.jpg", "timeout": 2}, first_frame),
        "Subscriber": (Subscriber, {"endpoint": "ipc://bus"}, one_poll),
        "poll": (poll_after_closing, {}, None),
        "crops": (objectness.crops, {"image": IMAGE, "found": found, "size": 8}, None),
        "to_supervision": (objectness.to_supervision, {}, None),
        "segment": (objectness.segment, small, None),
        "detect_edges": (objectness.detect_edges, small, None),
        "labels": (objectness.segment(**small).labels, {}, None),
        "from_edges": (objectness.Hierarchy.from_edges, {}, None),
        "superpixels": (functools.partial(objectness.superpixels, IMAGE), {}, None),
        "read_image": (read_image, {}, None),
        "run_batch": (
            lambda locations="photo.jpg", proposer_options=None, temporal=None: run_batch(
                locations, "boxes", proposer_options, temporal=temporal, overwrite=True
            ),
            {},
            None,
        ),
    }


def test_any_value_for_any_argument_works_or_gets_one_line(folder):
    faults = []
    for label, (call, arguments, use) in public_calls().items():
        for name in inspect.signature(call).parameters:
            for value in ODD_VALUES:
                try:
                    result = call(**{**arguments, name: value})
                    if use:
                        use(result)
                except Exception as error:
                    if not (isinstance(error, ObjectnessError) and str(error).isprintable()):
                        faults.append(f"{label}({name}={value!a:.20}): {error!a:.100}")
    assert faults == []


@pytest.mark.parametrize("flag", ["temporal", "realtime", "loop", "live", "insecure"])
def test_text_is_not_taken_for_true(short_clip, flag):
    with pytest.raises(ObjectnessError, match=f"{flag} must be True or False"):
        objectness.stream(short_clip, **{flag: "false"})


def test_a_setting_that_would_be_ignored_cannot_be_changed():
    for name in ("top_k", "min_score"):
        with pytest.raises(AttributeError, match="make another Proposer"):
            setattr(Proposer(), name, 1)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_gets_boxes_or_an_error_but_never_hangs(short_clip, endpoint):
    proposer, frames = Proposer(threads=2), objectness.stream(short_clip)
    expected = proposer(IMAGE).xyxy
    next(frames)
    with Subscriber(endpoint) as subscriber:
        if not (child := os.fork()):
            status = 1
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(PATIENCE)
                assert np.array_equal(proposer(IMAGE).xyxy, expected)
                for inherited in (frames, subscriber):
                    with pytest.raises(ObjectnessError, match="does not survive a fork"):
                        next(inherited)
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
    assert len(list(frames)) == 39


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stream", "two\nlines.mp4"], r"two\nlines.mp4"),
        (["propose", "photo.jpg", "-o", "x" * 300 + ".jsonl"], "too long"),
        (["stream", "clip.mp4", "-o", "a.jsonl", "-o", "./a.jsonl", "--overwrite"], "twice"),
        (["stream", "*.mp4"], "has videos, not images"),
        (["keys", "x" * 300], "too long"),
        (["propose", "photo.jpg", "--option", "self=1"], "self"),
        (["propose", "photo.jpg", "--option", "model=1"], "model must be a path"),
        (["propose", "photo.jpg", "--option", "x=" + "[" * 5000], "option x"),
        (["propose", "photo.jpg", "--model", "/dev/zero"], "a device"),
        (["listen", "ipc://bus", "--timeout", "0.01", "--count", 10**20], "no publisher"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_command_says_what_is_wrong_in_one_line(folder, arguments, cause):
    assert cause in one_line_error(run(*arguments))


def run_into(stdout, *arguments):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    options = {"stderr": subprocess.PIPE, "text": True, "timeout": PATIENCE, "env": buffered}
    return subprocess.run([*COMMAND, *arguments], stdout=stdout, **options)


@pytest.mark.parametrize("arguments", [["segment", "photo.jpg", "--overwrite"], ["propose", "photo.jpg"]])
def test_a_closed_pipe_is_quiet_and_a_full_one_is_an_error(folder, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        assert run_into(closed, *arguments).stderr == ""
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            assert "No space left" in one_line_error(run_into(full, *arguments))


def test_a_picture_from_the_network_cannot_open_a_file(folder):
    with pytest.raises(ObjectnessError, match="not an image"):
        decode_picture(b"ffconcat version 1.0\nfile photo.jpg\n", "a message")


def test_version():
    assert run("--version").stdout == f"objectness {objectness.__version__}\n"


def write_coco(folder, images):
    boxes = [{"image_id": 1, "bbox": [1, 2, 30, 20], "category_id": 1}]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "café"}]}
    (folder / "boxes.json").write_text(json.dumps(document))
    return folder / "boxes.json"


def test_tables_print_in_an_ascii_locale(folder):
    file = write_coco(folder, [{"id": 1, "file_name": "photo.jpg"}])
    result = run("evaluate", file, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert r"caf\xe9" in result.stdout, result.stderr


def test_photos_are_not_scored_as_if_tracked(folder):
    file = write_coco(folder, [{"id": 1, "file_name": "photo.jpg"}])
    assert "--temporal is for sequences" in one_line_error(run("evaluate", file, "--temporal"))


def test_two_images_with_one_id_do_not_share_boxes(folder):
    with pytest.raises(ObjectnessError, match="shares its id with another: 1"):
        read_photos(write_coco(folder, [{"id": 1, "file_name": "photo.jpg"}] * 2), "val")


def test_a_coco_box_of_nan_costs_only_itself(folder, caplog):
    file = write_coco(folder, [{"id": 1, "file_name": "photo.jpg"}])
    document = json.loads(file.read_text())
    document["annotations"].append({"image_id": 1, "bbox": [float("nan"), 2, -float("inf"), 20]})
    file.write_text(json.dumps(document))
    assert [len(photo.xyxy) for photo in read_photos(file, "val")] == [1]
    assert "skipped a malformed annotation" in caplog.text


@pytest.mark.parametrize("width", ["nan", "1e999", "wide"])
def test_a_voc_number_that_is_none_is_named(tmp_path, width):
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/1.xml").write_text(
        f"<annotation><size><width>{width}</width></size></annotation>"
    )
    with pytest.raises(ObjectnessError, match=f"not a number: .*1.xml: size/width is '{width}'"):
        read_photos(tmp_path, "val")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_sequence_has_its_rate_with_any_line_ending(tmp_path, newline):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt/gt.txt").touch()
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=14\n", "utf-8-sig", newline=newline)
    assert find_clips(tmp_path)[0].fps == 14


def test_a_pipe_is_held_to_the_limit_too():
    for size, fits in ((100, True), (101, False)):
        reading, writing = os.pipe()
        with os.fdopen(reading), os.fdopen(writing, "wb", 0) as pipe:
            pipe.write(bytes(size))
            if fits:
                pipe.close()
                assert read_file(f"/dev/fd/{reading}", 100) == bytes(size)
            else:
                with pytest.raises(ObjectnessError, match="over the limit"):
                    read_file(f"/dev/fd/{reading}", 100)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named(tmp_path, encoding):
    (tmp_path / "list.txt").write_text("café" if encoding == "cp1252" else "cafe", encoding)
    with pytest.raises(ObjectnessError, match="save it as UTF-8"):
        read_text(tmp_path / "list.txt", 100)
