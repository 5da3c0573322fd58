"""The set-up of the command's process, and of each worker's: streams, signals, and settings for speed."""

import gc
import io
import os
import signal
import sys
import threading
import warnings
from functools import partial

stopping = threading.Event()
"""Set once a signal has asked the process to stop. A library may turn the KeyboardInterrupt into another error."""


def set_up() -> None:
    # Nothing here multiplies large matrices, and idle BLAS threads spin on the core that reads the input.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and workbook rows make millions of objects that are not garbage, so it is looked for rarely.
    gc.set_threshold(1_000_000)
    # The reading threads need the interpreter often, but briefly.
    sys.setswitchinterval(0.0005)
    sys.unraisablehook = _signal_again
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # Libraries' warnings are for programmers. Users get issues.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # This also takes the closed stream's descriptor, which would otherwise go to an output file.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=stream.encoding if chosen else "utf-8", errors="replace")


def stop_on_signals() -> None:
    """Treat a scheduler's SIGTERM and a closed terminal's SIGHUP as Ctrl-C, which clears away files and workers."""
    for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:  # nohup has it ignored.
            signal.signal(number, interrupt)


def interrupt(number: int, _frame: object) -> None:
    """Raise KeyboardInterrupt. Only Ctrl-C does so a second time, as that cuts the clearing away short."""
    if number == signal.SIGINT or not stopping.is_set():
        stopping.set()
        raise KeyboardInterrupt


def _signal_again(ignored: "sys.UnraisableHookArgs") -> None:
    """Python ignores an exception in a finaliser, so a signal that landed in one is sent again a moment later."""
    if not isinstance(ignored.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(ignored)
        return
    stopping.clear()
    # Only a signal to the whole process wakes a main thread that is waiting, but on Windows that kills it outright.
    send = signal.raise_signal if sys.platform == "win32" else partial(os.kill, os.getpid())
    threading.Timer(0.02, send, [signal.SIGTERM]).start()
