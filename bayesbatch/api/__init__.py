"""Read, compute, write: the only layer where the three meet."""
