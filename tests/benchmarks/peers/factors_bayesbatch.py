"""Prints the seconds of one run on a Parquet file's rows, and peak megabytes. Further arguments are name=value."""

import re
import sys
import time
from pathlib import Path

import pandas as pd

from bayesbatch import run

rows, settings = pd.read_parquet(sys.argv[1]), dict(each.split("=") for each in sys.argv[2:])
model = {"family": "poisson", "convention": "total", "value": "claims", "exposure": "exposure"}
run(rows.head(100), segment="f0", **model)  # so that imports are not timed, as they are not for the peers
start = time.perf_counter()
run(rows, **model, **settings)
seconds = time.perf_counter() - start
print(seconds, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024)
