"""Times bayesbatch beside scripts that write the same columns, and checks that they give the same numbers.

Its slowest kinds of input follow, each beside an ordinary one, and then a table of every target.

python tests/benchmarks/against_peers.py [--short] [large_workbook] [unused_columns] [small_workbook] [large_csv]
    [python_api] [million_segments] [template_from] [wide_layout] [inch_marks]
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import BAYESBATCH, PRIOR, SHORT, TYPED, call, in_turn, main, portfolio, process, save, target

import bayesbatch

PEERS = Path(__file__).parent / "peers"


def _has_r():
    libraries = "library(readxl); library(data.table); library(openxlsx)"
    return shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", libraries], capture_output=True).returncode


def _race(title, source, rounds, rivals, also=None):
    """Each contender's timing, and its time over ours. `also` gives the flags of further runs of bayesbatch."""
    peers = {"pandas": (sys.executable, "with_pandas.py"), "polars": (sys.executable, "with_polars.py")}
    peers |= {"R": ("Rscript", "with_r.R")} if _has_r() else {}
    peers = {name: peer for name, peer in peers.items() if name in rivals or not SHORT}
    outputs = {name: source.with_stem(name) for name in ("bayesbatch", *peers)}
    contenders = {"bayesbatch": _run(source, outputs["bayesbatch"])}
    contenders |= {name: process(tool, PEERS / script, source, outputs[name]) for name, (tool, script) in peers.items()}
    contenders |= {name: _run(source, source.with_stem("other"), *flags) for name, flags in (also or {}).items()}
    timings = in_turn(title, contenders, rounds)
    ours, *theirs = (
        pd.read_csv(path) if path.suffix == ".csv" else pd.read_excel(path, "Results", engine="calamine")
        for path in outputs.values()
    )
    for table in theirs:
        shared = table.columns.drop("flags")
        pd.testing.assert_frame_equal(ours[shared], table[shared], check_dtype=False, rtol=1e-8)
    if extra := list(ours.columns.difference(theirs[0].columns)):
        print(f"  Only bayesbatch writes {', '.join(extra)}.")
    return timings, {name: each.seconds / timings["bayesbatch"].seconds for name, each in timings.items()}


def _run(source, output, *flags):
    return process(BAYESBATCH, "run", source, "-o", output, "--force", *TYPED, *flags)


def _times_as_long(title, contenders, rounds=3):
    """The second contender's time over the first's, and its timing."""
    usual, other = in_turn(title, contenders, rounds, warm_up=rounds > 1).values()
    return other.seconds / usual.seconds, other


def large_workbook(folder):
    source, plain = save(portfolio(200_000, 20_000), folder / "in.xlsx"), "bayesbatch, history no"
    title = "Workbook to workbook: 200,000 rows, 20,000 segments"
    _, ratios = _race(title, source, 5, ["polars", "R"], {plain: ["--history", "no"]})
    for peer in (name for name in ("polars", "R") if name in ratios):
        target(f"Workbook, 200,000 rows: {peer} over us", ratios[peer], least=2.5)
        target(f"Workbook, 200,000 rows, history no: {peer} over us", ratios[peer] / ratios[plain], least=3)


def unused_columns(folder):
    frame, random = portfolio(40_000, 4_000), np.random.default_rng(1)
    kinds = [
        lambda: random.gamma(2, 500, len(frame)).round(2),
        lambda: random.integers(0, 100, len(frame)),
        lambda: random.choice(["North", "South", "East", "West", "Centre"], len(frame)),
        lambda: random.random(len(frame)),
    ]
    source = save(frame.assign(**{f"extra {at}": kinds[at % 4]() for at in range(40)}), folder / "in.xlsx")
    _, ratios = _race("Workbook to workbook: 40,000 rows with 40 unused columns", source, 5, ["polars"])
    target("Workbook, 40 unused columns: polars over us", ratios["polars"], least=1.25)


def small_workbook(folder):
    source = save(portfolio(2_000, 200), folder / "in.xlsx")
    _, ratios = _race("Workbook to workbook: 2,000 rows, 200 segments", source, 11, ["pandas", "polars"])
    target("Workbook, 2,000 rows: pandas over us", ratios["pandas"], least=2.3)
    target("Workbook, 2,000 rows: polars over us", ratios["polars"], least=0.8)


def large_csv(folder):
    source, bounds = save(portfolio(10_000_000, 100_000), folder / "in.csv"), {"pandas": 3, "R": 2, "polars": 1}
    timings, ratios = _race("CSV to CSV: 10,000,000 shuffled rows, 100,000 segments", source, 5, bounds)
    for peer in (name for name in bounds if name in ratios):
        target(f"CSV, 10,000,000 rows: {peer} over us", ratios[peer], least=bounds[peer])
    target("CSV, 10,000,000 rows: memory", timings["bayesbatch"].megabytes, most=500, unit=" MB")


def python_api(_):
    frame = portfolio(1_000_000, 100_000)
    job = {"family": "poisson", "convention": "total"}
    contenders = {
        "groupby().sum()": call(lambda: frame.groupby("segment").sum()),
        "typed prior": call(bayesbatch.run, frame, **job, prior=PRIOR),
        "buhlmann_straub": call(bayesbatch.run, frame, **job, prior="buhlmann_straub"),
        "buhlmann_straub, normal": call(
            bayesbatch.run, frame, family="normal", value="count", convention="total", prior="buhlmann_straub"
        ),
        "fit": call(bayesbatch.run, frame, **job),
    }
    timings = in_turn("Python API: 1,000,000 shuffled rows, 100,000 text keys", contenders, 7)
    ratio = timings["typed prior"].seconds / timings["groupby().sum()"].seconds
    target("API, typed prior, 1,000,000 rows: over a bare groupby", ratio, most=5)


def million_segments(folder):
    source = save(portfolio(1_000_000, 1_000_000), folder / "in.csv")
    contenders = {f"to {suffix}": _run(source, folder / f"out{suffix}") for suffix in (".parquet", ".xlsx")}
    ratio, timing = _times_as_long("A million segments", contenders, 1 if SHORT else 3)
    target("A million segments: to a workbook over to Parquet", ratio, most=6)
    target("A million segments to a workbook: memory", timing.megabytes, most=900, unit=" MB")


def template_from(folder):
    source, template = save(portfolio(200_000, 20_000), folder / "in.xlsx"), folder / "template.xlsx"

    def fresh_template():
        template.unlink(missing_ok=True)
        return process(BAYESBATCH, "template", "poisson", "--from", source, "-o", template)()

    contenders = {"run": _run(source, folder / "out.xlsx"), "template --from": fresh_template}
    target("template --from, 200,000 rows: over a run", _times_as_long("200,000 rows", contenders)[0], most=1.5)


def wide_layout(folder):
    def job(periods, segments=1_000):
        random, months = np.random.default_rng(0), pd.period_range("1900-01", periods=periods, freq="M").astype(str)
        exposure = np.round(random.gamma(2, 50, (segments, periods)) + 0.1, 2)
        columns = [
            pd.DataFrame({"segment": [f"S{number}" for number in range(segments)]}),
            pd.DataFrame(exposure, columns="exposure " + months),
            pd.DataFrame(random.poisson(0.05 * exposure), columns="count " + months),
        ]
        source = save(pd.concat(columns, axis="columns"), folder / f"{periods}.csv")
        return _run(source, folder / "out.xlsx", "--value", "count *", "--exposure", "exposure *")

    ratio, _ = _times_as_long("A wide layout, 1,000 segments", {f"{n:,} periods": job(n) for n in (200, 2_000)})
    target("A wide layout: 2,000 periods over 200", ratio, most=6)


def inch_marks(folder):
    clean = save(portfolio(2_000_000, 20_000), folder / "clean.csv")
    lines = clean.read_bytes().splitlines(keepends=True)
    for at in range(25_000, len(lines), 50_000):
        lines[at] = b'6" bore' + lines[at][lines[at].index(b",") :]
    (marked := folder / "marked.csv").write_bytes(b"".join(lines))
    contenders = {"clean": _run(clean, folder / "out.csv"), "40 inch marks": _run(marked, folder / "out.csv")}
    target(
        "40 inch marks in 2,000,000 rows: over a clean file", _times_as_long("2,000,000 rows", contenders)[0], most=1.5
    )


if __name__ == "__main__":
    against_peers = [large_workbook, unused_columns, small_workbook, large_csv, python_api]
    main([*against_peers, million_segments, template_from, wide_layout, inch_marks])
