"""Typed priors, and the estimators that take a prior from the portfolio."""
