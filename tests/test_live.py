"""Cameras: short runs of the trials in benchmarks/live.py, with limits that hold on a loaded machine."""

import contextlib
import http.server
import itertools
import json
import shutil
import socket
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import imagezmq
import live
import numpy as np
import pytest
from rtsp_rig import PASSWORD, RtspServer, camera_clip, free_port, silent_server
from support import PATIENCE, number_shown, numbered_picture, run, started, wait_until, write_clip

import objectness
from objectness import ObjectnessError, Subscriber
from objectness.media.stills import encode_picture
from objectness.pipeline.workers import Workers


@pytest.fixture(scope="module")
def server(require, tmp_path_factory):
    require(sys.platform == "linux" and shutil.which("mediamtx"), "Linux, and mediamtx on the PATH")
    folder = tmp_path_factory.mktemp("rtsp")
    with RtspServer(folder, camera_clip(folder / "camera.mp4", 320, 180, frames=30)) as rtsp:
        rtsp.start()
        yield rtsp


def test_a_slow_consumer_stays_fresh_and_every_drop_is_counted(server):
    result = live.slow(server, amount=2)
    assert result["dropped"] > result["taken"]
    assert result["uncounted"] == 0
    # A queue would be 1.6 s behind by now.
    assert result["oldest_ms"] < 1000


def test_a_server_that_is_killed_frozen_and_restarted(server, tmp_path):
    with (tmp_path / "log").open("w") as log:
        result = live.recovery(server, amount=1, stall_timeout=0.5, log=log)
    assert result["reconnections"] >= 2
    assert "trying again" in (tmp_path / "log").read_text()
    assert PASSWORD not in (tmp_path / "log").read_text()


def test_reconnecting_marks_the_frame_and_leaks_nothing(server):
    footprints, last = [], None
    with contextlib.closing(objectness.stream(server.url, timeout=PATIENCE)) as frames:
        for _ in range(3):
            frame = next(f for f in frames if last is None or f.discontinuity)
            assert last is None or (frame.index > last.index and frame.time > last.time)
            footprints.append(live.footprint("self"))
            last = frame
            server.kill()
            server.start()
    assert footprints[-1]["threads"] <= footprints[0]["threads"]
    assert footprints[-1]["descriptors"] <= footprints[0]["descriptors"]


def test_many_cameras_share_one_process(server):
    assert live.cameras(server, amount=1)["cameras"] == 8


def test_restarts_change_nothing_that_was_recorded(server):
    result = live.restarts(server, "bing", amount=3, count=2, longest_run=2)
    assert (result["files"], result["changed"]) == (36, 0)
    assert max(result["seconds_lost"]["SIGHUP"].values()) < 0.2


def test_a_hung_camera_delays_no_other_and_shows_in_status_and_metrics(server, endpoint):
    port = free_port()
    with silent_server() as hung:
        sources = [hung, server.url, "--name", "hung", "--name", "good", "--stall-timeout", 2 * PATIENCE]
        with (
            started("stream", *sources, "--publish", endpoint, "--metrics", port),
            Subscriber(endpoint) as bus,
        ):
            wait_until(lambda: bus.poll(0.1) and "good" in bus.status and bus.status["good"].fps > 0)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            metrics = direct.open(f"http://127.0.0.1:{port}/metrics", timeout=PATIENCE).read().decode()
            printed = json.loads(run("status", endpoint, "--source", "good", "--count", 1).stdout)
    assert (bus.status["hung"].state, bus.status["good"].state) == ("starting", "running")
    assert min(bus.status["good"].stage_ms[stage] for stage in ("decode", "propose", "deliver")) > 0
    assert printed["frames"] > 0
    assert 'objectness_up{source="good"} 1.0' in metrics
    assert 'objectness_up{source="hung"} 0.0' in metrics
    assert 'objectness_stage_seconds_total{source="good",stage="propose"}' in metrics
    assert PASSWORD not in metrics + repr(bus.status)


def test_a_wrong_password_is_named_as_the_cause_but_not_shown(server):
    with contextlib.closing(objectness.stream(server.url, timeout=PATIENCE)) as frames:
        assert PASSWORD not in repr(next(frames))
    with pytest.raises(ObjectnessError, match="401") as refusal:
        next(objectness.stream(server.url.replace(PASSWORD, "wr0ng"), live=False))
    assert "wr0ng" not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_timeout_says_why_a_camera_gave_nothing():
    with pytest.raises(ObjectnessError, match=r"no frame in 1 s.*refused"):
        next(objectness.stream(f"rtsp://127.0.0.1:{free_port()}/camera", timeout=1))


@pytest.mark.parametrize("state", live.STATES)
def test_sigterm_stops_every_state(short_clip, state):
    assert live.seconds_to_stop(short_clip, state) < 5


def test_turns_come_in_order():
    workers, order = Workers(1), []

    def camera(name):
        for _ in range(3):
            with workers.turn():
                order.append(name)
                wait_until(lambda: len(workers._line) == 2 or len(order) > 7)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(camera, "abc"))
    assert order == order[:3] * 3


def test_motion_jpeg_over_http_is_timed_by_the_clock():
    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            jpeg = encode_picture(numbered_picture(6), "jpeg")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            with contextlib.suppress(OSError):
                while True:
                    self.wfile.write(head + jpeg + b"\r\n")
                    time.sleep(0.1)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as web:
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        frames = objectness.stream(f"http://127.0.0.1:{web.server_port}/video", timeout=PATIENCE)
        first, *_, last = itertools.islice(frames, 8)
        frames.close()
        web.shutdown()
    assert (last.live, number_shown(last)) == (True, 6)
    assert last.time - first.time == pytest.approx(last.arrival - first.arrival, abs=0.15)


@contextlib.contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.02):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_mpeg_ts_over_udp(tmp_path):
    data = write_clip(tmp_path / "clip.ts", options={"g": "5", "bf": "0"}).read_bytes()
    datagrams = itertools.cycle(data[start : start + 1316] for start in range(0, len(data), 1316))
    address = ("127.0.0.1", free_port())
    with (
        socket.socket(type=socket.SOCK_DGRAM) as sender,
        repeating(lambda: sender.sendto(next(datagrams), address)),
    ):
        url = f"udp://127.0.0.1:{address[1]}?localaddr=127.0.0.1"
        frame = next(objectness.stream(url, timeout=PATIENCE))
    assert (frame.live, frame.width, frame.height) == (True, 160, 120)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("replies", [True, False])
def test_an_unmodified_imagezmq_sender(replies, compressed):
    address, picture = f"127.0.0.1:{free_port()}", numbered_picture(4)
    frames = objectness.stream(f"imagezmq{'' if replies else '+sub'}://{address}", timeout=PATIENCE)
    sender = imagezmq.ImageSender(f"tcp://{address}", REQ_REP=replies)
    sender.zmq_socket.linger = 0

    def send():
        if compressed:
            sender.send_jpg("porch", encode_picture(picture, "jpeg"))
        else:
            sender.send_image("porch", picture[..., ::-1])

    with contextlib.closing(sender), contextlib.closing(frames), repeating(send):
        frame = next(frames)
    assert (frame.live, frame.header.frame_id) == (True, "porch")
    assert np.abs(frame.to_ndarray().astype(int) - picture).mean() <= (3 if compressed else 0)


def test_bad_pictures_over_zeromq_are_skipped(caplog):
    address = f"127.0.0.1:{free_port()}"
    frames = objectness.stream(f"imagezmq://{address}", timeout=PATIENCE)
    with contextlib.closing(imagezmq.ImageSender(f"tcp://{address}")) as sender, contextlib.closing(frames):

        def send():
            sender.send_image("x", numbered_picture(4) if caplog.text else np.zeros((4, 4), np.complex64))

        with repeating(send):
            assert next(frames).missed > 0
    assert "must be one of uint8" in caplog.text


def test_memory_stays_level(require, short_clip):
    require(sys.platform == "linux", "Linux")
    before, after = live.soak(short_clip, "bing", 3000)["publisher_mb"]
    assert after < 1.1 * before
