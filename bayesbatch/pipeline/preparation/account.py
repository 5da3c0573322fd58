"""Says what the preparation of an analysis's tables did: sentences for Summary, and warnings."""

from collections.abc import Iterator, Sequence

from bayesbatch.core.arrays import Bools
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.setting_values import text
from bayesbatch.core.wording import counted, listed, quoted
from bayesbatch.pipeline.preparation.lookup import Lookup
from bayesbatch.pipeline.preparation.preparation import Preparation


def sentences(preparations: Sequence[Preparation]) -> tuple[str, ...]:
    """What was joined and filtered, over all of an analysis's tables."""
    said = []
    for steps in (each.steps for each in preparations):
        headers = steps.place.headers
        for lookup in steps.lookups:
            keys = listed([headers[at] for at in lookup.keys])
            used = f", and supplied {listed([headers[at] for at in lookup.added])}" if lookup.added else ""
            said.append(f"The lookup {lookup.table.place} was joined on {keys}{used}.")
    if where := preparations[0].steps.where:
        rows, filtered = sum(each.rows for each in preparations), sum(each.filtered for each in preparations)
        left_out = f"{filtered:,} of {counted(rows, 'row')}"
        said.append(f"Only rows where {where.formula.text} were used, which filtered out {left_out}.")
    return tuple(dict.fromkeys(said))


def preparation_issues(preparations: Sequence[Preparation]) -> list[Issue]:
    """A `where` that leaves no row, a blank that it met, and a word that a condition never found."""
    settings = preparations[0].settings
    issues = [*(issue for each in preparations for issue in each.warnings.issues()), *_unused_exposure(preparations)]
    unseen = [each for each in preparations[0].unseen if all(each in other.unseen for other in preparations)]
    never: dict[str, list[str]] = {}
    for setting, term in unseen:
        sought = quoted(term.words[0]) if term.words else text(term.numbers[0])
        never.setdefault(setting, []).append(f"{term.column} {term.test.replace('in', '=')} {sought}")
    found = {setting: f"No row has {listed(tests, 'or', most=10)}. " for setting, tests in never.items()}
    if any(each.rows for each in preparations) and all(each.filtered == each.rows for each in preparations):
        message = f"where is {quoted(settings.where)}, which leaves no rows. {found.pop('where', '')}Correct it."
        issues.append(Issue(Code.NO_DATA, settings.origin("where"), message))
    for setting, sentence in found.items():
        message = f"{sentence}Check the spelling in {setting}. To compare with a column, put it in [square brackets]."
        issues.append(warning(Code.UNMATCHED_VALUE, settings.origin(setting), message))
    return issues


def _unused_exposure(preparations: Sequence[Preparation]) -> Iterator[Issue]:
    """Warnings for lookups that supply the exposure and have rows left over, as when data omits zero counts."""
    unused: dict[tuple[str, int], tuple[Lookup, Bools]] = {}
    for steps in (each.steps for each in preparations):
        exposure = steps.roles.measures[0].exposure
        formula = steps.formulas.get(exposure or -1)
        sources = formula.numbers if formula else {exposure}
        for lookup in (each for each in steps.lookups if sources and sources <= each.columns.keys()):
            same = str(lookup.table.place), len(lookup.table)
            _, left = unused.get(same, (lookup, ~lookup.table.labelled_total))
            unused[same] = lookup, left & ~lookup.matched
    for lookup, left in unused.values():
        if left.any():
            message = (
                f"The data has no match for {counted(int(left.sum()), 'row')} of this lookup, so their exposure was "
                "not counted. If they stand for counts of 0, add them to the data: without them, rates are too high."
            )
            yield warning(Code.UNMATCHED_VALUE, lookup.table.place.row(lookup.table.rows[left][0]), message)
