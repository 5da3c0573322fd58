"""The `bayesbatch` command: a thin layer over the public API."""
