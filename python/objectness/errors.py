"""The error that bad input raises, and the one-line message for a missing extra."""

import importlib.util


class ObjectnessError(Exception):
    """Something that input, a setting or the surroundings caused. The message names the cause."""


def require_extra(extra: str, *modules: str) -> None:
    """Says what to install unless all `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ObjectnessError(
                f"this needs {module}: run `pip install '.[{extra}]'` in the objectness source folder"
            )
