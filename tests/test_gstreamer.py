"""The GStreamer element, under the real `gst-launch-1.0`."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import PASSAGE, ZONES, passage, story
from support import PATIENCE, numbered_picture

import objectness

ROOT = Path(__file__).parents[1]
PROBE = "import gi, sys; gi.require_version('GstVideo', '1.0'); print(sys.version_info[:2])"


@pytest.fixture(scope="module")
def launch(require, tmp_path_factory):
    """GStreamer embeds the system's Python, which is shown this environment's packages."""
    program = Path(require(shutil.which("gst-launch-1.0"), "gst-launch-1.0"))
    require(
        list(program.parents[1].glob("lib*/*/gstreamer-1.0/libgstpython.so")), "GStreamer's Python loader"
    )
    theirs = subprocess.run([program.with_name("python3"), "-c", PROBE], capture_output=True, text=True)
    require(theirs.stdout.strip() == str(sys.version_info[:2]), "gst-python for this version of Python")
    packages = [str(Path(objectness.__file__).parents[1]), str(Path(np.__file__).parents[1])]
    environment = {
        "PATH": str(program.parent),
        "PYTHONPATH": os.pathsep.join(packages),
        "GST_PLUGIN_PATH": f"{ROOT}/pipelines/gstreamer:{ROOT}/tests/gstreamer",
        "GST_REGISTRY": str(tmp_path_factory.mktemp("gstreamer") / "registry.bin"),
    }

    @contextlib.contextmanager
    def launched(pipeline, quiet=True):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [program, *["-q"] * quiet, *shlex.split(pipeline)], env=environment, **pipes
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    return launched


def test_video_passes_through_with_regions_that_match_the_bus(launch, endpoint, tmp_path):
    pipeline = f"""videotestsrc num-buffers=8 pattern=ball ! video/x-raw,format=RGB,width=160,height=120
        ! tee name=t ! queue ! filesink location={tmp_path}/before
        t. ! queue ! objectness top-k=5 publish={endpoint} source=ball ! regionprinter
        ! filesink location={tmp_path}/after"""
    with launch(pipeline) as process, objectness.Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        frames = list(subscriber)
        printed, complaints = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    # Debian 12's bindings cause this warning for any element written in Python.
    assert all("should be floating" in line for line in complaints.splitlines() if line), complaints
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
    shape = {
        "format": "rawvideo",
        "input_options": {"video_size": "160x120", "pixel_format": "rgb24", "framerate": 30},
    }
    streamed = objectness.stream(tmp_path / "before", top_k=5, **shape)
    assert [(frame.source, frame.index, frame.live) for frame in frames] == [
        ("ball", n, False) for n in range(8)
    ]
    for frame, expected, line in zip(frames, streamed, printed.splitlines(), strict=True):
        found, regions = frame.proposals, json.loads(line)
        np.testing.assert_allclose(found.xyxy, expected.proposals.xyxy, atol=0.01)
        np.testing.assert_array_equal(found.ids, expected.proposals.ids)
        ids = range(len(found)) if found.ids is None else found.ids
        assert len(regions) == len(found) > 0
        for box_id, xyxy, score in zip(ids, found.xyxy, found.scores.tolist(), strict=True):
            assert regions[str(box_id)] == {"type": "object", "xyxy": np.rint(xyxy).tolist(), "score": score}


def test_each_layout_and_colour_matrix_gives_the_same_picture(launch, endpoint):
    layouts = [
        "RGB",
        "BGRx",
        "I420,colorimetry=bt709",
        "NV12,colorimetry=bt601",
        "YUY2",
        "Y444,colorimetry=1:4:0:0",
    ]
    # 162 pixels need padding in most layouts.
    branches = [
        f"""videotestsrc is-live=true pattern=solid-color foreground-color=0xffc86428
        ! video/x-raw,format=RGB,width=162,height=122,framerate=10/1 ! videoconvert
        ! video/x-raw,format={layout}
        ! objectness name=n{number} publish={endpoint}{number} previews=10 ! fakesink"""
        for number, layout in enumerate(layouts)
    ]
    with launch(" ".join(branches)):
        for number, layout in enumerate(layouts):
            with objectness.Subscriber(f"{endpoint}{number}", timeout=PATIENCE) as subscriber:
                frame = next(frame for frame in subscriber if frame.preview)
            assert (frame.source, frame.live, frame.width, frame.height) == (f"n{number}", True, 162, 122)
            assert np.abs(frame.to_ndarray().astype(int) - (0xC8, 0x64, 0x28)).max() <= 5, layout


def test_rows_are_read_at_the_stride_that_a_buffer_states(launch, endpoint, tmp_path):
    picture = numbered_picture(3)
    (tmp_path / "padded").write_bytes(np.pad(picture, ((0, 0), (0, 40), (0, 0))).tobytes())
    pipeline = f"""filesrc location={tmp_path}/padded
        ! rawvideoparse format=rgb width=160 height=120 plane-strides=<600> plane-offsets=<0> frame-size=72000
        ! objectness temporal=false publish={endpoint} ! fakesink"""
    with launch(pipeline):
        (frame,) = objectness.Subscriber(endpoint, timeout=PATIENCE)
    np.testing.assert_array_equal(frame.proposals.xyxy, objectness.Proposer(top_k=20)(picture).xyxy)


def test_ctrl_c_ends_the_wait_for_a_subscriber(launch, endpoint):
    with launch(f"videotestsrc ! regionprinter ! objectness publish={endpoint} ! fakesink") as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        process.wait(PATIENCE)
        assert process.stdout.read() == ""


@pytest.mark.parametrize(("setting", "cause"), [("method=nope", "not 'nope'"), ("options=5", "JSON object")])
def test_a_bad_setting_is_a_pipeline_error(launch, setting, cause):
    with launch(f"videotestsrc num-buffers=1 ! objectness {setting} ! fakesink") as process:
        complaints = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode != 0
    assert cause in complaints
    assert "Traceback" not in complaints


@pytest.mark.parametrize(
    ("settings", "tracked"),
    [("", True), ("temporal=false", False), ("method=bing", False), ("method=bing temporal=true", True)],
)
def test_temporal_follows_the_method_unless_it_is_set(launch, endpoint, settings, tracked):
    with launch(f"videotestsrc num-buffers=1 ! objectness {settings} publish={endpoint} ! fakesink"):
        (frame,) = objectness.Subscriber(endpoint, timeout=PATIENCE)
    assert (frame.proposals.ids is not None) == tracked


def test_objects_are_attached_and_their_events_posted_and_published(launch, endpoint, tmp_path):
    (tmp_path / "raw").write_bytes(np.stack(passage(seconds=3.3)).tobytes())
    zones = shlex.quote(json.dumps(json.dumps(ZONES)))
    pipeline = f"""-m filesrc location={tmp_path}/raw
        ! rawvideoparse format=rgb width=400 height=240 framerate=30/1
        ! objectness objects=true zones={zones} publish={endpoint} ! regionprinter ! fakesink"""
    with launch(pipeline, quiet=False) as process, objectness.Subscriber(endpoint, timeout=PATIENCE) as bus:
        frames = list(bus)
        printed = process.communicate(timeout=PATIENCE)[0]
    assert (len(frames), story(frames)) == (99, PASSAGE)
    assert re.findall(r"objectness-event.*?kind\W+(\w+)", printed) == [kind for kind, _ in PASSAGE]
    assert re.findall(r'{"1": {', printed) == ['{"1": {'] * sum(len(frame.objects) for frame in frames)
