"""Settles each analysis's settings. Flags beat TOML, which beats the sheet, which beats an earlier result."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import pandas as pd

from bayesbatch.api.request import Request
from bayesbatch.api.sources import Sources
from bayesbatch.core import setting_values
from bayesbatch.core.issues import Code, Issue, refusal
from bayesbatch.core.settings import FILE_SETTINGS, NOT_CARRIED_OVER, SETTINGS, Medium, Settings
from bayesbatch.core.wording import canonical, quoted, suggestion
from bayesbatch.readers.entries import Entry, mapping_entries, sheet_entries, toml_entries

_SHEET_NAMES = "summary results charts levels prior_fit issues reconciliation priors guide run backtest history all"


class Strength(IntEnum):
    PREVIOUS = 0
    SHEET = 1
    TOML = 2
    DIRECT = 3


Rank = tuple[Strength, bool]
"""A setting's source, and whether it was given for one analysis rather than for all."""


@dataclass(frozen=True)
class Plan:
    """An analysis's settings, and how strongly each was given."""

    settings: Settings
    ranks: dict[str, Rank]


def configure(request: Request, sources: Sources, issues: list[Issue]) -> list[Plan]:
    """A plan for each analysis. A setting that cannot be used is added to `issues`, and left at its default."""
    place = (lambda name: f"--{name.replace('_', '-')}") if request.medium == "flag" else str
    layers = {
        Strength.SHEET: _sheet_layer(sources, issues),
        Strength.TOML: _known(toml_entries(request.config), issues) if request.config else [],
        Strength.DIRECT: _known(mapping_entries(request.settings, request.folder, place), issues),
    }
    medium: Medium = "toml" if request.config else "sheet" if layers[Strength.SHEET] else request.medium
    names = {canonical(entry.analysis): entry.analysis for layer in reversed(layers.values()) for entry in layer}
    order = dict.fromkeys(canonical(entry.analysis) for layer in layers.values() for entry in layer if entry.analysis)
    analyses = [names[key] for key in order]
    if previous := _plan("", layers, sources, medium, []).settings.previous:
        carried = {canonical(name): name for name in sources.stored(previous).record.analyses if name}
        analyses = list((carried | {canonical(name): name for name in analyses}).values())
    plans = []
    for name in analyses or [""]:
        _check_name(name)
        inherited = _carried_over(_plan(name, layers, sources, medium, []).settings, sources)
        plans.append(_plan(name, {Strength.PREVIOUS: inherited, **layers}, sources, medium, issues))
    return plans


def _known(entries: Sequence[Entry], issues: list[Issue]) -> list[Entry]:
    """The entries that give a value to a real setting, under its own name."""
    known: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        name, where = canonical(entry.name), entry.name_where or entry.where
        if name not in SETTINGS:
            found = f"There is no setting {quoted(entry.name)}" if name else "This row has a value but no setting"
            issues.append(Issue(Code.UNKNOWN_SETTING, where, f"{found}.{suggestion(name, SETTINGS)}"))
        elif first := known.get((entry.analysis, name)):
            issues.append(Issue(Code.CONFLICTING_SETTINGS, where, f"{name} is also set at {first.where}. Keep one."))
        elif isinstance(entry.value, pd.DataFrame) or setting_values.text(entry.value):
            known[entry.analysis, name] = replace(entry, name=name)
    return list(known.values())


def _sheet_layer(sources: Sources, issues: list[Issue]) -> list[Entry]:
    """Workbooks that are combined must agree, or one of them would be read under another's convention."""
    agreed: dict[tuple[str, str], Entry] = {}
    for file, book in sources.workbooks:
        for entry in _known(sheet_entries(book, file.path.parent, name_file=sources.several), issues):
            first = agreed.setdefault((canonical(entry.analysis), entry.name), entry)
            if _meaning(first) != _meaning(entry):
                message = (
                    f"{entry.name} is {quoted(str(entry.value))} here, but {quoted(str(first.value))} at "
                    f"{first.where}. Workbooks that are combined must agree."
                )
                issues.append(Issue(Code.CONFLICTING_SETTINGS, entry.where, message))
    return list(agreed.values())


def _meaning(entry: Entry) -> str:
    """A value in a form that does not depend on how it was typed."""
    value = entry.value
    with suppress(ValueError):
        value = SETTINGS[entry.name].parse(value)
    return canonical(setting_values.text(value)).replace("_", "")


def _carried_over(settings: Settings, sources: Sources) -> list[Entry]:
    if not settings.previous:
        return []
    stored = sources.stored(settings.previous)
    given = stored.record.analyses[stored.require(settings.analysis)].given
    if isinstance(ahead := setting_values.exposure_or_table(given.get("next_exposure")), str) and ahead != "last":
        given.pop("next_exposure", None)
    folder, name = stored.file.path.parent, stored.file.path.name
    return [Entry(key, value, f"{name}: {key}", folder) for key, value in given.items() if key not in NOT_CARRIED_OVER]


def _plan(
    analysis: str, layers: dict[Strength, list[Entry]], sources: Sources, medium: Medium, issues: list[Issue]
) -> Plan:
    ranked = [
        ((strength, bool(entry.analysis)), entry)
        for strength, layer in layers.items()
        for entry in layer
        if canonical(entry.analysis) in ("", canonical(analysis))
    ]
    winners = {entry.name: (rank, entry) for rank, entry in sorted(ranked, key=lambda each: each[0])}
    values = {}
    for name, (_, entry) in winners.items():
        try:
            values[name] = _value(entry, sources)
        except ValueError as error:
            message = f"{name} is {quoted(setting_values.text(entry.value))}, but it must be {error}."
            issues.append(Issue(Code.BAD_SETTING, entry.where, message))
    origins = {name: winners[name][1].where for name in values}
    settings = Settings(**values, analysis=analysis, origins=origins, medium=medium)  # type: ignore[arg-type]
    return Plan(settings, {name: winners[name][0] for name in values})


def _value(entry: Entry, sources: Sources) -> object:
    """A setting's value. One that names a file becomes the file's whole path."""
    takes_table = entry.name in ("prior_table", "next_exposure")
    if isinstance(entry.value, pd.DataFrame):
        if not takes_table:
            raise ValueError("text or a number")
        return sources.keep_frame(entry.value)
    value = SETTINGS[entry.name].parse(entry.value)
    if entry.name not in FILE_SETTINGS or not isinstance(value, str):
        return value
    if canonical(value) == "none" or (entry.name, canonical(value)) == ("compare_with", "previous"):
        return ""
    if (entry.name, value) == ("next_exposure", "last") or (takes_table and sources.has_sheet(value)):
        return value
    if takes_table and not Path(value).suffix and not (entry.folder / value).exists():
        sheets = [name for _, book in sources.workbooks for name in book.names]
        raise ValueError(
            f"the name of a sheet or a file, and there is no such one.{suggestion(value, sheets)}".rstrip(".")
        )
    return str((entry.folder / Path(value).expanduser()).absolute())


def _check_name(name: str) -> None:
    if name and (not re.fullmatch(r"\w[\w -]{0,30}", name) or canonical(name) in _SHEET_NAMES.split()):
        message = (
            "An analysis's name becomes the name of its sheet. Use up to 31 letters, digits and spaces, "
            "and not the name of another sheet of the result, such as Summary."
        )
        raise refusal(Code.BAD_SETTING, f"analysis {quoted(name)}", message)
