"""A real RTSP server on loopback with a camera behind it, for the live trials and their tests.

Needs `mediamtx` on the PATH. Run as a script, this is the camera: it sends a clip over and over.
"""

import contextlib
import itertools
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import av

from objectness.cli.demo_scene import scene_images

FPS = 30
# Reading needs these, so every trial also shows whether they leak.
USER, PASSWORD = "viewer", "s3cret-Pass"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def silent_server():
    """The URL of a camera that accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"rtsp://127.0.0.1:{listener.getsockname()[1]}/camera"


def camera_clip(path, width, height, video=None, frames=2 * FPS):
    """Encodes `video`, or the demo scene, as cameras do: H.264, no B-frames, a key frame a second."""
    with contextlib.ExitStack() as stack:
        if video is None:
            pictures = (av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in scene_images())
        else:
            pictures = stack.enter_context(av.open(str(video))).decode(video=0)
        output = stack.enter_context(av.open(str(path), "w"))
        options = {"preset": "veryfast", "bf": "0", "g": str(FPS), "sc_threshold": "0"}
        stream = output.add_stream("libx264", FPS, options, width=width, height=height)
        for index, picture in enumerate(itertools.islice(pictures, frames)):
            frame = picture.reformat(width, height, "yuv420p")
            frame.pts, frame.time_base, frame.pict_type = index, 1 / stream.codec_context.framerate, 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


class RtspServer:
    def __init__(self, folder, clip):
        self.port = free_port()
        self.url = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{self.port}/camera?token={PASSWORD}"
        self._clip = clip
        self._server = self._camera = None
        self._config = Path(folder, "mediamtx.yml")
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._config.write_text(json.dumps(settings))

    def __enter__(self):
        address = f"rtsp://127.0.0.1:{self.port}/camera"
        self._camera = subprocess.Popen([sys.executable, __file__, self._clip, address])
        return self

    def __exit__(self, *exception):
        self.kill()
        self._camera.kill()
        self._camera.wait()

    def start(self):
        self._server = subprocess.Popen(["mediamtx", self._config], cwd=self._config.parent)

    def kill(self):
        if self._server is not None:
            self._server.kill()
            self._server.wait()

    def shut_down(self):
        self._server.terminate()
        self._server.wait()

    def freeze(self):
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)


def send_for_ever(clip, address):
    while True:
        options = {"rtsp_transport": "tcp"}
        with (
            contextlib.suppress(av.FFmpegError, OSError),
            av.open(clip) as source,
            av.open(address, "w", "rtsp", options) as output,
        ):
            stream = output.add_stream_from_template(source.streams.video[0])
            packets = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
            started = time.monotonic()
            for index, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
                time.sleep(max(0, started + index / FPS - time.monotonic()))
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.time_base = 1 / source.streams.video[0].guessed_rate
                packet.pts = packet.dts = index
                output.mux(packet)
        time.sleep(0.05)


if __name__ == "__main__":
    send_for_ever(*sys.argv[1:])
