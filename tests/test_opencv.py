"""OpenCV's captures and windows, and iterables of arrays."""

import itertools
import os
import shutil
import subprocess
import time
from unittest import mock

import cv2
import numpy as np
import pytest
from scenes import passage, story, write_video
from support import PATIENCE, number_shown, numbered_picture, one_line_error, run, started, wait_until

from objectness import ObjectnessError, Proposals, crops, stream


def test_a_capture_of_a_file_loses_nothing_and_is_tracked(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", passage(10), 10)
    capture = cv2.VideoCapture(str(clip))
    frames = [frame for frame in stream(capture) if not time.sleep(0.005)]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 10)
    assert story(frames) == [("appeared", None), ("left", None)]
    assert (
        frames[20].to_ndarray()[136, 194].argmax()
        == 0
        == frames[20].to_ndarray("bgr")[136, 194, ::-1].argmax()
    )
    assert capture.isOpened()


def camera(count):
    """A stand-in for a capture of a device, which has no frame count. Subclasses crash OpenCV."""
    pictures, capture = map(numbered_picture, range(count)), mock.Mock(spec=cv2.VideoCapture)
    capture.get.return_value = 0
    capture.read = lambda: time.sleep(0.005) or ((image := next(pictures, None)) is not None, image)
    return capture


def test_a_capture_of_a_camera_is_live_and_its_silence_is_an_error():
    frames = []
    with pytest.raises(ObjectnessError, match="no frame for"):
        frames.extend(frame for frame in stream(camera(40), stall_timeout=0.2) if not time.sleep(0.05))
    assert all(frame.live for frame in frames)
    assert sum(frame.missed for frame in frames) > 0
    assert len(list(stream(camera(40), live=False))) == 40


def test_a_generator_may_reuse_its_array():
    def images(canvas):
        for number in range(30):
            canvas[:] = numbered_picture(number)
            yield canvas

    frames = list(stream(images(numbered_picture(0)), temporal=False))
    assert list(map(number_shown, frames)) == list(range(30))


def test_an_endless_iterable_is_read_only_a_little_ahead():
    numbers = itertools.count()
    assert len(list(itertools.islice(stream(map(numbered_picture, numbers)), 5))) == 5
    assert next(numbers) < 50


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: cv2.VideoCapture(), "not open"),
        (lambda: numbered_picture(0), "one picture"),
        (lambda: [numbered_picture(0), "text"], "item 1"),
        (lambda: 77, "camera 77"),
    ],
)
def test_a_bad_source_is_named(source, cause):
    with pytest.raises(ObjectnessError, match=cause):
        list(stream(source(), timeout=2))


def test_boxes_in_opencvs_forms():
    found = Proposals(np.float32([[0.2, 1.6, 10.4, 20.5], [159.8, 5, 160, 5.2]]), np.float32([0.9, 0.8]))
    assert found.xywh[0] == pytest.approx((0.2, 1.6, 10.2, 18.9))
    assert found.int_xywh.tolist() == [[0, 2, 10, 18], [159, 4, 1, 1]]
    assert cv2.rectangle(np.zeros((120, 160), np.uint8), found.int_xywh[0], 1, -1).sum() == 180


def test_crops_take_plain_boxes_and_can_keep_their_shape():
    [crop] = crops(np.full((120, 160, 3), 200, np.uint8), [(10, 10, 30, 90)], 40, keep_aspect=True)
    assert ((crop[..., 0] == 200) == (np.abs(np.arange(40) - 19.5) < 5)).all()


@pytest.fixture
def display(require):
    command = [require(shutil.which("Xvfb"), "Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_show_opens_a_window_that_q_closes(display, require, short_clip):
    def xdotool(*arguments):
        program = require(shutil.which("xdotool"), "xdotool")
        return subprocess.run([program, *arguments], env=display, capture_output=True, text=True).stdout

    assert run("stream", short_clip, "--show", env=display).returncode == 0
    with started("stream", short_clip, "--show", "--realtime", "--loop", env=display) as process:
        wait_until(lambda: xdotool("search", "--onlyvisible", "--name", "^clip$"))
        xdotool("search", "--onlyvisible", "--name", "^clip$", "windowfocus", "--sync")
        wait_until(lambda: xdotool("key", "q") or process.poll() is not None)
        assert process.wait(PATIENCE) == 0


def test_show_without_a_display_says_so(short_clip):
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    assert "needs a display" in one_line_error(run("stream", short_clip, "--show", env=bare))
