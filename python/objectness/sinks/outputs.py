"""All of a run's outputs, checked and closed together."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import structs

from objectness._support.checks import StrPath
from objectness.errors import ObjectnessError
from objectness.results.frame import Frame
from objectness.results.health import Consumer
from objectness.sinks.options import DRAWN_PROPOSALS, OutputOptions
from objectness.sinks.output import Output, common_failure
from objectness.sinks.service import Service, service_at


class Outputs:
    """Building it only checks. The arguments are those of `Output`.

    Unless the method `finds_objects`, proposals are drawn by default.
    """

    def __init__(
        self,
        options: Sequence[OutputOptions],
        *,
        sources: Collection[str] | Mapping[str, bool | None] = (),
        inputs: Sequence[StrPath | int] = (),
        has_pixels: bool = True,
        finds_objects: bool = True,
    ) -> None:
        self._files: list[Output] = []
        self._services: list[Service] = []
        known = sources if isinstance(sources, Mapping) else dict.fromkeys(sources, False)
        for each in options:
            if service := service_at(each.path, known):
                self._services.append(service)
                continue
            given = structs.asdict(each)
            given["draw"] = (
                DRAWN_PROPOSALS if each.draw is None and not (finds_objects or each.objects) else each.draw
            )
            self._files.append(
                Output(**given, sources=known, inputs=inputs, has_pixels=has_pixels, isolated=True)
            )
        self._outputs: list[Output | Service] = [*self._files, *self._services]
        seen = set()
        for path in (path for output in self._files for path in output.targets or [output.path]):
            # Two sinks on one file would write over each other.
            if (real := os.path.realpath(path)) in seen:
                raise ObjectnessError(f"{path} is given as an output twice")
            seen.add(real)

    def __enter__(self) -> "Outputs":
        with contextlib.ExitStack() as on_failure:
            for service in self._services:
                on_failure.enter_context(service)
            on_failure.pop_all()
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with contextlib.ExitStack() as closing:
            for output in self._outputs:
                if kind is None:
                    closing.push(output)
                else:
                    closing.callback(output.close, hurried=True)

    def write(self, frame: Frame) -> None:
        for output in self._outputs:
            output.write(frame)

    def report(self, status: Mapping[str, Any]) -> None:
        for service in self._services:
            service.report(status)

    def interrupt(self) -> None:
        for service in self._services:
            service.interrupt()

    def check_any_works(self) -> None:
        """Raises if live frames go nowhere."""
        if failure := common_failure([output.failure for output in self._outputs]):
            raise failure

    def health(self, source: str) -> list[Consumer]:
        return [consumer for output in self._outputs if (consumer := output.health(source))]

    def finish(self, source: str) -> None:
        """Closes the files that hold this source alone."""
        with contextlib.ExitStack() as finishing:
            for output in self._outputs:
                finishing.callback(output.finish, source)
