"""What a result says of how its rows were counted: sentences for Summary, and flags."""

from collections.abc import Iterator

from bayesbatch.core.arrays import Bools
from bayesbatch.core.columns import Flag
from bayesbatch.core.experience import Experience
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, counted, figure, listed


def counting_flags(experience: Experience) -> dict[Flag, Bools]:
    """The segments that have imputed counts, and those that lost bad rows."""
    sums = {Flag.IMPUTED: "imputed", Flag.ROWS_SKIPPED: "skipped"}
    return {flag: experience.totals[name] > 0 for flag, name in sums.items() if name in experience.cells}


def unit_of_exposure(name: str, settings: Settings) -> str:
    """What a rate is per, such as `100,000 population`."""
    return name if settings.per in (None, 1) else f"{figure(settings.per or 1, 10)} {name or 'rows'}"


def counting_sentences(experience: Experience, settings: Settings, exposure_name: str) -> Iterator[str]:
    """How exposure was counted, and what stood in for withheld counts."""
    name = exposure_name or "rows"
    if settings.exposure_by and [*map(canonical, settings.exposure_by)] != ["row"]:
        yield f"In each segment, {name} was counted once for each {listed(settings.exposure_by)}."
    if settings.per and settings.per != 1:
        yield f"Rates, and the weight of a prior, are per {unit_of_exposure(exposure_name, settings)}."
    if "imputed" in experience.cells and (cells := int(experience["imputed"].sum())):
        segments = counted(int((experience.totals["imputed"] > 0).sum()), "segment")
        taken = "" if settings.suppressed is None else f" as {figure(settings.suppressed)}"
        yield f"{counted(cells, 'withheld count')} in {segments} {'was' if cells == 1 else 'were'} imputed{taken}."
