"""Distances of strings, beside RapidFuzz and symscan. Reading the strings from Python is timed on both sides."""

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
# RapidFuzz's module, and how many times as fast a matrix is meant to be.
MEASURES = {
    "jaro": ("Jaro", 3),
    "jaro_winkler": ("JaroWinkler", 3),
    "indel": ("Indel", 2),
    "osa": ("OSA", 2),
    "damerau_levenshtein": ("DamerauLevenshtein", 1),
}
# The least similarity of a pair of names, and how many times as fast the search is meant to be.
SEARCHES = {"jaro_winkler": (0.92, 10), "normalized_indel": (0.85, 30)}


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
    name: str,
    prepare: Callable[[Any, Any], Callable[[], Any]],
    agrees: Any,
    target: float,
    share: float = 1,
    module: str = "Levenshtein",
) -> Peer:
    """`prepare` takes RapidFuzz's `process`, and the module of the metric."""

    def imported() -> Callable[[], Any]:
        from rapidfuzz import distance, process

        return prepare(process, getattr(distance, module))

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


@case(metric=list(MEASURES))
def names_matrix(draw: Draw, metric: str) -> Contest:
    """Both sides give four bytes a pair, which is RapidFuzz's default."""
    X, Y = _strings(draw, "cities", 3000), _strings(draw, "cities", 3000)
    (module, target), dtype = MEASURES[metric], np.float32 if "jaro" in metric else np.int32
    rows = X[: len(X) // 10] if metric == "damerau_levenshtein" else X

    def cdist(process: Any, scorers: Any) -> Callable[[], Any]:
        return lambda: process.cdist(rows, Y, scorer=scorers.distance, workers=draw.threads)

    peer = _rapidfuzz("cdist", cdist, close(1e-6), target, len(rows) / len(X), module)
    return Contest(lambda: fd.cdist(X, Y, metric, dtype=dtype), [peer], Work(written=4 * len(X) * len(Y)))


def _spliced(draw: Draw, kind: str, count: int) -> list[str]:
    """Real strings, and beyond those, the start of one with the end of another that is in the same script."""
    names, count = _strings(draw, kind, tiny=1000), draw.size(count, 1000)
    ordered = sorted(names)
    firsts = draw.rng.integers(len(names), size=max(count - len(names), 0))
    seconds = (firsts + draw.rng.integers(-2000, 2000, len(firsts))) % len(names)
    pairs = ((ordered[i], ordered[j]) for i, j in zip(firsts, seconds, strict=True))
    names += [a[: (len(a) + 1) // 2] + b[len(b) // 2 :] for a, b in pairs]
    return [names[row] for row in draw.rng.permutation(len(names))[:count]]


@case(metric=list(SEARCHES))
def names_pairs(draw: Draw, metric: str) -> Contest:
    X, (least, target) = _spliced(draw, "cities", 40_000), SEARCHES[metric]

    def within(process: Any, scorers: Any) -> Callable[[], Any]:
        def search() -> Any:
            matcher = process.Matcher(X, scorer=scorers.normalized_similarity)
            return matcher.within(score_cutoff=least, exclude_self=True, workers=draw.threads)

        return search

    def agrees(ours: fd.Pairs, theirs: Any) -> bool:
        return 2 * len(ours) == len(theirs.indices) and {*ours.i, *ours.j} == {*theirs.indices}

    peer = _rapidfuzz("Matcher.within", within, agrees, target, module=MEASURES[metric.removeprefix("normalized_")][0])
    return Contest(lambda: fd.pairs(X, metric=metric, min_similarity=least), [peer])


@case(metric=list(SEARCHES))
def names_at_scale(draw: Draw, metric: str) -> Contest:
    """RapidFuzz looks up the first thousand names alone."""
    X, (least, target) = _spliced(draw, "cities", 1_000_000), SEARCHES[metric]
    queries = X[:1000]

    def within(process: Any, scorers: Any) -> Callable[[], Any]:
        matcher = process.Matcher(X, scorer=scorers.normalized_similarity)
        return lambda: matcher.within(queries, score_cutoff=least, workers=draw.threads)

    def agrees(ours: fd.Pairs, theirs: Any) -> bool:
        return bool(len(queries) + (ours.i < len(queries)).sum() + (ours.j < len(queries)).sum() == len(theirs.indices))

    module, share = MEASURES[metric.removeprefix("normalized_")][0], min(2 * len(queries) / len(X), 1)  # of a triangle
    peer = _rapidfuzz("Matcher.within", within, agrees, target, share, module)
    return Contest(lambda: fd.pairs(X, metric=metric, min_similarity=least), [peer])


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
    return _beside_symscan(draw, _strings(draw, kind, tiny=2000), edits, 2 if kind == "words" and edits == 1 else 1)


@case()
def words_at_scale(draw: Draw) -> Contest:
    return _beside_symscan(draw, _spliced(draw, "words", 1_000_000), 1, 2)


def _beside_symscan(draw: Draw, X: list[str], edits: int, target: float) -> Contest:
    def symscan() -> Callable[[], Any]:
        os.environ["RAYON_NUM_THREADS"] = str(draw.threads)  # read at its first call
        from symscan import get_neighbors_within

        return lambda: get_neighbors_within(X, edits)

    def agrees(ours: fd.Pairs, theirs: Any) -> bool:
        return np.array_equal([ours.i, ours.j, ours.distance], np.array(theirs)[:, np.lexsort(theirs[1::-1])])

    return Contest(lambda: fd.pairs(X, max_distance=edits), [Peer("symscan", symscan, agrees, target)])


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
