"""mqtt:// against a real Mosquitto on loopback."""

import contextlib
import getpass
import json
import shutil
import socket
import subprocess

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from rtsp_rig import free_port
from scenes import PASSAGE, ZONE_FLAGS, passage, write_video
from support import PATIENCE, made_up_frame, one_line_error, run, started, wait_until

from objectness import Event
from objectness.sinks.mqtt import Mqtt

USER, PASSWORD, IN_URL = "porch", "s3cr/et#word", "s3cr%2Fet%23word"


class Mosquitto:
    def __init__(self, program, folder):
        self.port = free_port()
        self.url = f"mqtt://{USER}:{IN_URL}@127.0.0.1:{self.port}/home"
        subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", USER, PASSWORD], check=True)
        settings = f"""user {getpass.getuser()}
            listener {self.port} 127.0.0.1
            password_file {folder}/passwords
            persistence true
            persistence_location {folder}/"""
        (folder / "settings").write_text("\n".join(map(str.strip, settings.splitlines())))
        self._command, self.memory = [program, "-c", folder / "settings"], folder / "mosquitto.db"
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        wait_until(self._answers)

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextlib.contextmanager
    def listening(self):
        """Gives the list of topics and payloads so far. Its session outlasts a restart of the broker."""
        messages, subscribed = [], []
        client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        client.username_pw_set(USER, PASSWORD)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _, __, message: messages.append((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_until(lambda: subscribed)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()


@pytest.fixture
def broker(require, tmp_path):
    broker = Mosquitto(
        require(shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto"), "mosquitto"), tmp_path
    )
    yield broker
    broker.stop()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("mqtt") / "door.mp4", passage())


def on(topic, messages):
    return [payload for each, payload in messages if each == topic]


def test_events_counts_and_discovery_arrive(broker, clip):
    with broker.listening() as messages:
        result = run("stream", clip, *ZONE_FLAGS, "-o", broker.url)
        assert result.returncode == 0, result.stderr
        wait_until(lambda: on("home/status", messages) == ["online", "offline"])
    events = [json.loads(each) for each in on("home/door/events", messages)]
    assert [(event["event_type"], event["zone"]) for event in events] == PASSAGE
    assert on("home/door/zones/yard", messages) == on("home/door/objects", messages) == ["0", "1", "0"]
    assert on("home/door/status", messages)[-2:] == ["online", "offline"]
    entities = [json.loads(payload) for topic, payload in messages if topic.startswith("homeassistant/")]
    assert len({entity["unique_id"] for entity in entities}) == len(entities) == 5
    named = {entity["state_topic"] for entity in entities} | {a["topic"] for a in entities[0]["availability"]}
    assert named == {topic for topic, _ in messages if topic.startswith("home/")}
    assert "s3cr" not in result.stderr + str(messages)


def test_a_killed_camera_is_unavailable_by_its_last_will(broker, clip):
    with (
        broker.listening() as messages,
        started("stream", clip, "--realtime", "--loop", "-o", broker.url) as process,
    ):
        wait_until(lambda: on("home/door/events", messages))
        process.kill()
        wait_until(lambda: on("home/status", messages) == ["online", "offline"])


def live_frame(index, source="door"):
    events = [Event("appeared", index, index / 30, (0, 0, 9, 9))]
    return made_up_frame(index, source, live=True, events=events, counts={"yard": index})


@pytest.fixture
def output(broker):
    output = Mqtt(broker.url)
    output.open()
    wait_until(lambda: output.health("door").state == "running")
    yield output
    output.close()


def test_events_wait_for_a_broker_that_restarts(broker, output, caplog):
    with broker.listening() as messages:
        output.write(live_frame(0))
        wait_until(lambda: on("home/door/events", messages))
        broker.stop()
        wait_until(lambda: output.health("door").state == "failed")
        for index in (1, 2, 3):
            output.write(live_frame(index))
        broker.start()
        wait_until(lambda: on("home/door/zones/yard", messages)[-1] == "3")
        wait_until(
            lambda: {json.loads(each)["id"] for each in on("home/door/events", messages)} == {0, 1, 2, 3}
        )
    assert "trying again" in caplog.text
    assert "s3cr" not in caplog.text + str(output.health("door"))


def test_a_broker_that_has_forgotten_everything_is_told_again(broker, output):
    output.write(live_frame(7, "a/b+#"))
    broker.stop()
    broker.memory.unlink()
    broker.start()
    with broker.listening() as messages:
        wait_until(lambda: on("home/a%2Fb%2B%23/zones/yard", messages) and on("home/status", messages))
        wait_until(lambda: len({topic for topic, _ in messages if topic.endswith("/config")}) == 5)
    assert on("home/status", messages)[-1] == "online"


def test_a_wrong_password_or_address_gets_one_line_without_the_password(broker, clip):
    for url, cause in (
        (broker.url.replace("word", "wort"), "refused"),
        (broker.url.replace(IN_URL, PASSWORD), "percent-encoded"),
        (broker.url + "/+", "cannot hold"),
    ):
        line = one_line_error(run("stream", clip, "-o", url))
        assert cause in line
        assert "s3cr" not in line
        assert "word@" not in line
