"""The options that commands share, and help that shows them in groups."""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

import bayesbatch
from bayesbatch_cli.console import STDOUT, Console

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)


class JobCommand(click.Command):
    """A command that takes every setting as a flag."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        config = "Settings from a TOML file, a workbook's Settings sheet, or an earlier result."
        self.params.append(click.Option(["--config"], type=PATH, metavar="FILE", help=config))
        for setting in bayesbatch.SETTINGS.values():
            default = f"  [{setting.default}]" if setting.default else ""
            flag, metavar = f"--{setting.name.replace('_', '-')}", "|".join(setting.choices) or "TEXT"
            self.params.append(
                click.Option([flag], metavar=metavar, help=setting.help + default, multiple=True, callback=_one_value)
            )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.token_normalize_func = lambda token: token.lower().replace("_", "-")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            setting = bayesbatch.SETTINGS.get(parameter.name or "")
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(setting.topic if setting else "Options", []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _one_value(_context: click.Context, flag: click.Parameter, values: Sequence[str]) -> str | None:
    """The value of a flag that may be repeated: lists are joined, conditions must all hold, and else the last wins."""
    if len(values) > 1 and flag.name == "where":
        return " and ".join(f"({value})" for value in values)
    with suppress(ValueError):
        if len(values) > 1 and bayesbatch.SETTINGS[str(flag.name)].parse("none") == ():
            return ",".join(values)
    return values[-1] if values else None


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the summary.")


def inputs_argument(command: Function) -> Function:
    """INPUT... and --combine."""
    command = click.option("--combine", is_flag=True, help="Read several inputs as one table.")(command)
    return click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...", callback=_expand)(command)


def _expand(_context: click.Context, _parameter: click.Parameter, typed: Sequence[Path]) -> list[Path]:
    """The inputs, with each `*` and `?` that the shell left expanded, and without Excel's lock files."""
    paths = []
    for path in typed:
        pattern = os.path.expanduser(path).replace("[", "[[]")  # noqa: PTH111
        found = [] if os.path.lexists(path) else sorted(glob.glob(pattern))  # noqa: PTH207
        paths += [Path(name) for name in found] or [path]
    return [path for path in paths if not path.name.startswith("~$")] or paths


def output_options(command: Function) -> Function:
    """--output and --force."""
    forcing = "Replace an output even if it is not a result, or has been added to."
    command = click.option("--force", is_flag=True, help=forcing)(command)
    kinds = "An .xlsx, .csv, .parquet or .json file; a folder; or - for CSV on stdout. It may be repeated."
    return click.option("--output", "-o", "outputs", metavar="OUT", multiple=True, help=kinds)(command)


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """--strict, --json and --quiet, which reach the command as its `console`."""

    @click.option("--strict", is_flag=True, help="Exit with 4 if there are warnings that --accept does not list.")
    @json_option
    @click.option("--quiet", "-q", is_flag=True, help="Print nothing but issues.")
    @wraps(command)
    def with_console(strict: bool, as_json: bool, quiet: bool, **others: Any) -> None:
        command(console=Console(strict, as_json, quiet, stdout_is_taken=STDOUT in others.get("outputs", ())), **others)

    return with_console
