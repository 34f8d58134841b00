import json
import re
import shutil

import av
import pytest
from support import PATIENCE, numbered_picture, one_line_error, run, started, write_clip

import objectness
from objectness.media.stills import encode_picture
from objectness.sources import read_image


def records(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_stream_waits_for_listen_which_prints_what_stream_would(short_clip, endpoint):
    with started("stream", short_clip, "--publish", endpoint, "--name", "door") as process:
        assert "waiting for a subscriber" in process.stderr.readline()
        heard = records(run("listen", endpoint))
        assert process.wait(PATIENCE) == 0
    assert heard == records(run("stream", short_clip, "--name", "door", "--output", "-"))
    assert [(record["source"], record["index"]) for record in heard] == [("door", n) for n in range(40)]


def test_a_file_that_nobody_wants_does_not_hold_up_the_others(short_clip, endpoint):
    with started("stream", *[short_clip] * 6, "--publish", endpoint):
        heard = records(run("listen", endpoint, "--source", "clip-6", "--count", 3))
    assert [(record["source"], record["index"]) for record in heard] == [("clip-6", n) for n in range(3)]


def test_a_failing_file_does_not_stop_the_others(short_clip, tmp_path):
    (tmp_path / "shots").mkdir()
    (tmp_path / "shots/1.png").write_text("broken")
    result = run("stream", tmp_path / "shots", short_clip, "--output", "-")
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 40)
    assert "no frame that can be decoded" in result.stderr


def test_propose_prints_and_draws(tmp_path):
    picture = numbered_picture(3)
    (tmp_path / "photo.png").write_bytes(encode_picture(picture, "png"))
    options = ["--method", "bing", "--top-k", 5, "-o", "-", "-o", "{source}-boxes.png"]
    (record,) = records(run("propose", "photo.png", *options, cwd=tmp_path))
    assert (record["file"], record["width"], record["height"]) == ("photo.png", 160, 120)
    assert record["xyxy"] == pytest.approx(objectness.Proposer("bing", 5)(picture).xyxy, abs=1e-3)
    assert 0 < (read_image(tmp_path / "photo-boxes.png") != picture).mean() < 0.5


def test_propose_goes_on_past_a_bad_image(tmp_path):
    (tmp_path / "good.jpg").write_bytes(encode_picture(numbered_picture(3), "jpeg"))
    result = run("propose", "missing.jpg", "good.jpg", cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)["source"]) == (1, "good")
    assert "missing.jpg" in result.stderr


def test_the_demo_writes_a_new_video(short_clip, tmp_path):
    shutil.copy(short_clip, tmp_path / "objectness-demo.mp4")
    result = run("demo", cwd=tmp_path)
    assert "240 frames" in result.stdout, result.stderr
    assert (tmp_path / "objectness-demo.mp4").read_bytes() == short_clip.read_bytes()
    with av.open(str(tmp_path / "objectness-demo-2.mp4")) as container:
        assert container.streams.video[0].frames == 240


def test_the_demo_publishes_where_it_is_told(short_clip, tmp_path, endpoint):
    with objectness.Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        assert run("demo", short_clip, "--publish", endpoint, cwd=tmp_path).returncode == 0
        assert len(list(subscriber)) == 40


@pytest.mark.parametrize("group", [[], ["train"]])
def test_no_command_prints_the_help(group):
    result = run(*group)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Commands:" in result.stderr


@pytest.mark.parametrize("size", [(2, 2), (4000, 10)])
def test_the_demo_takes_tiny_and_very_wide_clips(tmp_path, size):
    with av.open(str(tmp_path / "odd.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=size[0], height=size[1])
        frame = av.VideoFrame.from_ndarray(numbered_picture(0), "rgb24")
        container.mux(stream.encode(frame) + stream.encode(None))
    result = run("demo", "odd.mp4", cwd=tmp_path)
    assert result.stdout.startswith("1 frames"), result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stream", "missing.mp4"], "missing.mp4: No such file"),
        (["stream", "clip.mp4", "--method", "bong", "-o", "-"], "bong"),
        (["stream", "clip.mp4", "--top-k", "many", "-o", "-"], "--top-k"),
        (["stream", "clip.mp4", "--threads", "0", "-o", "-"], "threads"),
        (["stream", "clip.mp4", "--ignore", "1,2", "-o", "-"], "four numbers"),
        (["stream", "clip.mp4", "clip.mp4", "--name", "a", "--name", "a", "-o", "-"], "two sources"),
        (["stream", "-", "--loop", "-o", "-"], "cannot loop"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    write_clip(tmp_path / "clip.mp4", 1)
    assert cause in one_line_error(run(*arguments, cwd=tmp_path))


@pytest.mark.parametrize("command", ["stream", "batch"])
def test_help_shows_the_declared_defaults(command):
    shown = " ".join(run(command, "--help").stdout.split())
    defaults = {"--top-k": 100, "--size": 500, "--method": "ranked", "--stall-timeout": 3.0}
    checked = [flag for flag in defaults if f"{flag} <" in shown]
    assert all(re.search(rf"{flag} <\w+> [^<]*\[default: {defaults[flag]}\]", shown) for flag in checked)
    assert len(checked) == {"stream": 4, "batch": 3}[command]
