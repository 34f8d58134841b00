import contextlib
import shutil
import socket
from pathlib import Path

import pytest
import zmq
from rtsp_rig import free_port
from support import PATIENCE, made_up_frame, one_line_error, run

from objectness import ObjectnessError, Subscriber
from objectness._support.keys import load_keys, make_keys
from objectness._support.redaction import redact
from objectness._support.sockets import is_local
from objectness.bus.publisher import Publisher
from objectness.pipeline.metrics import serve_metrics
from objectness.pipeline.settings import MetricsOptions, SourceSettings
from objectness.sources import default_name, open_source


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys", ["laptop"])
    return tmp_path / "keys"


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.example.com"])
def test_only_loopback_counts_as_local(host):
    assert not is_local(f"tcp://{host}:5555")
    assert all(map(is_local, ["tcp://127.0.0.1:1", "tcp://localhost:1", "tcp://[::1]:1", "ipc://bus"]))


def test_binding_beyond_loopback_needs_keys_or_consent(monkeypatch, keys):
    # Loopback stands in for a public address, so that the test exposes nothing.
    for module in ("objectness._support.sockets", "objectness.pipeline.metrics"):
        monkeypatch.setattr(f"{module}.is_loopback", lambda host: False)
    for attempt in (
        lambda: Publisher("tcp://127.0.0.1:*", sources={}),
        lambda: open_source(f"imagezmq://127.0.0.1:{free_port()}"),
        serve_metrics(MetricsOptions(port=free_port()), []).__enter__,
    ):
        with pytest.raises(ObjectnessError, match="--insecure"):
            attempt()
    Publisher("tcp://127.0.0.1:*", sources={}, insecure=True).close()
    Publisher("tcp://127.0.0.1:*", sources={}, keys=keys / "publisher").close()


def test_only_listed_clients_receive_anything(keys):
    server_key = load_keys(keys / "publisher").public
    with contextlib.ExitStack() as stack:
        publisher = Publisher("tcp://127.0.0.1:*", sources={"cam": True}, keys=keys / "publisher")
        stack.enter_context(publisher)
        context = stack.enter_context(zmq.Context())
        plain, unlisted = (stack.enter_context(context.socket(zmq.SUB)) for _ in range(2))
        unlisted.curve_publickey, unlisted.curve_secretkey = zmq.curve_keypair()
        unlisted.curve_serverkey = server_key
        for stranger in (plain, unlisted):
            stranger.linger = 0
            stranger.subscribe(b"")
            stranger.connect(publisher.endpoint)
        listed, received = stack.enter_context(Subscriber(publisher.endpoint, keys=keys / "laptop")), 0
        for index in range(20 * PATIENCE):
            publisher.send(made_up_frame(index, "cam", live=True))
            if (received := received + bool(listed.poll(0.05))) == 20:
                break
        assert received == 20
        assert plain.poll(100) == unlisted.poll(100) == 0


def test_a_client_whose_key_was_removed_is_told(keys):
    make_keys(keys, ["phone"])
    (keys / "publisher/trusted/laptop.key").unlink()
    with (
        Publisher("tcp://127.0.0.1:*", sources={}, keys=keys / "publisher") as publisher,
        pytest.raises(ObjectnessError, match="refused our key"),
    ):
        next(Subscriber(publisher.endpoint, timeout=PATIENCE, keys=keys / "laptop"))


def test_keys_are_private_and_never_replaced(keys):
    before = load_keys(keys / "publisher")
    assert run("keys", keys, "phone").returncode == 0
    assert "has keys already" in one_line_error(run("keys", keys, "laptop"))
    after = load_keys(keys / "publisher")
    assert (after.secret, len(after.trusted)) == (before.secret, 2)
    assert before.secret.decode() not in repr(before)
    assert {path.stat().st_mode & 0o077 for path in keys.glob("*/own.key_secret")} == {0}


def test_an_empty_allow_list_or_a_damaged_key_is_refused(keys):
    (keys / "laptop/own.key_secret").write_text('public-key = "short"')
    shutil.rmtree(keys / "publisher/trusted")
    for party, cause in (
        ("laptop", "not a CURVE key"),
        ("publisher", "nobody could connect"),
        ("", "no own"),
    ):
        with pytest.raises(ObjectnessError, match=cause):
            load_keys(keys / party)


def test_an_ipc_bind_replaces_only_a_dead_socket(endpoint):
    path = Path(endpoint.removeprefix("ipc://"))
    path.write_text("precious")
    with pytest.raises(ObjectnessError, match="not a socket"):
        Publisher(endpoint, sources={})
    assert path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with Publisher(endpoint, sources={}), pytest.raises(ObjectnessError, match="in use"):
        Publisher(endpoint, sources={})


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://admin:SECRET@cam.example:554/stream", "rtsp://cam.example:554"),
        ("rtsp://admin:a@SECRET SECRET@cam.example/stream", "rtsp://cam.example"),
        ("http://cam.example/video?token=SECRET", "http://cam.example"),
        ("rtsp://[::1]:554/user=admin&password=SECRET&channel=1", "rtsp://[::1]:554"),
        ("rtsp://SECRET:1/SECRET@cam.example/stream", "rtsp://***"),
        ("rtsp://admin:SECRET#?SECRET@cam.example", "rtsp://***"),
        ("http://cam.example/video?user=me@SECRET", "http://***"),
    ],
)
def test_only_a_urls_scheme_and_host_are_shown(url, shown):
    assert redact(url) == shown
    assert "SECRET" not in default_name(url) + repr(SourceSettings(location=url))


@pytest.mark.parametrize(
    "arguments",
    [
        ["stream", "rtsp:/admin:SECRET@127.0.0.1/stream", "-o", "-"],
        ["stream", "admin:SECRET@127.0.0.1/stream", "-o", "-"],
        ["stream", "127.0.0.1/video?token=SECRET", "-o", "-"],
        ["stream", "rtps://admin:SECRET@127.0.0.1/stream", "-o", "-"],
        ["listen", "rtsp://admin:SECRET@127.0.0.1/stream"],
        ["run", "pipeline.toml", "rtsp://admin:SECRET@127.0.0.1/stream"],
    ],
)
def test_a_mistyped_command_does_not_show_the_password(arguments):
    assert "SECRET" not in one_line_error(run(*arguments))
