"""Runs jobs in several processes, none of which outlives the command."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from bayesbatch_cli import process
from bayesbatch_cli.outcome import INTERRUPTED, OUR_BUG, Outcome, attempt


def attempt_all(jobs: Sequence[Callable[[], Outcome]], processes: int) -> Iterator[Outcome]:
    """The outcomes, in the order of the jobs."""
    with ProcessPoolExecutor(processes, initializer=_start_worker) as pool:
        try:
            for future in [pool.submit(_attempt, job) for job in jobs]:
                try:
                    yield future.result()
                except BrokenExecutor:
                    yield Outcome(OUR_BUG, crash="A worker was killed, perhaps for memory. Try fewer --jobs.")
        finally:
            for worker in multiprocessing.active_children():
                worker.terminate()


def _start_worker() -> None:
    """Ctrl-C and a closed terminal are for the command to handle, which then stops its workers."""
    process.set_up()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_stop_with_parent, daemon=True).start()


def _stop_with_parent() -> None:
    """A command that is killed outright cannot stop its workers, so each one watches it."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _attempt(job: Callable[[], Outcome]) -> Outcome:
    """Run a job in a worker. SIGTERM unwinds it, so that its temporary file is removed."""
    try:
        signal.signal(signal.SIGTERM, process.interrupt)
        outcome = attempt(job)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
    return outcome
