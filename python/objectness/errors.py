"""The error that bad input raises, and the one-line message for a missing extra."""

import importlib.util
import re

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
"""What breaks a line, steers a terminal or cannot be written as UTF-8."""


class ObjectnessError(Exception):
    """Something that input, a setting or the surroundings caused. The message names the cause."""

    def __init__(self, message: object) -> None:
        super().__init__(one_line(str(message)))


def one_line(text: str) -> str:
    """Escapes the control characters that a file's name or another program's message can hold."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def require_extra(extra: str, *modules: str) -> None:
    """Says what to install unless all `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ObjectnessError(
                f"this needs {module}: run `pip install '.[{extra}]'` in the objectness source folder"
            )
