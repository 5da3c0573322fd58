"""The priors that can be typed, and each set of parameters by which a source may publish one."""

from collections.abc import Callable, Collection

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.numerics.distributions import Beta, Density, Gamma, Normal, Pareto
from bayesbatch.numerics.quantiles import gamma_quantile
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats
from bayesbatch.priors.densities import Flat, InverseGamma, LogitNormal, Lognormal, StudentT

Form = tuple[str, ...]
"""The names of parameters that together give a prior."""

LIMITS = ("lower", "upper")
PERCENTILES = ("p5", "p95")
_Z95 = float(special.ndtri(0.95))


def _normal_between(p5: Floats, p95: Floats) -> tuple[Floats, Floats]:
    """The mean and sd of the normal distribution that has these percentiles."""
    return (p5 + p95) / 2, (p95 - p5) / (2 * _Z95)


def _gamma_between(p5: Floats, p95: Floats) -> tuple[Floats, Floats]:
    """The shape and rate of the gamma that has these percentiles. Their ratio falls as the shape rises."""
    log_ratio = np.ravel(np.log(p95 / p5))

    def gap(log_shape: Floats, rows: Ints) -> Floats:
        low, high = (gamma_quantile(np.exp(log_shape), each) for each in (0.05, 0.95))
        return floats(np.log(log_ratio[rows] / np.log(high / low)))

    shape = _shape_at_root(gap, guess=(2 * _Z95 / log_ratio) ** 2 + 3 / log_ratio.clip(6)).reshape(p5.shape)
    return shape, gamma_quantile(shape, 0.95) / p95


def _beta_between(p5: Floats, p95: Floats) -> tuple[Floats, Floats]:
    """The alpha and beta that have these percentiles. With p5 held in place, the chance below p95 rises with alpha."""
    low, high = np.ravel(p5), np.ravel(p95)

    def gap(log_alpha: Floats, rows: Ints) -> Floats:
        alpha = np.exp(log_alpha)
        below = special.betainc(alpha, special.btdtrib(alpha, 0.05, low[rows]), high[rows])
        return floats(special.ndtri(below) - _Z95)

    centre, spread = _normal_between(special.logit(low), special.logit(high))
    alpha = _shape_at_root(gap, guess=(1 + np.exp(centre)) / spread**2 + 1 / spread.clip(2)).reshape(p5.shape)
    return alpha, floats(special.btdtrib(alpha, 0.05, p5))


def _shape_at_root(gap: Callable[[Floats, Ints], Floats], guess: Floats) -> Floats:
    """The shape at whose logarithm a rising function is 0. NaN where that is beyond the reach of the arithmetic."""
    found = first_reaching(gap, 0, np.log(guess), 0.1, least=-6, most=28, near_enough=1e-11)
    return np.where(np.abs(gap(found, np.arange(len(found)))) < 1e-7, np.exp(found), np.nan)


def _by_error_factor(centre: Floats, factor: Floats, *, is_mean: bool = False) -> Lognormal:
    """The lognormal with this median or mean, whose 95th percentile is `factor` times its median."""
    sigma = np.log(factor) / _Z95
    return Lognormal(np.log(centre) - is_mean * sigma**2 / 2, sigma)


NAMED_FORMS: dict[str, dict[Form, Callable[..., Density]]] = {
    "gamma": {
        ("shape", "rate"): Gamma,
        ("shape", "scale"): lambda shape, scale: Gamma(shape, 1 / scale),
        ("shape", "mean"): lambda shape, mean: Gamma(shape, shape / mean),
        PERCENTILES: lambda p5, p95: Gamma(*_gamma_between(p5, p95)),
    },
    "beta": {("alpha", "beta"): Beta, PERCENTILES: lambda p5, p95: Beta(*_beta_between(p5, p95))},
    "normal": {("mean", "sd"): Normal, PERCENTILES: lambda p5, p95: Normal(*_normal_between(p5, p95))},
    "lognormal": {
        ("mu", "sigma"): Lognormal,
        ("median", "error_factor"): _by_error_factor,
        ("mean", "error_factor"): lambda mean, factor: _by_error_factor(mean, factor, is_mean=True),
        PERCENTILES: lambda p5, p95: Lognormal(*_normal_between(np.log(p5), np.log(p95))),
    },
    "inverse_gamma": {
        ("shape", "scale"): InverseGamma,
        PERCENTILES: lambda p5, p95: InverseGamma(*_gamma_between(1 / p95, 1 / p5)),
    },
    "pareto": {("shape", "minimum"): Pareto},
    "logit_normal": {("mu", "sigma"): LogitNormal},
    "student_t": {("df", "location", "scale"): StudentT},
    "uniform": {LIMITS: lambda lower, upper: Flat()},
}
"""Each named distribution's forms, with what builds it from each. The first form is its own parameters."""

FORMS: dict[str, tuple[Form, ...]] = {
    "conjugate": (("eta", "tau"), ("mean", "weight"), ("mean", "sd")),
    **{name: tuple(forms) for name, forms in NAMED_FORMS.items()},
    "point": (("value",),),
    "density": (("formula",),),
    "jeffreys": ((),),
}
"""The forms of every prior that can be typed."""


def optional_arguments(name: str) -> Form:
    """What a prior may be given besides one of its forms."""
    return {"conjugate": (), "jeffreys": (), "point": ("on",)}.get(name, (*LIMITS, "on"))


def form_given(name: str, given: Collection[str]) -> Form | None:
    """The prior's form that these arguments fill, with none left over."""
    return next((form for form in FORMS[name] if {*form} <= {*given} <= {*form, *optional_arguments(name)}), None)
