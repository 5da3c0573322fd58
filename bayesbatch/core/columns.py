"""Every result column and flag, declared once, in the order in which results show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import Literal

Scale = Literal["quantity", "share", "size", "whole", "text"]


class Flag(Enum):
    """A word in the `flags` column. The value is its meaning."""

    NO_DATA = "The segment has no exposure, so the result is its prior."
    IMPROPER_PRIOR = "The prior is not a distribution. That is harmless where the posterior is proper."
    IMPROPER_POSTERIOR = "Prior and data together are not a distribution, so there is no estimate."
    NO_MEAN = "The posterior's tail is too heavy for it to have a mean. The interval still holds."
    NO_SD = "The posterior's tail is too heavy for it to have a standard deviation."
    IMPOSSIBLE_DATA = "The prior gives this data no chance at all, so there is no posterior."
    PRIOR_CONFLICT = "The data lies in a tail to which the prior gives less than 1 chance in 1,000."
    NO_SPREAD = "Segments differ no more than chance explains, so each takes the value of its peers."
    PORTFOLIO_PRIOR = "The peer group was too thin to fit, so the whole portfolio's prior was used."
    OVERDISPERSED = "The data varies within segments more than the family allows."
    OUTSIDE_FUNNEL = "The segment's own data lies outside the range that its prior expects at its exposure."
    IMPUTED = "Some of its counts were withheld, and the suppressed setting stands in for them."
    ROWS_SKIPPED = "Some of its rows were bad, and were left out."
    INEXACT = "Six digits cannot be promised: an integral was hard, or a variance is approximate."

    @property
    def word(self) -> str:
        """The flag as users see it."""
        return self.name.lower()


@dataclass(frozen=True)
class Column:
    """A column of Results. A `*` in the name stands for a distribution and its parameter, or a number.

    `scale` says how it is shown: in the estimate's units, as a share of 1, by its own size, whole, or as text.
    """

    name: str
    scale: Scale
    meaning: str
    audit: bool = False


COLUMNS = (
    Column("exposure", "size", "Total exposure, before any weighting."),
    Column("actual", "size", "The total of the values under the convention, before any weighting."),
    Column("expected", "size", "The total that the base rate or the case mix would give."),
    Column("excess", "size", "The part of actual that lies above the cap."),
    Column(
        "observed",
        "quantity",
        "The segment's own data, with no prior: sum_statistic / sum_exposure, or the best fit to single values.",
    ),
    Column("prior_estimate", "quantity", "What was expected before the segment's data: the prior mean."),
    Column("credibility", "share", "The weight Z in estimate = Z × observed + (1 − Z) × prior_estimate."),
    Column("estimate", "quantity", "The answer: the posterior mean."),
    Column("sd", "quantity", "The posterior standard deviation."),
    Column("lower", "quantity", "The lower end of the equal-tailed interval."),
    Column("upper", "quantity", "The upper end of the equal-tailed interval."),
    Column("benchmark", "quantity", "What the estimate is judged against."),
    Column("relativity", "size", "The estimate over the benchmark."),
    Column("verdict", "text", "above or below, where the whole interval is on that side of the benchmark."),
    Column("median", "quantity", "The posterior median."),
    Column("prob_above", "share", "The posterior probability that the quantity exceeds the threshold."),
    Column("slope", "size", "The trend's change per period."),
    Column("next_exposure", "size", "The exposure for which the next total is predicted."),
    Column("predicted", "size", "The expected next total."),
    Column("predicted_lower", "size", "The lower end of the next total's interval."),
    Column("predicted_upper", "size", "The upper end of the next total's interval."),
    Column("classical_credibility", "share", "The square root of events over full_credibility, at most 1."),
    Column("classical_estimate", "quantity", "Observed and prior_estimate, blended by classical_credibility."),
    Column("previous_estimate", "quantity", "The estimate in the earlier result."),
    Column("change", "quantity", "The estimate less previous_estimate."),
    Column("new_actual", "size", "The total in the data that was added to the earlier result."),
    Column("new_expected", "size", "What previous_estimate expected of that data."),
    Column("posterior_weight_*", "share", "The posterior probability of this component of the mixture."),
    Column("posterior_*_*", "size", "A parameter of the posterior distribution."),
    Column("prior_proper", "text", "Whether the prior is a distribution: yes, no or unknown."),
    Column("posterior_proper", "text", "Whether the posterior is a distribution: yes, no or unknown."),
    Column("flags", "text", "What is unusual about this row."),
    Column("convention", "text", "How values were read: as totals, or per unit of exposure.", audit=True),
    Column("rows", "whole", "How many rows were used.", audit=True),
    Column("first_row", "whole", "The row number, in its file, of the first of them.", audit=True),
    Column("sum_statistic", "size", "Exactly what was added to eta.", audit=True),
    Column("largest_value", "size", "The largest observation, which stands in for a sum in this family.", audit=True),
    Column("sum_exposure", "size", "Exactly what was added to tau.", audit=True),
    Column("prior_source", "text", "Where the prior came from: a row of the table, the setting, or a fit.", audit=True),
    Column("prior_*_*", "size", "A parameter of the prior distribution.", audit=True),
    Column("prior_eta", "size", "The prior's eta, in the kernel exp(eta × theta − tau × A(theta)).", audit=True),
    Column("prior_tau", "size", "The prior's tau: the exposure that it is worth.", audit=True),
    Column("posterior_eta", "size", "prior_eta + sum_statistic.", audit=True),
    Column("posterior_tau", "size", "prior_tau + sum_exposure.", audit=True),
    Column("log_marginal", "size", "The log of the probability, or density, that the prior gave the data.", audit=True),
    Column("support_lower", "size", "The least value that the data and the prior leave possible.", audit=True),
    Column("support_upper", "size", "The greatest value that the data and the prior leave possible.", audit=True),
    Column("dispersion", "size", "The factor by which both sums were divided, for extra noise.", audit=True),
    Column(
        "measured_*",
        "size",
        "A shape or variance that was measured; or under a typed prior, the dispersion that widened the interval.",
        audit=True,
    ),
    Column("interval_*_*", "size", "A parameter of the distribution that gives sd and the interval.", audit=True),
    Column("sd_given_prior", "quantity", "The standard deviation if the fitted prior were known exactly.", audit=True),
)


def declared(name: str) -> Column | None:
    """The declaration of a result column. A key column has none."""
    return next((column for column in COLUMNS if fnmatchcase(name, column.name)), None)


def in_order(names: Iterable[str]) -> list[str]:
    """Result columns in their declared order. Those that share a declaration keep theirs."""
    position: dict[Column | None, int] = {column: index for index, column in enumerate(COLUMNS)}
    return sorted(names, key=lambda name: position[declared(name)])


PRIOR_FIT_COLUMNS = {
    "analysis": "The analysis, where a job has several.",
    "group": "The peer group, a rating factor, or for hierarchical the level.",
    "method": "How the prior was estimated.",
    "segments": "How many segments with exposure it rests on.",
    "prior_estimate": "The prior mean.",
    "prior_weight": "The exposure that the prior is worth.",
    "between_variance": "The variance of true values between segments.",
    "within_variance": "The variance of one unit of exposure about its segment's true value.",
    "dispersion": "How many times noisier the data is than the family allows.",
    "log_likelihood": "The marginal log-likelihood at the fitted prior.",
    "likelihood_ratio": "Twice the gain in log-likelihood over one pooled value.",
}

BACKTEST_COLUMNS = {
    "analysis": "The analysis, where a job has several.",
    "method": "What predicted: each segment's own record, the pooled value, or the posterior.",
    "half_life": "The decay applied to earlier periods. Blank is none.",
    "squared_error": "The exposure-weighted mean squared error per unit. Lower is better.",
    "deviance": "The family's deviance. Lower is better. Blank where it is infinite or the family has none.",
    "actual_to_predicted": "The held-out total over the predicted total. Near 1 is better.",
    "coverage": "The share of held-out cells inside their predictive interval. Near the level is better.",
}
