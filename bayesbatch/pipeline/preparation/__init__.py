"""Prepares each batch of rows for one analysis: joins lookups, filters by `where` and works out formulas."""
