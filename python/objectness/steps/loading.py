"""Steps as the command line and pipeline files name them."""

import functools
import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from objectness.errors import ObjectnessError
from objectness.sources import SourceOptions
from objectness.steps.chain import Step
from objectness.steps.classifier import Classifier


def steps_of(options: SourceOptions) -> list[Step]:
    """One source's own: a class is built anew for each. The classifier comes first, so that steps see its
    labels."""
    if options.classes and not options.classifier:
        raise ObjectnessError("classes are the names for a classifier: give one")
    naming: list[Step] = [Classifier(options.classifier, options.classes)] if options.classifier else []
    return naming + [_load(each) for each in options.steps]


def _load(given: Any) -> Step:
    arguments = dict(given) if isinstance(given, Mapping) else {"call": given}
    step = name = arguments.pop("call", None)
    try:
        step = _find(name) if isinstance(name, str) else step
        if isinstance(step, type):
            step = step(**arguments)
        elif arguments and callable(step):
            step = functools.partial(step, **arguments)
    except ObjectnessError:
        raise
    except Exception as error:
        raise ObjectnessError(f"cannot load the step {name}: {type(error).__name__}: {error}") from error
    if not callable(step):
        kinds = "a callable, module:name, file.py:name, or a table with one of those as `call`"
        raise ObjectnessError(f"a step is {kinds}, not {name!r:.60}")
    return step  # type: ignore[no-any-return]


def _find(name: str) -> Any:
    file, _, inside = name.rpartition(":")
    return (
        getattr(_module_at(Path(file).resolve()), inside)
        if file.endswith(".py")
        else pkgutil.resolve_name(name)
    )


@functools.cache
def _module_at(path: Path) -> ModuleType:
    # A name of its own, so that a user's steps.py or json.py hides no installed module.
    spec = importlib.util.spec_from_file_location(f"objectness_step_{len(sys.modules)}_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
