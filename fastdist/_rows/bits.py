"""Rows of packed bits."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np

from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .foreign import as_array, as_column, as_items, common_width, first_present, is_code
from .rows import Rows

BitOrder = Literal["big", "little"]

MOST_BITS = 2**24


class Bits(Rows):
    """Rows of bits, eight to a byte: hashes, fingerprints or binary embeddings.

    `packed` has one row of bytes for each code, as `np.packbits` makes them, and is not copied if it is
    C-contiguous. `nbits` is the width, if that is not all the bytes; the bits past it are ignored. `bitorder`
    says whether a byte's first bit is its highest ("big") or its lowest ("little").

    It may also be a column of `bytes`, or of imagehash hashes or RDKit bit vectors, which know their width and order.

    >>> import fastdist as fd
    >>> codes = fd.Bits([[0b11110000], [0b10010000]])
    >>> len(codes), codes.nbits
    (2, 8)
    >>> fd.pdist(codes)
    array([2], dtype=int32)
    """

    __slots__ = ("_bitorder", "_nbits", "_packed")

    _kind = "bits"
    _default_metric = "hamming"
    _default_similarity = "jaccard"

    def __init__(self, packed: Any, nbits: int | None = None, bitorder: BitOrder = "big") -> None:
        if (objects := _from_objects(as_column(packed) or [])) is not None:
            packed, own_bits, own_order = objects
            nbits, bitorder = own_bits if nbits is None else nbits, own_order or bitorder
        array = _as_bytes(packed)
        width = array.shape[1]
        nbits = 8 * width if nbits is None else operator.index(nbits)
        if bitorder not in ("big", "little"):
            raise ValueError(f"bitorder must be 'big' or 'little', not {bitorder!r}")
        if not 0 <= nbits <= 8 * width:
            raise ValueError(f"nbits={nbits} does not fit rows of {width} bytes")
        _check_width(nbits)
        array = array[:, : (nbits + 7) // 8]
        if nbits % 8:
            unused = 0xFF >> nbits % 8 if bitorder == "big" else 0xFF << nbits % 8 & 0xFF
            if (array[:, -1] & unused).any():
                array = array.copy()
                array[:, -1] &= 0xFF ^ unused
        self._packed, self._nbits, self._bitorder = np.ascontiguousarray(array), nbits, bitorder

    @classmethod
    def from_bool(cls, rows: Any) -> Self:
        """Packs a 2-D array in which nonzero means set.

        >>> import fastdist as fd
        >>> fd.Bits.from_bool([[1, 0, 1]]).packed
        array([[160]], dtype=uint8)
        """
        array = as_array(rows, "rows")
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise ValueError(f"from_bool needs a 2-D array of numbers, got {array.ndim}-D of {array.dtype}")
        _check_width(array.shape[1])
        packed = np.empty((len(array), (array.shape[1] + 7) // 8), np.uint8)
        step = 1 + 2**20 // (1 + array.shape[1])  # bounds the temporary
        for start in range(0, len(array), step):
            part = array[start : start + step]
            packed[start : start + step] = np.packbits(part if part.dtype == bool else part != 0, axis=1)
        return cls(packed, array.shape[1])

    @classmethod
    def from_hex(cls, codes: Iterable[str], nbits: int | None = None, bitorder: BitOrder = "big") -> Self:
        """Reads hexadecimal strings of one length. An odd length is padded on the right to whole bytes.

        >>> import fastdist as fd
        >>> fd.Bits.from_hex(["ff00", "0F01"]).packed
        array([[255,   0],
               [ 15,   1]], dtype=uint8)
        """
        if isinstance(codes, str):
            raise TypeError("from_hex needs a sequence of strings, not one string")
        codes = list(as_items(codes))
        digits = len(codes[0]) if codes and isinstance(codes[0], str) else 0
        padding = "0" * (digits % 2)
        try:
            raw = bytes.fromhex(padding.join(codes) + padding)
            sound = set(map(len, codes)) <= {digits} and len(raw) == len(codes) * ((digits + 1) // 2)
        except (TypeError, ValueError):
            sound = False
        if not sound or (codes and not digits):
            raise ValueError(_hex_fault(codes, digits))
        if not codes:
            return cls(np.empty((0, ((nbits or 0) + 7) // 8), np.uint8), nbits, bitorder)
        if nbits is None and bitorder == "big":
            nbits = 4 * digits
        return cls(np.frombuffer(raw, np.uint8).reshape(len(codes), (digits + 1) // 2), nbits, bitorder)

    @classmethod
    def from_ints(cls, values: Any, nbits: int | None = None) -> Self:
        """One code for each integer, highest bit first.

        `nbits` defaults to the width of an array's type, and to 64 for Python integers. A negative value is taken
        in two's complement, which is how databases store 64-bit hashes.

        >>> import fastdist as fd
        >>> fd.Bits.from_ints([1, 258], nbits=16).packed
        array([[0, 1],
               [1, 2]], dtype=uint8)
        """
        array = np.asarray(values, None if hasattr(values, "dtype") else object)
        if array.ndim != 1 or array.dtype.kind not in "iuO":
            raise ValueError(f"from_ints needs a 1-D sequence of integers, got {array.ndim}-D of {array.dtype}")
        if nbits is None:
            nbits = 64 if array.dtype == object else 8 * array.itemsize
        if not 0 < nbits <= MOST_BITS:
            raise ValueError(f"nbits must be from 1 to {MOST_BITS:,}, not {nbits}")
        if array.dtype == object or nbits > 64:
            array = np.array([_whole(value, row) for row, value in enumerate(array)], object)
        for row in (array.argmin(), array.argmax()) if len(array) else ():
            if not -(1 << nbits - 1) <= int(array[row]) < 1 << nbits:
                raise ValueError(f"row {row}: {array[row]} does not fit in {nbits} bits")
        size = (nbits + 7) // 8
        if array.dtype == object:
            raw = b"".join((value % (1 << nbits) << -nbits % 8).to_bytes(size) for value in array)
            return cls(np.frombuffer(raw, np.uint8).reshape(len(array), size), nbits)
        words = (array.astype(np.uint64) << np.uint64(64 - nbits)).astype(">u8")
        return cls(words.view(np.uint8).reshape(len(array), 8), nbits)

    @property
    def packed(self) -> Array:
        """The bytes, one row for each code.

        >>> import fastdist as fd
        >>> fd.Bits.from_hex(["0f"]).packed
        array([[15]], dtype=uint8)
        """
        return self._packed

    @property
    def nbits(self) -> int:
        """The width of a code.

        >>> import fastdist as fd
        >>> fd.Bits.from_hex(["0f0"]).nbits
        12
        """
        return self._nbits

    @property
    def bitorder(self) -> BitOrder:
        """Whether a byte's first bit is its highest ("big") or its lowest ("little").

        >>> import fastdist as fd
        >>> fd.Bits.from_hex(["0f"]).bitorder
        'big'
        """
        return self._bitorder

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, rows: Any) -> Self:
        """The rows that a slice, an index, an index array or a mask selects."""
        if isinstance(rows, tuple):
            raise IndexError("Bits are indexed by row only")
        return type(self)(np.atleast_2d(self._packed[rows]), self._nbits, self._bitorder)

    def __repr__(self) -> str:
        return f"<Bits: {len(self):,} rows of {self._nbits:,} bits>"

    def _take(self, indices: Indices) -> Self:
        return type(self)(self._packed.take(indices, axis=0), self._nbits, self._bitorder)

    def _joined(self, others: Sequence[Self]) -> Self:
        parts = [self._packed, *(other._aligned_to(self)._packed for other in others)]
        return type(self)(np.concatenate(parts), self._nbits, self._bitorder)

    def _overlaps(self, out: Array) -> bool:
        return np.may_share_memory(self._packed, out)

    def _aligned_to(self, other: Self) -> Self:
        if self._nbits != other._nbits:
            raise ValueError(f"the codes differ in width: {self._nbits} bits and {other._nbits} bits")
        if self._bitorder == other._bitorder:
            return self
        mirrored = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
        return type(self)(mirrored[self._packed], self._nbits, other._bitorder)

    def _largest(self, other: Self, metric: Metric) -> float:
        return self._nbits if metric.counts else metric.largest

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        return BitsMeasure(self._packed, other._packed, self._nbits, metric.name, similarity)


def _check_width(nbits: int) -> None:
    if nbits > MOST_BITS:
        raise ValueError(f"rows of {nbits:,} bits are past the limit of {MOST_BITS:,}")


def _from_objects(rows: list[Any]) -> tuple[Array, int, BitOrder | None] | None:
    """The bytes, the width and the order of a column of hashes, bit vectors or bytes objects. None for other rows."""
    first = first_present(rows)
    if isinstance(first, bytes):
        size = common_width(rows, bytes, "bytes")
        return _stacked(b"".join(rows), len(rows)), 8 * size, None
    if not is_code(first):
        return None
    nbits = common_width(rows, type(first), "bits")
    if hasattr(first, "hash"):
        return np.packbits(np.array([row.hash for row in rows]).reshape(len(rows), nbits), axis=1), nbits, "big"
    from rdkit.DataStructs import BitVectToBinaryText, ExplicitBitVect

    if not isinstance(first, ExplicitBitVect):
        raise TypeError(f"bits need an ExplicitBitVect; for a {type(first).__name__}, make fd.Sets of GetOnBits()")
    return _stacked(b"".join(map(BitVectToBinaryText, rows)), len(rows)), nbits, "little"


def _stacked(raw: bytes, rows: int) -> Array:
    return np.frombuffer(raw, np.uint8).reshape(rows, -1)


def _as_bytes(packed: Any) -> Array:
    array = as_array(packed, "packed")
    if array.ndim != 2:
        raise ValueError(f"Bits needs a 2-D array of bytes, got {array.ndim}-D; see Bits.from_ints and Bits.from_hex")
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "i" and isinstance(packed, list | tuple):
        if len(beyond := np.argwhere(array >> 8)):
            row, column = beyond[0]
            raise ValueError(f"row {row} has {array[row, column]}, which is not a byte; see Bits.from_ints")
        return array.astype(np.uint8)
    raise TypeError(
        f"Bits needs packed bytes (uint8), got {array.dtype}; use Bits.from_bool for one bit an entry, "
        "or .view(np.uint8) for wider words"
    )


def _whole(value: Any, row: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"row {row}: {value!r:.80} is not an integer") from None


def _hex_fault(codes: list[str], digits: int) -> str:
    for row, code in enumerate(codes):
        if not isinstance(code, str):
            return f"row {row}: {code!r:.80} is not a string"
        if not code:
            return f"row {row} is empty"
        if code.strip("0123456789abcdefABCDEF"):
            return f"row {row}: {code!r:.80} is not hexadecimal"
        if len(code) != digits:
            return f"row {row} has {len(code)} hex digits where row 0 has {digits}"
    raise AssertionError("the codes are sound")
