"""`bayesbatch families`"""

import click

import bayesbatch
from bayesbatch_cli.console import print_answer


@click.command(epilog="\b\nExample:\n  bayesbatch families binomial")
@click.argument("name", default="")
def families(name: str) -> None:
    """Show each family's likelihood, columns, priors and propriety."""

    def describe() -> str:
        page = click.HelpFormatter(max_width=110)
        for usage, facts in bayesbatch.describe_families(name).items():
            with page.section(usage):
                page.write_dl([(label, text) for label, text in facts.items() if text])
        return page.getvalue().rstrip()

    print_answer(describe)
