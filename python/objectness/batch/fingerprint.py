"""What a batch folder was made with, so that resuming never mixes two kinds of result."""

import hashlib
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from objectness import _core
from objectness._support.core_options import to_json
from objectness.proposing.processor import is_tracked
from objectness.proposing.proposer import Proposer

# A version 1 part names no model, only a hash of everything. This is the `ranked` model of its release.
_FIRST_RANKED_MODEL = "a702afb111a8a50fdf161f5358fd7495c5aafa17df8982e33bb4b20d1ff132c3"
_FIRST_FILTERS = dict.fromkeys(["max_size", "min_aspect", "max_aspect", "max_overlap"])


class Fingerprint(NamedTuple):
    settings: str
    """A hash of all that decides the boxes but the model, however it was spelt."""
    model: str
    """A hash of its contents, wherever it lies."""
    in_version_1: frozenset[str]
    """What a version 1 part with these settings and this model may say."""
    in_version_1_with_its_model: frozenset[str]

    @staticmethod
    def of(proposer: Proposer, given: Mapping[str, Any], temporal: bool | None) -> "Fingerprint":
        """`given` are the proposer's arguments, as the user spelt them."""
        tracked, model = is_tracked(temporal, proposer.method), _hash(proposer.model.content)
        return Fingerprint(
            _hash(f"{proposer.engine.summary()} {tracked}".encode()),
            model,
            *(_version_1_hashes(proposer, given, tracked, each) for each in (model, _FIRST_RANKED_MODEL)),
        )


def _version_1_hashes(
    proposer: Proposer, given: Mapping[str, Any], tracked: bool, model: str
) -> frozenset[str]:
    """Version 1 hashed the settings as they were spelt, so each likely spelling is tried."""
    filters = {"top_k": proposer.top_k, "min_score": 0, "min_size": 0, **_FIRST_FILTERS, "ignore": ()}
    options = {
        name: v for name, v in given.items() if name not in (*filters, "method", "threads", "size", "model")
    }
    spelt = {name: given.get(name, default) for name, default in filters.items()}
    # The command line makes every bound a float, and a default can be written out or left out.
    respelt = [
        {to_json({name: v})[1:-1] for v in (value, *_respellings(name, value))}
        for name, value in spelt.items()
    ]
    sizes = {proposer.size, None} if proposer.size == _core.DEFAULT_SIZE else {proposer.size}
    temporals = {tracked, None} if tracked == is_tracked(None, proposer.method) else {tracked}
    hashes = set()
    for size, temporal, entries in itertools.product(sizes, temporals, itertools.product(*respelt)):
        state = {"_filters": f"{{{','.join(entries)}}}", "_model": model, "_options": to_json(options)}
        fields = state | {"method": proposer.method, "size": size, "threads": 1, "top_k": proposer.top_k}
        hashes.add(_hash(repr((sorted(fields.items()), temporal)).encode()))
    return frozenset(hashes)


def _respellings(name: str, value: Any) -> list[Any]:
    whole = name != "top_k" and isinstance(value, int | float) and float(value).is_integer()
    return [int(value), float(value)] if whole else []


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
