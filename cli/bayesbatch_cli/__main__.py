"""Where the process starts, as `bayesbatch` or as `python -m bayesbatch_cli`."""

import gc
import sys


def main() -> None:
    # Imports are inside, so that Ctrl-C is handled from the first moment.
    try:
        from bayesbatch_cli import process

        process.set_up()
        process.stop_on_signals()
        from bayesbatch_cli.main import main

        main()
    except (KeyboardInterrupt, ImportError) as error:
        if isinstance(error, ImportError) and not isinstance(error.__context__, KeyboardInterrupt):
            raise
        print("Interrupted. No file is left half-written.", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()  # Or Python looks through every object for garbage as it exits.


if __name__ == "__main__":
    main()
