"""What a template holds: its words, its settings and its columns. The families supply all that is their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from bayesbatch.core.issues import Code, InputError, bad_usage, refusal
from bayesbatch.core.settings import CONVENTIONS, SETTINGS
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import FAMILIES, Family, parse_family
from bayesbatch.formulas.parser import parse_call
from bayesbatch.pipeline.inference.model import refused_settings

PURE_PREMIUM = "pure_premium"
KINDS = (*FAMILIES, PURE_PREMIUM)
"""Every template's name."""

_SEED = 2
_EXAMPLE_SEGMENTS = ("North", "North East", "East", "South East", "South", "South West", "West", "North West")
_EXAMPLE_YEARS = (2021, 2022, 2023, 2024)
_SIMULATED = "The rows on the Data sheet are simulated. They show the layout, and describe nothing real."
_SIMULATED_WITH_PRIOR = "The rows on Data are simulated, and the prior is made up. For your own data, replace both."
_KEY_MEANING = (
    "What you want an estimate for: a region, a machine, a hospital. For more than one key, add columns and list "
    "them in the segment setting."
)
_PERIOD_MEANING = (
    "The year, quarter, month or date, such as 2024, 2024Q1 or 2024-03. Delete the column if you have none."
)
_FIT = "Left blank, it is fitted from your data, or taken from the Priors sheet if that has rows."


@dataclass(frozen=True)
class DataColumn:
    """A column to fill in. `least` is given for numbers, and is -inf where there is no limit."""

    name: str
    meaning: str = ""
    key: bool = False
    least: float | None = None
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Plan:
    """A template before it is laid out.

    `settings` has the values for each column of the Settings sheet. `first` gives the settings that lead the sheet,
    with their help, and `needed` the cells, as (column, setting), that the user has to decide. `families` has
    the family of each column that reads Data, and `incomplete` is a family that still lacks its argument.
    The `refused` settings are left out.
    """

    title: str
    purpose: str
    settings: Mapping[str, Mapping[str, str | float]]
    first: Mapping[str, str]
    needed: Sequence[tuple[str, str]]
    columns: Sequence[DataColumn]
    prior_columns: Sequence[DataColumn]
    prior_advice: str
    families: Mapping[str, type[Family]]
    choices: Mapping[str, Sequence[str]]
    refused: Collection[str]
    incomplete: str = ""
    notice: str = ""
    data: pd.DataFrame | None = None

    def setting(self, column: str, **values: str | float) -> "Plan":
        """The same plan, with some settings filled in."""
        return replace(self, settings={**self.settings, column: {**self.settings[column], **values}})


def plan_for(kind: str, *, example: bool = False) -> Plan:
    """The template for a family's name or call, or for `pure_premium`: blank, or with an example."""
    name, has_arguments = canonical(kind.partition("(")[0]), "(" in kind
    if name not in KINDS or (name == PURE_PREMIUM and has_arguments):
        message = f"There is no template {quoted(kind)}.{suggestion(name, KINDS)} The choices are {listed(KINDS)}."
        raise refusal(Code.BAD_SETTING, "template", message)
    if name == PURE_PREMIUM:
        return _pure_premium_example() if example else _pure_premium_plan()
    family, call = FAMILIES[name], parse_family(kind, "template").call if has_arguments else ""
    if example and call not in ("", parse_family(family.example.family, "template").call):
        message = f"The example's rows suit only {family.example.family}. Ask for plain {name} to get it."
        raise bad_usage("template", message)
    return _family_example(family, call) if example else _family_plan(family, call)


def _family_plan(kind: type[Family], call: str = "") -> Plan:
    """A blank template. With no `call`, a family that needs an argument is left for the user to complete."""
    call = call or (kind.name if _is_complete(kind.name) else "")
    family = parse_family(call or kind.example.family, kind.name)
    value, exposure = kind.value_names[0], kind.exposure_names[0]
    least = 0.0 if family.mean_range[0] >= 0 else -np.inf
    columns = [DataColumn("segment", _KEY_MEANING, key=True), DataColumn("period", _PERIOD_MEANING)]
    reading = "" if kind.single_observation else " Give totals or figures per unit: Settings asks which."
    columns.append(DataColumn(value, f"What was seen. A row holds {kind.help.row_meaning}.{reading}", least=least))
    first = {"family": f"The model: {kind.help.likelihood}."}
    if kind.help.usage != kind.name:
        how = "It may be written" if call == kind.name else "Write it"
        first["family"] += f" {how} as {kind.help.usage}, with your own values. For example: {kind.example.family}."
    needed = [("value", "family"), ("value", "segment")]
    if not kind.single_observation:
        columns.append(DataColumn(exposure, "How much experience the row covers: its exposure. 0 or more.", least=0.0))
        first["convention"] = convention_question(kind, value, exposure)
        needed.append(("value", "convention"))
    first["prior"] = f"What you believed before seeing the data, for every segment. For example: {kind.example.prior}."
    first["prior"] += f" {_FIT}" if _estimators(family) else " Give one here, or else use the Priors sheet."
    priors = [*_estimators(family), "jeffreys"] if family.conjugate else []
    parameters, advice = _prior_parameters(family)
    return Plan(
        title=f"Bayesian update: {kind.name.replace('_', ' ')}",
        purpose=kind.help.purpose,
        settings={"value": {"family": call or kind.help.usage, "segment": "segment"}},
        first=first | {"segment": ""},
        needed=needed,
        columns=columns,
        prior_columns=[columns[0], *parameters],
        prior_advice=advice,
        families={"value": kind},
        choices={"quantity": list(kind.labels), "prior": priors},
        refused=_refused(family),
        incomplete="" if call else kind.help.usage,
    )


def _pure_premium_plan() -> Plan:
    """A blank template for claim frequency times claim severity."""
    frequency, severity = parse_family("poisson", ""), parse_family("gamma", "")
    analysis = DataColumn("analysis", key=True, choices=("frequency", "severity"))
    columns = [
        DataColumn("segment", _KEY_MEANING, key=True),
        DataColumn("period", _PERIOD_MEANING),
        DataColumn("exposure", "Policy years, or another measure of the risk carried.", least=0.0),
        DataColumn("claims", "How many claims there were.", least=0.0),
        DataColumn("amount", "What those claims cost. 0 where there were none.", least=0.0),
    ]
    first = {
        "family": "gamma measures how much a claim's cost varies. If you know it, write gamma(shape=k): (mean / sd)².",
        "convention": "Frequency: are claims each row's total (12 claims), or per_unit of exposure (0.04 a year)?\n"
        "Severity: is amount the row's total (6,000 for 3 claims), or per_unit, the average claim (2,000)?",
        "prior": f"One for each of frequency and severity, such as conjugate(mean=0.08, weight=200). {_FIT}",
        "segment": "",
    }
    return Plan(
        title="Pure premium: frequency × severity",
        purpose="How often claims happen, times what each costs: the expected cost of a unit of exposure.",
        settings={
            "all": {"segment": "segment"},
            "frequency": {"family": frequency.name, "value": "claims", "exposure": "exposure"},
            "severity": {"family": severity.name, "value": "amount", "exposure": "claims"},
            PURE_PREMIUM: {"family": "product(frequency, severity)"},
        },
        first=first,
        needed=[("all", "segment"), ("frequency", "convention"), ("severity", "convention")],
        columns=columns,
        prior_columns=[analysis, columns[0], *_numbers(["mean", "weight"])],
        prior_advice="Put frequency or severity under analysis, then the mean, and as weight the exposure (for "
        "severity, the claims) that it is worth.",
        families={"frequency": type(frequency), "severity": type(severity)},
        choices={"prior": _estimators(frequency)},
        refused=_refused(frequency) & _refused(severity),
    )


def _family_example(kind: type[Family], call: str) -> Plan:
    """A template that runs as it stands, on simulated rows. Its prior is `fit` if the family allows that."""
    fits = "fit" in _estimators(parse_family(kind.example.family, kind.name))
    plan = _family_plan(kind, call or ("" if _is_complete(kind.name) and fits else kind.example.family))
    plan = plan.setting("value", prior="fit" if fits else kind.example.prior)
    random, data = np.random.default_rng(_SEED), _example_cells(10 if kind.single_observation else 1)
    exposure = random.integers(*kind.example.exposure, len(data), endpoint=True).reshape(len(_EXAMPLE_SEGMENTS), -1)
    data[kind.value_names[0]] = kind.example.simulate(random, exposure.astype(float)).ravel()
    if not kind.single_observation:
        data[kind.exposure_names[0]] = exposure.ravel()
        plan = plan.setting("value", convention="total")
    return replace(plan, data=data, notice=_SIMULATED if fits else _SIMULATED_WITH_PRIOR)


def _pure_premium_example() -> Plan:
    """The pure premium template, ready to run on simulated rows."""
    random, data = np.random.default_rng(_SEED), _example_cells(1)
    frequency, severity = (
        random.gamma(12, mean / 12, len(_EXAMPLE_SEGMENTS)).repeat(len(_EXAMPLE_YEARS)) for mean in (0.08, 3_000)
    )
    data["exposure"] = random.uniform(100, 900, len(data)).round(1)
    data["claims"] = random.poisson(frequency * data["exposure"])
    data["amount"] = random.gamma(2 * data["claims"], severity / 2).round(2)
    plan = _pure_premium_plan().setting("frequency", convention="total")
    return replace(plan.setting("severity", convention="total"), data=data, notice=_SIMULATED)


def _is_complete(call: str) -> bool:
    try:
        parse_family(call, "")
    except InputError:
        return False
    return True


def convention_question(kind: type[Family], value: str, exposure: str) -> str:
    """The help beside `convention`, with an example of each in the names of the value and exposure columns."""
    size, total, per_unit = ("300", "12", "0.04") if kind.counts else ("3", "6,000", "2,000")
    lines = [f"How did you give {value}? There is no default, since the wrong choice gives a plausible wrong answer."]
    lines += [
        f"{word}: {meaning}. For example, {typed} where {exposure} is {size}."
        for (word, meaning), typed in zip(CONVENTIONS.items(), (total, per_unit), strict=True)
    ]
    return "\n".join(lines)


def _estimators(family: Family) -> list[str]:
    return [name for name, estimator in ESTIMATORS.items() if estimator.supports(family)]


def _refused(family: Family) -> set[str]:
    """The settings that a family refuses, or has no use for."""
    unused = {"convention"} if family.single_observation else set()
    if not _estimators(family):
        unused |= {name for name, each in SETTINGS.items() if each.topic == "Fitted priors"}
    return unused | set(refused_settings(family))


def _prior_parameters(family: Family) -> tuple[list[DataColumn], str]:
    """The Priors sheet's columns after its keys, and how to use them."""
    if not family.conjugate:
        call = parse_call(family.example.prior, family.name)
        advice = f"Put {call.name} under distribution, then its {listed(list(call.arguments))}."
        return [DataColumn("distribution"), *_numbers(list(call.arguments))], advice
    names = [each.name for each in fields(family.conjugate.kind)]
    advice = f"Give {listed(names)}, for the prior {family.help.conjugate_prior.partition(', with')[0]}."
    if family.natural and not family.single_observation:
        advice += f" Or give the mean, and as weight the {family.exposure_names[0]} that this belief is worth."
        names = list(dict.fromkeys([*names, "mean", "weight"]))
    elif "mean" in names:
        # A mean could be taken for that of the amounts, so each row must say that it is the parameter's.
        advice = f"Put {family.conjugate.kind.name} under distribution. {advice}"
        return [DataColumn("distribution", choices=[family.conjugate.kind.name]), *_numbers(names)], advice
    return _numbers(names), advice


def _numbers(names: Sequence[str]) -> list[DataColumn]:
    return [DataColumn(name, least=-np.inf) for name in names]


def _example_cells(repeats: int) -> pd.DataFrame:
    cells = [_EXAMPLE_SEGMENTS, np.repeat(_EXAMPLE_YEARS, repeats).tolist()]
    return pd.MultiIndex.from_product(cells, names=["segment", "period"]).to_frame(index=False)
