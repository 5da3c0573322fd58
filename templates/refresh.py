"""Writes the blank templates in this folder afresh: `python templates/refresh.py`."""

from pathlib import Path

from bayesbatch.writers.templates.plan import KINDS, plan_for
from bayesbatch.writers.templates.sheets import write_plan

if __name__ == "__main__":
    for kind in KINDS:
        write_plan(plan_for(kind), Path(__file__).with_name(f"{kind}.xlsx"))
