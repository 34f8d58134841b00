"""From a camera node's stamp to detections at a third node: 640x480 bgr8 at 30 Hz.

Run it where only loopback exists, after `python tests/ros/build_environment.py .tools/ros`:

    unshare --net sh -c 'ip link set lo up && python benchmarks/ros_latency.py'
"""

import subprocess
import time

import numpy as np
from ros_rig import OBJECTNESS, listening, node, ros_process


def objectness():
    return ros_process(*OBJECTNESS, stderr=subprocess.DEVNULL)


def report(name, heard, count):
    ages = 1000 * np.array([heard("detections")["age"] for _ in range(count)][count // 10 :])
    print(f"{name:28} p50 {np.median(ages):5.1f} ms   p99 {np.percentile(ages, 99):5.1f} ms", flush=True)


def report_recovery(name, heard):
    started = time.time()
    while (message := heard("detections"))["age"] > time.time() - started or not message["ids"]:
        pass
    print(f"{name:28} objects again after {time.time() - started:.1f} s", flush=True)


def main():
    with node("camera"):
        for name, middle in (("echo", node("echo")), ("objectness", objectness())):
            with middle, listening() as heard:
                report(name, heard, 450)
        with objectness(), listening("--slow", 0.2) as heard:
            report("a consumer that takes 0.2 s", heard, 40)
    with listening() as heard:
        with objectness():
            with node("camera"):
                heard("detections")
            time.sleep(1)
            with node("camera"):
                report_recovery("the camera restarts", heard)
        with node("camera"), objectness():
            report_recovery("objectness restarts", heard)


if __name__ == "__main__":
    main()
