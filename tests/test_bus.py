import asyncio
import contextlib
import dataclasses
import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest
import zmq
from rtsp_rig import free_port
from support import PATIENCE, made_up_frame, numbered_picture, started, wait_until

from objectness import AsyncSubscriber, ObjectnessError, Subscriber
from objectness._support.sockets import Port
from objectness.bus import wire
from objectness.bus.proxy import Proxy
from objectness.bus.publisher import Publisher
from objectness.media.picture import Picture
from objectness.results.frame import Header


@contextlib.contextmanager
def sending(publisher, frames):
    """Publishes the frames of each source in turn, and its end, on another thread."""

    def send():
        with publisher:
            for source, group in itertools.groupby(frames, lambda frame: frame.source):
                for frame in group:
                    publisher.send(frame)
                publisher.end(source)

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(send)
        try:
            yield done
            done.result(PATIENCE)
        finally:
            publisher.interrupt()


def file_of(count, source="clip", **fields):
    return [made_up_frame(index, source, **fields) for index in range(count)]


def joined(publisher, subscriber, source="cam", first=0):
    """Sends live frames until the subscriber gets one. Returns that frame, and the next index."""
    for index in itertools.count(first):
        publisher.send(made_up_frame(index, source, live=True))
        if (frame := subscriber.poll(0.05)) is not None:
            return frame, index + 1
        assert index < first + 20 * PATIENCE


def test_every_field_crosses_the_bus(endpoint):
    sent = made_up_frame(
        7, "cam é/1", timestamp=9.5, header=Header(1_700_000_000_123_456_789, "left"), file="a.png"
    )
    tracked = {
        "ids": np.array([5, 1 << 40, 0]),
        "ages": np.float32([1, 2, 3]),
        "velocities": np.float32([[1, 2]] * 3),
    }
    sent.proposals = dataclasses.replace(sent.proposals, **tracked)
    publisher = Publisher(endpoint, sources={sent.source: False})
    with sending(publisher, [sent, made_up_frame(8, sent.source, boxes=0)]):
        got, empty = Subscriber(endpoint, timeout=PATIENCE)
    for name in ("source", "index", "time", "width", "height", "timestamp", "arrival", "header", "file"):
        assert getattr(got, name) == getattr(sent, name)
    for name in ("xyxy", "scores", "ids", "ages", "velocities"):
        np.testing.assert_array_equal(
            getattr(got.proposals, name), getattr(sent.proposals, name), strict=True
        )
    assert got.proposals.xyxy.flags.writeable
    assert (got.run, got.sequence, empty.sequence, empty.proposals.xyxy.shape) == (
        publisher.run,
        0,
        1,
        (0, 4),
    )
    assert got.arrival <= got.published <= time.time()
    with pytest.raises(ObjectnessError, match="no pixels"):
        got.to_ndarray()


def test_a_client_written_from_the_specification(short_clip, endpoint):
    frames = []
    with started("stream", short_clip, "--publish", endpoint, "--top-k", 3) as process:
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.rcvtimeo = 1000 * PATIENCE
            socket.connect(endpoint)
            socket.subscribe(b"frames/")
            while True:
                topic, _, body = socket.recv().partition(b"\0")
                message = msgpack.unpackb(body)
                assert (topic, message["version"]) == (b"frames/clip", 1)
                if message["type"] == "end" and not message["remaining"]:
                    break
                frames.append((message["index"], len(message["xyxy"]) == 4 * len(message["scores"]) > 0))
        assert process.wait(PATIENCE) == 0
    assert frames == [(index, True) for index in range(40)]


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_a_stalled_subscriber_holds_a_file_back_and_loses_nothing(endpoint, transport):
    publisher = Publisher(endpoint if transport == "ipc" else "tcp://127.0.0.1:*", sources={"clip": False})
    with (
        sending(publisher, file_of(6000, boxes=200)) as done,
        Subscriber(publisher.endpoint, timeout=PATIENCE) as bus,
    ):
        indices = [next(bus).index]
        time.sleep(0.5)
        assert not done.done()
        indices += [frame.index for frame in itertools.islice(bus, 3900)]
        time.sleep(0.3)
        indices += [frame.index for frame in bus]
    assert indices == list(range(6000))


def test_a_short_file_can_be_read_after_its_publisher_has_gone(endpoint):
    with Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        with sending(Publisher(endpoint, sources={"clip": False}), file_of(300)):
            pass
        assert len(list(subscriber)) == 300


def test_subscribers_that_started_first_all_get_everything(endpoint):
    subscribers = [Subscriber(endpoint, timeout=PATIENCE) for _ in range(3)]
    publisher = Publisher(endpoint, sources={"clip": False})
    wait_until(lambda: len(publisher._outbox.audience.listeners) == 3)
    with sending(publisher, file_of(50)):
        assert [len(list(subscriber)) for subscriber in subscribers] == [50] * 3


def test_one_files_end_does_not_end_the_others(endpoint):
    with sending(Publisher(endpoint, sources={"a": False, "b": False}), file_of(1, "a") + file_of(5, "b")):
        assert [frame.source for frame in Subscriber(endpoint, timeout=PATIENCE)] == list("abbbbb")


def test_a_name_does_not_match_longer_ones(endpoint):
    with (
        Publisher(endpoint, sources={"cam1": True, "cam10": True}) as publisher,
        Subscriber(endpoint, "cam1") as bus,
    ):
        _, index = joined(publisher, bus, "cam1")
        publisher.send(made_up_frame(0, "cam10", live=True))
        publisher.send(made_up_frame(index, "cam1", live=True))
        publisher.end("cam1")
        assert {frame.source for frame in bus} == {"cam1"}


def test_a_file_neither_starts_nor_slows_for_a_watcher(endpoint):
    publisher = Publisher(endpoint, sources={"clip": False})
    with sending(publisher, file_of(5000, boxes=50)) as done, Subscriber(endpoint, watch=True) as watcher:
        assert watcher.poll(0.5) is None
        assert len(list(Subscriber(endpoint, timeout=PATIENCE))) == 5000
        done.result(10)
        assert watcher.poll(PATIENCE).index > 0


def test_a_files_publisher_that_is_killed_is_an_error(short_clip, endpoint):
    with (
        started("stream", short_clip, "--loop", "--publish", endpoint) as process,
        Subscriber(endpoint) as bus,
    ):
        assert bus.poll(PATIENCE)
        process.kill()
        with pytest.raises(ObjectnessError, match="publisher of clip vanished"):
            list(bus)


def test_a_files_publisher_that_is_stopped_says_so(endpoint):
    with Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        with Publisher(endpoint, sources={"clip": False}) as publisher:
            publisher.send(made_up_frame(0))
            assert next(subscriber).index == 0
            publisher.interrupt()
        with pytest.raises(ObjectnessError, match="did not finish clip"):
            next(subscriber)


def test_a_slow_consumer_gets_the_newest_frame_of_each_camera(endpoint):
    with Publisher(endpoint, sources={"a": True, "b": True}) as publisher, Subscriber(endpoint) as subscriber:
        last, start = joined(publisher, subscriber, "a")
        dropped = subscriber.dropped
        for index in range(start, start + 100):
            for source in "ab":
                publisher.send(made_up_frame(index, source, live=True))
        publisher.end("a")
        publisher.end("b")
        publisher.close()
        time.sleep(0.2)
        assert [(frame.source, frame.index) for frame in subscriber] == [("a", index), ("b", index)]
        assert subscriber.dropped - dropped == (index - last.index - 1) + 99


def test_frames_are_fresh_after_a_pause_that_fills_every_queue():
    with (
        Publisher("tcp://127.0.0.1:*", sources={"cam": True}) as publisher,
        Subscriber(publisher.endpoint) as bus,
    ):
        _, start = joined(publisher, bus)
        for index in range(start, start + 4000):
            publisher.send(made_up_frame(index, "cam", boxes=50, live=True))
            if index % 100 == 0:
                time.sleep(0.005)
        assert bus.poll(PATIENCE).index > start + 3000


def test_a_live_publisher_is_waited_for_and_its_restart_shows(endpoint):
    with Subscriber(endpoint) as subscriber:
        with Publisher(endpoint, sources={"cam": True}) as publisher:
            before, _ = joined(publisher, subscriber, first=100)
        while subscriber.poll(0.3):
            pass
        assert not subscriber.closed
        with Publisher(endpoint, sources={"cam": True}) as publisher:
            after, _ = joined(publisher, subscriber)
    assert (before.discontinuity, after.discontinuity) == (False, True)
    assert before.run != after.run


def test_a_discontinuity_survives_the_dropping_of_its_frame(endpoint):
    with Publisher(endpoint, sources={"cam": True}) as publisher, Subscriber(endpoint) as subscriber:
        _, index = joined(publisher, subscriber)
        publisher.send(made_up_frame(index, "cam", live=True, epoch=1, discontinuity=True))
        publisher.send(made_up_frame(index + 1, "cam", live=True, epoch=1))
        publisher.end("cam")
        time.sleep(0.1)
        assert sum(frame.discontinuity for frame in subscriber) == 1


def test_timeout_bounds_the_wait(endpoint):
    with pytest.raises(ObjectnessError, match="no publisher answered"):
        next(Subscriber(endpoint, timeout=0.1))


def test_close_from_another_thread_ends_the_iteration(endpoint):
    subscriber = Subscriber(endpoint)
    threading.Timer(0.1, subscriber.close).start()
    assert list(subscriber) == []


def test_previews_are_rate_limited_and_give_pixels(endpoint):
    picture = numbered_picture(3)
    with sending(
        Publisher(endpoint, sources={"clip": False}, previews=0.01), file_of(20, picture=Picture.of(picture))
    ):
        frames = list(Subscriber(endpoint, timeout=PATIENCE))
    assert {frame.preview.index for frame in frames} == {0}
    assert np.abs(frames[0].to_ndarray().astype(int) - picture).mean() < 4


def test_files_cross_a_proxy(endpoint):
    context = zmq.Context()
    upstream, downstream = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
    downstream.set(zmq.XPUB_NODROP, 1)
    upstream.bind(f"{endpoint}-in")
    downstream.bind(endpoint)

    def forward():
        with contextlib.suppress(zmq.ContextTerminated):
            zmq.proxy(upstream, downstream)
        upstream.close(0)
        downstream.close(0)

    threading.Thread(target=forward, daemon=True).start()
    first, second = (Publisher(f"{endpoint}-in", sources={name: False}, connect=True) for name in "ab")
    with sending(first, file_of(1500, "a")), sending(second, file_of(3000, "b")):
        frames = [(frame.source, frame.index) for frame in Subscriber(endpoint, timeout=PATIENCE)]
    context.term()
    assert sorted(frames) == [("a", n) for n in range(1500)] + [("b", n) for n in range(3000)]


def test_asyncio_gets_a_whole_file_while_other_tasks_run(endpoint):
    async def listen():
        async with AsyncSubscriber(endpoint, timeout=PATIENCE) as subscriber:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(subscriber), 0.05)
            with sending(Publisher(endpoint, sources={"clip": False}), file_of(1200)):
                return [frame.index async for frame in subscriber]

    assert asyncio.run(listen()) == list(range(1200))


@contextlib.contextmanager
def raw_publisher():
    """A bare socket, and a subscriber whose subscriptions it has."""
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE
        socket.bind("tcp://127.0.0.1:*")
        with Subscriber(socket.last_endpoint.decode(), timeout=PATIENCE) as subscriber:
            while socket.recv() != b"\1frames/":
                pass
            yield socket, subscriber


def encoded(sequence, live=False, **changes):
    message = wire.from_frame(made_up_frame(sequence, live=live), "run", sequence, 0)
    return b"frames/clip\0" + msgpack.packb(msgpack.unpackb(wire.encode(message)) | {"kept": False} | changes)


def test_a_gap_in_a_file_is_an_error():
    with raw_publisher() as (socket, subscriber):
        for sequence in (0, 1, 3):
            socket.send(encoded(sequence))
        assert [next(subscriber).index for _ in range(2)] == [0, 1]
        with pytest.raises(ObjectnessError, match="lost on the bus"):
            next(subscriber)


@pytest.mark.parametrize(
    ("message", "why"),
    [
        (b"frames/clip\0\xc1", "malformed"),
        (b"frames/no terminator", "malformed"),
        (encoded(0, xyxy=b"123"), "differ in length"),
        (encoded(0, width=1 << 40), "too large"),
        (encoded(0, source="a\x1b[2J"), "control characters"),
        (encoded(0, version=2), "version 2"),
        (b"frames/clip\0" + msgpack.packb({"version": 3, "type": "new"}), "version 3"),
        (b"frames/clip\0\x81\xa1x" + b"\x91" * 200_000, "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_counted_and_explained(caplog, message, why):
    with raw_publisher() as (socket, subscriber):
        socket.send(message)
        socket.send(encoded(0, a_later_addition=1))
        assert (next(subscriber).index, subscriber.rejected) == (0, 1)
    assert why in caplog.text


def test_an_oversized_message_is_survived(caplog):
    with raw_publisher() as (socket, subscriber):
        socket.send(b"frames/clip\0" + bytes(wire.MAX_MESSAGE_BYTES))

        def heard_again():
            socket.send(encoded(0, live=True))
            return subscriber.poll(0.05)

        wait_until(heard_again)
        assert subscriber.rejected == 1
    assert "over 16 MiB" in caplog.text


def test_a_port_in_use_is_named():
    address = f"tcp://127.0.0.1:{free_port()}"
    with Publisher(address, sources={}), pytest.raises(ObjectnessError, match=f"{address}.*in use"):
        Publisher(address, sources={})


@pytest.mark.parametrize(
    "address", ["5555", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "udp://127.0.0.1:1", ""]
)
def test_a_bad_endpoint_is_refused(address):
    with pytest.raises(ObjectnessError, match="an endpoint is"):
        Subscriber(address)


@pytest.mark.parametrize("taken", [100, 5900])
def test_what_a_reader_leaves_goes_to_the_next(endpoint, taken):
    with sending(Publisher(endpoint, sources={"clip": False}), file_of(6000)):
        with Subscriber(endpoint, timeout=PATIENCE) as first:
            indices = [frame.index for frame in itertools.islice(first, taken)]
        indices += [frame.index for frame in Subscriber(endpoint, timeout=PATIENCE)]
    assert indices == list(range(6000))


def test_what_a_plain_client_may_have_left_is_sent_again(endpoint):
    with sending(Publisher(endpoint, sources={"clip": False}), file_of(6000, boxes=100)):
        with zmq.Context() as context, context.socket(zmq.SUB) as plain:
            plain.rcvtimeo = 1000 * PATIENCE
            plain.connect(endpoint)
            plain.subscribe(b"frames/")
            for _ in range(100):
                plain.recv()
        time.sleep(0.3)
        indices = [frame.index for frame in Subscriber(endpoint, timeout=PATIENCE)]
    assert indices == list(range(min(indices[0], 100), 6000))


@pytest.mark.parametrize("proxied", [False, True])
def test_a_files_stalled_reader_stops_no_camera(endpoint, proxied):
    with contextlib.ExitStack() as stack:
        if proxied:
            proxy = stack.enter_context(Proxy(f"{endpoint}-in", endpoint))
            stack.enter_context(ThreadPoolExecutor(1)).submit(proxy.run)
            stack.callback(proxy.stop)
        address = f"{endpoint}-in" if proxied else endpoint
        publisher = Publisher(address, sources={"clip": False, "cam": True}, connect=proxied)
        stalled = stack.enter_context(Subscriber(endpoint, timeout=PATIENCE))
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(publisher.close)
        stack.callback(publisher.interrupt)
        pool.submit(list, map(publisher.send, file_of(3000)))
        watching = stack.enter_context(Subscriber(endpoint, "cam", PATIENCE))
        assert next(stalled).index == 0
        for index in range(5000):
            publisher.send(made_up_frame(index, "cam", boxes=50, live=True))
            watching.poll(0.001 * (index % 10 == 0))
        later = itertools.count(5000)

        def camera_is_heard():
            publisher.send(made_up_frame(next(later), "cam", live=True))
            return (frame := watching.poll(0.05)) and frame.index >= 5000

        wait_until(camera_is_heard)
        wait_until(lambda: publisher.health("clip").state == "stalled")
        of_the_file = (frame.index for frame in stalled if not frame.live)
        assert list(itertools.islice(of_the_file, 2999)) == list(range(1, 3000))


def test_a_thousand_sources_can_be_named(endpoint):
    names = [f"clip{number}" for number in range(1000)]
    frames = [made_up_frame(0, name) for name in names]
    with sending(Publisher(endpoint, sources=dict.fromkeys(names, False)), frames):
        assert {frame.source for frame in Subscriber(endpoint, names, PATIENCE)} == set(names)


def test_a_silent_machine_is_given_up_within_a_minute(monkeypatch):
    monkeypatch.setattr("objectness._support.sockets.is_local", lambda endpoint: False)
    port = Port(zmq.XPUB, "tcp://127.0.0.1:*", bind=True, insecure=True)
    with contextlib.closing(port):
        assert 0 < port.socket.get(zmq.TCP_MAXRT) <= 60_000


def test_a_daemon_threads_subscriber_ends_quietly(endpoint):
    program = (
        f"import objectness, threading, time; bus = objectness.Subscriber({endpoint!r});"
        "threading.Thread(target=list, args=[bus], daemon=True).start(); time.sleep(0.2)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, b"")
