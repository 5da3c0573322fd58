"""`prior` and a table of priors are one choice. The stronger source wins, and an empty table counts as none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayesbatch.api.configuration import RankedSettings, Strength
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.settings import Settings
from bayesbatch.readers.grid import Grid
from bayesbatch.readers.prior_table import read_prior_table


class _Candidate(NamedTuple):
    """A table of priors that may exist, and how strongly it was given."""

    copies: list[list[Grid]]
    """Where the table might be, once for each input that has it."""
    strength: Strength
    for_one_analysis: bool | None = None
    """None when no setting names the table."""


def chosen_prior_table(
    ranked: RankedSettings, analyses: Sequence[str], sources: Sources, issues: list[Issue]
) -> PriorTable | None:
    """The strongest table that has rows for the analysis, unless `prior` is stronger still."""
    settings, prior = ranked.settings, ranked.ranks.get("prior")
    for candidate in _candidates(ranked, sources, prior[0] if prior else Strength.PREVIOUS):
        if not (table := _read(candidate, settings, analyses, issues)):
            continue
        if not prior or prior[0] < candidate.strength:
            return table
        if candidate.for_one_analysis in (None, prior[1]):
            message = f"prior is set, and {table.name} has priors too. Clear the setting, or the table's rows."
            raise settings.refusal("prior", message)
        return table if candidate.for_one_analysis else None
    if not prior and sources.has_sheet("Prior"):
        message = f"Only a sheet named Priors is read unasked. Rename this one, or {settings.remedy('prior_table')}."
        issues.append(warning(Code.NO_SUCH_SHEET, "Prior", message))
    return None


def _candidates(ranked: RankedSettings, sources: Sources, weakest: Strength) -> Iterator[_Candidate]:
    """The table that `prior_table` names, a Priors sheet, then the earlier result's, down to a given strength."""
    settings = ranked.settings
    if (rank := ranked.ranks.get("prior_table")) and rank[0] >= weakest:
        if not settings.prior_table:
            return
        yield _Candidate(sources.side_tables(settings.prior_table, "Priors", settings), *rank)
    if weakest <= Strength.SHEET:
        yield _Candidate(sources.side_tables("Priors", "Priors", settings), Strength.SHEET)
    if (
        weakest == Strength.PREVIOUS
        and settings.previous
        and (grid := sources.stored(settings.previous).grid("Priors"))
    ):
        yield _Candidate([[grid]], Strength.PREVIOUS)


def _read(candidate: _Candidate, settings: Settings, analyses: Sequence[str], issues: list[Issue]) -> PriorTable | None:
    """The candidate's table, or None if it has no rows for this analysis."""
    tables = [table for grids in candidate.copies if (table := read_prior_table(grids, settings, analyses, issues))]
    if other := next((each for each in tables[1:] if not tables[0].same_as(each)), None):
        message = f"These priors differ from those in {tables[0].name}. Workbooks that are combined must agree."
        raise refusal(Code.CONFLICTING_SETTINGS, other.name, message)
    return tables[0] if tables else None
