"""Texts in memory: shingling, dedup, and looking for passages in a corpus.

shards.py times whole MinHash scripts on the same texts, and counts their missed and false pairs.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import fastdist as fd
from tests.forcing import force

from .. import corpus
from ..cases import Contest, Draw, Peer, Work, case

SIZE, TINY, SHINGLE, SIMILARITY = 100_000_000, 300_000, 5, 0.8
# A code point for each of the 26 letters. Half of Devanagari's are vowel signs, which join the letter before them.
SCRIPTS = {
    "Cyrillic": lambda letter: 0x430 + letter,
    "Chinese": lambda letter: 0x4E00 + 40 * letter,
    "Devanagari": lambda letter: 0x93E + letter % 11 if letter % 2 else 0x915 + letter,
}


def _gaoya_signing(draw: Draw, texts: list[str], target: float | None) -> Peer:
    def prepare() -> Callable[[], None]:
        os.environ["RAYON_NUM_THREADS"] = str(draw.threads)
        from gaoya.minhash import MinHashStringIndex

        def sign() -> None:
            index = MinHashStringIndex(32, SIMILARITY, 16, 8, None, "word", True, (SHINGLE, SHINGLE), "smallvec")
            index.par_bulk_insert_docs(list(range(len(texts))), texts)

        return sign

    return Peer("gaoya, signing and inserting alone", prepare, None, target)


@case(variant=["real"], quick=True)
@case(variant=["distinct", "boilerplate"])
def deduplicated(draw: Draw, variant: str) -> Contest:
    texts = corpus.texts(variant, draw.size(SIZE, TINY), draw.rng)

    def dedup() -> np.ndarray:
        return fd.dedup(fd.Sets.from_texts(texts, SHINGLE), min_similarity=SIMILARITY).representative

    def without_counting() -> Callable[[], np.ndarray]:
        force("inverted_index")  # in the peer's own process
        return dedup

    peers = [_gaoya_signing(draw, texts, 2), Peer("our index alone", without_counting, np.array_equal, rival=False)]
    size = sum(len(text.encode()) for text in texts)
    return Contest(dedup, peers, Work(read=size), most_bytes=2.5 * size)


@case(script=list(SCRIPTS))
def shingled(draw: Draw, script: str) -> Contest:
    """Real texts with their letters replaced by those of another script."""
    table = {ord(letter): SCRIPTS[script](number) for number, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    texts = [text.lower().translate(table) for text in corpus.texts("real", draw.size(SIZE // 20, TINY), draw.rng)]
    return Contest(lambda: fd.Sets.from_texts(texts, SHINGLE), [_gaoya_signing(draw, texts, None)])


@case(variant=["real"], quick=True)
@case(variant=["boilerplate"])
def passages(draw: Draw, variant: str) -> Contest:
    """Which documents of a Parquet file hold one of 1,000 passages? Half of those are cut from the documents."""
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pyarrow.set_cpu_count(draw.threads)
    texts = corpus.texts(variant, draw.size(SIZE, TINY), draw.rng)
    file, count = pyarrow.BufferOutputStream(), draw.size(1000, 20) // 2
    parquet.write_table(pyarrow.table({"text": texts}), file, row_group_size=1000)
    stored = file.getvalue()
    sources = draw.rng.choice([row for row, text in enumerate(texts) if len(text.split()) >= 300], count)
    cut = [" ".join(texts[row].split()[210:270]) for row in sources]
    wanted = cut + [" ".join(draw.rng.permutation(passage.split())) for passage in cut]

    def read() -> fd.Sets:
        return fd.Sets.from_texts(parquet.read_table(pyarrow.BufferReader(stored))["text"], SHINGLE)

    def search() -> fd.Pairs:
        return fd.pairs(fd.Sets.from_texts(wanted, SHINGLE), read(), metric="containment", min_similarity=SIMILARITY)

    def finds_the_sources(found: fd.Pairs, _: Any) -> bool:
        return bool(np.isin(np.arange(count) * len(texts) + sources, found.i * len(texts) + found.j).all())

    return Contest(search, [Peer("our reading and shingling alone", lambda: read, finds_the_sources, 0.5, rival=False)])
