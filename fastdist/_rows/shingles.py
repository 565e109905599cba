"""What counts as a word or a character of a text."""

import unicodedata

from .._native.sparse.vocabulary import Role

# Scripts that put no spaces between words.
UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER", "MYANMAR")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def evenly_spaced(text: str) -> str:
    return " ".join(folded(text).split())


def role_of(character: str) -> Role:
    category = unicodedata.category(character)
    if category[0] == "M":
        return Role.MARK
    if category in ("Sm", "Sc", "So", "Cn", "Co", "Cs"):  # signs, emoji, and what Unicode does not know yet
        return Role.WORD
    if category[0] not in "LN":
        return Role.GAP
    return Role.WORD if category != "Nd" and unicodedata.name(character, "").startswith(UNSPACED) else Role.LETTER
