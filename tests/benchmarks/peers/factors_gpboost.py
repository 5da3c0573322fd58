"""Prints the seconds of GPBoost's negative binomial fit to a CSV file of cells, with a random effect for each key."""

import sys
import time

import gpboost
import numpy as np
import pandas as pd

cells = pd.read_csv(sys.argv[1])
groups = np.column_stack([pd.factorize(cells[name])[0] for name in cells.columns[:-2]])
start = time.perf_counter()
model = gpboost.GPModel(group_data=groups, likelihood="negative_binomial")
model.fit(y=cells["claims"].to_numpy(), X=np.ones((len(cells), 1)), offset=np.log(cells["exposure"].to_numpy()))
print(time.perf_counter() - start, "nan")
