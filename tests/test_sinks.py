import dataclasses
import json
import signal
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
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

from objectness import ObjectnessError, Proposals
from objectness.drawing import PLAIN, colour_of, draw_boxes
from objectness.media.picture import Picture
from objectness.sinks import Output
from objectness.sources import read_image


def decoded(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_json_lines_hold_the_frame(tmp_path):
    tracked = made_up_frame(4, 'a "name"')
    extras = {"ids": np.arange(3), "ages": np.float32([0.1, 0, 0]), "velocities": np.ones((3, 2), np.float32)}
    tracked.proposals = dataclasses.replace(tracked.proposals, **extras)
    with Output(tmp_path / "out.jsonl") as output:
        output.write(tracked)
        output.write(made_up_frame(5, boxes=0))
    first, empty = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (first["source"], first["index"], first["time"], first["width"]) == ('a "name"', 4, 4 / 30, 160)
    assert (first["xyxy"][0], first["scores"], first["ids"]) == ([4, 5, 6, 7], [1, 0.5, 0], [0, 1, 2])
    assert (first["ages"][0], first["velocities"][0]) == (0.1, [1, 1])
    assert (empty["xyxy"], empty["scores"], empty["ids"]) == ([], [], None)


def test_boxes_are_outlined_in_their_ids_colours():
    image = np.zeros((50, 60, 3), np.uint8)
    boxes = Proposals(np.float32([[10, 10, 30, 30], [40, 0, 99, 99], [5, 5, 5, 5]]), np.ones(3, np.float32))
    assert tuple(draw_boxes(image, boxes)[10, 20]) == PLAIN
    drawn = draw_boxes(image, dataclasses.replace(boxes, ids=np.array([7, 8, 9])))
    assert tuple(drawn[29, 29]) == colour_of(7) != colour_of(8) == tuple(drawn[49, 59])
    assert drawn[20, 20].max() == drawn[30, 30].max() == image.max() == 0


def test_the_video_keeps_times_colours_and_survives_odd_and_changing_sizes(tmp_path):
    with Output(tmp_path / "out.mp4", draw=1) as output:
        for index, size in [(0, (161, 121)), (1, (161, 121)), (9, (64, 48))]:
            frame = made_up_frame(index, picture=Picture.of(numbered_picture(0, *size)))
            frame.width, frame.height = size
            frame.proposals.xyxy[0] = (100, 90, 150, 115)
            output.write(frame)
    times, pictures = zip(*decoded(tmp_path / "out.mp4"), strict=True)
    np.testing.assert_allclose(times, [0, 1 / 30, 9 / 30], atol=1e-4)
    np.testing.assert_allclose(pictures[0][60, 60], (250, 30, 30), atol=8)
    assert pictures[0][90, 120, 1] > 180


def test_an_existing_file_is_kept_unless_asked(short_clip, tmp_path):
    (tmp_path / "old.jsonl").write_text("precious")
    outputs = ["--output", tmp_path / "new.jsonl", "--output", tmp_path / "old.jsonl"]
    assert "--overwrite" in one_line_error(run("stream", short_clip, *outputs))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    assert run("stream", short_clip, *outputs, "--overwrite").returncode == 0
    assert (tmp_path / "old.jsonl").read_text() == (tmp_path / "new.jsonl").read_text() != ""


def test_an_input_is_never_overwritten(short_clip):
    with pytest.raises(ObjectnessError, match="is an input too"):
        Output(short_clip, overwrite=True, inputs=[str(short_clip)])


def test_each_source_can_have_its_own_file_inside_the_folder(tmp_path):
    with Output(tmp_path / "out/{source}.jsonl") as output:
        for source in ("left", "../right", "left"):
            output.write(made_up_frame(0, source))
    lines = {path.name: len(path.read_text().splitlines()) for path in (tmp_path / "out").iterdir()}
    assert lines == {"left.jsonl": 2, "_._right.jsonl": 1}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.xyz", {}, "end it in .*jsonl"),
        ("out.mp4", {"sources": ["a", "b"]}, "only one source"),
        ("out.mp4", {"has_pixels": False}, "needs pixels"),
        ("missing/out.jsonl", {}, "No such file"),
    ],
)
def test_an_output_that_cannot_work_is_refused_at_once(tmp_path, name, options, cause):
    with pytest.raises(ObjectnessError, match=cause):
        Output(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["full.jsonl", "full.mp4"])
def test_a_full_disk_is_an_error(short_clip, tmp_path, require, name):
    require(Path("/dev/full").exists(), "/dev/full")
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left" in one_line_error(run("stream", short_clip, "--output", tmp_path / name))


def test_running_out_of_room_leaves_whole_lines(short_clip, tmp_path):
    result = run_with_room_for(5000, "stream", short_clip, "--top-k", 2, "--output", tmp_path / "out.jsonl")
    assert "cannot write" in one_line_error(result)
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_readable_files(short_clip, tmp_path, stop):
    lines, video = tmp_path / "out.jsonl", tmp_path / "out.mp4"
    with started("stream", short_clip, "--loop", "--size", 64, "-o", lines, "-o", video) as process:
        wait_until(lambda: video.exists() and video.stat().st_size > 5000)
        process.send_signal(stop)
        assert process.wait(PATIENCE) in (130, -stop)
        assert process.stderr.read() == ""
    assert read_image(video).shape == (120, 160, 3)
    if stop != signal.SIGKILL:
        indices = [json.loads(line)["index"] for line in lines.read_text().splitlines()]
        assert indices == list(range(len(indices)))
        assert len(indices) - len(decoded(video)) in (0, 1)


def test_a_closed_pipe_ends_quietly(short_clip):
    with started("stream", short_clip, "--loop", "--output", "-", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        process.wait(PATIENCE)
        assert process.stderr.read() == ""
