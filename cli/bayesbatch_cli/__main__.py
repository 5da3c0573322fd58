"""`python -m bayesbatch_cli`, for when the command is not on the PATH."""

from bayesbatch_cli.main import main

if __name__ == "__main__":
    main()
