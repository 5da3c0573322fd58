"""Writes reference.md from the declarations. A test fails until this is run after they change."""

from pathlib import Path

from bayesbatch.core.columns import BACKTEST_COLUMNS, COLUMNS, PRIOR_FIT_COLUMNS, Flag
from bayesbatch.core.issues import Code
from bayesbatch.core.settings import SETTINGS

PAGE = Path(__file__).with_suffix(".md")


def _table(title, headers, rows, preface=""):
    lines = [headers, ["---"] * len(headers), *([f"`{name}`", *rest] for name, *rest in rows)]
    table = "\n".join("| " + " | ".join(line) + " |" for line in lines)
    return "\n\n".join(filter(None, [title, preface, table]))


def reference():
    topics = dict.fromkeys(setting.topic for setting in SETTINGS.values())
    settings = [
        _table(
            f"### {topic}",
            ["Setting", "Default", "Meaning"],
            [
                (each.name, each.default, each.help.replace("*", r"\*"))
                for each in SETTINGS.values()
                if each.topic == topic
            ],
        )
        for topic in topics
    ]
    answers, audit = ([(each.name, each.meaning) for each in COLUMNS if each.audit == kind] for kind in (False, True))
    sections = [
        "# Reference\n\n<!-- Written by docs/reference.py from the declarations in bayesbatch/core. -->\n\n## Settings",
        *settings,
        _table(
            "## Results",
            ["Column", "Meaning"],
            answers,
            "The key columns come first. The rest appear where they apply.",
        ),
        _table("### Audit columns", ["Column", "Meaning"], audit),
        _table("### Flags", ["Flag", "Meaning"], [(flag.word, flag.value) for flag in Flag]),
        _table("## Prior fit", ["Column", "Meaning"], PRIOR_FIT_COLUMNS.items()),
        _table("## Backtest", ["Column", "Meaning"], BACKTEST_COLUMNS.items()),
        _table("## Issue codes", ["Code", "Meaning"], [(code.slug, code.value) for code in Code]),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
