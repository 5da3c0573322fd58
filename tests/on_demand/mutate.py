"""Puts one-line faults into a copy of the source, one at a time, and checks that the tests named for each catch it.

    python tests/on_demand/mutate.py [TEXT ...]

The faults are in mutations.toml. With TEXT, only those whose name holds it are tried. The exit status is 1 if a fault
survives, or if its line is no longer in the source. It needs Linux or macOS.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import tomllib
from importlib.util import cache_from_source
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARIES = ["pytest", "pandas", "pyarrow.compute", "scipy.stats", "openpyxl", "xlsxwriter", "mpmath"]
PROCESSES = multiprocessing.get_context("forkserver")


def run_pytest(tree, tests):
    os.chdir(tree)
    sys.path[:0] = [str(tree), str(tree / "cli")]
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[:2])
    with (tree / "pytest.log").open("w", encoding="utf-8") as sys.stdout:
        sys.exit(
            int(pytest.main(["-xq", "--tb=short", "-p", "no:cacheprovider", *(f"tests/{each}" for each in tests)]))
        )


def status(tree, tests):
    """pytest's exit status, from a new process that starts with the libraries already imported."""
    (process := PROCESSES.Process(target=run_pytest, args=(tree, tests))).start()
    process.join()
    return process.exitcode


def rewrite(path, text):
    """Replace a module and drop its bytecode, which could otherwise mask a fault of the same length."""
    path.write_text(text, "utf-8")
    Path(cache_from_source(path)).unlink(missing_ok=True)


def outcome(tree, fault):
    path = tree / "bayesbatch" / fault["file"]
    if (source := path.read_text("utf-8")).count(fault["right"]) != 1:
        return "STALE: its line is not in the file exactly once"
    rewrite(path, source.replace(fault["right"], fault["wrong"]))
    found = status(tree, fault["tests"].split())
    rewrite(path, source)
    return {pytest.ExitCode.OK: "SURVIVED", pytest.ExitCode.TESTS_FAILED: "caught"}.get(found, "BROKE the test run")


def main(wanted):
    faults = tomllib.loads(Path(__file__).with_name("mutations.toml").read_text("utf-8"))
    faults = {name: fault for name, fault in faults.items() if not wanted or any(text in name for text in wanted)}
    PROCESSES.set_forkserver_preload(LIBRARIES)
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ROOT, Path(folder, "tree"), ignore=shutil.ignore_patterns(".*", "__pycache__"))
        if status(tree, sorted({test for fault in faults.values() for test in fault["tests"].split()})):
            return f"These tests fail with no fault:\n{(tree / 'pytest.log').read_text('utf-8')}"
        missed = 0
        for name, fault in faults.items():
            print(f"{name}: {(found := outcome(tree, fault))}", flush=True)
            missed += found != "caught"
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
