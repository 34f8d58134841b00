"""Reading pipeline files. docs/running/pipeline-files.md describes them."""

import difflib
import glob
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from objectness._support.files import read_text
from objectness._support.redaction import URL, redact
from objectness.bus.options import PublishOptions
from objectness.errors import ObjectnessError
from objectness.pipeline.assembly import source_names
from objectness.pipeline.feed import check_zones
from objectness.pipeline.settings import MetricsOptions, Settings, SourceSettings
from objectness.proposing.proposer import Proposer
from objectness.sinks.options import OutputOptions

VERSION = 1
MAX_FILE_BYTES = 1 << 20
VARIABLE = re.compile(r"\$\$(?=\{)|\$\{(\w+)\}")
TABLES: dict[str, type[msgspec.Struct]] = {
    "": Settings,
    "source": SourceSettings,
    "output": OutputOptions,
    "publish": PublishOptions,
    "metrics": MetricsOptions,
}


def read_settings(path: str | os.PathLike[str]) -> Settings:
    """A pipeline file, checked, with variables filled in and paths taken from the file's own folder."""
    text = read_text(path, MAX_FILE_BYTES)
    try:
        tables = _parse(text)
        if isinstance(version := tables.get("version"), int) and version != VERSION:
            raise ObjectnessError(f"it has version {version}, and this release reads version {VERSION}")
        settings = msgspec.convert(_expanded(tables, ""), Settings)
        _anchor_paths(settings, Path(path).parent)
        _check(settings)
    except msgspec.ValidationError as error:
        why = _explain(str(error))
    except RecursionError:
        why = "it is nested too deeply"
    except ObjectnessError as error:
        why = str(error)
    else:
        return settings
    raise ObjectnessError(f"{redact(os.fspath(path))}: {why}")


def _parse(text: str) -> dict[str, Any]:
    try:
        tables: dict[str, Any] = msgspec.toml.decode(text)
    except (msgspec.DecodeError, ValueError) as error:
        raise ObjectnessError(f"it is not valid TOML: {error}") from None
    return tables


def _expanded(value: Any, place: str) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, f"{place}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    def fill(match: re.Match[str]) -> str:
        if match[1] is None:
            return "$"
        if match[1] not in os.environ:
            raise ObjectnessError(f"{_place(place)}: the environment variable {match[1]} is not set")
        before, after = value[: match.start()], value[match.end() :]
        # A password may hold any character, and must not change what the URL means.
        in_credentials = re.fullmatch(r"[^/]+://[^/]*", before) and re.match(r"[^/]*@", after)
        in_query = URL.fullmatch(before) and re.search(r"\?.*=[^&]*$", before)
        text = os.environ[match[1]]
        return quote(os.fsencode(text), safe="") if in_credentials or in_query else text

    return VARIABLE.sub(fill, value)


def _anchor_paths(settings: Settings, folder: Path) -> None:
    def anchored(path: str, start: Path | str = folder) -> str:
        return path if path == "-" or URL.fullmatch(path) else str(Path(start, os.path.expanduser(path)))  # noqa: PTH111

    for source in settings.sources:
        # A location may be a camera's number or, with a format, a device's name.
        if os.path.exists(anchored(source.location)):  # noqa: PTH110
            source.location = anchored(source.location)
        elif source.format is None and not source.location.isdecimal():
            is_glob = glob.has_magic(source.location)
            source.location = anchored(source.location, glob.escape(str(folder)) if is_glob else folder)
        source.classifier, source.classes = (
            path and anchored(path) for path in (source.classifier, source.classes)
        )
        for place, step in enumerate(source.steps):
            table = step if isinstance(step, dict) else {"call": step}
            if isinstance(call := table.get("call"), str) and ".py:" in call:
                source.steps[place] = table | {"call": anchored(call)}
    for output in settings.outputs:
        output.path = anchored(output.path)
    for party in (*settings.sources, settings.publish):
        if party is not None and party.keys is not None:
            party.keys = anchored(party.keys)
    for options in (settings.proposer, *(source.proposer for source in settings.sources)):
        if isinstance(options.get("model"), str):
            options["model"] = anchored(options["model"])


def _check(settings: Settings) -> None:
    source_names(settings.sources)
    tables = {"[proposer]": settings.proposer}
    for number, source in enumerate(settings.sources, 1):
        if "threads" in source.proposer:
            raise ObjectnessError(f"[[source]] {number}: `threads` belongs in [proposer], for all sources")
        try:
            check_zones(source)
        except ObjectnessError as error:
            raise ObjectnessError(f"[[source]] {number}: {error}") from None
        if source.proposer:
            tables[f"[[source]] {number}, proposer"] = settings.proposer | source.proposer
    for place, options in tables.items():
        try:
            Proposer(**options)
        except ObjectnessError as error:
            raise ObjectnessError(f"{place}: {error}") from None


def _explain(message: str) -> str:
    """Turns "Object contains unknown field `nme` - at `$.source[1]`" into the file's own terms."""
    what, _, path = message.partition(" - at `$")
    path = path.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", what, re.DOTALL):
        table = TABLES[re.sub(r"\W|\d", "", path)]
        keys = [field.encode_name for field in msgspec.structs.fields(table)]
        close = difflib.get_close_matches(unknown[1].lower(), keys, 1)
        advice = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(keys)}"
        what = f"unknown key {redact(unknown[1])!r:.60}; {advice}"
    if path in (".source", ".output") and "`array`" in what:
        return f"write [[{path[1:]}]], in double brackets, above each {path[1:]}"
    what = what.replace("Object missing required field", "missing the key").replace(" | null", "")
    what = what.replace("`object`", "a table").replace("Expected", "expected")
    return f"{_place(path)}: {what}" if path else what


def _place(path: str) -> str:
    """`.source[1].name` as `[[source]] 2, name`."""
    parts = re.fullmatch(r"\.([^.[]*)(?:\[(\d+)\])?\.?(.*)", path, re.DOTALL)
    assert parts is not None
    table, index, key = parts.groups()
    place = f"[[{table}]] {int(index) + 1}" if index else f"[{table}]" if key else table
    return f"{place}, {key}" if key else place
