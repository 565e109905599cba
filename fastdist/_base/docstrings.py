"""The arguments that several public calls share, each explained once for all their docstrings."""

from collections.abc import Callable
from inspect import CO_VARKEYWORDS, cleandoc, unwrap
from typing import Any, TypeVar

T = TypeVar("T")

HEADING = "Arguments:"

_ROWS = "Rows: a 2-D array or frame, a sparse matrix, `Bits`, `Sets` or a column of strings."

ARGUMENTS = {
    "X": _ROWS,
    "Y": "Rows of the same kind as X.",
    "XA": _ROWS,
    "XB": "Rows of the same kind as XA.",
    "rows": "Rows of the kind that the index holds.",
    "metric": """A name, a function of two rows or a fitted `Mahalanobis`. By default it is euclidean for vectors,
        hamming for `Bits`, jaccard for `Sets` and levenshtein for strings.""",
    "params": """The metric's own keywords: the weights `w`, minkowski's `p`, the variances `V`, the inverse
        covariance `VI`, `alpha`, `beta`, `min_overlap` or `prefix_weight`. For strings, `normalize=True` ignores
        case, accents and spacing, and `normalize="sorted"` also punctuation and the order of words.""",
    "k": "How many neighbours to find for each row.",
    "max_distance": "The threshold: rows are near at this distance or less.",
    "min_similarity": "In its place, for a metric that has a similarity: rows are near at this or more.",
    "priority": """A number or a date for each row. The highest is visited first, and so kept. With "neighbours", that
        is the row with the most neighbours, which gives Butina's clusters.""",
    "against": "Rows, or an `Index`, that count as kept and as coming first.",
    "within": "If False, a row is dropped only for being near the reference, and the metric may be asymmetric.",
    "method": """With "greedy", a row is kept unless one already kept is near it. "components" makes one group of a
        chain of near rows, however far apart its ends are, and keeps its first row.""",
    "out": "A C-contiguous array of the result's shape and type to fill. It may be a memory map.",
    "dtype": "The result's type: float64, or int32 for counts, unless this is float32 or another integer type.",
    "memory": 'A bound on the whole process but for the result, in bytes or as text such as "2GB".',
    "scratch": "Where what does not fit in memory goes. After a kill, the same call goes on from what is there.",
    "workers": "The most threads to use. By default, one for each core that the process may use.",
    "progress": "Whether long work shows a progress bar.",
    "source": 'A path, "-" for standard input, or an open text file. A .gz or .zst file is unpacked.',
    "header": "Whether the first row names the columns. By default that is judged from the rows below it.",
    "id_column": "The name of the column of ids, its position from 0, or False for none. By default it is guessed.",
    "delimiter": "What separates the columns. By default it is judged from the first rows.",
    "decimal": 'The decimal mark, "." or ",". By default it is judged from the numbers.',
    "missing": "Whether an empty cell or `n/a` is NaN, and not an error.",
    "nbits": "The width of a code, where its digits do not tell.",
    "base": "16 for hashes in hex, or 10 for decimals, signed or not.",
    "separator": 'What stands between the items of a set, if not ";".',
    "encoding": 'That of a text file, such as "cp1252" or "utf-16".',
    "u": "A vector.",
    "v": "A vector of the same length.",
    "w": "A weight for each column, none of them negative. By default all are 1.",
}


def explained(*further: str, **own: str) -> Callable[[T], T]:
    """Lists a function's or a class's arguments before its example, but for those that its text has in backticks.

    `further` are keywords that the signature does not show, and `own` are meanings in place of the usual ones.
    Only the docstring changes, so a call costs no more.
    """
    meanings = ARGUMENTS | own

    def explain(target: Any) -> Any:
        if target.__doc__:  # which python -OO strips
            code = unwrap(vars(target).get("__init__", target)).__code__
            count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & CO_VARKEYWORDS)
            text, prompt, example = cleandoc(target.__doc__).partition("\n\n>>>")
            names = [name for name in dict.fromkeys(code.co_varnames[:count] + further) if f"`{name}`" not in text]
            entries = "".join(f"\n    {name}: {meanings[name]}" for name in names if name in meanings)
            target.__doc__ = f"{text}\n\n{HEADING}{entries}{prompt}{example}"
        return target

    return explain
