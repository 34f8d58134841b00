"""Class-agnostic object proposals for live video, on a CPU."""

from objectness._core import __version__, simd_level
from objectness.errors import ObjectnessError
from objectness.label_maps import superpixels
from objectness.proposals import Proposals
from objectness.proposer import Proposer

__all__ = ["ObjectnessError", "Proposals", "Proposer", "__version__", "simd_level", "superpixels"]
