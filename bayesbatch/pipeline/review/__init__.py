"""Checks on a result: backtests, comparisons and worked explanations."""
