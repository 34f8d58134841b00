"""The options that choose and tune a method, defined once for every command.

    @with_proposer_options
    def propose(image: Path, proposer_options: dict[str, Any]) -> None:
        proposer = objectness.Proposer(**proposer_options)

`proposer_options` holds only what the user gave, so the defaults stay those of `Proposer`.
"""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from objectness.errors import ObjectnessError

MethodOptions = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="One of the method's own options. Repeatable.")
]
OPTIONS: dict[str, Any] = {
    "method": Annotated[str | None, Option(help="ranked (the default), bing, bing-e or regions.")],
    "top_k": Annotated[int | None, Option(help="Most boxes a frame.")],
    "threads": Annotated[int | None, Option(help="Threads to propose on.")],
    "size": Annotated[int | None, Option(help="Longest side to work at; raise it for smaller objects.")],
    "model": Annotated[Path | None, Option(help="A model file from `objectness train`.")],
    "min_score": Annotated[float | None, Option(help="Drop boxes that score lower.")],
    "min_size": Annotated[float | None, Option(help="Drop boxes with a shorter side, in pixels.")],
    "max_size": Annotated[float | None, Option(help="Drop boxes with a longer side, in pixels.")],
    "min_aspect": Annotated[float | None, Option(help="Drop boxes whose width / height is less.")],
    "max_aspect": Annotated[float | None, Option(help="Drop boxes whose width / height is more.")],
    "max_overlap": Annotated[float | None, Option(help="Drop boxes with a greater IoU with a better one.")],
    "ignore": Annotated[
        list[str] | None, Option(metavar="X0,Y0,X1,Y1", help="A region to leave out. Repeatable.")
    ],
    "option": MethodOptions,
}


def with_proposer_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's `proposer_options` parameter with the options above.

    An option that the command declares itself, say `top_k` with another default, is left to it.
    """
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["proposer_options"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in OPTIONS.items()
        if name not in own
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {p.name: value for p in added if (value := arguments.pop(p.name)) not in (None, [])}
        if "ignore" in given:
            given["ignore"] = [_region(text) for text in given["ignore"]]
        given.update(method_options(given.pop("option", [])))
        command(**arguments, proposer_options=given)

    parameters = [*own.values(), *added]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def method_options(texts: list[str]) -> dict[str, Any]:
    pairs = name_value_pairs(texts, "--option")
    return {name.replace("-", "_"): _literal(value) for name, value in pairs.items()}


def name_value_pairs(texts: list[str], flag: str) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise ObjectnessError(f"{flag} takes NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)


def _literal(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _region(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise ObjectnessError(f"--ignore takes four numbers, X0,Y0,X1,Y1, not {text!r}") from None
    return left, top, right, bottom
