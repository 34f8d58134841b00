import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import objectness

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell makes its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As in the tests themselves, a dependency's warning of what it will remove is an error in the commands.
os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning,error::FutureWarning"

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def require():
    """Skips a test that lacks data or a program, except in CI, where every test must run."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
        return present

    return check


@pytest.fixture(scope="session")
def shared(require):
    require(DATA.is_dir(), "the data sets in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def short_clip(tmp_path_factory):
    """Forty small frames of H.264, each showing its own number."""
    from support import write_clip

    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4")


@pytest.fixture
def endpoint():
    """An ipc:// endpoint. Those under `tmp_path` can be too long for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"ipc://{folder}/bus"


@pytest.fixture(params=["scalar", "neon", "dotprod", "avx2", "avx-vnni", "avx512"])
def use_level(request, monkeypatch):
    """A call that lowers the core to each instruction set in turn. One that this processor lacks skips."""

    def use():
        monkeypatch.setenv("OBJECTNESS_SIMD", request.param)
        if objectness.simd_level() != request.param:
            pytest.skip(f"this processor has no {request.param}")

    return use


@pytest.fixture(scope="session")
def backbone(require):
    """The file of a real pretrained network."""
    from huggingface_hub import hf_hub_download

    name, path = "timm/mobilenetv4_conv_small.e2400_r224_in1k", None
    with contextlib.suppress(Exception):
        path = hf_hub_download(name, "model.safetensors")
    return require(path, f"{name} from huggingface.co")


@pytest.fixture
def offline(require):
    """Moves this thread, and what it starts, to a network that has only loopback.

    No switch keeps Chromium from looking for a route to the internet, or ROS from looking for peers.
    """
    require(sys.platform == "linux", "Linux's network namespaces")
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as home:
        require(libc.unshare(CLONE_NEWNET) == 0, "the right to make a network namespace")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0
