"""Edit distances, beside RapidFuzz and symscan. Reading the strings from Python is timed on both sides."""

import gzip
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import fastdist as fd

from ..cases import Contest, Draw, Peer, Work, case, close

LATIN = "abcdefghijklmnopqrstuvwxyz"
# An alphabet, the least and greatest length, and what every string begins with.
INVENTED = {
    "Cyrillic": ("".join(map(chr, range(0x430, 0x450))), 4, 14, ""),
    "Chinese": ("".join(map(chr, range(0x4E00, 0x5A00))), 2, 8, ""),
    "DNA": ("ACGT", 12, 12, ""),
    "order numbers": ("0123456789", 7, 7, "ORD-2024-"),
    **{f"length {length}": (LATIN, length, length, "") for length in (30, 100, 1000, 10_000)},
}


def _strings(draw: Draw, kind: str, count: int | None = None, tiny: int = 60) -> list[str]:
    """Without a count, a whole data set."""
    if kind in INVENTED:
        alphabet, shortest, longest, prefix = INVENTED[kind]
        lengths = draw.rng.integers(shortest, longest + 1, draw.size(count or 100_000, tiny))
        rows = draw.rng.choice(list(alphabet), (len(lengths), longest)).view(f"U{longest}")[:, 0]
        return [prefix + row[:length] for row, length in zip(rows.tolist(), lengths, strict=True)]
    with gzip.open(draw.data(f"{kind}.txt.gz"), "rt", encoding="utf-8") as lines:
        strings = [line[:-1] for line in lines]
    chosen = draw.rng.permutation(len(strings))[: draw.size(count or len(strings), tiny)]
    return [strings[row] for row in np.sort(chosen)]


def _rapidfuzz(
    name: str, prepare: Callable[[Any, Any], Callable[[], Any]], agrees: Any, target: float, share: float = 1
) -> Peer:
    """`prepare` takes RapidFuzz's `process` and `Levenshtein` modules."""

    def imported() -> Callable[[], Any]:
        from rapidfuzz import process
        from rapidfuzz.distance import Levenshtein

        return prepare(process, Levenshtein)

    return Peer(f"RapidFuzz {name}", imported, agrees, target, share)


@case(kind=["words", "cities", "Chinese", "length 1000"], quick=True)
@case(kind=["Cyrillic", "length 30", "length 100"])
def matrix(draw: Draw, kind: str) -> Contest:
    count = {"length 100": 700, "length 1000": 128}.get(kind, 3000)
    X, Y = _strings(draw, kind, count, 20), _strings(draw, kind, count, 20)
    peer = _rapidfuzz(
        "cdist",
        lambda process, edits: lambda: process.cdist(X, Y, scorer=edits.distance, workers=draw.threads),
        np.array_equal,
        1 if kind in ("length 100", "length 1000") else 3,
    )
    return Contest(lambda: fd.cdist(X, Y), [peer], Work(written=4 * len(X) * len(Y)))


@case()
def similarity(draw: Draw) -> Contest:
    X, Y = _strings(draw, "cities", 3000), _strings(draw, "cities", 3000)
    peer = _rapidfuzz(
        "cdist",
        lambda process, edits: lambda: process.cdist(X, Y, scorer=edits.normalized_similarity, workers=draw.threads),
        close(1e-6),
        3,
    )
    return Contest(lambda: fd.similarity(X, Y, dtype=np.float32), [peer], Work(written=4 * len(X) * len(Y)))


@case(kind=["words", "length 1000"], quick=True)
@case(kind=["Chinese", "length 100", "length 10000"])
def one_pair(draw: Draw, kind: str) -> Contest:
    """A Python loop over different pairs, so that neither side's branches are learnt."""
    count = {"length 1000": 20, "length 10000": 2}.get(kind, 2000)
    X, Y = _strings(draw, kind, count), _strings(draw, kind, count)[::-1]
    peer = _rapidfuzz("distance", lambda _, edits: lambda: list(map(edits.distance, X, Y)), np.array_equal, 1)
    return Contest(lambda: list(map(fd.levenshtein, X, Y)), [peer])


@case(kind=["words"], edits=[1, 2], quick=True)
@case(kind=["DNA", "order numbers"], edits=[1])
def pairs(draw: Draw, kind: str, edits: int) -> Contest:
    X = _strings(draw, kind, tiny=2000)

    def symscan() -> Callable[[], Any]:
        os.environ["RAYON_NUM_THREADS"] = str(draw.threads)  # read at its first call
        from symscan import get_neighbors_within

        return lambda: get_neighbors_within(X, edits)

    def agrees(ours: fd.Pairs, theirs: Any) -> bool:
        return np.array_equal([ours.i, ours.j, ours.distance], np.array(theirs)[:, np.lexsort(theirs[1::-1])])

    return Contest(lambda: fd.pairs(X, max_distance=edits), [Peer("symscan", symscan, agrees, 1)])


@case(quick=True)
def similar_names(draw: Draw) -> Contest:
    """symscan takes neither a similarity nor letters beyond ASCII."""
    X = _strings(draw, "cities", 10_000, 1000)

    def within(process: Any, edits: Any) -> Callable[[], Any]:
        def search() -> Any:
            matcher = process.Matcher(X, scorer=edits.normalized_similarity)
            return matcher.within(score_cutoff=0.79, exclude_self=True, workers=draw.threads)

        return search

    peer = _rapidfuzz("Matcher.within", within, lambda ours, theirs: 2 * len(ours) == len(theirs.indices), 3)
    return Contest(lambda: fd.pairs(X, metric="normalized_levenshtein", min_similarity=0.79), [peer])


@case(queries=[1, 500], quick=True)
def spelling(draw: Draw, queries: int) -> Contest:
    """The five nearest words to each misspelt one. Here the dictionary is prepared beforehand."""
    words = _strings(draw, "words", tiny=2000)
    X = [word[:2] + "x" + word[3:] for word in _strings(draw, "words", queries)]
    index = fd.Index(words)
    index.topk(X, k=5)

    def topk(process: Any, edits: Any) -> Callable[[], Any]:
        matcher = process.Matcher(words, scorer=edits.distance)
        return lambda: matcher.topk(X, 5, workers=draw.threads).scores

    return Contest(lambda: index.topk(X, k=5)[1], [_rapidfuzz("Matcher.topk", topk, np.array_equal, 3)])
