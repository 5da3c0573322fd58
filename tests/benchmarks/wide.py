"""Times every family, prior, format and command, at a usual size and at ten times that.

python tests/benchmarks/wide.py [families] [priors] [formats] [shapes] [commands] [million]

Each line gives the command's time and the Python API's at both sizes, and how much the API's grew.
"""

import numpy as np
import pandas as pd
from harness import BAYESBATCH, PRIOR, call, in_turn, main, portfolio, process, save

import bayesbatch
from bayesbatch.families import FAMILIES

SIZES = ((20_000, 2_000), (200_000, 20_000))
FIT = {"family": "poisson", "convention": "total"}
TYPED = FIT | {"prior": PRIOR}


def _flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", value)]


def _line(name, measures):
    """`measures` gives the command and the call, for a size."""
    seconds = [[measure().seconds for measure in measures(*size)] for size in SIZES]
    (small_command, small_call), (large_command, large_call) = seconds
    print(
        f"  {name:34}command {small_command:6.2f} {large_command:6.2f} s"
        f"   API {small_call:6.3f} {large_call:6.3f} s   grew {large_call / small_call:4.1f}x",
        flush=True,
    )


def _run(folder, name, table, settings, source=".parquet", output=".parquet"):
    def measures(rows, segments):
        frame = table(rows, segments)
        path, target = save(frame, folder / f"in{source}"), folder / f"out{output}"
        chosen = settings(frame) if callable(settings) else settings
        return process(BAYESBATCH, "run", path, "-o", target, *_flags(chosen)), call(
            bayesbatch.run, path, target, **chosen
        )

    _line(name, measures)


def _of_family(example):
    def table(rows, segments):
        random = np.random.default_rng(1)
        exposure = random.integers(example.exposure[0], example.exposure[1] + 1, (segments, rows // segments)).astype(
            float
        )
        segment, period = np.indices(exposure.shape).reshape(2, -1)
        value = example.simulate(random, exposure).ravel()
        return pd.DataFrame({"segment": segment, "period": period, "w": exposure.ravel(), "y": value})

    return table


def families(folder):
    print("\nFamilies, each predicting its next total, with its example's prior and with fit")
    for name, kind in FAMILIES.items():
        example = kind.example
        job = {"family": example.family, "value": "y", "exposure": "w", "prior": example.prior}
        job |= {} if kind.single_observation else {"convention": "total"}
        _run(folder, name, _of_family(example), job | {"next_exposure": 10})
        try:
            bayesbatch.run(_of_family(example)(200, 20), **job | {"prior": "fit"})
        except bayesbatch.InputError:
            continue
        _run(folder, f"{name}, fit", _of_family(example), job | {"prior": "fit", "next_exposure": 10})


def _nested(rows, segments):
    frame = portfolio(rows, segments, 2)
    number = frame["segment"].str[1:].astype(int)
    return frame.assign(region=number % 10, district=number % 200)


def priors(folder):
    print("\nPriors, for poisson")
    for prior in (
        "jeffreys",
        "lognormal(mu=-3, sigma=0.5)",
        "gamma(shape=5, rate=100, upper=0.2)",
        "density(formula=1/(1+(20*theta)^4), lower=0, upper=inf)",
        f"0.8*{PRIOR} + 0.2*gamma(shape=1, rate=10)",
        f"0.8*{PRIOR} + 0.2*lognormal(mu=-3, sigma=1)",
        "fit",
        "buhlmann_straub",
    ):
        _run(folder, prior[-33:], _nested, FIT | {"prior": prior, "threshold": 0.05})
    _run(folder, "lognormal, predicting", _nested, FIT | {"prior": "lognormal(mu=-3, sigma=0.5)", "next_exposure": 100})
    keys = {"segment": "region,district,segment"}
    _run(folder, "fit, 200 peer groups", _nested, FIT | keys | {"prior_by": "district"})
    for method in ("hierarchical", "trend"):
        _run(folder, method, _nested, FIT | keys | {"family": "normal", "value": "count", "prior": method})

    def one_each(frame):
        names = frame["segment"].unique()
        shape = np.random.default_rng(3).uniform(2, 8, len(names))
        table = pd.DataFrame({"segment": names, "shape": shape, "rate": 20 * shape})
        return FIT | {"prior_table": save(table, folder / "priors.csv")}

    _run(folder, "a prior for each segment", _nested, one_each)


def formats(folder):
    print("\nFormats")
    for suffix in (".xlsx", ".csv", ".parquet"):
        _run(folder, f"from {suffix}", portfolio, TYPED, source=suffix)
    for suffix in (".xlsx", ".csv", ".json"):
        _run(folder, f"to {suffix}", portfolio, TYPED, output=suffix)
    _run(folder, "with a report", portfolio, FIT | {"report": folder / "report.html"})


def shapes(folder):
    print("\nShapes of table")

    def many_keys(rows, segments):
        frame = portfolio(rows, segments, 4)
        return frame.assign(**{f"key{at}": "level " + frame["segment"].str[at] for at in range(8)})

    def long_keys(rows, segments):
        frame = portfolio(rows, segments, 5)
        return frame.assign(segment="Société d'assurance mutuelle " * 6 + frame["segment"])

    def unused(rows, segments):
        frame = portfolio(rows, segments, 6)
        return frame.assign(**{f"other{at}": frame["segment" if at % 2 else "exposure"] for at in range(50)})

    def daily(rows, segments):
        frame = portfolio(rows, segments, 7)
        days = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.random.default_rng(7).integers(0, 3650, rows), "D")
        return frame.assign(period=days.strftime("%Y-%m-%d"))

    for source in (".csv", ".xlsx"):
        _run(
            folder,
            f"8 key columns, {source}",
            many_keys,
            TYPED | {"segment": ",".join(f"key{at}" for at in range(8))},
            source,
        )
        _run(folder, f"180-letter keys, {source}", long_keys, TYPED, source)
        _run(folder, f"50 unused columns, {source}", unused, TYPED, source)
        _run(folder, f"daily dates, {source}", daily, FIT | {"half_life": 365}, source)


def commands(folder):
    print("\nCommands")
    earlier, new = folder / "earlier.xlsx", folder / "new.csv"

    def prepared(words, function, *arguments, **settings):
        def measures(rows, segments):
            frame = portfolio(rows, segments, 8)
            bayesbatch.run(save(frame[frame["period"] < 2024], folder / "old.csv"), earlier, **TYPED)
            save(frame[frame["period"] == 2024], new)
            for stale in folder.glob("template*"):
                stale.unlink()
            return process(BAYESBATCH, *words, *_flags(settings)), call(function, *arguments, **settings)

        return measures

    def from_data():
        bayesbatch.template("poisson", folder / "template2.xlsx", data=folder / "old.csv")

    out = folder / "out.xlsx"
    _line("check", prepared(["check", folder / "old.csv"], bayesbatch.run, folder / "old.csv", **FIT))
    _line("run --previous", prepared(["run", new, "-o", out], bayesbatch.run, new, out, previous=earlier))
    _line(
        "backtest",
        prepared(["backtest", folder / "old.csv", "-o", out], bayesbatch.backtest, folder / "old.csv", out, **FIT),
    )
    _line("explain", prepared(["explain", earlier, "S0000007"], bayesbatch.explain, earlier, "S0000007"))
    _line("verify", prepared(["verify", earlier], bayesbatch.verify, earlier))
    _line(
        "template --from",
        prepared(["template", "poisson", "--from", folder / "old.csv", "-o", folder / "template.xlsx"], from_data),
    )

    def premium(frame):
        (job := folder / "job.toml").write_text(
            '[analysis.frequency]\nfamily = "poisson"\n[analysis.premium]\nfamily = "product(frequency, severity)"\n'
            '[analysis.severity]\nfamily = "exponential"\nexposure = "count"\n'
        )
        return {"config": job, "convention": "total"}

    def with_amounts(rows, segments):
        frame = portfolio(rows, segments, 9)
        size = 1000 + 100 * (frame["segment"].str[-1].astype(int))
        return frame.assign(amount=np.random.default_rng(9).gamma(frame["count"], size))

    _run(folder, "pure premium", with_amounts, premium)


def million(folder):
    source = save(portfolio(3_000_000, 1_000_000, 10), folder / "in.csv")
    jobs = {"typed prior": TYPED, "fit": FIT, "lognormal prior": FIT | {"prior": "lognormal(mu=-3, sigma=0.5)"}}
    contenders = {
        name: process(BAYESBATCH, "run", source, "-o", folder / "out.parquet", *_flags(job))
        for name, job in jobs.items()
    }
    contenders["typed prior, to a workbook"] = process(BAYESBATCH, "run", source, *_flags(TYPED))
    in_turn("CSV to Parquet: 3,000,000 rows, 1,000,000 segments", contenders, 1, warm_up=False)


if __name__ == "__main__":
    bayesbatch.run(portfolio(100, 10), **FIT)
    main([families, priors, formats, shapes, commands, million])
