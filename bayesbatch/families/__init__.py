"""Likelihoods, one to a file."""
