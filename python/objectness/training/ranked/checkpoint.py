"""A run's state, kept beside its output so that the same command goes on where it was stopped."""

import io
import time
from pathlib import Path
from typing import Any

import torch

from objectness._support.logs import log
from objectness.proposing.model_files import write_model

SECONDS_BETWEEN = 60


class Checkpoint:
    """`fingerprint` tells this run from others, whose files are neither taken nor replaced."""

    def __init__(self, output: Path, fingerprint: str) -> None:
        self.path = output.with_name(f"{output.name}.{fingerprint[:8]}.checkpoint")
        self._due = time.monotonic() + SECONDS_BETWEEN

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def read(self) -> dict[str, Any] | None:
        try:
            state: dict[str, Any] = torch.load(self.path, weights_only=True)
        except FileNotFoundError:
            return None
        except Exception:  # Damage surfaces as any error of the reader.
            log.warning("%s is damaged: starting again", self.path)
            return None
        return state

    def write(self, state: dict[str, Any]) -> None:
        torch.save(state, content := io.BytesIO())
        write_model(self.path, content.getvalue())
        self._due = time.monotonic() + SECONDS_BETWEEN
