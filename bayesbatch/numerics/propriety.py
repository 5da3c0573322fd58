"""Whether a density has a finite integral, as codes that combine by taking the least."""

import numpy as np
from numpy.typing import NDArray

from bayesbatch.core.arrays import Bools

Propriety = NDArray[np.int8]

NO, UNKNOWN, YES = range(3)
WORDS = ("no", "unknown", "yes")


def verdict(yes: Bools, no: Bools | bool = True) -> Propriety:
    """YES where `yes` holds; elsewhere NO where `no` holds, and UNKNOWN where neither does."""
    return np.where(yes, np.int8(YES), np.where(no, np.int8(NO), np.int8(UNKNOWN)))
