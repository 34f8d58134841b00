"""All of a run's outputs, checked, opened and closed together."""

import contextlib
import os
from collections.abc import Sequence

from msgspec import structs

from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.sinks.options import OutputOptions
from objectness.sinks.output import Output


class Outputs:
    """Building it only checks. `sources` are the names to come, if known; `inputs` must survive."""

    def __init__(
        self,
        options: Sequence[OutputOptions],
        *,
        sources: Sequence[str] = (),
        inputs: Sequence[str] = (),
        has_pixels: bool = True,
    ) -> None:
        seen = set()
        for each in options:
            # Two sinks on one file would write over each other.
            if (real := os.path.realpath(each.path)) in seen:
                raise ObjectnessError(f"{each.path} is given as an output twice")
            seen.add(real)
        self._outputs = [
            Output(**structs.asdict(each), sources=sources, inputs=inputs, has_pixels=has_pixels)
            for each in options
        ]

    def __enter__(self) -> "Outputs":
        """Makes the files now, so that a path that cannot be written fails before any work is done."""
        with contextlib.ExitStack() as on_failure:
            for output in self._outputs:
                on_failure.enter_context(output)
            on_failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for output in self._outputs:
                closing.callback(output.close)

    def write(self, frame: Frame) -> None:
        for output in self._outputs:
            output.write(frame)

    def finish(self, source: str) -> None:
        """Closes the files that hold this source alone."""
        for output in self._outputs:
            output.finish(source)
