"""All of a run's outputs, checked and closed together."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence

from msgspec import structs

from objectness._support.checks import StrPath
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.results.health import Consumer
from objectness.sinks.options import OutputOptions
from objectness.sinks.output import Output


class Outputs:
    """Building it only checks. The arguments are those of `Output`."""

    def __init__(
        self,
        options: Sequence[OutputOptions],
        *,
        sources: Collection[str] | Mapping[str, bool | None] = (),
        inputs: Sequence[StrPath | int] = (),
        has_pixels: bool = True,
    ) -> None:
        self._outputs = [
            Output(
                **structs.asdict(each), sources=sources, inputs=inputs, has_pixels=has_pixels, isolated=True
            )
            for each in options
        ]
        seen = set()
        for path in (path for output in self._outputs for path in output.targets or [output.path]):
            # Two sinks on one file would write over each other.
            if (real := os.path.realpath(path)) in seen:
                raise ObjectnessError(f"{path} is given as an output twice")
            seen.add(real)

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with contextlib.ExitStack() as closing:
            for output in self._outputs:
                if kind is None:
                    closing.enter_context(output)
                else:
                    closing.callback(output.close, hurried=True)

    def write(self, frame: Frame) -> None:
        for output in self._outputs:
            output.write(frame)

    def check_any_works(self) -> None:
        """Raises if live frames go nowhere."""
        failures = [output.failure for output in self._outputs]
        if failures and all(failures) and failures[0]:
            raise failures[0]

    def health(self, source: str) -> list[Consumer]:
        return [consumer for output in self._outputs if (consumer := output.health(source))]

    def finish(self, source: str) -> None:
        """Closes the files that hold this source alone."""
        with contextlib.ExitStack() as finishing:
            for output in self._outputs:
                finishing.callback(output.finish, source)
