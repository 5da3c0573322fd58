"""What must hold of every registered family."""

import numpy as np
import pytest
from scipy import integrate

from bayesbatch.core.columns import declared
from bayesbatch.core.issues import InputError
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.numerics.points import Point
from bayesbatch.priors.parsing import parse_prior
from bayesbatch.priors.prior import TypedPrior
from tests.updates import FIGURES, from_rows, from_sums, results, table

EVERY = [parse_family(each.example.family, "family") for each in FAMILIES.values()]
CONJUGATE = [each for each in EVERY if each.conjugate]
NATURAL = [each for each in EVERY if each.natural]


def over(families):
    return pytest.mark.parametrize("family", families, ids=lambda family: family.name)


def over_quantities(families):
    pairs = [(family, quantity) for family in families for quantity in family.quantities]
    return pytest.mark.parametrize(("family", "quantity"), pairs, ids=lambda each: getattr(each, "name", each))


def simulated(family, segments=5, rows=4):
    random, (least, most) = np.random.default_rng(5), family.example.exposure
    exposure = random.integers(least, most + 1, (segments, rows)).astype(float)
    return family.example.simulate(random, exposure), exposure


def example_prior(family):
    return parse_prior(family.example.prior, family, "prior").distribution(family).distribution


def by_quadrature(family, distribution):
    """The same prior, with a truncation that cuts nothing off but rules out the closed form."""
    return TypedPrior(distribution.name, distribution.parameters | {"lower": np.array(-np.inf)}, family.parameter)


def draw(distribution, random, count):
    first, second = distribution.parameters.values()
    return {
        "gamma": lambda: random.gamma(first, 1 / second, count),
        "beta": lambda: random.beta(first, second, count),
        "normal": lambda: random.normal(first, second, count),
        "pareto": lambda: second * (1 + random.pareto(first, count)),
    }[distribution.name]()


@over(EVERY)
def test_it_describes_itself(family):
    assert parse_family(family.call.upper().replace("_", " "), "family") == family
    assert family.help.usage.startswith(family.name)
    assert all(
        [
            family.help.purpose,
            family.help.likelihood,
            family.help.row_meaning,
            family.help.conjugate_prior,
            family.help.propriety,
        ]
    )
    assert all("paid" in family.quantity_label(each, "paid", "years") for each in family.quantities)


@over(EVERY)
def test_its_row_rules_pass_its_own_data_and_blanks(family):
    values, exposure = (np.append(each, np.nan) for each in simulated(family))
    for fault in family.row_faults(values, exposure):
        assert not fault.mask.any()
        assert "7" in fault.message.format(value_name="v", value=7, exposure_name="w", exposure=1)


@over_quantities(EVERY)
def test_its_columns_are_declared_and_never_infinite(family, quantity):
    values, exposure = simulated(family)
    found = table(from_rows(family.call, family.example.prior, [*values, []], [*exposure, []], quantity=quantity))
    assert all(map(declared, found.columns))
    assert not np.isinf(found.select_dtypes(float)).any(axis=None)
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()
    assert found["flags"].tolist() == [set()] * len(values) + [{"no_data"}]
    assert found.estimate.iloc[-1] == pytest.approx(found.prior_estimate.iloc[-1])
    blended = found.dropna(subset=["credibility", "observed"])
    weight = blended.credibility
    np.testing.assert_allclose(weight * blended.observed + (1 - weight) * blended.prior_estimate, blended.estimate)


@over_quantities(EVERY)
def test_the_density_integrates_to_one_and_gives_the_summary(family, quantity):
    found = from_rows(family.call, family.example.prior, *simulated(family, 1), quantity=quantity)
    row = table(found).iloc[0]
    x = np.linspace(np.fmax(row.estimate - 14 * row.sd, row.get("support_lower", np.nan) + 1e-9), row.upper, 4001)
    x = np.append(x, row.upper + row.sd * np.geomspace(1e-3, 1e3, 4000))
    density = found.posterior_density(0, x)
    assert integrate.simpson(density, x=x) == pytest.approx(1, 1e-6)
    assert integrate.simpson(density * x, x=x) == pytest.approx(row.estimate, 1e-6)
    assert integrate.simpson(density[:4001], x=x[:4001]) == pytest.approx(0.975, 1e-6)


@over(EVERY)
def test_plenty_of_data_makes_the_estimate_the_observed_value(family):
    values, exposure = simulated(family, 2)
    scale = 1 if family.single_observation else 1e5
    found = table(from_rows(family.call, family.example.prior, values * scale, exposure * 1e5))
    least = found.get("prior_pareto_minimum", -np.inf)
    own = family.own_estimate(found.observed.to_numpy(), family.transform_to(""))
    np.testing.assert_allclose(found.estimate, np.maximum(own, least), rtol=1e-4)


@over(EVERY)
def test_an_unknown_quantity_is_refused_with_the_choices(family):
    with pytest.raises(InputError, match=f"can report {family.quantities[0]}"):
        from_sums(family.call, family.example.prior, 1, 2, quantity="mode")


@over_quantities(CONJUGATE)
def test_closed_form_equals_quadrature(family, quantity):
    values, exposure = simulated(family)
    threshold = table(from_rows(family.call, family.example.prior, values, exposure, quantity=quantity)).estimate[0]
    closed, numerical = (
        from_rows(family.call, prior, values, exposure, quantity=quantity, threshold=threshold)
        for prior in (family.example.prior, by_quadrature(family, example_prior(family)))
    )
    assert "credibility" in closed.columns() and np.isnan(numerical.columns()["credibility"]).all()
    for name in [*FIGURES, "prior_estimate", "prob_above", "log_marginal"]:
        np.testing.assert_allclose(numerical.columns()[name], closed.columns()[name], rtol=1e-8, atol=1e-10)
    ahead = np.array([1, 1, 40, 3000, np.nan])
    np.testing.assert_allclose(numerical.predict(ahead), closed.predict(ahead), rtol=1e-6)
    np.testing.assert_allclose(*(each.expected_range(0, ahead, 0.9) for each in (numerical, closed)), rtol=1e-6)


@over(CONJUGATE)
def test_closed_form_equals_quadrature_at_extremes(family):
    random, count = np.random.default_rng(8), 300
    first, second, exposure, statistic = 10 ** random.uniform([-1, -2, 0, -1], 7, (count, 4)).T
    exposure = exposure.round()
    if family.conjugate.kind.name == "normal":
        first, second, statistic = np.log(first), second**0.2, exposure * np.log(statistic)
    statistic = np.minimum(
        statistic.round() if family.counts else statistic, family.conjugate.greatest_statistic(exposure)
    )
    prior = family.conjugate.kind(first, second)
    closed, numerical = (
        results(family.call, each, statistic, exposure)
        for each in (TypedPrior(prior.name, prior.parameters), by_quadrature(family, prior))
    )
    trusted = ["inexact" not in each for each in numerical["flags"]]
    assert np.mean(trusted) > 0.98
    assert numerical["flags"][trusted].tolist() == closed["flags"][trusted].tolist()
    np.testing.assert_allclose(numerical[FIGURES][trusted], closed[FIGURES][trusted], rtol=1e-6)
    np.testing.assert_allclose(numerical.log_marginal[trusted], closed.log_marginal[trusted], rtol=1e-6, atol=1e-6)


@over(CONJUGATE)
@pytest.mark.parametrize("rows", [1, 3, 21])
def test_the_predictive_matches_simulation(family, rows):
    found = from_rows(family.call, family.example.prior, *simulated(family, 1, 2), level=0.8)
    row, random, draws = table(found).iloc[0], np.random.default_rng(3), 100_000
    posterior = family.conjugate.kind(*row.filter(like=f"posterior_{family.conjugate.kind.name}_"))
    parameters, ahead = draw(posterior, random, draws), np.full(draws, float(family.example.exposure[1]))
    totals = sum(family.example.values(random, parameters, ahead) for _ in range(rows))
    (mean,), (lower,), (upper,) = found.predict(rows * ahead[:1])
    if not family.mean and rows > 1:
        assert np.isnan([mean, lower, upper]).all()
        return
    if family.mean:
        assert mean == pytest.approx(totals.mean(), abs=4 * totals.std() / draws**0.5)
    else:
        assert np.isnan(mean)
    for end, probability in ((lower, 0.1), (upper, 0.9)):
        assert (totals < end).mean() - 0.004 < probability < (totals <= end).mean() + 0.004


@over(CONJUGATE)
def test_data_from_the_prior_is_covered_and_seldom_conflicts(family):
    random, count = np.random.default_rng(4), 20_000
    exposure = np.full((count, 3), float(family.example.exposure[1]))
    truth = family.example.parameters(random, (count, 1))
    values = family.example.values(random, truth * np.ones(3), exposure)
    found = from_rows(family.call, family.example.prior, values, exposure)
    true_quantity = found.quantity.forward(Point(truth[:, 0])).value
    columns, flags = found.columns(), {flag.word: mask for flag, mask in found.flags().items()}
    assert ((columns["lower"] < true_quantity) & (true_quantity < columns["upper"])).mean() == pytest.approx(
        0.95, abs=0.006
    )
    assert 0.001 < flags["prior_conflict"].mean() < 0.003


@over(CONJUGATE)
def test_updating_twice_equals_updating_once(family):
    values, exposure = simulated(family)
    first = table(from_rows(family.call, family.example.prior, values[:, :1], exposure[:, :1]))
    carried = family.conjugate.kind(*first.filter(like=f"posterior_{family.conjugate.kind.name}_").to_numpy().T)
    second = table(from_rows(family.call, TypedPrior(carried.name, carried.parameters), values[:, 1:], exposure[:, 1:]))
    once = table(from_rows(family.call, family.example.prior, values, exposure))
    np.testing.assert_allclose(second[FIGURES], once[FIGURES], rtol=1e-11)


@over_quantities(CONJUGATE)
def test_moments_lead_back_to_the_distribution(family, quantity):
    prior = example_prior(family)
    again = family.transforms[quantity].matching(family.conjugate.kind, *family.transforms[quantity].moments(prior))
    np.testing.assert_allclose(list(again.parameters.values()), list(prior.parameters.values()))


TYPED_PARTITIONS = {
    "poisson": "exp(theta)",
    "binomial": "log(1+exp(theta))",
    "negative_binomial": "-3*log(1-exp(theta)), upper=0",
    "geometric": "-log(1-exp(theta)), upper=0",
    "exponential": "-log(-theta), upper=0",
    "gamma": "-2*log(-theta), upper=0",
    "pareto": "-log(-theta), upper=0",
    "normal": "400*theta^2/2",
    "lognormal": "1.21*theta^2/2",
}


@over(NATURAL)
def test_its_propriety_and_mean_agree_with_its_typed_kernel(family):
    eta, tau = (each.ravel() for each in np.meshgrid([-2, 0, 0.01, 1, 3, 8], [-2, -1, -0.5, -0.3, 0, 1, 3, 8]))
    prior, kernel = (
        TypedPrior("conjugate", {"eta": eta, "tau": tau}),
        f"kernel(log_partition={TYPED_PARTITIONS[family.name]})",
    )
    named, typed = results(family.call, prior, 0 * eta, 0), results(kernel, prior, 0 * eta, 0, quantity="mean")
    # Where the log kernel's slope tends to exactly 0 and tau is negative, the end test cannot decide.
    undecided = typed.posterior_proper == "unknown"
    assert ((eta == 0) & (tau < 0))[undecided].all()
    assert typed.posterior_proper[~undecided].tolist() == named.posterior_proper[~undecided].tolist()
    assert {"yes", "no"} == set(named.posterior_proper)
    if not family.single_observation:
        np.testing.assert_allclose(typed[FIGURES], named[FIGURES], rtol=1e-6, atol=1e-12)


@over([each for each in NATURAL if not each.single_observation])
def test_jeffreys_is_the_root_of_the_information(family):
    values, exposure = simulated(family)
    named = table(from_rows(family.call, "jeffreys", values, exposure))
    kernel = f"kernel(log_partition={TYPED_PARTITIONS[family.name]})"
    typed = table(from_rows(kernel, "jeffreys", values, exposure, quantity="mean"))
    np.testing.assert_allclose(typed[FIGURES], named[FIGURES], rtol=1e-7)


@over([each for each in NATURAL if not each.single_observation])
def test_deviance_and_variance_agree_near_the_mean(family):
    values, exposure = (each.sum(axis=1) for each in simulated(family))
    observed = values / exposure
    near = observed * (1 + 1e-5)
    pearson = exposure * (observed - near) ** 2 / family.variance(near)
    np.testing.assert_allclose(family.deviance(values, exposure, near), pearson, rtol=1e-4)
    np.testing.assert_allclose(family.deviance(values, exposure, observed), 0, atol=1e-12)
