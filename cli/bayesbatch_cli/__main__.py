"""Where the process starts and ends, as `bayesbatch` or as `python -m bayesbatch_cli`."""

import atexit
import os
import sys
from contextlib import suppress


def main() -> None:
    code = 1
    # Registered first, this runs after every other clean-up. Unloading each library would only take time.
    atexit.register(lambda: os._exit(code))
    try:
        code = _run()
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
    sys.exit(code)


def _run() -> int:
    """The exit code. Imports are in here, so that Ctrl-C is handled from the first moment."""
    try:
        from bayesbatch_cli import process

        process.set_up()
        process.stop_on_signals()
        from bayesbatch_cli.main import run_command

        return run_command()
    except (KeyboardInterrupt, ImportError) as error:
        if isinstance(error, ImportError) and not isinstance(error.__context__, KeyboardInterrupt):
            raise
        print("Interrupted. No file is left half-written.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    main()
