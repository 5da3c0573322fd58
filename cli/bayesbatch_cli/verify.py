"""`bayesbatch verify`"""

from pathlib import Path

import click

import bayesbatch
from bayesbatch_cli.console import print_answer
from bayesbatch_cli.options import PATH, json_option


@click.command(epilog="\b\nExample:\n  bayesbatch verify portfolio.results.xlsx")
@click.argument("result", type=PATH)
@json_option
def verify(result: Path, as_json: bool) -> None:
    """Run a result's job again, and compare inputs and numbers.

    Exits with 3 if an input has changed, or a number has.
    """
    print_answer(lambda: bayesbatch.verify(result), str(result), as_json=as_json)
