"""How a piece of work ended. This is the one map from errors to exit codes."""

import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import bayesbatch
from bayesbatch_cli import process

DONE, OUR_BUG, WRONG_USAGE, INVALID, WARNINGS, CANNOT_OPEN, INTERRUPTED = 0, 1, 2, 3, 4, 5, 130
_WORST_LAST = (DONE, WARNINGS, INVALID, WRONG_USAGE, CANNOT_OPEN, OUR_BUG, INTERRUPTED)


@dataclass(frozen=True)
class Outcome:
    """A job's exit code, issues and summary. It holds no tables, so a worker returns it cheaply."""

    code: int = DONE
    issues: Sequence[bayesbatch.Issue] = ()
    summary: str = ""
    details: dict[str, object] = field(default_factory=dict)
    crash: str = ""
    accepted: Collection[str] = ()
    """The codes of warnings that --strict lets pass."""

    @property
    def status(self) -> str:
        return "failed" if self.code else "warnings" if self.issues else "ok"

    def exit_code(self, *, strict: bool) -> int:
        warned = any(issue.code.slug not in self.accepted for issue in self.issues)
        return self.code or (WARNINGS if strict and warned else DONE)


def attempt(work: Callable[[], Outcome]) -> Outcome:
    """The outcome of some work, or one that describes the error that it raised."""
    try:
        try:
            return work()
        finally:
            if process.stopping.is_set():
                raise KeyboardInterrupt
    except bayesbatch.InputError as error:
        codes = {bayesbatch.UsageError: WRONG_USAGE, bayesbatch.FileError: CANNOT_OPEN}
        return Outcome(codes.get(type(error), INVALID), [issue for issue in error.problems if not issue.repeat])
    except OSError as error:
        return Outcome(CANNOT_OPEN, crash=f"{error.filename or 'A file'} cannot be read or written: {error.strerror}.")
    except MemoryError:
        return Outcome(OUR_BUG, crash="The job ran out of memory. Split it, or set period to none if periods are many.")
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        bug = f"This is a bug in bayesbatch {bayesbatch.__version__}, not in your data. Please report it"
        place = f"in {frame.name}, {frame.filename}:{frame.lineno}"
        return Outcome(OUR_BUG, crash=f"{bug}: {type(error).__name__}: {error} ({place})")


def worst(codes: Sequence[int]) -> int:
    """The most serious exit code. Any failure outranks warnings."""
    return max(codes, key=_WORST_LAST.index)
