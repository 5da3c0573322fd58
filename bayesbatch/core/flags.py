"""Reads the `flags` column of a Results table. `columns` declares the flags, and loads without pandas."""

import pandas as pd

from bayesbatch.core.arrays import Bools
from bayesbatch.core.columns import Flag


def flagged(results: pd.DataFrame, flag: Flag) -> Bools:
    """Mask of the segments that carry a flag. None does if the table has no `flags` column."""
    flags = results.get("flags", pd.Series("", results.index))
    return flags.str.contains(flag.word, regex=False, na=False).to_numpy(bool)
