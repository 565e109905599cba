"""Texts to search, gathered from what is installed: manual pages, headers and sources."""

import gzip
import re
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

VARIANTS = ("real", "distinct", "boilerplate")
SHORTEST, LONGEST = 200, 30_000  # the bytes of a file that is taken
PLACES = (
    ("/usr/share/man", (".gz",)),
    ("/usr/include", (".h", ".hpp")),
    (sysconfig.get_path("stdlib"), (".py",)),
    (sysconfig.get_path("purelib"), (".py", ".pyi", ".h", ".rst", ".md")),
)


def texts(variant: str, size: int, rng: np.random.Generator) -> list[str]:
    """About `size` bytes of text, in documents of a few thousand.

    - real: the files as they are. If they do not suffice they come again, with their letters exchanged.
    - distinct: their words in a random order, so that nearly all shingles differ. A tenth are near copies.
    - boilerplate: such texts, of which from half to nine tenths is the header and footer of one of a few sites.
    """
    if variant not in VARIANTS:
        raise ValueError(f"the variants are {VARIANTS}, not {variant!r}")
    if variant == "real":
        return _real(size, rng)
    words = np.array(list(dict.fromkeys(re.findall("[a-z]{2,9}", " ".join(_gathered(min(size, 10**7)))))), object)

    def draw(count: int) -> list[str]:
        return list(words[rng.integers(len(words), size=count)])

    sites = [draw(rng.integers(300, 900)) for _ in range(1 + size // 10**6)]
    made: list[str] = []
    while size > 0:
        if made and rng.random() < 0.1:
            document = made[rng.integers(len(made))].split()
            for place in rng.integers(len(document), size=int(len(document) * rng.uniform(0, 0.04))):
                document[place] = draw(1)[0]
        elif variant == "distinct":
            document = draw(rng.integers(100, 1700))
        else:
            site, share = sites[rng.integers(len(sites))], rng.uniform(0.5, 0.9)
            document = site[:200] + draw(int(len(site) * (1 / share - 1))) + site[200:]
        made.append(" ".join(document))
        size -= len(made[-1])
    return made


def _real(size: int, rng: np.random.Generator) -> list[str]:
    files, made, exchange = _gathered(size), [], bytes(range(256))
    while True:
        for text in files:
            if size <= 0:
                return made
            made.append(text.encode().translate(exchange).decode())
            size -= len(text)
        letters = bytes(range(ord("a"), ord("z") + 1))
        shuffled = bytes(rng.permutation(list(letters)).tolist())
        exchange = bytes.maketrans(letters + letters.upper(), shuffled + shuffled.upper())


@cache
def _gathered(size: int) -> list[str]:
    """The places take turns, so that a small corpus is mixed too."""
    found = []
    for turn in zip_longest(*(_files(Path(folder), suffixes) for folder, suffixes in PLACES)):
        found += filter(None, turn)
        size -= sum(map(len, filter(None, turn)))
        if size <= 0:
            break
    return found


def _files(folder: Path, suffixes: tuple[str, ...]) -> Iterator[str]:
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.is_symlink() or path.name == "site-packages":
            continue
        if path.is_dir():
            yield from _files(path, suffixes)
        elif path.suffix in suffixes and path.stat().st_size <= LONGEST:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            if SHORTEST <= len(data) <= LONGEST:
                yield data.decode(errors="replace")
