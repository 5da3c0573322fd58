"""The `bayesbatch` command and its subcommands."""

import os
from contextlib import suppress
from pathlib import Path

import click

import bayesbatch
from bayesbatch_cli.commands.review import backtest, explain, verify
from bayesbatch_cli.commands.start import families, template
from bayesbatch_cli.commands.update import check, run
from bayesbatch_cli.outcome import CANNOT_OPEN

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
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`bayesbatch FILE` is short for `bayesbatch run FILE`. A plain word may be a misspelt command."""
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            is_run = args[0].startswith("-") or Path(args[0]).suffix or os.path.exists(args[0])  # noqa: PTH110
            args = ["run", *args] if is_run else args
        return super().parse_args(ctx, args)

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
  bayesbatch run portfolio.xlsx       (or just: bayesbatch portfolio.xlsx)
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


def run_command() -> int:
    """Run the command line, and return its exit code."""
    try:
        # On Windows click would expand every argument as a pattern, even a quoted name or the setting `claims.*`.
        return int(commands(windows_expand_args=False, standalone_mode=False) or 0)
    except SystemExit as stop:
        return int(stop.code or 0)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except OSError as error:
        with suppress(OSError):
            click.echo(f"Standard output cannot be written: {error.strerror}.", err=True)
        return CANNOT_OPEN
