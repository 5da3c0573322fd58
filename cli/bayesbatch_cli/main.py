"""The `bayesbatch` command and its subcommands."""

import gc
import os
import signal

import click

import bayesbatch
from bayesbatch_cli.commands.review import backtest, explain, verify
from bayesbatch_cli.commands.start import families, template
from bayesbatch_cli.commands.update import check, run

_START = """\
bayesbatch updates each segment's prior with its data, from a spreadsheet to a spreadsheet.

To try it:
  bayesbatch template poisson --example -o example.xlsx
  bayesbatch run example.xlsx

To start from your own table:
  bayesbatch families
  bayesbatch template poisson --from claims.csv

For every command: bayesbatch --help"""

_SECTIONS = {"Start": (families, template), "Update": (run, check), "Review": (explain, backtest, verify)}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:9}", each.get_short_help_str(70)) for each in commands])


@click.group(
    "bayesbatch",
    cls=_Commands,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="""\b
Examples:
  bayesbatch run portfolio.xlsx
  bayesbatch run claims.csv --family poisson --convention total --segment region
  bayesbatch explain portfolio.results.xlsx North

\b
Exit codes: 0 done, 1 our bug, 2 wrong usage, 3 invalid data or settings,
4 warnings under --strict, 5 a file cannot be opened or written, 130 interrupted.""",
)
@click.version_option(bayesbatch.__version__, prog_name="bayesbatch")
@click.pass_context
def commands(context: click.Context) -> None:
    """Bayesian updating and credibility, from a spreadsheet to a spreadsheet."""
    if not context.invoked_subcommand:
        click.echo(_START)


def main() -> None:
    # Nothing here multiplies large matrices, and idle BLAS threads spin on the core that reads the input.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and workbook rows make millions of objects that are not garbage, so it is looked for rarely.
    gc.set_threshold(1_000_000)
    # A scheduler stops a job this way. Treating it as Ctrl-C clears away temporary files and workers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        commands()
    finally:
        gc.freeze()
