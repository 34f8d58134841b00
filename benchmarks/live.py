"""Trials of the pipeline with live cameras. Linux only; the RTSP ones need `mediamtx` on the PATH.

    python benchmarks/live.py TRIAL [--method M] [--amount N] [--video FILE]

The pipeline runs as `objectness stream` in a process of its own, and this one subscribes.
"""

import argparse
import contextlib
import hashlib
import itertools
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from recordings import SUFFIXES, frames_in
from rtsp_rig import FPS, RtspServer, camera_clip, free_port, silent_server

import objectness

PATIENCE = 30
STREAM = [sys.executable, "-m", "objectness", "stream"]
STATES = ["running", "opening", "retrying", "no subscriber", "empty pipe", "full pipe"]


@contextlib.contextmanager
def publishing(*arguments, method=None, log=None):
    """Yields the publisher's process and a subscriber to it."""
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    options = ["--publish", endpoint, *(["--method", method] if method else [])]
    command = [*STREAM, *map(str, arguments), *options]
    with subprocess.Popen(command, stderr=log) as process:
        try:
            with objectness.Subscriber(endpoint, timeout=PATIENCE) as subscriber:
                yield process, subscriber
        finally:
            process.kill()


def footprint(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "threads": int(status["Threads"]),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "megabytes": round(int(status["VmRSS"].split()[0]) / 1024, 1),
    }


def frames_for(subscriber, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield next(subscriber)


def settle(subscriber, cameras=1):
    """Reads until every camera is there, and then past the burst that follows a connection."""
    seen = set()
    while len(seen) < cameras:
        seen.add(next(subscriber).source)
    return list(frames_for(subscriber, 0.5))[-1]


def latency(server, method=None, amount=20):
    """Milliseconds from the decoder to the subscriber, over `amount` seconds."""
    with publishing(server.url, method=method) as (_, subscriber):
        settle(subscriber)
        ages = [1000 * frame.age for frame in frames_for(subscriber, amount)]
    p50, p99, worst = np.percentile(ages, [50, 99, 100]).round(2).tolist()
    return {"frames": len(ages), "p50_ms": p50, "p99_ms": p99, "max_ms": worst}


def slow(server, method=None, amount=60):
    """A consumer that takes five frames a second, for `amount` seconds."""
    with publishing(server.url, method=method) as (_, subscriber):
        first, ages = settle(subscriber), []
        dropped_before = subscriber.dropped
        for frame in frames_for(subscriber, amount):
            ages.append(1000 * frame.age)
            time.sleep(0.2)
        dropped = subscriber.dropped - dropped_before
    uncounted = frame.index - first.index - len(ages) - dropped
    return {"taken": len(ages), "dropped": dropped, "uncounted": uncounted, "oldest_ms": round(max(ages), 1)}


def recovery(server, method=None, amount=20, stall_timeout=None, log=None):
    """Kills, freezes and restarts the server `amount` times each, and times the first frame after."""
    options = ["--stall-timeout", stall_timeout] if stall_timeout else []
    # FFmpeg can take twice the timeout to give up. Freezes alternate between longer and shorter than that.
    long_freeze = 2 * (stall_timeout or 3) + 0.5
    waits = {"killed": [], "frozen": [], "restarted": []}
    with publishing(server.url, *options, method=method, log=log) as (process, subscriber):
        settle(subscriber)
        footprints = []
        for round_number in range(amount):
            # Outages of varied length meet the back-off at varied points.
            outages = {
                "killed": (server.kill, 0.5 + 0.7 * (round_number % 5), server.start),
                "frozen": (server.freeze, 1 if round_number % 2 else long_freeze, server.thaw),
                "restarted": (server.shut_down, 0.2, server.start),
            }
            for kind, (take_down, seconds, bring_back) in outages.items():
                take_down()
                time.sleep(seconds)
                bring_back()
                returned = time.time()
                while next(subscriber).arrival < returned:
                    pass
                waits[kind].append(time.time() - returned)
                settle(subscriber)
            footprints.append(footprint(process.pid))
        reconnections = next(iter(subscriber.status.values())).reconnections
    worst = {f"{kind}_worst_s": round(max(seconds), 2) for kind, seconds in waits.items()}
    return {**worst, "reconnections": reconnections, "first": footprints[0], "last": footprints[-1]}


def cameras(server, method=None, amount=30, count=8):
    """`count` cameras in one process, for `amount` seconds."""
    with publishing(*[server.url] * count, method=method) as (_, subscriber):
        settle(subscriber, count)
        frames = [(frame.source, frame.missed, frame.age) for frame in frames_for(subscriber, amount)]
    names, missed, ages = zip(*frames, strict=True)
    return {
        "slowest_fps": round(min(map(names.count, set(names))) / amount, 1),
        "expected_fps": FPS,
        "cameras": len(set(names)),
        "dropped_percent": round(100 * sum(missed) / (len(frames) + sum(missed)), 3),
        "p99_ms": round(1000 * np.percentile(ages, 99), 1),
    }


def soak(clip, method=None, amount=200_000):
    """The memory of both ends after a twentieth of `amount` frames, and after all of them."""
    with publishing(clip, "--loop", method=method) as (process, subscriber):
        marks = []
        for frame in subscriber:
            if frame.index + 1 in (amount // 20, amount):
                marks.append([footprint(each)["megabytes"] for each in (process.pid, "self")])
            if len(marks) == 2:
                break
    return dict(zip(["publisher_mb", "subscriber_mb"], zip(*marks, strict=True), strict=True))


def restarts(server, method=None, amount=30, count=4, longest_run=14):
    """Records `count` cameras in every format, under a process that is stopped in `amount` rough ways."""
    stops, hashes, changed, lost = [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM], {}, 0, {}
    names = [f"--name=camera{number}" for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--output={folder}/{{source}}{suffix}" for suffix in SUFFIXES]
        for run, stop in zip(range(amount), itertools.cycle(stops)):
            with publishing(*[server.url] * count, *names, *outputs, "--top-k=10", method=method) as (
                process,
                bus,
            ):
                settle(bus, count)
                list(frames_for(bus, longest_run * (run % 7 + 1) / 7))
                process.send_signal(stop)
                process.wait(PATIENCE)
            now = {path: hashlib.sha256(path.read_bytes()).digest() for path in Path(folder).iterdir()}
            changed += sum(now.get(path) != digest for path, digest in hashes.items())
            new = {(path.name[:7], path.suffix): frames_in(path) for path in now.keys() - hashes.keys()}
            assert len(new) == count * len(SUFFIXES)
            for (camera, suffix), frames in new.items():
                worst = lost.setdefault(stop.name, {})
                behind = max(new[camera, other] for other in SUFFIXES) - frames
                worst[suffix] = max(worst.get(suffix, 0), round(behind / FPS, 2))
            hashes = now
    return {"files": len(hashes), "changed": changed, "seconds_lost": lost}


def seconds_to_stop(clip, state, method=None):
    """From SIGTERM to the process's exit."""
    bus = ["--publish", "tcp://127.0.0.1:*", "--metrics", free_port()]
    with silent_server() as hung:
        arguments = {
            "running": [clip, "--realtime", "--loop", *bus],
            "opening": [hung, "--stall-timeout", 100, *bus],
            "retrying": [f"rtsp://127.0.0.1:{free_port()}/camera", "--output", "-"],
            "no subscriber": [clip, *bus],
            "empty pipe": ["-", "--live", *bus],
            "full pipe": [clip, "--loop", "--top-k", 1000, "--output", "-"],
        }[state] + (["--method", method] if method else [])
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([*STREAM, *map(str, arguments)], **pipes) as process:
            try:
                (process.stdout if state == "full pipe" else process.stderr).readline()
                time.sleep(0.3)
                asked = time.monotonic()
                process.terminate()
                assert process.wait(PATIENCE) == -signal.SIGTERM, process.stderr.read()
                return time.monotonic() - asked
            finally:
                process.kill()


def stop(clip, method=None, amount=1):
    """The slowest of `amount` stops in each state, in seconds."""
    return {
        state: round(max(seconds_to_stop(clip, state, method) for _ in range(amount)), 2) for state in STATES
    }


TRIALS = {
    "latency": (latency, 1280, 720),
    "slow": (slow, 1280, 720),
    "recovery": (recovery, 1280, 720),
    "cameras": (cameras, 640, 360),
    "restarts": (restarts, 320, 180),
    "stop": (stop, 1280, 720),
    "soak": (soak, 320, 180),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("--method")
    parser.add_argument("--amount", type=int, help="seconds, rounds or frames")
    parser.add_argument("--video", help="what the camera shows; the demo scene by default")
    arguments = parser.parse_args()
    trial, width, height = TRIALS[arguments.trial]
    amount = {"amount": arguments.amount} if arguments.amount else {}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        subject = camera_clip(Path(folder, "camera.mp4"), width, height, arguments.video, 4 * FPS)
        if trial not in (soak, stop):
            subject = stack.enter_context(RtspServer(folder, subject))
            subject.start()
        print(json.dumps(trial(subject, arguments.method, **amount)))


if __name__ == "__main__":
    main()
