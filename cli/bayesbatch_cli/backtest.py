"""`bayesbatch backtest`"""

from pathlib import Path

import click

from bayesbatch_cli.console import Console
from bayesbatch_cli.jobs import Order, fulfil
from bayesbatch_cli.options import JobCommand, inputs_argument, output_options, reporting


@click.command(cls=JobCommand, epilog="\b\nExample:\n  bayesbatch backtest portfolio.xlsx --holdout 2")
@inputs_argument
@output_options
@click.option(
    "--holdout", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="How many periods to predict."
)
@reporting
def backtest(
    inputs: tuple[Path, ...],
    combine: bool,
    output: str | None,
    report: Path | None,
    holdout: int,
    console: Console,
    **options: object,
) -> None:
    """Test the model on the last periods, which it is not shown.

    Each is predicted from the periods before it. The scores go beside the input, as NAME.backtest.xlsx.
    """
    fulfil(Order(inputs, options, combine, ".backtest.xlsx", output, report, holdout), console)
