"""One page of HTML, to judge a dedup by eye. All that comes from the user passes through `escape`."""

from argparse import Namespace
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._api.dedup import Duplicates
from .._base.types import Floats, Indices
from .differences import excerpt, marked
from .inputs import Inputs

GROUPS, MEMBERS, PAIRS, BINS = 10, 5, 20, 10

STYLE = """
:root { color-scheme: light dark; --faint: #8882; --grey: #808080; --bar: #3b82c4 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.2rem 0 .2rem; font-size: 1.2rem }
h2 + p, small, i { color: var(--grey) }
h2 + p { margin-top: 0 }
table { border-collapse: collapse; width: 100%; table-layout: fixed }
td, th { padding: .35rem .6rem; text-align: left; vertical-align: top; overflow-wrap: anywhere }
tr { border-bottom: 1px solid var(--faint) }
.number { width: 8rem; text-align: right; font-variant-numeric: tabular-nums }
.bar { background: var(--bar); height: 1.2rem }
.counts { display: flex; flex-wrap: wrap; gap: .8rem }
.counts div { background: var(--faint); border-radius: .4rem; padding: .6rem 1.2rem }
.counts b { display: block; font-size: 1.6rem }
.row { font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; unicode-bidi: plaintext; overflow: hidden }
mark { background: #ffd54a; color: #000 }
"""
HEAD = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Near-duplicates</title><style>{STYLE}</style>"""


class Row(NamedTuple):
    name: str  # as HTML
    content: Any


def page(inputs: Inputs, result: Duplicates, options: Namespace) -> str:
    dropped = np.flatnonzero(~result.keep)
    leaders, sizes = np.unique(result.representative[dropped], return_counts=True)
    counts = {"rows": len(result.keep), "kept": len(result.keep) - len(dropped), "dropped": len(dropped)}
    counts |= {"groups": len(leaders), "in the largest group": int(sizes.max(initial=0)) + 1}
    by_similarity = options.min_similarity is not None
    limit = (
        f"similarity at least {options.min_similarity}" if by_similarity else f"distance at most {options.max_distance}"
    )
    parts = [
        HEAD,
        f"<h1>Near-duplicates in <bdi>{escape(', '.join(options.file)[:200])}</bdi></h1>",
        f"<p>{escape(inputs.summary())}, {limit}.</p>",
        "<div class=counts>"
        + "".join(f"<div><b>{count:,}</b>{name}</div>" for name, count in counts.items())
        + "</div>",
    ]
    if len(dropped):
        distances = result.distance[dropped]
        values = inputs.metric.similarity_of(distances) if by_similarity else distances
        measure, by_words = "similarity" if by_similarity else "distance", inputs.first.kind != "strings"
        largest = leaders[np.argsort(-sizes, kind="stable")[:GROUPS]].tolist()
        groups = {leader: dropped[result.representative[dropped] == leader] for leader in largest}
        sampled = near_the_threshold(distances)
        pairs = list(zip(result.representative[dropped[sampled]].tolist(), dropped[sampled].tolist(), strict=True))
        members = [group[:MEMBERS] for group in groups.values()]
        rows = looked_up(inputs, np.unique(np.concatenate([largest, *members, *pairs])))
        parts += [histogram(values, measure), group_table(groups, rows, by_words)]
        parts.append(pair_table([(rows[a], rows[b]) for a, b in pairs], values[sampled], measure, by_words))
    return "\n".join(parts) + "\n</html>\n"


def near_the_threshold(distances: Floats) -> Indices:
    """Some of the farthest tenth, evenly spread, from the farthest on."""
    farthest = np.argsort(-distances, kind="stable")[: max(len(distances) // 10, PAIRS)]
    return farthest[:: max(len(farthest) // PAIRS, 1)][:PAIRS]


def looked_up(inputs: Inputs, numbers: Indices) -> dict[int, Row]:
    rows, count = {}, inputs.first.count
    for place, (side, start) in enumerate([(inputs.first, 0), (inputs.second, count)]):
        if len(own := numbers[(numbers >= count) == place] - start):
            paths = inputs.shards[place].paths(own) if inputs.shards else [""] * len(own)
            for row, label, content, path in zip(
                own.tolist(), side.labels(own), side.contents(own), paths, strict=True
            ):
                file = f" <small><bdi>{escape(path)}</bdi></small>" * (not label.startswith(path))
                rows[start + row] = Row(f"<bdi>{escape(label[:120])}</bdi>{file}", content)
    return rows


def section(title: str, purpose: str, headings: str, lines: list[str]) -> str:
    return (
        f"<h2>{title}</h2><p>{purpose}</p>\n<table><tr>{headings}\n"
        + "".join(f"<tr>{line}\n" for line in lines)
        + "</table>"
    )


def histogram(values: Floats, measure: str) -> str:
    values = values[np.isfinite(values)]
    distinct, counts = np.unique(values, return_counts=True)
    labels = [f"{value:.4g}" for value in distinct]
    if len(distinct) > BINS:
        counts, edges = np.histogram(values, BINS)
        labels = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
    lines = [
        f"<td class=number>{label}<td class=number>{count:,}"
        f"<td><div class=bar style='width:{count / counts.max():.1%}'></div>"
        for label, count in zip(labels, counts.tolist(), strict=True)
    ]
    purpose = f"Their {measure} to the row that was kept for them. If many lie at the threshold, more lie just past it."
    return section("The dropped rows", purpose, f"<th class=number>{measure}<th class=number>rows<th>", lines)


def group_table(groups: dict[int, Indices], rows: dict[int, Row], by_words: bool) -> str:
    lines = []
    for leader, members in groups.items():
        names = [rows[member].name for member in members[:MEMBERS].tolist()]
        names += [f"<i>and {len(members) - MEMBERS:,} more</i>"] * (len(members) > MEMBERS)
        kept = f"{rows[leader].name}<div class=row>{excerpt(rows[leader].content, by_words, 240)}</div>"
        lines.append(f"<td class=number>{len(members) + 1:,}<td>{kept}<td>{'<br>'.join(names)}")
    purpose = "A very large one is often alike for a dull reason, such as an error page or a blank picture."
    return section("The largest groups", purpose, "<th class=number>rows<th>kept<th>dropped", lines)


def pair_table(pairs: list[tuple[Row, Row]], values: Floats, measure: str, by_words: bool) -> str:
    lines = []
    for pair, value in zip(pairs, values.tolist(), strict=True):
        sides = zip(pair, marked(pair[0].content, pair[1].content, by_words), strict=True)
        cells = "".join(f"<td>{row.name}<div class=row>{content}</div>" for row, content in sides)
        lines.append(f"<td class=number>{value:.4g}{cells}")
    purpose = "The least alike of those that count as duplicates. If these should both stay, tighten the threshold."
    return section("Pairs near the threshold", purpose, f"<th class=number>{measure}<th>kept<th>dropped", lines)
