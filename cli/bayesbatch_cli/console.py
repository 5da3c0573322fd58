"""Everything that is printed: issues and progress on stderr, the summary or JSON on stdout."""

import errno
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

import click

from bayesbatch_cli.outcome import INTERRUPTED, Outcome, attempt, worst

STDOUT = "-"
_CONTROL_CODES = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_ISSUES = 50
_PATIENCE_SECONDS = 1.0
_STEPS = 1000


@contextmanager
def reader_may_stop() -> Iterator[None]:
    """A reader that stops early, as `head` does, is no failure of the job. Windows reports it as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise


def echo(text: str, *, error: bool = False) -> None:
    """Print text that may hold users' keys, with no control codes."""
    with reader_may_stop():
        click.echo(_CONTROL_CODES.sub("?", text), err=error)


@dataclass(frozen=True)
class Console:
    """How outcomes are printed, as chosen by --strict, --json, --quiet and `-o -`."""

    strict: bool = False
    as_json: bool = False
    quiet: bool = False
    stdout_is_taken: bool = False

    def finish(self, outcomes: Iterable[Outcome], names: Sequence[str] = ("",)) -> NoReturn:
        """Report each job as it ends, and exit with the worst code."""
        done: list[Outcome] = []
        try:
            for name, outcome in zip(names, outcomes, strict=True):
                done.append(outcome)
                self._print_outcome(outcome, f"{name}: " if len(names) > 1 else "")
        except KeyboardInterrupt:
            with suppress(OSError):  # The terminal may have closed.
                echo("Interrupted. No file is left half-written.", error=True)
            done += [Outcome(INTERRUPTED)] * (len(names) - len(done))
        code = worst([outcome.exit_code(strict=self.strict) for outcome in done])
        self._print_total(done, names, code)
        sys.exit(code)

    def _print_total(self, done: Sequence[Outcome], names: Sequence[str], code: int) -> None:
        if self.as_json:
            records = [self._record(outcome, name) for name, outcome in zip(names, done, strict=True)]
            record = records[0] if len(done) == 1 else _combined(records, code)
            echo(json.dumps(record, indent=2), error=self.stdout_is_taken)
        elif len(done) > 1 and not self.quiet:
            failed = [name for name, outcome in zip(names, done, strict=True) if outcome.code]
            not_done = f" Not done: {', '.join(failed)}." if failed else ""
            echo(f"{len(done) - len(failed)} of {len(done)} jobs done.{not_done}")

    def _print_outcome(self, outcome: Outcome, prefix: str) -> None:
        for issue in outcome.issues[:_MOST_ISSUES]:
            own = "" if issue.where.startswith(prefix[:-2].rpartition("/")[2]) else prefix
            line = f"{'warning: ' * (issue.severity == 'warning')}{own}{issue}"
            echo(" ".join(line.splitlines()), error=True)
        if (more := len(outcome.issues) - _MOST_ISSUES) > 0:
            echo(f"... and {more:,} more issues. --json lists them all.", error=True)
        if outcome.crash:
            echo(prefix + outcome.crash, error=True)
        if outcome.summary and not (self.quiet or self.as_json):
            echo(outcome.summary, error=self.stdout_is_taken)

    def _record(self, outcome: Outcome, name: str) -> dict[str, object]:
        issues = [issue.record() for issue in outcome.issues]
        if outcome.crash:
            issues.append({"severity": "error", "code": "bug", "where": "", "message": outcome.crash})
        code = outcome.exit_code(strict=self.strict)
        return {"status": outcome.status, "exit_code": code, "input": name, **outcome.details, "issues": issues}

    @contextmanager
    def progress(self) -> Iterator[Callable[[str, float], None]]:
        """A bar that appears only on a terminal, and only once the work has proved to be long."""
        started = time.monotonic()
        with ExitStack() as stack:
            bar = click.progressbar(length=_STEPS, file=sys.stderr, show_eta=False)

            def update(stage: str, share: float) -> None:
                if self.quiet or not sys.stderr.isatty() or time.monotonic() - started < _PATIENCE_SECONDS:
                    return
                bar.label = f"{stage:8}"
                if not bar.entered:
                    stack.enter_context(bar)
                bar.update(round(share * _STEPS) - bar.pos)

            yield update
            if bar.entered:
                update("Done", 1.0)


def _combined(records: list[dict[str, object]], code: int) -> dict[str, object]:
    statuses = {record["status"] for record in records}
    issues = [{"input": record["input"], **issue} for record in records for issue in record["issues"]]  # type: ignore[attr-defined]
    status = next(each for each in ("failed", "warnings", "ok") if each in statuses)
    return {"status": status, "exit_code": code, "issues": issues, "jobs": records}


def print_answer(answer: Callable[[], str], name: str = "", *, as_json: bool = False) -> NoReturn:
    """Print the text that `answer` returns, or its error, and exit."""
    Console(as_json=as_json).finish(map(attempt, [lambda: Outcome(summary=answer())]), [name])
