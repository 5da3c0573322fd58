"""From Experience to a posterior, and the result table that reports it."""
