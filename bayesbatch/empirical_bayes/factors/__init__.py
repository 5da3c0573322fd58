"""Rating factors: a generalised linear mixed model that gives each segment its own prior mean."""
