"""Text whose columns are lined up, or just separated, with spaces. Its lines are rewritten with tabs."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = re.compile(r'"[^"]*"(?!\S)|\S+(?: [^\s"]\S*)*')
"""Words with single spaces between them."""
_SAMPLE = 30
_RULE = re.compile(r"[-=_+ ]*")
_SENTENCE = re.compile(r"\D*$|\w+: ")
_SEPARATED = re.compile(r"[\t;|]|\D,|,\D")


def looks_aligned(lines: Sequence[str]) -> bool:
    """Whether most lines have spaces between their words, and no other separator."""
    filled = [line for line in lines if line.strip()]
    return 2 * sum(" " in line.strip() and not _SEPARATED.search(line) for line in filled) > len(filled)


def top_with_tabs(lines: Sequence[str]) -> str:
    """The first lines of a file, each split as it would be if it were the header.

    A single space is within a heading, unless the rows below have more columns than that leaves, or all have as many
    words.
    """
    split = [(_WORD.findall(line), _PHRASE.findall(line)) if not _RULE.fullmatch(line) else ([], []) for line in lines]
    tabbed = []
    for at, (words, phrases) in enumerate(split):
        below = [each for each in split[at + 1 : at + 1 + _SAMPLE] if each[0]]
        wider = 10 * sum(len(other) > len(phrases) for _, other in below) > len(below)
        in_words = wider or len(phrases) == 1 or all(len(other) == len(words) for other, _ in below)
        tabbed.append("\t".join(words if in_words else phrases))
    return "\n".join(tabbed)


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
    phrases = _PHRASE.findall(line)
    if len(phrases) == len(spans) or (len(phrases) == 1 and _SENTENCE.match(line)):
        return "\t".join(phrases)
    return "\t".join(_lined_up(line, spans, str.find) or _lined_up(line, spans, str.rfind) or _WORD.findall(line))


def _lined_up(line: str, spans: Sequence[tuple[int, int]], find: Callable[[str, str, int, int], int]) -> list[str]:
    """A line cut at a gap between each two headings. Empty unless every cell starts or ends where its heading does."""
    padded, cuts = line.ljust(spans[-1][1]), [0]
    for (_, end), (start, _) in pairwise(spans):
        wide = find(padded, "  ", end, start + 1)
        cuts.append(wide if wide >= 0 else find(padded, " ", end, start + 1))
    if cuts != sorted(cuts):
        return []
    cells = [padded[cut:until] for cut, until in pairwise([*cuts, None])]
    for cell, cut, (start, end) in zip(cells, cuts, spans, strict=True):
        flush = cut + len(cell) - len(cell.lstrip()) == start or cut + len(cell.rstrip()) == end
        if "  " in cell.strip() or not (flush if cell.strip() else "  " in line):
            return []
    return [cell.strip() for cell in cells]
