"""What the benchmarks share: simulated inputs, and timing things in turn within one run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xlsxwriter

BAYESBATCH = shutil.which("bayesbatch", path=Path(sys.executable).parent) or "bayesbatch"
PRIOR = "gamma(shape=5, rate=100)"
POISSON = ["--family", "poisson", "--convention", "total"]
TYPED = [*POISSON, "--prior", PRIOR]
SHORT = "--short" in sys.argv
"""Fewer rounds, and only the contenders that a target names."""
_targets = []

# A child's peak memory starts from its parent's, so a small process stands between this one and what it measures.
_STOPWATCH = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, megabytes, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = float("nan")


def portfolio(rows, segments, seed=0, periods=10):
    """Shuffled rows of simulated claims, with text keys. Every segment appears."""
    random = np.random.default_rng(seed)
    segment = random.permutation(np.arange(rows) % segments)
    rates = np.random.default_rng(segments).gamma(5, 0.01, segments)
    exposure = np.round(random.gamma(2, 50, rows) + 0.1, 2)
    names = pa.array([f"S{number:07d}" for number in range(segments)])
    return pd.DataFrame(
        {
            "segment": pd.array(names.take(segment), dtype="str"),
            "period": random.integers(2025 - periods, 2025, rows),
            "exposure": exposure,
            "count": random.poisson(exposure * rates[segment]),
        }
    )


def save(frame, path):
    """Write a frame in the format of its suffix. A workbook has shared strings, as Excel's do."""
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(frame), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    elif path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    else:
        save_rows([list(frame), *frame.itertuples(index=False)], path)
    return path


def save_rows(rows, path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return path


def process(*command, exit_code=0) -> Callable[[], Timing]:
    """A whole process, from start to exit."""

    def measure():
        done = subprocess.run(
            [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)], capture_output=True, text=True
        )
        seconds, megabytes, code = done.stdout.split()
        if int(code) != exit_code:
            raise RuntimeError(f"{command} exited with {code}: {done.stderr[-600:]}")
        return Timing(float(seconds), float(megabytes))

    return measure


def call(function, *arguments, **keywords) -> Callable[[], Timing]:
    """A call in this process."""

    def measure():
        start = time.perf_counter()
        function(*arguments, **keywords)
        return Timing(time.perf_counter() - start)

    return measure


def in_turn(title, contenders, rounds=5, warm_up=True):
    """Run each contender in turn, several times over. Prints the medians, and each as a multiple of the first."""
    rounds = min(rounds, 3) if SHORT and rounds < 7 else rounds
    runs = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds + warm_up)][warm_up:]
    medians = {
        name: Timing(statistics.median(run[name].seconds for run in runs), max(run[name].megabytes for run in runs))
        for name in contenders
    }
    first = next(iter(medians.values())).seconds
    print(f"\n{title}")
    for name, timing in medians.items():
        memory = "" if np.isnan(timing.megabytes) else f"{timing.megabytes:7,.0f} MB"
        print(f"  {name:34}{timing.seconds:8.3f} s {timing.seconds / first:7.2f}x {memory}", flush=True)
    return medians


def target(job, measured, *, least=0.0, most=float("inf"), unit="x"):
    """Note a figure and what it should reach, for the table that ends the run."""
    bound = f"at least {least}" if least else f"at most {most}"
    _targets.append(f"  {job:66}{measured:8.2f}{unit:4}{bound:14}{'' if least <= measured <= most else 'MISSED'}")


def main(benchmarks):
    """Run the benchmarks named on the command line, or all of them, each in a folder of its own."""
    known = {each.__name__: each for each in benchmarks}
    names = [name for name in sys.argv[1:] if name != "--short"]
    if unknown := set(names) - set(known):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. They are {', '.join(known)}.")
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}, pandas {pd.__version__}")
    for name in names or known:
        with _scratch() as folder:
            known[name](folder)
    if _targets:
        print("\nTargets", *_targets, sep="\n")


@contextmanager
def _scratch():
    with tempfile.TemporaryDirectory(prefix="bayesbatch-benchmark-") as folder:
        yield Path(folder)
