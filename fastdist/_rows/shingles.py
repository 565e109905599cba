"""What counts as a word or a character of a text. The kernel knows ASCII itself, and asks here about the rest."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from .._base.types import Indices
from .._native.sparse.shingles import Shingler
from .._native.sparse.spans import Spans, arrow_spans, string_spans
from .._native.sparse.spellings import Role, Spellings
from .foreign import arrow_stream, as_items, is_missing

# Scripts that put no spaces between words.
UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER", "MYANMAR")
# The letters that compose with the one before them: Hangul's vowels and final consonants, and a vowel of Kirat Rai.
JOINING_LETTERS = {*range(0x1161, 0x11C3), 0x16D67}
MOST_SPELLED_BYTES = 2**23  # that are remembered from one call to the next

_known: dict[bool, Spellings] = {}


def hashed(texts: Any, length: int, characters: bool, workers: int) -> tuple[Indices, Indices]:
    """Where each text's set starts, and the hashes of the runs of `length` words or characters."""
    return _shingler(length, characters, workers).hashed(_batches(texts))


def spelled(texts: Any, length: int, characters: bool) -> Iterator[list[str]]:
    """The same runs as strings."""
    shingler, join = _shingler(length, characters, 1), ("" if characters else " ").join
    for batch in _batches(texts):
        for text, tokens in shingler.tokens(batch):
            runs = [join(tokens[start : start + length]) for start in range(len(tokens) - length + 1)]
            yield runs if runs or not text else [text]


def _batches(texts: Any) -> Iterable[Spans]:
    if len(getattr(texts, "shape", ())) == 2:
        raise TypeError("from_texts needs one column of texts, not a table")
    stream = arrow_stream(texts)
    return (stream is not None and arrow_spans(stream)) or string_spans(as_items(texts), is_missing)


def _shingler(length: int, characters: bool, workers: int) -> Shingler:
    if characters not in _known or _known[characters].size > MOST_SPELLED_BYTES:
        _known[characters] = Spellings(partial(_spell, characters))
    return Shingler(_known[characters], length, characters, workers)


def _spell(characters: bool, cluster: str) -> tuple[bytes, bytes, bool]:
    """The folded bytes of a character and those that join it, their roles, and whether the first one joins too."""
    folded, roles, role = bytearray(), bytearray(), Role.GAP
    for character in unicodedata.normalize("NFKC", cluster).casefold():
        role = (Role.LETTER if character.isspace() else Role.ALONE) if characters else _role(character, role)
        encoded = b" " if character.isspace() else character.encode("utf-8", "surrogatepass")
        folded += encoded
        roles.append(role)
        role = Role.REST if role == Role.ALONE else role
        roles.extend([role] * (len(encoded) - 1))
    first = unicodedata.normalize("NFKD", cluster)[0]
    return bytes(folded), bytes(roles), unicodedata.category(first)[0] == "M" or ord(first) in JOINING_LETTERS


def _role(character: str, before: Role) -> Role:
    """Among words."""
    category = unicodedata.category(character)
    if category[0] == "M":
        return before
    if category in ("Sm", "Sc", "So", "Cn", "Co", "Cs"):  # signs, emoji, and what Unicode does not know yet
        return Role.ALONE
    if category[0] not in "LN":
        return Role.GAP
    return Role.ALONE if category != "Nd" and unicodedata.name(character, "").startswith(UNSPACED) else Role.LETTER
