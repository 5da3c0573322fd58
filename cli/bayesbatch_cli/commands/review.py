"""`bayesbatch explain`, `bayesbatch backtest` and `bayesbatch verify`."""

from pathlib import Path
from typing import Any

import click

import bayesbatch
from bayesbatch_cli.console import Console, print_answer
from bayesbatch_cli.jobs import Arguments, run_jobs
from bayesbatch_cli.options import PATH, JobCommand, inputs_argument, json_option, output_options, reporting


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


@click.command(cls=JobCommand, epilog="\b\nExample:\n  bayesbatch backtest portfolio.xlsx --holdout 2")
@inputs_argument
@output_options
@click.option(
    "--holdout", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="How many periods to predict."
)
@reporting
def backtest(console: Console, **options: Any) -> None:
    """Test the model on the last periods, which it is not shown.

    Each is predicted from the periods before it. The scores go beside the input, as NAME.backtest.xlsx.
    """
    run_jobs(Arguments.of(options, ".backtest.xlsx"), console)


@click.command(epilog="\b\nExample:\n  bayesbatch verify portfolio.results.xlsx")
@click.argument("result", type=PATH)
@json_option
def verify(result: Path, as_json: bool) -> None:
    """Run a result's job again, and compare inputs and numbers.

    Exits with 3 if an input has changed, or a number has.
    """
    print_answer(lambda: bayesbatch.verify(result), str(result), as_json=as_json)
