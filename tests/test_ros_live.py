"""ros2:// between real nodes, on a network that has only loopback."""

import signal
import subprocess
import sys

import pytest
from ros_rig import OBJECTNESS, PYTHON, ROOT, listening, node, ros_process
from support import PATIENCE, one_line_error, run

NODE = "-m", "objectness_ros.node", "--ros-args"


@pytest.fixture
def heard(require, offline):
    require(PYTHON.exists(), "the environment that tests/ros/build_environment.py makes in .tools/ros")
    with listening() as heard:
        yield heard


def with_an_object(heard, topic="detections"):
    return next(message for message in iter(lambda: heard(topic), None) if message["ids"])


def test_any_publisher_is_heard_and_either_end_may_restart(heard):
    with ros_process(*OBJECTNESS) as process:
        ids = []
        for flags in ([], ["--best-effort", "--compressed"], ["--best-effort"]):
            with node("camera", *flags):
                # The last camera's ball leaves when this one's first image shows that it is gone.
                while ids and ((event := heard("events"))["kind"], str(event["id"])) != ("left", ids[-1]):
                    pass
                message = with_an_object(heard)
                assert (message["frame_id"], message["y"]) == ("optical", [pytest.approx(250, abs=5)])
                assert 0 < message["age"] < PATIENCE
                ids.append(message["ids"][0])
                while heard("detections")["x"] < [250]:
                    pass
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
    with node("camera"), ros_process(*OBJECTNESS):
        # Its first event can precede the listener's discovery of it, so this may be the object's last.
        assert 1 in (heard("events")["id"] for _ in range(4))


def test_the_packages_node_takes_parameters_and_gives_positions_and_health(heard):
    topics = "depth:=/camera/depth", "camera_info:=/camera/camera_info", "zones.gate:=[200,0,200,480]"
    parameters = [part for each in topics for part in ("-p", each)]
    file = ROOT / "pipelines/ros2/config/parameters.yaml"
    with (
        node("camera", "--depth"),
        ros_process(*NODE, "--params-file", file, "-r", "image:=/camera/image_raw", *parameters),
    ):
        message = with_an_object(heard, "detections_3d")
        assert (message["frame_id"], message["z"]) == ("optical", [pytest.approx(2, abs=0.01)])
        assert (
            next(e for e in iter(lambda: heard("events"), None) if e["kind"] == "crossed")["zone"] == "gate"
        )
        assert int(next(h for h in iter(lambda: heard("diagnostics"), None) if h["level"] == 0)["frames"]) > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*NODE, "-p", "zones.gate:=[1,2,3]"), "x, y, x, y"),
        ((*NODE, "-p", "top_kk:=3"), "top_kk"),
        (("-m", "objectness", "stream", "ros2:///bad name", "-o", "-"), "not a ROS name"),
    ],
)
def test_mistakes_get_one_line(heard, arguments, cause):
    with ros_process(*arguments, stderr=subprocess.PIPE) as process:
        [line] = process.communicate(timeout=PATIENCE)[1].splitlines()
    assert cause in line


@pytest.mark.parametrize("arguments", [("ros2:///image", "-o", "-"), ("{}", "-o", "ros2:///objectness")])
def test_without_ros_the_error_says_what_to_install(arguments, short_clip):
    if subprocess.run([sys.executable, "-c", "import rclpy"], capture_output=True).returncode == 0:
        pytest.skip("ROS is installed")
    assert "apt install ros-" in one_line_error(
        run("stream", *(each.format(short_clip) for each in arguments))
    )
