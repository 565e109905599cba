"""Takes out of a string the differences that seldom mean another name."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from .._base.errors import Argument, bad_value

# The accents of Latin, Greek and Cyrillic, and the optional vowel points of Hebrew and Arabic. The marks of other
# scripts, such as the vowels of Devanagari, spell the word.
ACCENTS = range(0x300, 0x370), range(0x591, 0x5C8), range(0x64B, 0x660), range(0x670, 0x671), range(0x1AB0, 0x1B00)
# Letters that Unicode does not decompose.
PLAIN_LETTERS = {
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "ħ": "h",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
}
ASCII_PUNCTUATION = re.compile(r"""[!"#%&'()*,\-./:;?@\[\\\]_{}]""")


def normalizer(how: object) -> Callable[[str], str] | None:
    """What a value of `normalize` stands for."""
    if isinstance(how, str) and how == "sorted":
        return with_sorted_words
    if how is None or isinstance(how, bool | np.bool_):
        return folded if how else None
    raise bad_value(Argument("normalize"), f" must be True, False or 'sorted', not {how!r:.60}")


def folded(text: str) -> str:
    """In lower case, without accents, and with one space between words."""
    if text.isascii():
        return " ".join(text.lower().split())
    # Either step can bring out work for the other: a symbol may decompose to capitals.
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(unicodedata.normalize("NFC", text.translate(_unaccented())).split())


def with_sorted_words(text: str) -> str:
    """Punctuation parts words too, or "Smith, Ann" would keep its comma."""
    text = folded(text)
    if text.isascii():
        spaced = ASCII_PUNCTUATION.sub(" ", text)
    else:
        spaced = "".join([" " if unicodedata.category(each)[0] == "P" else each for each in text])
    return " ".join(sorted(spaced.split())) or text


@cache
def _unaccented() -> dict[int, str]:
    marks = {point: "" for block in ACCENTS for point in block if unicodedata.combining(chr(point))}
    return marks | str.maketrans(PLAIN_LETTERS)
