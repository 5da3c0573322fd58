"""The ways to take a prior from the portfolio, as the `prior` setting names them."""

import re
from dataclasses import dataclass

from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.families import Family, NaturalFamily
from bayesbatch.formulas.parser import parse_call
from bayesbatch.numerics.distributions import Normal

_OPTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "fit": {},
    "buhlmann_straub": {"estimator": ("unbiased", "iterative"), "complement": ("credibility", "exposure")},
    "hierarchical": {"estimator": ("buhlmann_gisler", "ohlsson", "iterative")},
    "trend": {},
}
METHOD_NAMES = tuple(_OPTIONS)


@dataclass(frozen=True)
class Method:
    """An estimator and its options. An option that it does not take is empty."""

    name: str
    estimator: str = ""
    complement: str = ""

    @property
    def needs_order(self) -> bool:
        """Whether periods must be put in order."""
        return self.name == "trend"

    @property
    def rolls_forward(self) -> bool:
        """Whether an earlier result's sums are all that it needs of the earlier data."""
        return self.name == "fit"

    @property
    def call(self) -> str:
        """The method as a setting, with the options that are not its defaults."""
        options = _OPTIONS[self.name].items()
        chosen = [f"{name}={value}" for name, choices in options if (value := getattr(self, name)) != choices[0]]
        return f"{self.name}({', '.join(chosen)})" if chosen else self.name


def parse_method(text: str, family: Family, settings: Settings, where: str) -> Method | None:
    """The estimator that a prior's text names, or None if it names none."""
    name = canonical(re.split(r"[(+*]", text.replace("–", "-"), maxsplit=1)[0]).replace("ü", "u")
    if name not in _OPTIONS:
        return None
    call = parse_call(text, where)
    call.expect(optional=list(_OPTIONS[name]))
    method = Method(name, **{option: call.word(option, choices) for option, choices in _OPTIONS[name].items()})
    if name not in (suitable := _suitable(family)):
        raise refusal(Code.CONFLICTING_SETTINGS, where, _unsuitable(name, family, suitable, settings))
    if settings.prior_by and name == "hierarchical":
        message = (
            "hierarchical already gives each segment its parent's estimate as a prior, so it takes no prior_by. "
            f"Leave prior_by out, or {settings.remedy('prior', 'buhlmann_straub')}."
        )
        raise settings.refusal("prior_by", message)
    peer_columns(settings)
    return method


def peer_columns(settings: Settings) -> list[str]:
    """The key columns that `prior_by` names, spelled as in `segment`."""
    keys = {canonical(name): name for name in settings.segment}
    for name in settings.prior_by:
        if canonical(name) not in keys:
            known = f"which are {listed(settings.segment)}" if keys else "and there are none"
            message = (
                f"prior_by names {quoted(name)}. It must be among the segment columns, {known}."
                f"{suggestion(name, settings.segment) or ' Add it to segment, before the finer columns.'}"
            )
            raise settings.refusal("prior_by", message)
    if keys and len(settings.prior_by) == len(keys):
        message = "prior_by names every segment column, so each peer group would be one segment. Leave out the finest."
        raise settings.refusal("prior_by", message)
    return [keys[canonical(name)] for name in settings.prior_by]


def _suitable(family: Family) -> tuple[str, ...]:
    """The estimators that have a meaning for a family."""
    if not isinstance(family, NaturalFamily):
        return ()
    # Linear credibility estimates the statistic's mean, which for these is the mean of a logarithm.
    if family.single_observation:
        return ("fit",)
    return METHOD_NAMES if family.conjugate is Normal else ("fit", "buhlmann_straub", "hierarchical")


def _unsuitable(name: str, family: Family, suitable: tuple[str, ...], settings: Settings) -> str:
    if not suitable:
        unasked = "prior" not in settings.origins and not settings.prior_table
        found = "No prior is given, and one" if unasked else "A prior"
        return (
            f"{found} cannot be taken from the data for the family {family.name}. "
            f"Type one: {settings.remedy('prior')}, as in {family.example.prior}."
        )
    reason = "fits a straight line to values of either sign" if name == "trend" else "blends values, not logarithms"
    return (
        f"{name} {reason}, and has no meaning for the family {family.name}. "
        f"Use {listed([*suitable, 'a typed prior'], 'or')}; or keep {name} and {settings.remedy('family', 'normal')}."
    )
