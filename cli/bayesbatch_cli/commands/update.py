"""`bayesbatch run` and `bayesbatch check`."""

from typing import Any

import click

from bayesbatch_cli.console import Console
from bayesbatch_cli.jobs import Arguments, run_jobs
from bayesbatch_cli.options import JobCommand, inputs_argument, output_options, reporting


@click.command(
    cls=JobCommand,
    epilog="""\b
Examples:
  bayesbatch run portfolio.xlsx
  bayesbatch run claims.csv --family poisson --convention total --segment region,class
  bayesbatch run 2025.csv --previous 2024.results.xlsx --report report.html
  bayesbatch run books/*.xlsx -o results/ --jobs 2""",
)
@inputs_argument
@output_options
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    metavar="N",
    help="How many inputs to work on at once.",
)
@reporting
def run(jobs: int, console: Console, **options: Any) -> None:
    """Update each segment's prior with its data, and write the result.

    An INPUT is a workbook, a CSV file, a Parquet file or a folder of them, or - for standard input.
    The result goes beside it, as NAME.results.xlsx. Flags beat --config, which beats the workbook's Settings sheet.
    """
    run_jobs(Arguments.of(options, ".results.xlsx"), console, jobs)


@click.command(cls=JobCommand, epilog="\b\nExample:\n  bayesbatch check portfolio.xlsx --strict")
@inputs_argument
@reporting
def check(console: Console, **options: Any) -> None:
    """Make every check that run makes, and write nothing."""
    run_jobs(Arguments.of(options), console)
