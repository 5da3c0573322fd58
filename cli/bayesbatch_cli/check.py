"""`bayesbatch check`"""

from pathlib import Path

import click

from bayesbatch_cli.console import Console
from bayesbatch_cli.jobs import Order, fulfil
from bayesbatch_cli.options import JobCommand, inputs_argument, reporting


@click.command(cls=JobCommand, epilog="\b\nExample:\n  bayesbatch check portfolio.xlsx --strict")
@inputs_argument
@reporting
def check(inputs: tuple[Path, ...], combine: bool, console: Console, **options: object) -> None:
    """Make every check that run makes, and write nothing."""
    fulfil(Order(inputs, options, combine), console)
