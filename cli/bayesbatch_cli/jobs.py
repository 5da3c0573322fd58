"""Turns a command's inputs into jobs, names their outputs, and runs them."""

import errno
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import click

import bayesbatch
from bayesbatch_cli.console import STDOUT, Console, reader_may_stop
from bayesbatch_cli.outcome import Outcome, attempt
from bayesbatch_cli.summary import outcome_of

STDIN = "-"


@dataclass(frozen=True)
class Job:
    """One request and its outputs. Calling it does the work, in this process or in a worker."""

    request: bayesbatch.Request
    outputs: bayesbatch.Outputs | None
    holdout: int = 0
    to_stdout: bool = False
    brief: bool = False

    def __call__(self) -> Outcome:
        if self.to_stdout and sys.__stdout__ is None:
            raise OSError(errno.EBADF, "it is closed", "Standard output")
        result = bayesbatch.carry_out(self.request, self.outputs, self.holdout)
        written = list(result.written)
        if self.to_stdout:
            with reader_may_stop():
                result.write_csv(sys.stdout.buffer)
                sys.stdout.buffer.flush()
            written.insert(0, Path("standard output"))
        return replace(outcome_of(result, written, brief=self.brief), accepted=result.accepted)


@dataclass(frozen=True)
class Arguments:
    """The command line of run, check or backtest."""

    inputs: Sequence[Path]
    settings: Mapping[str, object]
    ending: str
    """What follows an input's name in the name of its result. With none, nothing is written."""
    combine: bool
    config: Path | None
    outputs: Sequence[str] = ()
    force: bool = False
    holdout: int = 0

    @classmethod
    def of(cls, options: dict[str, Any], ending: str = "") -> "Arguments":
        """Separate the settings from the command's own options."""
        flags = {name: options.pop(name) for name in bayesbatch.SETTINGS}
        settings = {name: value for name, value in flags.items() if value is not None}
        if Path(STDIN) in options["inputs"]:
            if len(options["inputs"]) > 1 and (options["inputs"].count(Path(STDIN)) > 1 or not options["combine"]):
                raise click.UsageError("Give - once: as the only input, or with --combine.")
            if ending and not options["outputs"] and options["inputs"][0] == Path(STDIN):
                raise click.UsageError("Standard input has no name to give its result. Add -o FILE, or -o - for CSV.")
        return cls(settings=settings, ending=ending, **options)

    @property
    def tables(self) -> list[Sequence[Path]]:
        """The inputs of each job."""
        return [self.inputs] if self.combine else [[path] for path in self.inputs]

    def jobs(self) -> list[Job]:
        """One job for each table. Raises UsageError if one would write over another's input or output."""
        several = len(self.tables) > 1
        taken = {path.resolve(): f"the input {path}" for path in self.inputs} if several else {}
        jobs, stems = [], Counter[str]()
        for table in self.tables:
            first = Path("stdin") if table[0] == Path(STDIN) else table[0]
            first = first.resolve() if first.name in ("", "..") else first
            paths = list({path.resolve(): path for path in self._paths(first, several=several)}.values())
            for path in paths:
                if other := taken.get(path.resolve()):
                    message = f"Its output, {path}, is also {other}. Rename one, or run them apart."
                    raise bayesbatch.bad_usage(str(first), message)
                taken[path.resolve()] = f"the output of {first}"
            stems[first.stem] += 1
            prefix = f"{first.stem}." + f"{stems[first.stem]}." * (stems[first.stem] > 1) if several else ""
            outputs = bayesbatch.Outputs(paths, self.force, prefix) if self.ending else None
            request = bayesbatch.Request(table, self.settings, self.config, "flag")
            jobs.append(Job(request, outputs, self.holdout, STDOUT in self.outputs, brief=several or not self.ending))
        return jobs

    def _paths(self, first_input: Path, *, several: bool) -> Iterator[Path]:
        """The files that one job writes: for each -o, the file that it names or one in the folder that it names."""
        name = first_input.stem + self.ending
        if self.ending and not self.outputs:
            yield first_input.parent / name
        for output in self.outputs:
            target = Path(output)
            if output != STDOUT and (target.is_dir() or output.endswith(("/", "\\")) or not target.suffix):
                with suppress(OSError):  # Writing into it will fail too, and say why.
                    target.mkdir(parents=True, exist_ok=True)
                yield target / name
            elif several:
                message = "Several inputs need a folder for their results, or --combine to make them one table."
                raise bayesbatch.bad_usage(f"-o {output}", message)
            elif output != STDOUT:
                yield target


def run_jobs(arguments: Arguments, console: Console, processes: int = 1) -> NoReturn:
    """Run and report every job, then exit."""
    jobs: list[Job] = []

    def plan() -> Outcome:
        jobs.extend(arguments.jobs())
        return Outcome()

    if (planning := attempt(plan)).code:
        console.finish([planning])
    console.finish(_outcomes(jobs, console, processes), [", ".join(map(str, table)) for table in arguments.tables])


def _outcomes(jobs: Sequence[Job], console: Console, processes: int) -> Iterator[Outcome]:
    """The outcome of each job, in the order of the jobs."""
    if min(processes, len(jobs)) > 1:
        from bayesbatch_cli.parallel import attempt_all

        yield from attempt_all(jobs, min(processes, len(jobs)))
        return
    for job in jobs:
        with console.progress() as progress:
            outcome = attempt(replace(job, request=replace(job.request, progress=progress)))
        yield outcome
