"""Writes the blank templates in this folder afresh: `python templates/refresh.py`."""

from pathlib import Path

from bayesbatch.writers.templates.template import KINDS, write_template

if __name__ == "__main__":
    for kind in KINDS:
        write_template(kind, Path(__file__).with_name(f"{kind}.xlsx"))
