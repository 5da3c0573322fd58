"""Bayesian updating and credibility, from a spreadsheet to a spreadsheet."""
