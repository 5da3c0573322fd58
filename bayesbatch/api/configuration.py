"""Settles each analysis's settings. Flags beat `config`, which beats the sheet, which beats an earlier result."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import Any

from bayesbatch.api.request import Request
from bayesbatch.api.sources import Sources
from bayesbatch.core import setting_values
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.settings import FILE_SETTINGS, NOT_CARRIED_OVER, PERIOD_NAMES, SETTINGS, Medium, Settings
from bayesbatch.core.wording import canonical, quoted, suggestion
from bayesbatch.readers.entries import Entry, mapping_entries, sheet_entries, toml_entries
from bayesbatch.readers.files import WORKBOOK_SUFFIXES, InputFile
from bayesbatch.readers.stored import StoredResult

_SHEET_NAMES = (
    "summary results charts check levels relativities periods prior_fit issues reconciliation priors guide run "
    "backtest history all"
)


class Strength(IntEnum):
    """The sources of settings, weakest first."""

    PREVIOUS = 0
    SHEET = 1
    CONFIG = 2
    DIRECT = 3


Rank = tuple[Strength, bool]
"""A setting's source, and whether it was given for one analysis rather than for all."""


@dataclass(frozen=True)
class RankedSettings:
    """An analysis's settings, and how strongly each was given."""

    settings: Settings
    ranks: dict[str, Rank]


def configure(request: Request, sources: Sources, issues: list[Issue]) -> list[RankedSettings]:
    """The settings of each analysis. One that cannot be used is added to `issues`, and left at its default."""
    place = (lambda name: f"--{name.replace('_', '-')}") if request.medium == "flag" else str
    sheets = [sheet_entries(book, file.path.parent, name_file=sources.several) for file, book in sources.workbooks]
    config, config_medium = _config_entries(request.config, sources) if request.config else ([], None)
    direct = mapping_entries(request.settings, request.folder, place)
    layers = {
        Strength.SHEET: _merged_sheets([_recognised(sheet, issues) for sheet in sheets], issues),
        Strength.CONFIG: _recognised(config, issues),
        Strength.DIRECT: _recognised(direct, issues),
    }
    medium = config_medium or ("sheet" if any(sheets) else request.medium)
    named = [entry.analysis for entry in chain(*sheets, config, direct) if entry.analysis]
    if previous := _strongest("", layers, sources, medium, []).settings.previous:
        named = [*filter(None, sources.stored(previous).record.analyses), *named]
    spellings = {canonical(name): name for name in reversed(named)}
    analyses = [spellings[key] for key in dict.fromkeys(map(canonical, named))]
    configured = []
    for name in analyses or [""]:
        _check_name(name)
        inherited = _carried_over(_strongest(name, layers, sources, medium, []).settings, sources, issues)
        configured.append(_strongest(name, {Strength.PREVIOUS: inherited, **layers}, sources, medium, issues))
    return configured


def _config_entries(path: Path, sources: Sources) -> tuple[list[Entry], Medium | None]:
    """The settings in a TOML file, a workbook's Settings sheet or a result, and where a user would edit them."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return toml_entries(path), "toml"
    file = InputFile(path)
    book = file.workbook
    medium: Medium | None = None
    if book and (entries := sheet_entries(book, path.parent, name_file=True)):
        medium = "sheet"
    elif book and book.find("Run"):
        entries = [
            Entry(name, value, f"{path.name}: {name}", path.parent, analysis)
            for analysis, record in StoredResult(file).record.analyses.items()
            for name, value in {"family": None, **record.given}.items()
            if name not in NOT_CARRIED_OVER or (name == "sheet" and sources.has_sheet(str(value)))
        ]
    else:
        message = "This workbook holds no settings. Give a TOML file, a result, or a workbook with a Settings sheet."
        raise refusal(Code.NO_SUCH_SHEET, path.name, message)
    if book.find("Priors") and not any(canonical(each.name) == "prior_table" and each.value for each in entries):
        entries.append(Entry("prior_table", "Priors", f"[{path.name}]Priors", path.parent))
    return [replace(entry, workbook=file) for entry in entries], medium


def _recognised(entries: Sequence[Entry], issues: list[Issue]) -> list[Entry]:
    """The entries that are not blank, with their names in standard form. Unknown and repeated names are errors."""
    known: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        name, where = canonical(entry.name), entry.name_where or entry.where
        is_blank = not _has_frame(entry.value) and not setting_values.text(entry.value)
        if is_blank and (name in SETTINGS or entry.name_where):
            continue  # On a sheet, a row with no value may be a heading.
        if name not in SETTINGS:
            found = f"There is no setting {quoted(entry.name)}" if name else "This row has a value but no setting"
            issues.append(Issue(Code.UNKNOWN_SETTING, where, f"{found}.{suggestion(name, SETTINGS)}"))
        elif first := known.get((entry.analysis, name)):
            issues.append(Issue(Code.CONFLICTING_SETTINGS, where, f"{name} is also set at {first.where}. Keep one."))
        else:
            known[entry.analysis, name] = replace(entry, name=name)
    return list(known.values())


def _merged_sheets(sheets: Sequence[list[Entry]], issues: list[Issue]) -> list[Entry]:
    """The entries of all Settings sheets. They must agree, or one workbook would be read under another's convention."""
    agreed: dict[tuple[str, str], Entry] = {}
    for sheet in sheets:
        for entry in sheet:
            first = agreed.setdefault((canonical(entry.analysis), entry.name), entry)
            if _normalised(first) != _normalised(entry):
                message = (
                    f"{entry.name} is {quoted(str(entry.value))} here, but {quoted(str(first.value))} at "
                    f"{first.where}. Workbooks that are combined must agree."
                )
                issues.append(Issue(Code.CONFLICTING_SETTINGS, entry.where, message))
    return list(agreed.values())


def _normalised(entry: Entry) -> str:
    """A value in a form that does not depend on how it was typed."""
    value = entry.value
    with suppress(ValueError):
        value = SETTINGS[entry.name].parse(value)
    typed = setting_values.text(value)
    is_formula = entry.name == "where" or "[" in typed  # In a formula, a minus sign is not a way to spell a space.
    return "".join(typed.casefold().split()) if is_formula else canonical(typed).replace("_", "")


def _carried_over(settings: Settings, sources: Sources, issues: list[Issue]) -> list[Entry]:
    """The settings that were given to the run which wrote `previous`, less those that described its own files."""
    if not settings.previous:
        return []
    stored = sources.stored(settings.previous)
    record = stored.record.analyses[stored.require(settings.analysis)]
    given = record.given
    # Periods that were found by their cells, or in the names of files, cannot be found again from one new period.
    period = record.settings.get("period", "none")
    if period not in ("none", "in the headers") and not any(word in canonical(period) for word in PERIOD_NAMES):
        given["period"] = period
    folder, name = stored.file.path.parent, stored.file.path.name
    ahead = setting_values.exposure_or_table(given.get("next_exposure", "last"))
    if isinstance(ahead, str) and ahead != "last" and not (sources.has_sheet(ahead) or _exists(folder / ahead)):
        del given["next_exposure"]
        if "next_exposure" not in settings.origins:
            message = f"The table of next exposure, {ahead}, is not there now, so nothing is predicted."
            issues.append(warning(Code.NEXT_EXPOSURE, f"{name}: next_exposure", message))
    return [Entry(key, value, f"{name}: {key}", folder) for key, value in given.items() if key not in NOT_CARRIED_OVER]


def _strongest(
    analysis: str, layers: dict[Strength, list[Entry]], sources: Sources, medium: Medium, issues: list[Issue]
) -> RankedSettings:
    """One analysis's settings, each taken from the strongest entry that gives it."""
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
            typed = "a data frame" if _has_frame(entry.value) else quoted(setting_values.text(entry.value))
            message = f"{name} is {typed}, but it must be {error}."
            issues.append(Issue(Code.BAD_SETTING, entry.where, message))
    origins = {name: winners[name][1].where for name in values}
    settings = Settings(**values, analysis=analysis, origins=origins, medium=medium)  # type: ignore[arg-type]
    return RankedSettings(settings, {name: winners[name][0] for name in values})


def _value(entry: Entry, sources: Sources) -> object:
    """A setting's value. A file becomes its whole path, and a data frame the name under which `sources` keeps it."""
    takes_table = entry.name in ("prior_table", "next_exposure")
    if entry.name == "lookup":
        tables = _items(entry.value) if _has_frame(entry.value) else setting_values.names(entry.value)
        return tuple(_table(each, entry, sources) for each in tables)
    if _has_frame(entry.value):
        if not takes_table or isinstance(entry.value, list | tuple):
            raise ValueError("text or a number")
        return _table(entry.value, entry, sources)
    value = SETTINGS[entry.name].parse(entry.value)
    is_last = (entry.name, value) == ("next_exposure", "last")
    if entry.name not in FILE_SETTINGS or not isinstance(value, str) or is_last:
        return value
    if canonical(value) == "none" or (entry.name, canonical(value)) == ("compare_with", "previous"):
        return ""
    return _table(value, entry, sources) if takes_table else _whole_path(value, entry)


def _table(value: Any, entry: Entry, sources: Sources) -> str:
    """The name by which `sources` finds a table. A sheet of the `config` workbook is `its path/the sheet`."""
    if _has_frame(value):
        return sources.keep_frame(value)
    name, config = setting_values.text(value), entry.workbook
    if config and config.workbook and (sheet := config.workbook.find(name)):
        return str(config.path.absolute() / sheet)
    if sources.has_sheet(name):
        return name
    path = Path(_whole_path(name, entry))
    if not path.suffix and not _exists(path):
        sheets = [sheet for _, book in sources.workbooks for sheet in book.names]
        hint = suggestion(name, sheets)
        raise ValueError(f"the name of a sheet or a file, and there is no {quoted(name)}.{hint}".rstrip("."))
    return str(path)


def _exists(table: Path) -> bool:
    """Whether a table's file is there, or the workbook of which it is a sheet."""
    return table.exists() or table.parent.is_file()


def _whole_path(name: str, entry: Entry) -> str:
    return str((entry.folder / Path(name).expanduser()).absolute())


def _items(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _has_frame(value: object) -> bool:
    """Whether a value is a table in memory, such as a pandas or Polars frame, or a list that holds one."""
    return any(hasattr(each, "__arrow_c_stream__") for each in _items(value))


def _check_name(name: str) -> None:
    too_long = len(name.encode("utf-16-le", "replace")) > 2 * 31  # Excel counts UTF-16 units.
    if name and (too_long or not re.fullmatch(r"\w[\w -]*", name) or canonical(name) in _SHEET_NAMES.split()):
        message = (
            "An analysis's name becomes the name of its sheet. Use up to 31 letters, digits and spaces, "
            "and not the name of another sheet of the result, such as Summary."
        )
        raise refusal(Code.BAD_SETTING, f"analysis {quoted(name)}", message)
