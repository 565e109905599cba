"""Rows that are sets of items."""

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.geometry import tversky_weights
from .._base.machine import worker_count
from .._base.metrics import JACCARD, Metric
from .._base.types import Indices, Params
from .._native.engine.core import Measure
from .._native.sparse.measure import SparseMeasure
from .._native.sparse.rows import Term
from .._native.sparse.vocabulary import Vocabulary, numbered_items
from .compressed import Compressed
from .float_mode import standard_floats
from .foreign import as_items
from .rows import Rows
from .sparse_formats import compressed, is_sparse

Shingling = tuple[int, str] | None

KEEP_ITEMS = Argument("keep_items", True)


class Sets(Rows):
    """Rows that are sets: the films that each user saw, the tags of each post, the shingles of each text.

    Make them with `from_iterables`, `from_sparse` or `from_texts`. Collections that were made separately are
    compared by their items.

    >>> import fastdist as fd
    >>> seen = fd.Sets.from_iterables([["Alien", "Brazil"], ["Brazil", "Casablanca", "Dune"]])
    >>> seen.sizes
    array([2, 3])
    >>> fd.similarity(seen, fd.Sets.from_iterables([["Brazil"]]))
    array([[0.5       ],
           [0.33333333]])
    """

    # An item's column is its number in the vocabulary. Without one the items are integers, and their own columns:
    # all those below `_width`, or if that is None, those that occur. If `_hashed`, they stand for shingles, whose
    # length and unit are in `_shingling` where they are known.
    __slots__ = ("_compressed", "_hashed", "_items", "_shingling", "_transpose_of", "_vocabulary", "_width")

    _kind = "sets"
    _default_metric = "jaccard"
    _default_similarity = "jaccard"

    def __init__(
        self,
        rows: Compressed,
        vocabulary: Vocabulary | None = None,
        width: int | None = None,
        hashed: bool = False,
        shingling: Shingling = None,
    ) -> None:
        if not isinstance(rows, Compressed):
            raise TypeError("make sets with Sets.from_iterables, Sets.from_sparse or Sets.from_texts")
        self._compressed, self._vocabulary, self._width = rows, vocabulary, width
        self._hashed, self._shingling = hashed, shingling
        self._items: Sequence[Hashable] | None = None if width is None else range(width)
        self._transpose_of: Self | None = None

    @classmethod
    @standard_floats
    def from_iterables(cls, rows: Iterable[Iterable[Hashable]]) -> Self:
        """One set for each of `rows`, which are iterables of hashable items. An item that repeats counts once.

        Rows and items from array libraries count by their values. All NaNs are one item, and masked entries none.

        >>> import fastdist as fd
        >>> fd.Sets.from_iterables([[1, 2, 2], {"a", (3, 4)}, []]).sizes
        array([2, 2, 0])
        """
        if is_sparse(rows):
            raise TypeError("from_iterables got a sparse matrix: use Sets.from_sparse")
        _check_collection(rows, "from_iterables")
        starts, columns, vocabulary = numbered_items(rows if isinstance(rows, np.ndarray) else as_items(rows))
        return cls(Compressed.tidied(starts, columns), vocabulary)

    @classmethod
    @standard_floats
    def from_sparse(cls, matrix: Any) -> Self:
        """One set for each row of a SciPy sparse `matrix`: the numbers of the columns where it is not zero.

        >>> import fastdist as fd
        >>> from scipy.sparse import csr_array
        >>> fd.Sets.from_sparse(csr_array([[0, 5, 1], [0, 0, 2]])).sizes
        array([2, 1])
        """
        if not is_sparse(matrix):
            raise TypeError(f"from_sparse needs a SciPy sparse matrix, not {type(matrix).__name__}")
        rows = compressed(matrix, "matrix")
        return cls(Compressed(rows.starts, rows.columns), None, matrix.shape[1])

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | None],
        shingle: int = 3,
        unit: Literal["word", "character"] = "word",
        *,
        keep_items: bool = False,
        workers: int | None = None,
    ) -> Self:
        """One set for each of `texts`: its runs of `shingle` words, or of characters, as `unit` says.

        Case, Unicode form (NFKC) and spacing are ignored, and between words punctuation is too. Each mathematical or
        currency sign is a word, as is each character of Chinese, Japanese, Thai and other scripts without spaces.
        A text too short for one run has itself as its only item, so it matches only its exact copies. An empty or
        missing text is the empty set, and is like no other.

        The runs are kept as 64-bit hashes, which `workers` threads make. With `keep_items` they are kept as strings,
        which is far slower, but gives `items` and sets that can be compared with those of `from_iterables`.

        >>> import fastdist as fd
        >>> fd.Sets.from_texts(["To be, or not", "No!"], shingle=3, keep_items=True).items
        ('to be or', 'be or not', 'No!')
        """
        from . import shingles  # its kernels would add to the time that `import fastdist` takes

        if unit not in ("word", "character"):
            raise bad_value(Argument("unit"), f" must be 'word' or 'character', not {unit!r}")
        if operator.index(shingle) < 1:
            raise bad_value(Argument("shingle"), f" must be at least 1, not {shingle}")
        _check_collection(texts, "from_texts")
        length, characters, threads = min(int(shingle), 2**62), unit == "character", worker_count(workers)
        if keep_items:
            return cls.from_iterables(shingles.spelled(texts, length, characters))
        return cls._of_hashes(*shingles.hashed(texts, length, characters, threads), (length, unit))

    @classmethod
    def _of_hashes(cls, starts: Indices, columns: Indices, shingling: Shingling = None) -> Self:
        """From the arrays of sets that `from_texts` made. They are neither copied nor checked."""
        return cls(Compressed(starts, columns), hashed=True, shingling=shingling)

    @property
    def sizes(self) -> Indices:
        """The number of items in each set.

        >>> import fastdist as fd
        >>> fd.Sets.from_iterables([[7, 8], []]).sizes
        array([2, 0])
        """
        return self._compressed.lengths

    @property
    def items(self) -> Sequence[Hashable]:
        """The item that each row of `T` stands for.

        >>> import fastdist as fd
        >>> fd.Sets.from_iterables([["b", "a"], ["a", "c"]]).items
        ('b', 'a', 'c')
        """
        if self._hashed:
            raise bad_value("these sets hold only hashes of their shingles: make them with ", KEEP_ITEMS)
        if self._items is None:
            vocabulary = self._vocabulary
            self._items = tuple(self._integers()[0].tolist() if vocabulary is None else vocabulary.items())
        return self._items

    @property
    def T(self) -> Self:
        """One set for each of `items`: the numbers of the rows that hold it.

        >>> import fastdist as fd
        >>> fd.Sets.from_iterables([["b", "a"], ["a", "c"]]).T.sizes
        array([1, 2, 1])
        """
        if self._transpose_of is not None:
            return self._transpose_of
        rows, width = self._compressed, self._width if self._vocabulary is None else len(self._vocabulary)
        if width is None:
            integers, rows = self._integers()
            width = len(integers)
        transposed = type(self)(rows.transposed(width), None, len(self))
        transposed._transpose_of = self
        return transposed

    def __len__(self) -> int:
        return len(self._compressed)

    def __getitem__(self, rows: Any) -> Self:
        """The rows that a slice, an index, an index array or a mask selects."""
        if isinstance(rows, tuple):
            raise IndexError("Sets are indexed by row only")
        if isinstance(rows, int | np.integer):
            rows = [rows]
        elif not isinstance(rows, slice) and np.ndim(rows) != 1:
            raise IndexError(f"Sets are indexed by an integer, a slice or a 1-D array, not {rows!r:.80}")
        return self._take(rows)

    def __repr__(self) -> str:
        return f"<Sets: {len(self):,} rows holding {len(self._compressed.columns):,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        rows, vocabulary = self._compressed, self._vocabulary
        if vocabulary is not None and len(vocabulary) > len(rows.columns):  # a few rows of many
            numbers, rows = self._integers()
            vocabulary = Vocabulary(vocabulary.items(numbers))
        return type(self), (rows, vocabulary, self._width, self._hashed, self._shingling)

    def _integers(self) -> tuple[Indices, Compressed]:
        """The integers that occur, and the sets by their places among those."""
        integers, places = np.unique(self._compressed.columns, return_inverse=True)
        return integers, Compressed(self._compressed.starts, places)

    def _numbered_by(self, vocabulary: Vocabulary | None, add: bool) -> Compressed:
        rows, own = self._compressed, self._vocabulary
        if own is None:
            integers, rows = self._integers()
            own = Vocabulary(integers.tolist())
        if len(own) > len(rows.columns):
            return Compressed.tidied(rows.starts, own.numbers_in(vocabulary, rows.columns, add))
        return Compressed.tidied(rows.starts, own.numbers_in(vocabulary, np.arange(len(own)), add)[rows.columns])

    def _take(self, indices: Indices) -> Self:
        rows = self._compressed.take(indices)
        return type(self)(rows, self._vocabulary, self._width, self._hashed, self._shingling)

    def _joined(self, others: Sequence[Self]) -> Self:
        parts = [part for part in (self, *others) if len(part)] or [self]
        first = parts[0]
        for part in parts:
            first._check_hashing(part)
        if all(part._vocabulary is first._vocabulary for part in parts):
            rows = Compressed.joined([part._compressed for part in parts])
            return type(self)(rows, first._vocabulary, None, first._hashed, first._shingling)
        vocabulary = Vocabulary()
        return type(self)(Compressed.joined([part._numbered_by(vocabulary, True) for part in parts]), vocabulary)

    def _aligned_to(self, other: Self) -> Self:
        """Items that `other` lacks get negative columns, so the result is good only for measuring."""
        self._check_hashing(other)
        if self._vocabulary is other._vocabulary or not len(other):
            return self
        return type(self)(self._numbered_by(other._vocabulary, False), other._vocabulary)

    def _check_beside(self, other: Self, metric: Metric) -> None:
        self._check_hashing(other)

    def _check_hashing(self, other: Self) -> None:
        if not (len(self) and len(other)):
            return
        if self._shingling and other._shingling and self._shingling != other._shingling:
            own, others = ("{}-{}".format(*shingling) for shingling in (self._shingling, other._shingling))
            raise ValueError(f"one side has {own} shingles and the other {others} ones: shingle both in the same way")
        if self._hashed != other._hashed:
            raise bad_value(
                "one side holds hashes of shingles and the other holds items, and they cannot be compared: "
                "make both by Sets.from_texts in the same way, or those from texts with ",
                KEEP_ITEMS,
            )

    def _largest_count(self, other: Self, metric: Metric) -> float:
        return int(self.sizes.max(initial=0) + other.sizes.max(initial=0))

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        x, y = self._compressed.side(Term.COUNT), other._compressed.side(Term.COUNT)
        # Texts that are missing are no copies of one another, and tanimoto is jaccard but for that.
        formula = "tanimoto" if self._hashed and metric.geometry == JACCARD else metric.name
        return SparseMeasure(x, y, formula, similarity, weights=tversky_weights(metric.geometry, params))


def _check_collection(rows: Any, caller: str) -> None:
    """Guards against what can be iterated over, but does not give its rows."""
    if isinstance(rows, str | bytes):
        raise TypeError(f"{caller} needs a collection of rows, not one string")
    if isinstance(rows, Mapping):
        raise TypeError(f"{caller} needs a collection of rows, not a mapping: pass its .values()")
