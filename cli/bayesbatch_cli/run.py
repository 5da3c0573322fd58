"""`bayesbatch run`"""

from pathlib import Path

import click

from bayesbatch_cli.console import Console
from bayesbatch_cli.jobs import Order, fulfil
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
def run(
    inputs: tuple[Path, ...],
    combine: bool,
    output: str | None,
    report: Path | None,
    jobs: int,
    console: Console,
    **options: object,
) -> None:
    """Update each segment's prior with its data, and write the result.

    An INPUT is a workbook, a CSV file or a Parquet file. The result goes beside it, as NAME.results.xlsx.
    Flags beat the TOML file, which beats the workbook's Settings sheet.
    """
    fulfil(Order(inputs, options, combine, ".results.xlsx", output, report), console, jobs)
