"""Times numerical Bayes on simulated Poisson segments under a lognormal prior, beside a loop of SciPy calls.

python tests/benchmarks/quadrature.py [speed] [memory]
"""

import math
import sys

import numpy as np
from harness import BAYESBATCH, POISSON, call, in_turn, main, portfolio, process, save
from scipy import integrate, optimize

import bayesbatch

MU, SIGMA = -3.1, 0.45
PRIOR = f"lognormal(mu={MU}, sigma={SIGMA})"
SEGMENTS, SAMPLE = 100_000, 200
MOST_MICROSECONDS, LEAST_GAIN, MOST_MEGABYTES = 15, 50, 1000


def one_by_scipy(count, exposure):
    """The estimate, sd and interval of one segment, integrated in the log of the rate around its mode."""

    def log_density(u):
        return count * u - exposure * math.exp(u) - ((u - MU) / SIGMA) ** 2 / 2

    mode = optimize.brentq(lambda u: count - exposure * math.exp(u) - (u - MU) / SIGMA**2, -30, 10)
    top, width = log_density(mode), (exposure * math.exp(mode) + SIGMA**-2) ** -0.5
    low, high = mode - 12 * width, mode + 12 * width

    def moment(power, upto=high):
        return integrate.quad(lambda u: math.exp(log_density(u) - top + power * (u - mode)), low, upto)[0]

    mass, first, second = map(moment, range(3))
    ends = [optimize.brentq(lambda u, p=p: moment(0, u) / mass - p, low, high, xtol=1e-9) for p in (0.025, 0.975)]
    return math.exp(mode) * np.array([first / mass, (second / mass - (first / mass) ** 2) ** 0.5]), np.exp(ends)


def speed(_):
    data = portfolio(SEGMENTS, SEGMENTS)

    def ours():
        return bayesbatch.run(data, family="poisson", convention="total", prior=PRIOR).results

    def loop():
        return [np.concatenate(one_by_scipy(*row)) for row in data[["count", "exposure"]][:SAMPLE].to_numpy().tolist()]

    np.testing.assert_allclose(ours()[["estimate", "sd", "lower", "upper"]][:SAMPLE], loop(), rtol=1e-6)
    contenders = {f"bayesbatch.run, {SEGMENTS:,} segments": call(ours), f"quad and brentq, {SAMPLE}": call(loop)}
    timings = in_turn("Lognormal prior, Poisson counts", contenders).values()
    each, theirs = (1e6 * timing.seconds / count for timing, count in zip(timings, (SEGMENTS, SAMPLE), strict=True))
    print(f"  {each:.1f} µs a segment against {theirs:.0f} µs: {theirs / each:.0f} times faster")
    if each > MOST_MICROSECONDS or theirs / each < LEAST_GAIN:
        sys.exit(f"The target is at most {MOST_MICROSECONDS} µs, and {LEAST_GAIN} times faster.")


def memory(folder):
    source = save(portfolio(10 * SEGMENTS, 10 * SEGMENTS), folder / "million.parquet")
    command = process(BAYESBATCH, "run", source, "-o", folder / "out.parquet", *POISSON, "--prior", PRIOR)
    (timing,) = in_turn("A million segments", {"bayesbatch": command}, rounds=1, warm_up=False).values()
    if timing.megabytes > MOST_MEGABYTES:
        sys.exit(f"The target is under {MOST_MEGABYTES:,} MB.")


if __name__ == "__main__":
    main([speed, memory])
