"""Every setting, declared once. Flags, TOML keys, templates, the Run sheet and the reference all read this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from bayesbatch.core import setting_values as values
from bayesbatch.core.issues import Code, InputError, refusal

Topic = Literal[
    "Model", "Columns", "Preparing the table", "Results", "Fitted priors", "Across periods", "Reading the file"
]
Medium = Literal["sheet", "toml", "flag", "keyword"]

CONVENTIONS = {
    "total": "each value is its row's total, and is added as it stands",
    "per_unit": "each value is per unit of exposure, and is multiplied by it",
}


PERIOD_NAMES = ("period", "year", "quarter", "month", "date")
"""The headers by which a period column is found."""


@dataclass(frozen=True)
class Setting:
    """A setting's declaration. `default` is in words for people; `choices` fill a drop-down."""

    topic: Topic
    help: str
    default: str
    parse: Callable[[object], object]
    choices: tuple[str, ...]
    name: str = ""


def _declare(
    topic: Topic,
    help: str,
    value: object = "",
    parse: Callable[[object], object] = values.text,
    *,
    default: str | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    if isinstance(value, bool):
        parse, choices = values.yes_or_no, ("yes", "no")
    words = values.text(value) if default is None else default
    return field(default=value, metadata={"setting": Setting(topic, help, words, parse, choices)})


@dataclass(frozen=True)
class Settings:
    """The settings in force for one analysis. Text that was not given is empty, and a number is None."""

    family: str = _declare("Model", "The likelihood, such as poisson or gamma(shape=2).", default="required")
    convention: str = _declare(
        "Model",
        "total: each value is its row's total (12 claims). per_unit: it is per unit of exposure (0.04 a year).",
        default="required",
        choices=tuple(CONVENTIONS),
    )
    prior: str = _declare(
        "Model", "The prior for every segment, such as gamma(shape=2, rate=20). fit takes it from the data.", "fit"
    )
    prior_table: str = _declare(
        "Model", "A sheet or a file of priors by segment, in place of prior.", default="the sheet Priors"
    )

    segment: tuple[str, ...] = _declare(
        "Columns",
        "The key columns, coarsest first, with commas between. none: one segment.",
        ("segment",),
        values.names,
    )
    value: str = _declare(
        "Columns", "The column of counts or amounts. ratio.* reads a wide layout.", default="found by name"
    )
    exposure: str = _declare("Columns", "The column of exposure. 1: each row is one unit.", default="found by name")
    period: str = _declare(
        "Columns",
        "The column of periods; sheet or file, to take them from the names; or none.",
        default="found by name",
    )
    standard_error: str = _declare("Columns", "For normal: the column of standard errors, in place of exposure.")
    base_rate: str = _declare("Columns", "A column of expected rates. Gives actual-to-expected.")
    standardise_by: tuple[str, ...] = _declare(
        "Columns", "The case mix: terms that vary within a segment. Gives actual-to-expected.", (), values.names
    )
    exposure_by: tuple[str, ...] = _declare(
        "Columns",
        "Counts a repeated exposure once for each combination of these columns. row: adds up every row's.",
        (),
        values.names,
    )
    keep: tuple[str, ...] = _declare("Columns", "Columns to show beside the keys, such as names.", (), values.names)

    lookup: tuple[str, ...] = _declare(
        "Preparing the table", "Sheets or files whose columns join the data, as VLOOKUP would.", (), values.names
    )
    lookup_by: tuple[str, ...] = _declare(
        "Preparing the table",
        "The columns on which a lookup matches.",
        (),
        values.names,
        default="the columns that it shares with the data",
    )
    where: str = _declare("Preparing the table", "The rows to use, such as type = 1 and year >= 2020.")
    per: float | None = _declare(
        "Preparing the table", "Rates are per this much exposure, such as 1000.", None, values.positive
    )
    cap: float | None = _declare(
        "Preparing the table",
        "Limits each row's amount per unit of exposure, and spreads the excess over all segments.",
        None,
        values.positive,
    )
    suppressed: float | None = _declare(
        "Preparing the table", "The count to use for cells such as <5, 1-9 or *.", None, values.not_negative
    )

    quantity: str = _declare(
        "Results", "What the estimate and its interval describe, such as mean or rate.", default="the family's first"
    )
    level: float = _declare("Results", "The probability inside each interval.", 0.95, values.probability)
    threshold: float | None = _declare(
        "Results", "Adds prob_above: the chance that the quantity exceeds this.", None, values.number
    )
    next_exposure: float | str = _declare(
        "Results",
        "Predicts the next total: a number, last, or a sheet or file of keys and exposure.",
        parse=values.exposure_or_table,
    )
    full_credibility: float | None = _declare(
        "Results", "Adds classical credibility: the events that earn full weight, such as 1082.", None, values.positive
    )
    claim_counts: str = _declare("Results", "For full_credibility on amounts: the column that counts their claims.")
    benchmark: float | str = _declare(
        "Results",
        "What each estimate is judged against: a number, portfolio or prior.",
        parse=values.benchmark,
        default="1 for actual-to-expected, the peers' pooled value for a fitted prior, prior for a typed one",
    )
    report: str = _declare("Results", "A page to write as well, whose name ends in .html.")
    accept: tuple[str, ...] = _declare(
        "Results", "Warning codes that --strict lets pass, such as overdispersed.", (), values.issue_codes
    )

    factors: tuple[str, ...] = _declare(
        "Fitted priors",
        "Rating factors that inform each segment's prior: name, a:b, linear(x) or log(x). none: one prior for all.",
        (),
        values.names,
        default="the key columns, if there are two or more",
    )
    prior_by: tuple[str, ...] = _declare(
        "Fitted priors", "Key columns that mark out peer groups, each with its own fitted prior.", (), values.names
    )
    prior_uncertainty: bool = _declare("Fitted priors", "no: intervals treat a fitted prior as known.", True)
    dispersion: float | None = _declare(
        "Fitted priors",
        "How many times noisier the data is than the family allows. auto measures it; 1 takes the family as typed.",
        None,
        values.positive_or("auto"),
        default="auto",
    )

    half_life: float | None = _declare(
        "Across periods",
        "The periods over which data loses half its weight.",
        None,
        values.positive_or("none"),
        default="none",
    )
    previous: str = _declare("Across periods", "An earlier result workbook, to which this data is added.")
    restate: bool = _declare("Across periods", "yes: a period in the new data replaces the earlier result's.", False)
    history: str = _declare(
        "Across periods",
        "Writes the History sheet, from which a result rolls forward. auto: up to 250,000 rows.",
        "auto",
        values.auto_yes_or_no,
        choices=("auto", "yes", "no"),
    )
    compare_with: str = _declare(
        "Across periods", "An earlier result workbook. Adds previous_estimate and change.", default="previous"
    )

    sheet: str = _declare(
        "Reading the file",
        "The sheet that holds the data. A list, or a pattern such as 20*, is read as one table.",
        default="Data, or the one sheet with the columns",
    )
    bad_rows: str = _declare(
        "Reading the file",
        "skip: leave bad rows out and list them, instead of stopping.",
        "stop",
        values.one_of("stop", "skip"),
        choices=("stop", "skip"),
    )
    totals: str = _declare(
        "Reading the file",
        "auto: rows that add up other rows are left out. none: every row is data.",
        "auto",
        values.one_of("auto", "none"),
        choices=("auto", "none"),
    )
    fractional_counts: bool = _declare("Reading the file", "yes: counts need not be whole, as when developed.", False)
    fill_down: bool = _declare(
        "Reading the file", "yes: a blank key repeats the one above, as in a pivot table.", False
    )
    match_case: bool = _declare("Reading the file", "yes: north and North are two segments.", False)
    decimal: str = _declare(
        "Reading the file",
        "The decimal mark of numbers stored as text: point or comma.",
        parse=values.decimal_mark,
        default="from the file",
        choices=("point", "comma"),
    )
    encoding: str = _declare(
        "Reading the file", "A text file's encoding, such as cp1252.", parse=values.encoding, default="from the file"
    )

    analysis: str = ""
    """The analysis's name, or nothing when a job has only one."""
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Where each setting that was given came from, such as `Settings!B4` or `--level`."""
    medium: Medium = field(default="keyword", compare=False)
    """Where this user keeps settings, so that a remedy can be worded for it."""

    def origin(self, name: str) -> str:
        """The place to name in a message about a setting."""
        return self.origins.get(name) or (f"{self.analysis}: {name}" if self.analysis else name)

    def remedy(self, name: str, value: str = "") -> str:
        """'set bad_rows to skip on the Settings sheet', or the same in the user's own medium."""
        if self.medium == "flag" or self.origins.get(name, "").startswith("--"):
            return f"pass --{name.replace('_', '-')} {value}".rstrip()
        place = {"sheet": " on the Settings sheet", "toml": " in the TOML file", "keyword": ""}[self.medium]
        return f"set {name} to {value}{place}" if value else f"set {name}{place}"

    def refusal(self, name: str, message: str, code: Code = Code.CONFLICTING_SETTINGS) -> InputError:
        """The error for a setting that cannot be used."""
        return refusal(code, self.origin(name), message)


SETTINGS: dict[str, Setting] = {
    each.name: replace(each.metadata["setting"], name=each.name) for each in fields(Settings) if each.metadata
}
FILE_SETTINGS = ("prior_table", "next_exposure", "previous", "compare_with", "report")
"""The settings whose value can be a path."""
NOT_CARRIED_OVER = ("sheet", "decimal", "encoding", "previous", "compare_with", "prior_table", "restate", "report")
"""The settings that describe one run's files, which a later run does not inherit."""
