import contextlib
import threading
import time

import pytest
import zmq
from support import PATIENCE, made_up_frame, one_line_error, run, started, wait_until

from objectness import Subscriber
from objectness._support.keys import make_keys
from objectness.bus.proxy import Proxy
from objectness.bus.publisher import Publisher


@contextlib.contextmanager
def in_background(work, stop):
    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()


@pytest.fixture
def proxy(endpoint):
    with Proxy(f"{endpoint}-in", endpoint) as joint, in_background(joint.run, joint.stop):
        yield joint


def test_the_command_joins_two_cameras_under_keys(short_clip, tmp_path, endpoint):
    make_keys(tmp_path, ["robot", "laptop"])
    camera = ["stream", short_clip, "--realtime", "--loop", "--connect", "--publish", f"{endpoint}-in"]
    with (
        started(
            "proxy", "--collect", f"{endpoint}-in", "--publish", endpoint, "--keys", tmp_path / "publisher"
        ),
        started(*camera, "--name", "left", "--keys", tmp_path / "robot"),
        started(*camera, "--name", "right", "--keys", tmp_path / "robot"),
        Subscriber(endpoint, timeout=PATIENCE, keys=tmp_path / "laptop") as subscriber,
    ):
        heard = set()
        wait_until(lambda: heard.add(next(subscriber).source) or heard == {"left", "right"})


def test_the_proxy_is_not_opened_to_other_machines_unasked(endpoint):
    assert "--insecure" in one_line_error(run("proxy", "--collect", endpoint, "--publish", "tcp://0.0.0.0:*"))


def test_a_slow_subscriber_loses_no_frame_of_a_file(proxy):
    publisher = Publisher(proxy.collects_on, sources={"clip": False}, connect=True)

    def send():
        with publisher:
            for index in range(8000):
                publisher.send(made_up_frame(index, boxes=50))
            publisher.end("clip")

    with in_background(send, publisher.interrupt), Subscriber(proxy.publishes_on, timeout=PATIENCE) as slow:
        first = next(slow)
        time.sleep(1)
        assert [first.index] + [frame.index for frame in slow] == list(range(8000))


def test_a_stalled_subscriber_does_not_stop_cameras_for_the_others(proxy):
    with (
        zmq.Context() as context,
        context.socket(zmq.SUB) as stalled,
        Publisher(proxy.collects_on, sources={"camera": True}, connect=True) as publisher,
        Subscriber(proxy.publishes_on, timeout=PATIENCE) as subscriber,
    ):
        stalled.rcvhwm, stalled.linger = 1, 0
        stalled.connect(proxy.publishes_on)
        stalled.subscribe(b"frames/")
        wait_until(lambda: publisher.send(made_up_frame(0, "camera", live=True)) and stalled.poll(0))
        for last in range(100, 4000, 100):
            for index in range(last - 99, last + 1):
                publisher.send(made_up_frame(index, "camera", boxes=100, live=True))
            while (frame := next(subscriber)).index < last:
                pass
        assert frame.index == 3900


def test_two_sources_of_one_name_are_warned_of(proxy, caplog):
    with (
        Publisher(proxy.collects_on, sources={"video0": True}, connect=True) as first,
        Publisher(proxy.collects_on, sources={"video0": True}, connect=True) as second,
        Subscriber(proxy.publishes_on),
    ):
        frame = made_up_frame(0, "video0", live=True)
        wait_until(lambda: first.send(frame) and second.send(frame) and "named 'video0'" in caplog.text)


def test_hundreds_of_named_sources_cross_it(proxy):
    names = [f"camera{number}" for number in range(600)]
    with (
        Subscriber(proxy.publishes_on, names) as subscriber,
        Publisher(proxy.collects_on, sources=dict.fromkeys(names, True), connect=True) as publisher,
    ):
        unheard = set(names)

        def all_are_heard():
            for name in unheard:
                publisher.send(made_up_frame(0, name, live=True))
            unheard.difference_update(frame.source for frame in iter(lambda: subscriber.poll(0.1), None))
            return not unheard

        wait_until(all_are_heard)
