"""Outputs of a process that runs unattended: nothing is destroyed, and no output stops a camera."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import av
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from recordings import frames_in
from rtsp_rig import free_port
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
from objectness import Subscriber
from objectness.bus.publisher import Publisher
from objectness.media.picture import Picture
from objectness.media.stills import encode_picture
from objectness.sinks import Output, kinds, recording, relay
from objectness.sinks.parquet import Parquet
from objectness.sinks.parquet_file import ParquetFile

QUICK = ["--method", "bing", "--size", 64]
CAMERA = ["--realtime", "--loop", *QUICK]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("*.jpg", "a1.jpg"),
        ("**/*.jpg", "link.png"),
        (".", "a1.jpg"),
        ("a%d.jpg --format image2", "a1.jpg"),
        ("file://{}/in.mp4", "in.mp4"),
        ("in.mp4", "{source}.mp4"),
        ("list.ffconcat", "in.mp4"),
        ("-", "in.mp4"),
    ],
)
def test_no_route_to_an_input_lets_it_be_replaced(short_clip, tmp_path, source, output):
    shutil.copy(short_clip, tmp_path / "in.mp4")
    (tmp_path / "a1.jpg").write_bytes(encode_picture(numbered_picture(1), "jpeg"))
    (tmp_path / "link.png").hardlink_to(tmp_path / "a1.jpg")
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile 'in.mp4'\n")
    before = contents(tmp_path)
    with (tmp_path / "in.mp4").open("rb") as piped:
        arguments = [*source.format(tmp_path).split(), "-o", output, "--overwrite"]
        result = run("stream", *arguments, cwd=tmp_path, stdin=piped)
    assert "is an input too" in result.stderr
    assert contents(tmp_path) == before


def test_a_start_that_fails_leaves_everything_as_it_was(short_clip, tmp_path):
    (tmp_path / "old.jsonl").write_text("precious")
    outputs = ["-o", "old.jsonl", "-o", "new.parquet", "--overwrite"]
    assert "No such file" in one_line_error(
        run("stream", short_clip, *outputs, "-o", "no/a.txt", cwd=tmp_path)
    )
    assert run("stream", "-", *outputs, cwd=tmp_path, input="no video").returncode == 1
    assert contents(tmp_path) == {"old.jsonl": b"precious"}


def test_an_address_is_no_output_and_keeps_its_password(short_clip):
    assert "s3cret" not in one_line_error(run("stream", short_clip, "-o", "rtsp://me:s3cret@127.0.0.1/a.mp4"))


def test_a_live_recording_goes_on_in_a_neighbour(tmp_path):
    for overwrite in (False, False, False, True):
        with Output(tmp_path / "gate.jsonl", sources={"clip": True}, overwrite=overwrite) as output:
            output.write(made_up_frame(len(contents(tmp_path)), live=True))
    first = {name: json.loads(data)["index"] for name, data in contents(tmp_path).items()}
    assert first == {"gate.jsonl": 3, "gate_0002.jsonl": 1, "gate_0003.jsonl": 2}


@pytest.mark.parametrize("name", ["gate.jsonl", "{time}/gate.jsonl", "gate-{time}.jsonl"])
def test_rotation_keeps_the_newest_and_nothing_else_is_touched(tmp_path, name):
    (tmp_path / "gate-notes.jsonl").write_text("")
    with Output(tmp_path / name, rotate=1, keep=3) as output:
        for index in range(200):
            output.write(made_up_frame(index))
    files = sorted(path for path in tmp_path.rglob("*.jsonl") if path.stat().st_size)
    assert [json.loads(line)["index"] for f in files for line in f.read_text().splitlines()] == [
        *range(120, 200)
    ]
    assert (tmp_path / "gate-notes.jsonl").exists()
    assert bool(re.search(r"\d{8}T\d{6}Z", str(files[0]))) == ("{time}" in name)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_repeated_signals_leave_every_row(short_clip, tmp_path, stop):
    lines, table = tmp_path / "out.jsonl", tmp_path / "out.parquet"
    with started("stream", short_clip, "--loop", *QUICK, "-o", lines, "-o", table) as process:
        wait_until(lambda: lines.exists() and lines.stat().st_size > 100_000)
        while process.poll() is None:
            process.send_signal(stop)
            time.sleep(0.002)
    assert frames_in(lines) - frames_in(table) in (0, 1)


def test_sigterm_stops_it_when_a_sources_own_pipe_is_unread(short_clip, tmp_path):
    os.mkfifo(tmp_path / "clip.jsonl")
    unread = os.open(tmp_path / "clip.jsonl", os.O_RDONLY | os.O_NONBLOCK)
    with (
        started("stream", short_clip, "--loop", "-o", tmp_path / "{source}.jsonl") as process,
        os.fdopen(unread) as pipe,
    ):
        wait_until(lambda: pipe.buffer.raw.read(1))
        time.sleep(0.5)
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM


@pytest.mark.parametrize("suffix", [".parquet", ".mcap"])
def test_a_live_recording_is_readable_while_it_is_open(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(recording, "FLUSH_SECONDS", 0.05)
    path = tmp_path / f"out{suffix}"
    with Output(path, sources={"clip": True}, isolated=True) as output:
        for index in range(3):
            output.write(made_up_frame(index, live=True))
            time.sleep(0.1)
        wait_until(lambda: frames_in(path) == 3)


@given(st.lists(st.integers(0, 300), min_size=1, max_size=4), st.floats(0, 1))
def test_parquet_is_readable_wherever_a_write_is_torn(tmp_path_factory, boxes, share):
    path, put, rows = tmp_path_factory.mktemp("torn") / "out.parquet", ParquetFile._put, 0
    sink = Parquet(path)
    sink.flush()

    def torn(file, data, at=None):
        for part in (data[: int(share * len(data))] if len(data) > 8 else data, data):
            put(file, part, at)
            assert pq.read_table(path)["index"].to_pylist() == list(range(rows))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ParquetFile, "_put", torn)
        for rows, count in enumerate(boxes):
            sink.write(made_up_frame(rows, boxes=count))
            sink.flush()
    sink.close()
    assert [len(scores) for scores in pq.read_table(path)["scores"].to_pylist()] == boxes


def test_a_full_disk_leaves_a_cameras_parquet_readable(short_clip, tmp_path):
    result = run_with_room_for(60_000, "stream", short_clip, *CAMERA, "-o", tmp_path / "out.parquet")
    assert (result.returncode, "cannot write" in result.stderr) == (1, True)
    assert frames_in(tmp_path / "out.parquet") > 0


def test_a_stalled_pipe_and_a_full_disk_stop_no_camera(short_clip, tmp_path, endpoint, require):
    require(Path("/dev/full").exists(), "/dev/full")
    (tmp_path / "full.txt").symlink_to("/dev/full")
    outputs, port = ["-o", "-", "-o", "full.txt", "-o", "good.jsonl"], free_port()
    arguments = [short_clip, *CAMERA, *outputs, "--publish", endpoint, "--metrics", port]
    with (
        started("stream", *arguments, stdout=subprocess.PIPE, cwd=tmp_path) as process,
        Subscriber(endpoint) as bus,
    ):

        def consumers():
            bus.poll(0.1)
            return {each.name: each for status in bus.status.values() for each in status.consumers}

        expected = {
            "standard output": "stalled",
            "full.txt": "failed",
            "good.jsonl": "running",
            "bus": "running",
        }
        wait_until(lambda: {name: each.state for name, each in consumers().items()} == expected)
        assert [name for name, each in consumers().items() if each.dropped] == ["standard output", "full.txt"]
        assert bus.poll(PATIENCE).age < 1
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = direct.open(f"http://127.0.0.1:{port}/metrics", timeout=PATIENCE).read().decode()
        process.terminate()
        log = process.stderr.read()
    assert 'objectness_consumer_up{consumer="full.txt",source="clip"} 0.0' in metrics
    assert "No space left" in log
    assert "standard output does not keep up" in log


def test_a_failed_recording_resumes_and_counts_its_loss(tmp_path, monkeypatch):
    class Flaky(list):
        """It has a length, and is false while it is empty."""

        def __init__(self, path):
            self.file = path.open("w")

        def write(self, frame):
            if frame.index == 1:
                raise OSError("the disk is full")
            self.file.write(f"{frame.index} after {frame.missed};")

        def close(self):
            self.file.close()

    monkeypatch.setattr(relay, "RETRY_SECONDS", 0)
    monkeypatch.setattr(kinds, "_from_another_package", lambda path, suffix: Flaky)
    output = Output(tmp_path / "out.own", sources={"clip": True}, isolated=True)
    for index in range(4):
        output.write(made_up_frame(index, live=True))
    with pytest.raises(objectness.ObjectnessError, match="disk is full"):
        output.close()
    assert contents(tmp_path) == {"out.own": b"0 after 0;", "out_0002.own": b"2 after 1;3 after 0;"}


def test_video_keeps_its_times_across_a_long_gap(tmp_path):
    times = [0, 1, 7 * 3600, 7 * 3600 + 1, 7 * 3600 + 2]
    with Output(tmp_path / "out.mp4") as output:
        for index, seconds in enumerate(times):
            frame = made_up_frame(index, picture=Picture.of(numbered_picture(index)))
            frame.time = seconds
            output.write(frame)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert {round(frame.time, 2) for frame in container.decode(video=0)} >= set(times)


def test_mcap_is_logged_when_its_bag_was(tmp_path):
    with Output(tmp_path / "out.mcap") as output:
        output.write(made_up_frame(0, header=objectness.results.frame.Header(5, "camera"), log_time=10**18))
    with (tmp_path / "out.mcap").open("rb") as file:
        assert {(m.log_time, m.publish_time) for _, _, m in make_reader(file).iter_messages()} == {
            (10**18, 5)
        }


def test_listen_finishes_a_sources_file_when_it_ends(tmp_path, endpoint):
    with (
        started("listen", endpoint, "-o", tmp_path / "{source}.parquet"),
        Publisher(endpoint, sources={"clip": False, "camera": True}) as publisher,
    ):
        publisher.send(made_up_frame(0))
        publisher.end("clip")
        path = tmp_path / "clip.parquet"
        wait_until(lambda: path.exists() and path.stat().st_size > 8 and path.read_bytes().endswith(b"PAR1"))
    assert frames_in(path) == 1


def test_systemd_accepts_the_unit(require):
    program = require(shutil.which("systemd-analyze"), "systemd-analyze")
    unit = Path(__file__).parents[1] / "pipelines/objectness.service"
    result = subprocess.run([program, "verify", unit], capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, "objectness.service" in result.stderr) == (0, False)
