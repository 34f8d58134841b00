"""CURVE key folders.

Each party has one: its own pair in `own.key_secret`, and in `trusted/` the public keys of the parties
that it talks to. For the end that binds, that is the allow-list.
"""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import zmq.auth
from zmq.utils import z85

from objectness._support.checks import path_text
from objectness._support.redaction import redact
from objectness.errors import ObjectnessError

SERVER = "publisher"


@dataclass(frozen=True)
class Keys:
    public: bytes
    secret: bytes = field(repr=False)
    trusted: frozenset[bytes]


def load_keys(folder: str | os.PathLike[str]) -> Keys:
    folder = path_text("keys", folder)
    own, trusted = Path(folder, "own.key_secret"), Path(folder, "trusted")
    if not os.path.isfile(own):  # noqa: PTH113 (Path.is_file can raise)
        raise ObjectnessError(
            f"{redact(folder)} has no own.key_secret: name a folder that `objectness keys` made"
        )
    public, secret = _read(own)
    if secret is None:
        raise ObjectnessError(f"{own} holds no secret key")
    peers = frozenset(_read(path)[0] for path in trusted.glob("*.key"))
    if not peers:
        raise ObjectnessError(f"{trusted} holds no .key file, so nobody could connect")
    return Keys(public, secret, peers)


def make_keys(folder: Path, clients: Sequence[str]) -> list[Path]:
    """Adds clients to a set of key folders, and returns the folders made. No key is ever replaced."""
    for name in clients:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name == SERVER:
            raise ObjectnessError(f"a client's name is letters, digits and . _ -, and not {SERVER}: {name!r}")
        if (folder / name).exists() or clients.count(name) > 1:
            raise ObjectnessError(f"{folder / name} has keys already")
    server = folder / SERVER
    new = [folder / name for name in ([] if server.exists() else [SERVER]) + list(clients)]
    try:
        for party in new:
            party.mkdir(mode=0o700, parents=True)
            (party / "trusted").mkdir()
            zmq.auth.create_certificates(party, "own")
            (party / "own.key_secret").chmod(0o600)
        for name in clients:
            shutil.copy(folder / name / "own.key", server / "trusted" / f"{name}.key")
            shutil.copy(server / "own.key", folder / name / "trusted" / f"{SERVER}.key")
    except OSError as error:
        raise ObjectnessError(f"cannot make keys in {folder}: {error.strerror}") from None
    return new


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        pair = zmq.auth.load_certificate(path)
        if all(key is None or (len(key) == 40 and z85.decode(key)) for key in pair):
            return pair
    except OSError as error:
        raise ObjectnessError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # Damage surfaces as several kinds of error, which may quote the key.
        pass
    raise ObjectnessError(f"{path} is not a CURVE key file")
