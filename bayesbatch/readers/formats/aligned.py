"""Text whose columns are lined up, or just separated, with spaces. Its lines are rewritten with tabs."""

import re
from collections.abc import Sequence

WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
PHRASE = re.compile(r'"[^"]*"(?!\S)|\S+(?: [^\s"]\S*)*')
"""Words with single spaces between them."""
_RULE = re.compile(r"[-=_+ ]*")
_SEPARATED = re.compile(r"[\t;|]|\D,|,\D")


def looks_aligned(lines: Sequence[str]) -> bool:
    """Whether most lines have spaces between their words, and no other separator."""
    filled = [line for line in lines if line.strip()]
    return 2 * sum(" " in line.strip() and not _SEPARATED.search(line) for line in filled) > len(filled)


def heading_spans(line: str, headings: Sequence[str]) -> list[tuple[int, int]]:
    """Where each heading starts and ends in the header line."""
    spans = [(0, 0)]
    for heading in headings:
        start = max(line.find(heading, spans[-1][1]), 0)
        spans.append((start, start + len(heading)))
    return spans[1:]


def with_tabs(line: str, spans: Sequence[tuple[int, int]]) -> str:
    """A line with a tab between its cells. A cell may be blank, or hold spaces, if the line is lined up."""
    if _RULE.fullmatch(line):
        return ""
    if len(phrases := PHRASE.findall(line)) == len(spans):
        return "\t".join(phrases)
    return "\t".join(_under_headings(line, spans) or WORD.findall(line))


def _under_headings(line: str, spans: Sequence[tuple[int, int]]) -> list[str] | None:
    """A line's cells by their positions, or None unless each starts or ends just where its heading does."""
    extents: dict[int, tuple[int, int]] = {}
    for word in WORD.finditer(line):
        distances = [max(start - word.end(), word.start() - end) for start, end in spans]
        column = distances.index(min(distances))
        extents[column] = extents.get(column, word.span())[0], word.end()
    cells = [line[slice(*extents.get(column, (0, 0)))] for column in range(len(spans))]
    flush = all(start == spans[at][0] or end == spans[at][1] for at, (start, end) in extents.items())
    return cells if flush and not any("  " in cell for cell in cells) else None
