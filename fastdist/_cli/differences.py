"""Two rows as HTML, with what differs marked."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from .._rows.bits import Bits
from .._rows.sets import Sets

CONTEXT = 12  # the tokens that are shown beside a difference
MOST_COMPARED = 3000  # tokens; the time grows with their square
MOST_SHOWN = 1500  # characters of one row


def tokens(row: Any, by_words: bool) -> list[str]:
    """What is marked as a whole. Joined, they give the row as it is shown."""
    if isinstance(row, str):
        return re.findall(r"\S{1,30} ?", " ".join(row.split()) + " ") if by_words else list(row)
    if isinstance(row, Bits):
        return list(map(str, np.unpackbits(row.packed[0], count=row.nbits, bitorder=row.bitorder)))
    if isinstance(row, Sets):
        items = row._compressed.columns.tolist()
        return sorted(f"{item if row._vocabulary is None else row.items[item]}; " for item in items)
    return [f"{value:.4g} " for value in (row if isinstance(row, np.ndarray) else row.toarray())[0].tolist()]


def excerpt(row: Any, by_words: bool, length: int) -> str:
    return shown([(False, tokens(row, by_words))], length, elide=False)


def marked(first: Any, second: Any, by_words: bool) -> tuple[str, str]:
    a, b = tokens(first, by_words), tokens(second, by_words)
    if isinstance(first, str) and by_words:
        spans = aligned(*([word.casefold() for word in words] for words in (a, b)))
    else:
        spans = aligned(a, b) if isinstance(first, str | Sets) else by_position(a, b)
    rest = "<i>…</i>" * (spans[-1][2] < len(a) or spans[-1][4] < len(b))
    return (
        shown([(differs, a[start:end]) for differs, start, end, _, _ in spans], MOST_SHOWN).removesuffix(rest) + rest,
        shown([(differs, b[start:end]) for differs, _, _, start, end in spans], MOST_SHOWN).removesuffix(rest) + rest,
    )


def aligned(a: list[str], b: list[str]) -> list[tuple[bool, int, int, int, int]]:
    """Stretches of both that are alike or differ. They end early if the rows are very long."""
    same = next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    matcher = SequenceMatcher(None, a[same : same + MOST_COMPARED], b[same : same + MOST_COMPARED])
    spans = [
        (tag != "equal", same + i1, same + i2, same + j1, same + j2) for tag, i1, i2, j1, j2 in matcher.get_opcodes()
    ]
    if min(len(a), len(b)) > same + MOST_COMPARED and len(spans) > 1 and spans[-1][0]:
        spans.pop()  # The cut may have made this difference.
    return [(False, 0, same, 0, same), *spans]


def by_position(a: list[str], b: list[str]) -> list[tuple[bool, int, int, int, int]]:
    differs = np.array(a) != np.array(b)
    edges = [0, *(np.flatnonzero(np.diff(differs)) + 1).tolist(), len(a)]
    return [(bool(differs[start]), start, end, start, end) for start, end in pairwise(edges)]


def shown(spans: Iterable[tuple[bool, list[str]]], room: int, elide: bool = True) -> str:
    parts: list[str] = []
    for differs, span in spans:
        if room <= 0:
            return "".join(parts) + "<i>…</i>"
        if elide and not differs and len(span) > 3 * CONTEXT and len("".join(span)) > 200:
            before, after = "".join(span[:CONTEXT]), "".join(span[-CONTEXT:])
            parts.append(f"{escape(before)}<i>… {len(span) - 2 * CONTEXT:,} alike …</i> {escape(after)}")
            room -= len(before) + len(after)
        elif text := "".join(span):
            length = min(room, MOST_SHOWN // 3) if differs else room
            html = escape(text[:length]) + "<i>…</i>" * (len(text) > length)
            parts.append(f"<mark>{html}</mark>" if differs else html)
            room -= min(len(text), length)
    return "".join(parts)
