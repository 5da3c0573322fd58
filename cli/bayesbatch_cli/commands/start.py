"""`bayesbatch families` and `bayesbatch template`."""

from pathlib import Path

import click

import bayesbatch
from bayesbatch_cli.console import print_answer
from bayesbatch_cli.options import PATH


@click.command(epilog="\b\nExample:\n  bayesbatch families binomial")
@click.argument("name", default="")
def families(name: str) -> None:
    """Show each family's likelihood, columns, priors and propriety."""

    def describe() -> str:
        page = click.HelpFormatter(max_width=110)
        for usage, facts in bayesbatch.describe_families(name).items():
            with page.section(usage):
                page.write_dl([(label, text) for label, text in facts.items() if text])
        return page.getvalue().rstrip()

    print_answer(describe)


@click.command(
    epilog="""\b
Examples:
  bayesbatch template poisson --example
  bayesbatch template binomial --from operations.csv -o hospitals.xlsx
  bayesbatch template pure_premium"""
)
@click.argument("family")
@click.option("--output", "-o", type=PATH, metavar="FILE", help="The workbook to create.  [FAMILY.xlsx]")
@click.option("--example", is_flag=True, help="Fill it with simulated data, ready to run.")
@click.option("--from", "data", type=PATH, metavar="DATA", help="Copy in your own table.")
def template(family: str, output: Path | None, example: bool, data: Path | None) -> None:
    """Write a workbook to fill in.

    FAMILY is one that `bayesbatch families` lists, or pure_premium for frequency × severity.
    """

    def write() -> str:
        path = bayesbatch.template(family, output, example=example, data=data)
        to_do = "It is ready to run" if example else "Check its Settings sheet, then" if data else "Fill it in, then"
        return f"Wrote {path}. {to_do}: bayesbatch run {click.format_filename(path)}"

    print_answer(write)
