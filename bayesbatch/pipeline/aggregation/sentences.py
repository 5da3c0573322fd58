"""The sentences for Summary that say how exposure was counted and what stood in for withheld counts."""

from collections.abc import Iterator

from bayesbatch.core.experience import Experience
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, counted, figure, listed


def counting_sentences(experience: Experience, settings: Settings, exposure_name: str) -> Iterator[str]:
    name = exposure_name or "rows"
    if settings.exposure_by and [*map(canonical, settings.exposure_by)] != ["row"]:
        yield f"In each segment, {name} was counted once for each {listed(settings.exposure_by)}."
    if settings.per and settings.per != 1:
        yield f"Rates, and the weight of a prior, are per {figure(settings.per, 10)} of {name}."
    if "imputed" in experience.cells and (cells := int(experience["imputed"].sum())):
        segments = counted(int((experience.totals["imputed"] > 0).sum()), "segment")
        taken = "" if settings.suppressed is None else f" as {figure(settings.suppressed)}"
        yield f"{counted(cells, 'withheld count')} in {segments} {'was' if cells == 1 else 'were'} imputed{taken}."
