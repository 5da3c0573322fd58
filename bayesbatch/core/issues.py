"""Problems as values: every issue code, and the errors that carry issues."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning"]


class Code(Enum):
    """What went wrong. The name is the stable code; the value is its line in the reference."""

    # Files
    CANNOT_OPEN = "A file is missing, or may not be read."
    CANNOT_WRITE = "The output could not be written. Any earlier file is unchanged."
    BAD_USAGE = "The request cannot be carried out as given, such as an output that is also an input."
    UNREADABLE_FILE = "A file is empty, damaged, protected by a password, or not what its name says."
    GUESSED_ENCODING = "A text file's encoding was guessed, so its keys may be garbled."
    BAD_ENCODING = "A text file's bytes do not fit its encoding."
    PAST_LIMIT = "A file or a result is larger than a stated limit."
    UNCLOSED_QUOTE = "A quoted CSV field never ends."
    FIELD_COUNT = "A CSV row has more or fewer fields than the header."
    UNCALCULATED_FORMULA = "A formula in a column that the run uses has never been calculated."
    HIDDEN_ROWS = "Hidden or filtered rows were used as data."
    # Tables
    NO_SUCH_SHEET = "The sheet that was asked for is not in the workbook."
    AMBIGUOUS_SHEET = "More than one sheet could be the data."
    MISSING_COLUMN = "A column that the run needs is not in the header."
    AMBIGUOUS_COLUMN = "More than one column could play a part."
    NO_DATA = "The table has no rows that can be used."
    AMBIGUOUS_DECIMAL = "Nothing shows whether the point or the comma is the decimal mark."
    FOOTNOTE = "Notes below or beside the table were left out."
    TOTAL_MISMATCH = "A row labelled as a total does not equal the rows that it stands for."
    POSSIBLE_TOTAL = "Rows that are not labelled Total equal the sum of other rows."
    REPEATED_EXPOSURE = "One exposure is repeated on several rows, or differs where exposure_by says that it cannot."
    DATA_ABOVE_HEADER = "Rows above the header hold figures, and would be lost."
    BAD_LOOKUP = "A lookup table shares no column with the data, or repeats a key."
    GUESSED_PERIOD = "A column of years or dates, or the names of the sheets or files, was taken to give the periods."
    UNMATCHED_VALUE = "A condition looks for a value that no row holds, or a lookup has exposure that no row matches."
    # Rows
    NOT_IN_LOOKUP = "A row's key is not in a lookup table."
    NOT_FINITE = "A formula of columns has no finite value for a row."
    SUPPRESSED_COUNT = "A count was withheld by its publisher, as <5 or * is."
    UNIT_OF_RATE = "A rate seems to be per 1,000 or 100,000 units of exposure, and per is not set."
    NOT_A_NUMBER = "A cell holds text, a date or an error where a number belongs."
    BLANK_NUMBER = "A cell is blank where a number belongs."
    BLANK_KEY = "A key or a period is blank."
    KEY_IS_ERROR = "A key or a period holds a spreadsheet error such as #N/A."
    KEY_SPELLING = "Keys that differ only in letter case were taken as one."
    LINE_BREAK_IN_KEY = "A CSV key spans lines, so a stray quote may have joined rows."
    NEGATIVE_EXPOSURE = "An exposure, base rate or standard error is out of range."
    OUT_OF_RANGE = "A value is one that the family cannot produce."
    COUNT_ABOVE_TRIALS = "A row has more successes than trials."
    VALUE_WITHOUT_EXPOSURE = "A row has a total but no exposure."
    FRACTIONAL_COUNT = "Counts are not whole, which usually means the wrong convention."
    BAD_PERIOD = "Periods must be put in order, and one cannot be read or can be read two ways."
    # Settings and priors
    UNKNOWN_SETTING = "A setting's name is not known."
    BAD_SETTING = "A setting's value cannot be used."
    MISSING_SETTING = "A required setting was left out."
    CONFLICTING_SETTINGS = "Two settings, or a setting and the family, cannot go together."
    BAD_FORMULA = "A call or a formula cannot be read, or uses something that is not allowed."
    BAD_PRIOR = "A prior's parameters are missing, out of range, or do not suit the family."
    NO_PRIOR = "A segment matches no row of the prior table."
    AMBIGUOUS_PRIOR = "A segment matches two rows of the prior table equally well."
    UNUSED_PRIOR = "A row of the prior table matches no data."
    NEXT_EXPOSURE = "Some segments have no prediction, or the table of next exposure names unknown ones."
    TOO_THIN_TO_FIT = "The portfolio has too little data to supply its own prior."
    NOT_CONVERGED = "The fit of the prior did not converge."
    # Findings about the model
    IMPROPER_POSTERIOR = "Some posteriors are not distributions, and have no estimate."
    UNKNOWN_PROPRIETY = "For some segments, it could not be settled whether the posterior is a distribution."
    IMPOSSIBLE_DATA = "The prior rules out some segments' data."
    NO_MOMENT = "Some posteriors have no mean or no standard deviation."
    PRIOR_CONFLICT = "Some segments' data would be very surprising under their prior."
    INEXACT = "Some figures could not be computed to six digits."
    NO_SPREAD = "The segments differ no more than chance explains, so their own data has no weight."
    PORTFOLIO_PRIOR = "Some peer groups were too thin to fit, and took the whole portfolio's prior."
    OVERDISPERSED = "Counts between periods, or amounts between rows, vary more than the family allows."
    PERIOD_EFFECT = "The whole portfolio's level differs between periods."
    DOMINANT_ROW = "One row supplies most of a measured variance."
    OUT_OF_BALANCE = "The estimates do not add up to the actual total, or the rate depends on segment size."
    # Earlier results
    NOT_A_RESULT = "A file is not a result workbook that this release can read."
    EDITED_RESULT = "An earlier result's keys, rows or sums were changed after it was written."
    ALREADY_ABSORBED = "The data, or one of its periods, would be counted twice."
    CANNOT_ROLL_FORWARD = "Adding to the earlier result would not equal one run on all the data."
    NO_SUCH_SEGMENT = "The segment that was asked for is not in the result."
    INPUT_CHANGED = "An input is missing, or is not the file that the result was made from."
    NUMBER_CHANGED = "Running the recorded job again gives a different figure."

    @property
    def slug(self) -> str:
        """The code as users see it."""
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True, slots=True)
class Issue:
    """One problem: its place, then what was found and what to do.

    A `repeat` is already counted in an earlier issue. Tables list it, and summaries do not.
    """

    code: Code
    where: str
    message: str
    severity: Severity = "error"
    repeat: bool = False

    def __post_init__(self) -> None:
        # A file's name may hold bytes that are not UTF-8, which no table or workbook can store.
        for name in ("where", "message"):
            if not (words := getattr(self, name)).isascii():
                object.__setattr__(self, name, words.encode(errors="replace").decode())

    def __str__(self) -> str:
        place = f"{self.where}: " if self.where else ""
        return f"{place}{self.message} [{self.code.slug}]"

    def record(self) -> dict[str, str]:
        """The issue as a row of the Issues table."""
        return {"severity": self.severity, "code": self.code.slug, "where": self.where, "message": self.message}


def warning(code: Code, where: str, message: str) -> Issue:
    """An issue that lets the run go on."""
    return Issue(code, where, message, "warning")


def issue_table(issues: Iterable[Issue]) -> pd.DataFrame:
    """The Issues table."""
    import pandas as pd

    columns = ["severity", "code", "where", "message"]
    return pd.DataFrame([issue.record() for issue in issues], columns=columns, dtype="str")


class InputError(Exception):
    """The data or the settings cannot be used. Holds every problem that was found."""

    def __init__(self, *problems: Issue) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(str(problem) for problem in self.problems if not problem.repeat)

    @property
    def issues(self) -> pd.DataFrame:
        """The problems as a table of severity, code, where and message."""
        return issue_table(self.problems)


class FileError(InputError):
    """A file cannot be opened or written."""


class UsageError(InputError):
    """The request itself is wrong, whatever the files hold."""


def refusal(code: Code, where: str, message: str) -> InputError:
    """The error for a single problem."""
    return InputError(Issue(code, where, message))


def bad_usage(where: str, message: str) -> UsageError:
    """The error for a request that cannot be carried out."""
    return UsageError(Issue(Code.BAD_USAGE, where, message))


def stop_on_errors(issues: Iterable[Issue]) -> None:
    """Raise all the issues together, errors first, if any of them is an error."""
    ordered = sorted(dict.fromkeys(issues), key=lambda issue: issue.severity != "error")
    if ordered and ordered[0].severity == "error":
        raise InputError(*ordered)


@contextmanager
def gathering(issues: list[Issue]) -> Iterator[None]:
    """Add a step's errors to a list and carry on, so that one run reports all that it can."""
    try:
        yield
    except (FileError, UsageError):
        raise
    except InputError as error:
        issues += error.problems
