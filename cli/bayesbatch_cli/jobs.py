"""Turns a command's inputs into jobs, names their outputs, and carries them out."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import bayesbatch
from bayesbatch_cli.console import STDOUT, Console
from bayesbatch_cli.outcome import Outcome, attempt
from bayesbatch_cli.parallel import attempt_all
from bayesbatch_cli.summary import outcome_of


@dataclass(frozen=True)
class Job:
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
class Order:
    """What was typed. With no `ending` for the name of its outputs, a command writes nothing."""

    inputs: Sequence[Path]
    options: Mapping[str, object]
    combine: bool = False
    ending: str = ""
    output: str | None = None
    report: Path | None = None
    holdout: int = 0

    @property
    def tables(self) -> list[Sequence[Path]]:
        return [self.inputs] if self.combine else [[path] for path in self.inputs]

    def jobs(self) -> list[Job]:
        settings = {
            name: value for name, value in self.options.items() if name in bayesbatch.SETTINGS and value is not None
        }
        config, several = self.options["config"], len(self.tables) > 1
        jobs = [
            Job(
                bayesbatch.Request(table, settings, config if isinstance(config, Path) else None, "flag"),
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


def fulfil(order: Order, console: Console, processes: int = 1) -> NoReturn:
    jobs: list[Job] = []

    def plan() -> Outcome:
        jobs.extend(order.jobs())
        return Outcome()

    if (planning := attempt(plan)).code:
        console.finish([planning])
    console.finish(_outcomes(jobs, console, processes), [", ".join(map(str, table)) for table in order.tables])


def _outcomes(jobs: Sequence[Job], console: Console, processes: int) -> Iterator[Outcome]:
    """In the order of the jobs, however many run at once."""
    if min(processes, len(jobs)) > 1:
        yield from attempt_all(jobs, min(processes, len(jobs)))
        return
    for job in jobs:
        with console.progress() as progress:
            outcome = attempt(replace(job, request=replace(job.request, progress=progress)))
        yield outcome
