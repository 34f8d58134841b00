"""The process's one ROS 2 node, which its sources and outputs share, and the thread that spins it."""

import atexit
import functools
import importlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from objectness._support.redaction import URL
from objectness._support.threads import fulfil
from objectness.errors import ObjectnessError

NAME = "objectness"
T = TypeVar("T")


def import_ros(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise ObjectnessError(
            f"ros2:// needs {package} from ROS 2 Humble or later ({error}): run `sudo apt install "
            f"ros-$ROS_DISTRO-{package}`, source /opt/ros/$ROS_DISTRO/setup.bash, and use that ROS's Python"
        ) from None


def message_type(name: str) -> Any:
    """From a name such as `sensor_msgs/msg/Image`."""
    module, _, kind = name.rpartition("/")
    return getattr(import_ros(module.replace("/", ".")), kind)


def ros_name(address: str) -> str:
    """`ros2:///a/b` is absolute, and `ros2://a/b` relative to the node's namespace."""
    url = URL.fullmatch(address)
    assert url is not None
    return url[2].rstrip("/")


class RosNode:
    """It has a context of its own, so a program's own use of rclpy is not disturbed.

    `--ros-args` are taken from the command line.
    """

    def __init__(self) -> None:
        rclpy, signals = import_ros("rclpy"), import_ros("rclpy.signals")
        self._context = rclpy.Context()
        try:
            rclpy.init(context=self._context, signal_handler_options=signals.SignalHandlerOptions.NO)
            self.node = rclpy.create_node(
                NAME, context=self._context, automatically_declare_parameters_from_overrides=True
            )
        except Exception as error:  # rclpy's errors share no base.
            raise ObjectnessError(f"cannot start a ROS 2 node: {error}") from None
        self._executor = import_ros("rclpy.executors").SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin, name="objectness-ros", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def resolve(self, name: str) -> str:
        """With the namespace and the remappings applied."""
        try:
            return str(self.node.resolve_topic_name(name))
        except Exception:
            rule = "letters, digits and _ between slashes, as in ros2:///camera/image_raw"
            raise ObjectnessError(f"{name!r:.200} is not a ROS name: that is {rule}") from None

    def call(self, job: Callable[[], T]) -> Future[T]:
        """On the spinning thread, where no subscription is in use meanwhile."""
        self._executor.create_task(fulfil, future := Future[T](), job)
        return future

    def _spin(self) -> None:
        while not self._closing:
            self._executor.spin_once()

    def _close(self) -> None:
        # Leaving tells the other nodes at once, where dying would leave them to time out.
        self.call(lambda: setattr(self, "_closing", True))
        self._thread.join(1)
        self.node.destroy_node()
        self._context.try_shutdown()


@functools.cache
def shared_node() -> RosNode:
    return RosNode()
