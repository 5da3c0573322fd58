"""`bayesbatch explain`"""

from pathlib import Path

import click

import bayesbatch
from bayesbatch_cli.console import print_answer
from bayesbatch_cli.options import PATH


@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog='\b\nExample:\n  bayesbatch explain portfolio.results.xlsx North "Young driver"',
)
@click.argument("result", type=PATH)
@click.argument("segment", nargs=-1)
def explain(result: Path, segment: tuple[str, ...]) -> None:
    """Work one segment's update by hand, in its own numbers.

    Give one SEGMENT key for each key column.
    """
    print_answer(lambda: bayesbatch.explain(result, *segment))
