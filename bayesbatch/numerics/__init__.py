"""Stable special functions, distributions, quadrature and formulas. Arrays in, arrays out."""
