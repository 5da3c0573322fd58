"""Finds the rows of a table that are totals of its other rows."""
