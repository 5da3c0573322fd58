"""The same job with polars, fastexcel and XlsxWriter: the same Results columns, and no checks."""

import sys

import polars as pl
from scipy import special

source, target = sys.argv[1:]
shape, rate = 5.0, 100.0
data = pl.scan_csv(source) if source.endswith(".csv") else pl.read_excel(source).lazy()
sums = (
    data.with_row_index("row", 2)
    .group_by("segment", maintain_order=True)
    .agg(pl.sum("exposure"), actual=pl.sum("count"), rows=pl.len(), first_row=pl.first("row"))
    .collect()
)
exposure, actual = sums["exposure"], sums["actual"]
eta, tau = shape + actual, rate + exposure
ways = special.gammaln(eta) - special.gammaln(shape) - special.gammaln(actual + 1.0)
lower, median, upper = (special.gammaincinv(eta, share) / tau for share in (0.025, 0.5, 0.975))
result = sums.select(
    "segment",
    "exposure",
    "actual",
    observed=actual / exposure,
    prior_estimate=shape / rate,
    credibility=exposure / tau,
    estimate=eta / tau,
    sd=eta.sqrt() / tau,
    lower=lower,
    upper=upper,
    benchmark=shape / rate,
    relativity=eta / tau / (shape / rate),
    verdict=pl.when(lower > shape / rate).then(pl.lit("above")).when(upper < shape / rate).then(pl.lit("below")),
    median=median,
    posterior_gamma_shape=eta,
    posterior_gamma_rate=tau,
    prior_proper=pl.lit("yes"),
    posterior_proper=pl.lit("yes"),
    flags=pl.lit(None, pl.String),
    convention=pl.lit("total"),
    rows="rows",
    first_row="first_row",
    sum_statistic=actual,
    sum_exposure=exposure,
    prior_source=pl.lit("setting"),
    prior_gamma_shape=shape,
    prior_gamma_rate=rate,
    prior_eta=shape,
    prior_tau=rate,
    posterior_eta=eta,
    posterior_tau=tau,
    log_marginal=ways + shape * (rate / tau).log() + actual * (exposure / tau).log(),
)
if target.endswith(".csv"):
    result.write_csv(target)
else:
    result.write_excel(target, "Results")
