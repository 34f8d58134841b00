"""The nodes around objectness in the ROS tests and benchmark. Run it with a Python that has rclpy.

camera   publishes a ball that crosses a lawn every five seconds, at 30 Hz
echo     answers each image with an empty array under its header
listen   prints each of objectness's messages as a line of JSON
"""

import argparse
import array
import contextlib
import io
import itertools
import json
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from PIL import Image as Still
from rclpy.executors import ExternalShutdownException
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray, Detection3DArray

WIDTH, HEIGHT, RADIUS, FOCAL = 640, 480, 50, 500.0
BALL_MILLIMETRES, LAWN_MILLIMETRES = 2000, 4000


def camera(node, options):
    quality, numbers = qos_profile_sensor_data if options.best_effort else 1, itertools.count()
    kind = CompressedImage if options.compressed else Image
    images = node.create_publisher(kind, "/camera/image_raw", quality)
    depths = node.create_publisher(Image, "/camera/depth", quality)
    infos = node.create_publisher(CameraInfo, "/camera/camera_info", quality)
    coarse = np.random.default_rng(0).integers((70, 105, 70), (90, 130, 90), (60, 80, 3), np.uint8)
    lawn = np.array(Still.fromarray(coarse).resize((WIDTH, HEIGHT)))
    disc = np.hypot(*np.mgrid[-RADIUS:RADIUS, -RADIUS:RADIUS]) < RADIUS

    def with_ball(background, value, left):
        pixels = background.copy()
        pixels[200 : 200 + 2 * RADIUS, left : left + 2 * RADIUS][disc] = value
        return pixels

    def raw(pixels, encoding):
        data = array.array("B", pixels.tobytes())
        return Image(width=WIDTH, height=HEIGHT, encoding=encoding, step=pixels.strides[0], data=data)

    def tick():
        left = 20 + 3 * (next(numbers) % 150)
        pixels = with_ball(lawn, (40, 50, 240), left)
        if options.compressed:
            Still.fromarray(pixels[..., ::-1]).save(file := io.BytesIO(), "jpeg")
            sent = [(images, CompressedImage(format="jpeg", data=array.array("B", file.getvalue())))]
        else:
            sent = [(images, raw(pixels, "bgr8"))]
        if options.depth:
            depth = with_ball(np.full((HEIGHT, WIDTH), LAWN_MILLIMETRES, "<u2"), BALL_MILLIMETRES, left)
            matrix = [FOCAL, 0.0, WIDTH / 2, 0.0, FOCAL, HEIGHT / 2, 0.0, 0.0, 1.0]
            sent += [(depths, raw(depth, "16UC1")), (infos, CameraInfo(width=WIDTH, height=HEIGHT, k=matrix))]
        header = Header(stamp=node.get_clock().now().to_msg(), frame_id="optical")
        for publisher, message in sent:
            message.header = header
            publisher.publish(message)

    node.create_timer(1 / 30, tick)


def echo(node, options):
    answers = node.create_publisher(Detection2DArray, "/objectness/detections", 1)
    node.create_subscription(
        Image, "/camera/image_raw", lambda image: answers.publish(Detection2DArray(header=image.header)), 1
    )


def listen(node, options):
    def boxes(message):
        stamp = message.header.stamp
        return {
            "age": time.time() - stamp.sec - stamp.nanosec / 1e9,
            "frame_id": message.header.frame_id,
            "ids": [each.id for each in message.detections],
            "x": [each.bbox.center.position.x for each in message.detections],
            "y": [each.bbox.center.position.y for each in message.detections],
            "z": [getattr(each.bbox.center.position, "z", None) for each in message.detections],
        }

    def health(message):
        return {"level": message.status[0].level[0]} | {
            each.key: each.value for each in message.status[0].values
        }

    def subscribe(kind, topic, describe, depth=1):
        def take(message):
            print(json.dumps({"topic": topic.rpartition("/")[2], **describe(message)}), flush=True)
            time.sleep(options.slow)

        node.create_subscription(kind, topic, take, depth)

    subscribe(Detection2DArray, "/objectness/detections", boxes)
    subscribe(Detection3DArray, "/objectness/detections_3d", boxes)
    subscribe(String, "/objectness/events", lambda message: json.loads(message.data), 100)
    subscribe(DiagnosticArray, "/diagnostics", health)


def main():
    roles = {role.__name__: role for role in (camera, echo, listen)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("role", choices=roles)
    for flag in ("--best-effort", "--compressed", "--depth"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--slow", type=float, default=0, help="seconds that the listener spends on a message")
    options = parser.parse_args()
    rclpy.init()
    roles[options.role](node := rclpy.create_node(options.role), options)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
