"""Settings that are declared once, as fields, for Python, the command line and pipeline files alike."""

import copy
import functools
import math
import types
import typing
from typing import Annotated, Any, NamedTuple

from msgspec import NODEFAULT, Meta, Struct, structs

from objectness._support import checks


class Declared(NamedTuple):
    """One setting, as `Annotated[type, Meta(description=...)] = default` declares it."""

    name: str
    kind: Any
    """Without None."""
    default: Any
    meta: Meta

    @staticmethod
    def of(name: str, annotation: Any, default: Any) -> "Declared":
        meta = Meta()
        while (origin := typing.get_origin(annotation)) in (Annotated, typing.Union, types.UnionType):
            annotation, *rest = typing.get_args(annotation)
            meta = _merged(meta, rest[0]) if origin is Annotated else meta
        return Declared(name, annotation, default, meta)

    def checked(self, value: object) -> object:
        """The value as its plain type. A refusal names the setting and what it takes."""
        name, kind, meta = self.name, self.kind, self.meta
        if value is None and (self.default is None or kind is bool or self.default in ({}, [])):
            return copy.copy(self.default)
        if kind is bool:
            checks.check_flags(**{name: value})
            return bool(value)
        if kind is int:
            return checks.whole_number(name, value, int(meta.le or 2**31 - 1), int(meta.ge or 0))
        if kind is float and meta.gt is not None:
            return checks.positive_number(name, value, meta.le or math.inf)
        if kind is float:
            return checks.number(name, value, meta.ge or 0, meta.le or math.inf)
        if kind is str:
            return checks.path_text(name, value, "text")
        if typing.get_origin(kind) is list and self.default == []:
            return checks.listed(name, value)
        return checks.named_values(name, value) if typing.get_origin(kind) is dict else value


def _merged(outer: Meta, inner: Meta) -> Meta:
    """An optional setting has its description outside the union, and its bounds inside."""
    names = ("gt", "ge", "le", "title", "description")
    given = {
        name: getattr(meta, name)
        for meta in (inner, outer)
        for name in names
        if getattr(meta, name) is not None
    }
    return Meta(**given)


class Options(Struct, forbid_unknown_fields=True, kw_only=True):
    """Checks its fields however it is made. One with a description is a flag of the command line too."""

    def __post_init__(self) -> None:
        for setting in declared(type(self)):
            setattr(self, setting.name, setting.checked(getattr(self, setting.name)))


@functools.cache
def declared(options: type[Options]) -> list[Declared]:
    return [
        Declared.of(f.name, f.type, f.default if f.default_factory is NODEFAULT else f.default_factory())
        for f in structs.fields(options)
    ]


Text = Annotated[str, Meta(min_length=1)]
Keys = Annotated[str, Meta(min_length=1, description="This end's folder from `objectness keys`.")]
Insecure = Annotated[bool, Meta(description="Be reachable from other machines without keys.")]
