"""Times bayesbatch beside scripts that write the same columns, and checks that they give the same numbers.

python tests/benchmarks/against_peers.py [large_workbook] [small_workbook] [large_csv] [python_api]
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from harness import BAYESBATCH, PRIOR, TYPED, call, in_turn, main, portfolio, process, save

import bayesbatch

PEERS = Path(__file__).parent / "peers"


def _has_r():
    libraries = "library(readxl); library(data.table); library(openxlsx)"
    return shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", libraries], capture_output=True).returncode


def _race(title, source, rounds, also=None):
    peers = {"pandas": (sys.executable, "with_pandas.py"), "polars": (sys.executable, "with_polars.py")}
    peers |= {"R": ("Rscript", "with_r.R")} if _has_r() else {}
    outputs = {name: source.with_stem(name) for name in ("bayesbatch", *peers)}
    contenders = {"bayesbatch": process(BAYESBATCH, "run", source, "-o", outputs["bayesbatch"], *TYPED)}
    contenders |= {name: process(tool, PEERS / script, source, outputs[name]) for name, (tool, script) in peers.items()}
    in_turn(title, contenders | (also or {}), rounds)
    ours, *theirs = (
        pd.read_csv(path) if path.suffix == ".csv" else pd.read_excel(path, "Results", engine="calamine")
        for path in outputs.values()
    )
    for table in theirs:
        pd.testing.assert_frame_equal(
            ours.drop(columns="flags"), table.drop(columns="flags"), check_dtype=False, rtol=1e-8
        )


def large_workbook(folder):
    _race(
        "Workbook to workbook: 200,000 rows, 20,000 segments", save(portfolio(200_000, 20_000), folder / "in.xlsx"), 5
    )


def small_workbook(folder):
    _race("Workbook to workbook: 2,000 rows, 200 segments", save(portfolio(2_000, 200), folder / "in.xlsx"), 11)


def large_csv(folder):
    source = save(portfolio(10_000_000, 100_000), folder / "in.csv")
    undated = process(BAYESBATCH, "run", source, "-o", folder / "undated.csv", *TYPED, "--period", "none")
    _race("CSV to CSV: 10,000,000 shuffled rows, 100,000 segments", source, 5, {"bayesbatch, period none": undated})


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
    in_turn("Python API: 1,000,000 shuffled rows, 100,000 text keys", contenders, 7)


if __name__ == "__main__":
    main([large_workbook, small_workbook, large_csv, python_api])
