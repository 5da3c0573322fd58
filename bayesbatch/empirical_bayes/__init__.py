"""Estimators that take a prior from the portfolio."""
