"""Processes in the ROS environment that tests/ros/build_environment.py makes in .tools/ros."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".tools/ros/bin/python"
OBJECTNESS = "-m", "objectness", "stream", "ros2:///camera/image_raw", "--output", "ros2:///objectness"


@contextlib.contextmanager
def ros_process(*arguments, **options):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_HOME": home,
            # ROS's parser of messages imports deprecated modules.
            "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "") + ",ignore::DeprecationWarning:lark.utils",
            "PYTHONPATH": str(ROOT / "pipelines/ros2"),
        }
        with subprocess.Popen(
            [PYTHON, *map(str, arguments)], env=environment, text=True, **options
        ) as process:
            try:
                yield process
            finally:
                # A killed node leaves its shared memory behind.
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()


def node(*arguments, **options):
    return ros_process(ROOT / "benchmarks/ros_nodes.py", *arguments, **options)


@contextlib.contextmanager
def listening(*flags):
    """Gives a call that returns the next message of a topic."""
    with node("listen", *flags, stdout=subprocess.PIPE) as process:
        yield lambda topic: next(each for each in map(json.loads, process.stdout) if each["topic"] == topic)
