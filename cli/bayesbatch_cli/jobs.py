"""Turns a command's inputs into jobs, names their outputs, and runs them."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import bayesbatch
from bayesbatch_cli.console import STDOUT, Console
from bayesbatch_cli.outcome import Outcome, attempt
from bayesbatch_cli.parallel import attempt_all
from bayesbatch_cli.summary import outcome_of


@dataclass(frozen=True)
class Job:
    """One request and its outputs. Calling it does the work, in this process or in a worker."""

    request: bayesbatch.Request
    output: Path | None = None
    report: Path | None = None
    holdout: int = 0
    to_stdout: bool = False
    brief: bool = False

    def __call__(self) -> Outcome:
        result = bayesbatch.carry_out(self.request, self.output, self.report, self.holdout)
        written = [path for path in (self.output, self.report) if path]
        if self.to_stdout:
            with suppress(BrokenPipeError):
                result.write_csv(sys.stdout.buffer)
                sys.stdout.buffer.flush()
            written.insert(0, Path("standard output"))
        return outcome_of(result, written, brief=self.brief)


@dataclass(frozen=True)
class Arguments:
    """The command line of run, check or backtest."""

    inputs: Sequence[Path]
    settings: Mapping[str, object]
    ending: str
    """What follows an input's name in the name of its result. With none, nothing is written."""
    combine: bool
    config: Path | None
    output: str | None = None
    report: Path | None = None
    holdout: int = 0

    @classmethod
    def of(cls, options: dict[str, Any], ending: str = "") -> "Arguments":
        """Separate the settings from the command's own options."""
        flags = {name: options.pop(name) for name in bayesbatch.SETTINGS}
        settings = {name: value for name, value in flags.items() if value is not None}
        return cls(settings=settings, ending=ending, **options)

    @property
    def tables(self) -> list[Sequence[Path]]:
        """The inputs of each job."""
        return [self.inputs] if self.combine else [[path] for path in self.inputs]

    def jobs(self) -> list[Job]:
        """One job for each table. Raises UsageError if one would write over another's input or output."""
        several = len(self.tables) > 1
        jobs = [
            Job(
                bayesbatch.Request(table, self.settings, self.config, "flag"),
                self._output(table[0], several=several),
                self.report
                and (self.report.with_name(f"{table[0].stem}.{self.report.name}") if several else self.report),
                self.holdout,
                self.output == STDOUT,
                brief=several or not self.ending,
            )
            for table in self.tables
        ]
        taken = {path.resolve(): f"the input {path}" for path in self.inputs} if several else {}
        for job, table in zip(jobs, self.tables, strict=True):
            for target in filter(None, (job.output, job.report)):
                if other := taken.get(target.resolve()):
                    message = f"Its output, {target}, is also {other}. Rename one, or run them apart."
                    raise bayesbatch.bad_usage(str(table[0]), message)
                taken[target.resolve()] = f"the output of {table[0]}"
        return jobs

    def _output(self, first_input: Path, *, several: bool) -> Path | None:
        if not self.ending:
            return None
        name = first_input.stem + self.ending
        if self.output is None:
            return first_input.parent / name
        target = Path(self.output)
        if self.output != STDOUT and (target.is_dir() or self.output.endswith(("/", "\\")) or not target.suffix):
            with suppress(OSError):  # Writing into it will fail too, and say why.
                target.mkdir(parents=True, exist_ok=True)
            return target / name
        if several:
            message = "Several inputs need a folder for their results, or --combine to make them one table."
            raise bayesbatch.bad_usage(f"-o {self.output}", message)
        return None if self.output == STDOUT else target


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
        yield from attempt_all(jobs, min(processes, len(jobs)))
        return
    for job in jobs:
        with console.progress() as progress:
            outcome = attempt(replace(job, request=replace(job.request, progress=progress)))
        yield outcome
