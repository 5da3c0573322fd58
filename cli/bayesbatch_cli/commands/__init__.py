"""The subcommands, grouped as `bayesbatch --help` groups them."""
