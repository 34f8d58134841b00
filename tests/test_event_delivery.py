"""Objects, events and data, on the bus and in files."""

import dataclasses
import json
import threading
import time

import msgpack
import numpy as np
import pyarrow.parquet as pq
import pytest
import zmq
from scenes import PASSAGE, ZONE_FLAGS, ZONES, passage, story, write_video
from support import PATIENCE, made_up_frame, run, started, wait_until
from test_ros import read_with_mcap

import objectness
from objectness import Event, ObjectnessError, Publisher, Subscriber, stream
from objectness.drawing import IGNORED, colour_of, draw_frame
from objectness.sinks import Output


def name_and_count(frame):
    frame.objects.labels = ["ball"] * len(frame.objects)
    frame.data["count"] = np.int64(len(frame.objects))


@pytest.fixture(scope="module")
def frames():
    return list(
        stream(passage(10), zones=ZONES, fps=10, steps=[name_and_count], name="yard", ignore=[(0, 0, 60, 40)])
    )


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("events") / "yard.mp4", passage(10), 10)


def eventful(index):
    return made_up_frame(index, live=True, events=[Event("appeared", index, index / 30, (0, 0, 9, 9))])


def test_a_loop_of_ones_own_reaches_the_bus_whole(frames, endpoint):
    def publish():
        with Publisher(endpoint) as bus:
            for frame in frames:
                bus.send(frame)

    (thread := threading.Thread(target=publish)).start()
    with Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        for got, sent in zip(subscriber, frames, strict=True):
            for field in dataclasses.fields(got.objects):
                assert np.array_equal(getattr(got.objects, field.name), getattr(sent.objects, field.name))
            for name in ("events", "counts", "zones", "ignored", "data"):
                assert getattr(got, name) == getattr(sent, name)
    thread.join()
    assert frames[20].objects.labels == ["ball"]


def test_a_plain_client_reads_the_added_keys(frames, endpoint):
    frame = dataclasses.replace(next(f for f in frames if ("crossed", "gate") in story([f])), live=True)
    with Publisher(endpoint) as bus, zmq.Context() as context, context.socket(zmq.SUB) as client:
        client.connect(endpoint)
        client.subscribe(b"frames/")
        wait_until(lambda: bus.send(frame) and client.poll(10))
        message = msgpack.unpackb(client.recv().partition(b"\0")[2])
    assert np.frombuffer(message["objects"]["xyxy"], "<f4").tolist() == frame.objects.xyxy[0].tolist()
    assert (message["version"], message["data"], message["events"][0]["label"]) == (1, {"count": 1}, "ball")


@pytest.mark.parametrize("burst", [20, 9000])
def test_a_subscriber_that_drops_frames_gets_every_event_once(endpoint, burst):
    """The longer burst overflows ZeroMQ's queues, so that events must be asked for again."""
    with Publisher(endpoint) as bus, Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        wait_until(lambda: bus.send(made_up_frame(0, live=True)) and subscriber.poll(0.01))
        for index in range(1, burst + 1):
            bus.send(eventful(index))
        ids, count, deadline = [], 0, time.monotonic() + PATIENCE
        while len(ids) < burst and time.monotonic() < deadline:
            bus.send(made_up_frame(burst + (count := count + 1), live=True))
            ids += [event.id for event in next(subscriber).events]
    assert ids == list(range(1, burst + 1))
    assert count < burst


def test_what_cannot_be_published_is_named(endpoint):
    with Publisher(endpoint) as bus:
        with pytest.raises(ObjectnessError, match="JSON can hold"):
            bus.send(made_up_frame(0, live=True, data={"lock": threading.Lock()}))
        with pytest.raises(ObjectnessError, match="Frame"):
            bus.send(np.zeros((4, 4, 3)))


def written(path, frames, **options):
    with Output(path, **options) as output:
        for frame in frames:
            output.write(frame)
    return path


def test_json_lines_and_parquet_hold_it_all(frames, tmp_path):
    lines = [json.loads(line) for line in written(tmp_path / "a.jsonl", frames).read_text().splitlines()]
    rows = pq.read_table(written(tmp_path / "a.parquet", frames)).to_pylist()
    for records in (lines, rows):
        assert [(event["kind"], event["zone"]) for each in records for event in each["events"]] == PASSAGE
    for line, row, frame in zip(lines, rows, frames, strict=True):
        for name in ("xyxy", "scores", "ids", "ages", "velocities", "moving"):
            for given in (line["objects"][name], row[f"object_{name}"]):
                assert np.ravel(given) == pytest.approx(getattr(frame.objects, name).ravel(), abs=0.06)
        assert line["objects"]["labels"] == row["object_labels"] == frame.objects.labels
        assert line["counts"] == dict(row["counts"]) == frame.counts
        assert line["data"] == json.loads(row["data"]) == frame.data


def test_mcap_holds_it_all(frames, tmp_path):
    messages = read_with_mcap(written(tmp_path / "a.mcap", frames))
    objects, events, data = (
        [each for topic, _, each in messages if topic == f"/objectness/yard/{name}"]
        for name in ("objects", "events", "data")
    )
    assert [len(each.detections) for each in objects] == [len(frame.objects) for frame in frames]
    [found] = objects[20].detections
    assert (found.id, found.results[0].hypothesis.class_id) == ("1", "ball")
    assert [json.loads(each.data)["kind"] for each in events] == [kind for kind, _ in PASSAGE]
    assert [json.loads(each.data) for each in data] == [frame.data for frame in frames]


def test_supervision_gets_labels_and_motion(frames):
    detections = objectness.to_supervision(frames[20].objects)
    assert [
        each.tolist() for each in (detections.tracker_id, detections["class_name"], detections["moving"])
    ] == [[1], ["ball"], [True]]


def test_objects_zones_and_ignored_regions_are_drawn_unless_proposals_are_asked_for(frames):
    frame = frames[20]
    plain, drawn = frame.to_ndarray(), draw_frame(frame)
    left, top, _, bottom = frame.objects.int_xyxy[0]
    assert colour_of(1) in map(tuple, drawn[(top + bottom) // 2, left - 2 : left + 3].tolist())
    assert (drawn[200, 300] != plain[200, 300]).any()
    assert IGNORED in map(tuple, drawn[10, 5:15].tolist())
    assert (drawn[50:58, 330:] == plain[50:58, 330:]).all()
    assert (draw_frame(frame, 30) != plain).sum() > (drawn != plain).sum()


def test_the_objects_flag_fills_formats_with_one_list(clip, tmp_path):
    result = run("stream", clip, "--objects", "-o", tmp_path / "a.txt", "-o", tmp_path / "a.json", "-o", "-")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    count = sum(len(line["objects"]["ids"]) for line in lines)
    assert np.loadtxt(tmp_path / "a.txt", delimiter=",")[:, 1].tolist() == [1] * count
    assert len(json.loads((tmp_path / "a.json").read_text())) == count > 25
    assert len(lines[20]["ids"]) > 10


def test_listen_gives_a_pipeline_files_events(clip, tmp_path, endpoint):
    zones = ", ".join(f"{name} = {json.dumps(points)}" for name, points in ZONES.items())
    file = tmp_path / "pipeline.toml"
    file.write_text(
        f'[[source]]\nlocation = "{clip}"\nzones = {{ {zones} }}\n[publish]\nendpoint = "{endpoint}"'
    )
    with started("run", file):
        heard = run("listen", endpoint).stdout
    direct = run("stream", clip, *ZONE_FLAGS, "-o", "-").stdout
    for text in (heard, direct):
        assert [
            (e["kind"], e["zone"]) for line in text.splitlines() for e in json.loads(line)["events"]
        ] == PASSAGE
