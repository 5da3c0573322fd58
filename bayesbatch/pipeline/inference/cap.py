"""Spreads what lies above a `cap` back over all segments, so that the estimates still add up to the actual total."""

from bayesbatch.core.experience import SINGLE_ROW_SUMS, Experience
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import figure


def load(experience: Experience) -> float:
    """The whole total over the capped total. It is 1 if nothing was capped."""
    if "excess" not in experience.cells or not (excess := experience["excess"].sum()):
        return 1.0
    capped = experience["actual"].sum() - excess
    return float(1 + excess / capped) if capped > 0 else 1.0


def with_excess_spread(experience: Experience) -> Experience:
    """The experience with every capped amount multiplied by the load. `actual` and `excess` stay as they are."""
    if (factor := load(experience)) == 1:
        return experience
    powers = {"statistic": 1, "squares": 2} | dict.fromkeys(SINGLE_ROW_SUMS, 1)
    return experience.with_cells(
        **{name: experience[name] * factor**power for name, power in powers.items() if name in experience.cells}
    )


def cap_sentences(experience: Experience, settings: Settings) -> list[str]:
    """What any cap took off, and the load that puts it back."""
    if not settings.cap:
        return []
    excess, factor = experience["excess"].sum(), load(experience)
    outcome = f"The excess of {figure(excess, 6)} was spread over all segments, as a load of {factor - 1:.1%}."
    if factor == 1:
        outcome = (
            "The capped total is not above 0, so the excess was not spread back." if excess else "None exceeded it."
        )
    return [f"Each row was capped at {figure(settings.cap, 10)} per unit of exposure. {outcome}"]
