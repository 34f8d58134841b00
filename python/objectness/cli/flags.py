"""Flags made from the settings' own declarations, so that names, help and defaults cannot drift.

    @with_flags(proposer=PROPOSER)
    def propose(image: Path, proposer: dict[str, Any]) -> None: ...

The dictionary holds only what the user gave.
"""

import contextlib
import functools
import inspect
import json
import re
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from msgspec import Meta
from typer import Option

from objectness._support.options import Declared, Options, declared
from objectness.bus.options import PublishOptions
from objectness.errors import ObjectnessError
from objectness.proposing.proposer import Proposer
from objectness.sinks.options import WriteOptions
from objectness.sources import SourceOptions

Command = Callable[..., None]


def described(options: type[Options], *names: str) -> list[Declared]:
    """The settings that are flags: all of them, or those named."""
    return [s for s in declared(options) if s.meta.description and (not names or s.name in names)]


METHOD_OPTIONS = Declared("options", dict[str, Any], {}, Meta(description="One of the method's own options."))
PROPOSER = [
    *(
        Declared.of(name, parameter.annotation, parameter.default)
        for name, parameter in inspect.signature(Proposer).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    ),
    METHOD_OPTIONS,
]
SOURCE, PUBLISH, WRITE = described(SourceOptions), described(PublishOptions), described(WriteOptions)
TEMPORAL = described(SourceOptions, "temporal")


def with_flags(**groups: Sequence[Declared]) -> Callable[[Command], Command]:
    """Replaces each of the command's parameters that is named here with a group of flags.

    A setting in two groups is one flag, and one that the command declares itself is left to it.
    """

    def decorate(command: Command) -> Command:
        own = {
            name: p
            for name, p in inspect.signature(command, eval_str=True).parameters.items()
            if name not in groups
        }
        settings = {s.name: s for group in groups.values() for s in group if s.name not in own}

        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in settings}
            given = {
                name: _value(settings[name], v) for name, v in flags.items() if v is not None and v != []
            }
            for name, group in groups.items():
                arguments[name] = {s.name: given[s.name] for s in group if s.name in given}
                arguments[name] |= _literals(arguments[name].pop(METHOD_OPTIONS.name, {}))
            command(**arguments)

        parameters = [*own.values(), *map(_parameter, settings.values())]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


def _flag(setting: Declared) -> str:
    """The flag of a mapping or a list is given once for each entry, so its name is singular."""
    name = setting.name.removesuffix("s") if typing.get_origin(setting.kind) in (dict, list) else setting.name
    return "--" + name.replace("_", "-")


def _parameter(setting: Declared) -> inspect.Parameter:
    kind, flag, text, metavar = setting.kind, _flag(setting), setting.meta.description, setting.meta.title
    if typing.get_origin(kind) is not None:
        kind, text, metavar = list[str], f"{text} Repeatable.", metavar or "NAME=VALUE"
    elif kind is bool:
        flag += f"/--no-{flag[2:]}" if setting.default is None else ""
    elif setting.default is not None:
        text = f"{text}  [default: {setting.default}]"
    annotation = Annotated[kind | None, Option(flag, help=text, metavar=metavar, show_default=False)]  # type: ignore[valid-type]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _value(setting: Declared, given: Any) -> Any:
    if setting.name == "ignore":
        regions = [_points("--ignore", text) for text in given]
        return [(*points[0], *points[1]) if len(points) == 2 else points for points in regions]
    if typing.get_origin(setting.kind) is not dict:
        return given
    if not all("=" in text for text in given):
        raise ObjectnessError(f"{_flag(setting)} takes NAME=VALUE")
    values = dict(text.split("=", 1) for text in given)
    if setting.name != "zones":
        return values
    if len(values) < len(given):
        raise ObjectnessError("two zones have the same name")
    return {name.strip(): _points("--zone", text) for name, text in values.items()}


def _literals(texts: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {name.replace("-", "_"): text for name, text in texts.items()}
    for name, text in values.items():
        with contextlib.suppress(ValueError, RecursionError):
            values[name] = json.loads(text)
    return values


def _points(flag: str, text: str) -> list[tuple[float, float]]:
    """Brackets, spaces and semicolons may set the points apart."""
    with contextlib.suppress(ValueError):
        numbers = [float(part) for part in re.split(r"[][(),;\s]+", text) if part]
        if len(numbers) >= 4:
            return list(zip(numbers[::2], numbers[1::2], strict=True))
    raise ObjectnessError(
        f"{flag} takes four numbers, X0,Y0,X1,Y1, or a polygon's pairs of X and Y, not {text!r:.80}"
    )
