"""Each file format, read back by the tool that it is for."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from mcap.reader import make_reader
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import (
    PATIENCE,
    made_up_frame,
    numbered_picture,
    one_line_error,
    run,
    run_with_room_for,
    started,
    wait_until,
)

import objectness
from objectness import ObjectnessError, Proposals
from objectness.media.stills import encode_picture
from objectness.results.frame import Header
from objectness.sinks import Output

SUFFIXES = (".jsonl", ".txt", ".json", ".parquet", ".mcap")


def tracked(frame):
    count = len(frame.proposals)
    frame.proposals = dataclasses.replace(
        frame.proposals,
        ids=np.arange(count) + 7,
        ages=np.full(count, 0.5, np.float32),
        velocities=np.ones((count, 2), np.float32),
    )
    return frame


def write(path, frames):
    with Output(path) as output:
        for frame in frames:
            output.write(frame)
    return path


def frames_in(path):
    """The indices of the frames in a file of any of the formats."""
    if path.suffix == ".parquet":
        return pq.read_table(path)["index"].to_pylist()
    if path.suffix == ".mcap":
        with path.open("rb") as file:
            return sorted({message.sequence for _, _, message in make_reader(file).iter_messages()})
    if path.suffix == ".json":
        return sorted({result["image_id"] for result in json.loads(path.read_text())})
    if path.suffix == ".txt":
        return sorted({int(row[0]) - 1 for row in np.loadtxt(path, delimiter=",", ndmin=2)})
    return [json.loads(line)["index"] for line in path.read_text().splitlines()]


def outputs(folder, name):
    return [f"--output={folder / name}{suffix}" for suffix in SUFFIXES]


def test_trackeval_scores_motchallenge_text_as_perfect_against_the_same_tracks(tmp_path):
    import trackeval

    def frame(index):
        xyxy = np.float32([[index, 0, index + 4, 5], [50.25, 60, 53.25, 64]])[: 0 if index == 2 else 2]
        return tracked(
            dataclasses.replace(made_up_frame(index), proposals=Proposals(xyxy, xyxy[:, 0] * 0 + 0.5))
        )

    (tmp_path / "ours/data").mkdir(parents=True)
    write(tmp_path / "ours/data/clip.txt", map(frame, range(4)))
    truth = [f"{n},1,{n},1,4,5,1,1,1\n{n},2,51.25,61,3,4,1,1,1\n" for n in (1, 2, 4)]
    (tmp_path / "clip.txt").write_text("".join(truth))
    settings = {
        "GT_FOLDER": str(tmp_path),
        "GT_LOC_FORMAT": "{gt_folder}/{seq}.txt",
        "TRACKERS_FOLDER": str(tmp_path),
        "TRACKERS_TO_EVAL": ["ours"],
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {"clip": 4},
    }
    dataset = trackeval.datasets.MotChallenge2DBox(settings)
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "clip"), "pedestrian")
    scores = trackeval.metrics.CLEAR().eval_sequence(data)
    assert (scores["MOTA"], scores["MOTP"], scores["CLR_TP"]) == (1, 1, 6)


def test_motchallenge_text_without_ids_is_a_detection_file(tmp_path):
    text = write(tmp_path / "det.txt", [made_up_frame(0, boxes=1)]).read_text()
    assert text == "1,-1,1.0,2.0,2.0,2.0,1.0,-1,-1,-1\n"


@pytest.mark.parametrize("how", ["stream", "propose"])
def test_pycocotools_finds_every_object_in_coco_results(tmp_path, how):
    names = {139: "000000000139.png", 42: "COCO_val2014_000000000042.png"}
    for image_id, name in names.items():
        (tmp_path / name).write_bytes(encode_picture(numbered_picture(image_id), "png"))
    inputs = [tmp_path] if how == "stream" else [tmp_path / name for name in names.values()]
    assert run(how, *inputs, "--output", tmp_path / "results.json").returncode == 0
    truth = COCO()
    truth.dataset = {"info": {}, "images": [], "annotations": [], "categories": [{"id": 1}, {"id": 18}]}
    for image_id in names:
        left, top, right, bottom = objectness.Proposer()(numbered_picture(image_id)).xyxy[0].tolist()
        box = {"bbox": [left, top, right - left, bottom - top], "area": 100, "iscrowd": 0, "category_id": 18}
        truth.dataset["images"].append({"id": image_id})
        truth.dataset["annotations"].append({"id": image_id, "image_id": image_id, **box})
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(str(tmp_path / "results.json")), "bbox")
    evaluation.params.useCats = 0
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[6] == 1, "average recall of each image's best box, up to an IoU of 0.95"


@pytest.mark.parametrize(
    ("name", "first", "second", "cause"),
    [
        ("out.json", {"file": "a/1.jpg"}, {"file": "b/01.png"}, "share image ids"),
        ("out.json", {"source": "a"}, {"source": "b"}, "share image ids"),
        ("out.json", {"run": "a"}, {"run": "b"}, "share image ids"),
        ("out.json", {}, {"file": "0.jpg"}, "share image ids"),
        ("out.txt", {"source": "a"}, {"source": "b"}, "only one source"),
        ("out.txt", {"run": "a"}, {"run": "b"}, "has restarted"),
    ],
)
def test_frames_that_a_format_cannot_tell_apart_are_refused(tmp_path, name, first, second, cause):
    with pytest.raises(ObjectnessError, match=cause):
        write(tmp_path / name, [made_up_frame(0, **first), made_up_frame(0, **second)])
    assert len(frames_in(tmp_path / name)) == 1


def test_parquet_has_a_row_for_every_frame_across_row_groups(tmp_path):
    camera = {"live": True, "arrival": 12.5, "header": Header(5, "optical"), "run": "r"}
    frames = [
        tracked(made_up_frame(0, "camera", **camera)),
        made_up_frame(1, boxes=0),
        made_up_frame(2, boxes=100_000, file="a.jpg"),
        tracked(made_up_frame(3, boxes=0)),
        made_up_frame(4),
    ]
    file = pq.ParquetFile(write(tmp_path / "out.parquet", frames))
    assert (file.num_row_groups, file.schema_arrow.metadata[b"objectness.version"]) == (2, b"1")
    rows = file.read().to_pylist()
    for row, frame in zip(rows, frames, strict=True):
        for name in ("source", "index", "time", "width", "height", "file"):
            assert row[name] == getattr(frame, name)
        for name in ("xyxy", "scores", "ids", "ages", "velocities"):
            array = getattr(frame.proposals, name)
            assert row[name] == (None if array is None else array.tolist())
    assert [rows[0][name] for name in ("stamp", "frame_id", "arrival", "run")] == [5, "optical", 12.5, "r"]
    assert rows[1]["arrival"] is None


@pytest.mark.parametrize("suffix", [".json", ".parquet", ".mcap"])
def test_a_run_without_frames_leaves_a_readable_file(tmp_path, suffix):
    assert frames_in(write(tmp_path / f"out{suffix}", [])) == []


def test_listen_writes_the_same_bytes_as_stream(short_clip, tmp_path, endpoint):
    with started("listen", endpoint, *outputs(tmp_path, "heard")) as listener:
        assert run("stream", short_clip, "--publish", endpoint, *outputs(tmp_path, "sent")).returncode == 0
        assert listener.wait(PATIENCE) == 0
    for suffix in SUFFIXES:
        assert frames_in(tmp_path / f"sent{suffix}") == list(range(40))
        assert (tmp_path / f"heard{suffix}").read_bytes() == (tmp_path / f"sent{suffix}").read_bytes()


@pytest.mark.parametrize(("command", "stop"), [("stream", signal.SIGINT), ("listen", signal.SIGTERM)])
def test_an_interrupted_run_leaves_every_format_readable(short_clip, tmp_path, endpoint, command, stop):
    arguments = [short_clip, "--loop"] if command == "stream" else [endpoint]
    publisher = started("stream", short_clip, "--loop", "--publish", endpoint)
    with (
        started(command, *arguments, *outputs(tmp_path, "out")) as process,
        publisher if command == "listen" else contextlib.nullcontext(),
    ):
        wait_until(lambda: (tmp_path / "out.txt").exists() and (tmp_path / "out.mcap").exists())
        wait_until(lambda: (tmp_path / "out.jsonl").read_bytes().count(b"\n") > 10)
        process.send_signal(stop)
        process.wait(PATIENCE)
        assert process.stderr.read() == ""
    for suffix in SUFFIXES:
        indices = frames_in(tmp_path / f"out{suffix}")
        assert indices == list(range(max(10, len(indices))))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_is_an_error(tmp_path, require, suffix):
    require(Path("/dev/full").exists(), "/dev/full")
    (tmp_path / f"full{suffix}").symlink_to("/dev/full")
    with pytest.raises(ObjectnessError, match="No space left"):
        write(tmp_path / f"full{suffix}", (made_up_frame(index, boxes=1000) for index in range(200)))


def test_running_out_of_room_leaves_coco_results_whole(short_clip, tmp_path):
    result = run_with_room_for(2000, "stream", short_clip, "--top-k", 2, "--output", tmp_path / "out.json")
    assert "cannot write" in one_line_error(result)
    assert frames_in(tmp_path / "out.json")[:2] == [0, 1]


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("pyarrow", "parquet", ["stream", "clip.mp4", "-o", "out.parquet"]),
        ("mcap", "ros", ["stream", "clip.mp4", "-o", "out.mcap"]),
        ("rosbags", "ros", ["stream", "drive.mcap"]),
        ("pyarrow", "parquet", ["batch", "clip.mp4", "-o", "out"]),
        ("ray", "ray", ["batch", "clip.mp4", "-o", "out", "--ray", "127.0.0.1:1"]),
    ],
)
def test_a_missing_extra_is_named(short_clip, tmp_path, module, extra, arguments):
    (tmp_path / "clip.mp4").symlink_to(short_clip)
    program = f"import sys; sys.modules[{module!r}] = None; import objectness.cli; objectness.cli.main()"
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert f"pip install '.[{extra}]'" in one_line_error(result)
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


def test_another_package_adds_a_sink_as_the_docs_show(short_clip, tmp_path):
    page = (Path(__file__).parents[1] / "docs/connecting/custom-sinks.md").read_text()
    (tmp_path / "box_counts.py").write_text(page.split("```python\n")[1].split("```")[0])
    (tmp_path / "box_counts-1.dist-info").mkdir()
    (tmp_path / "box_counts-1.dist-info/METADATA").write_text("Name: box-counts\nVersion: 1\n")
    points = "[objectness.sinks]\ncsv = box_counts:BoxCounts\nbroken = box_counts:Missing\n"
    (tmp_path / "box_counts-1.dist-info/entry_points.txt").write_text(points)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path)}}
    assert run("stream", short_clip, "--top-k", 1, "-o", "out.csv", **options).returncode == 0
    assert (tmp_path / "out.csv").read_text().splitlines() == [f"{index},1" for index in range(40)]
    assert ".csv" in one_line_error(run("stream", short_clip, "-o", "out.xyz", **options))
    assert "box_counts:Missing" in one_line_error(run("stream", short_clip, "-o", "out.broken", **options))
