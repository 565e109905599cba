"""Rows of packed bits."""

import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.geometry import tversky_weights
from .._base.metrics import Metric
from .._base.types import Array, Indices, Params
from .._native.bits.measure import BitsMeasure
from .._native.engine.core import Measure
from .float_mode import standard_floats
from .foreign import as_array, as_column, as_items, common_width, first_present, is_code, without_gaps
from .rows import Rows

BitOrder = Literal["big", "little"]

HEX_DIGITS = "0123456789abcdefABCDEF"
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

    __slots__ = ("_bitorder", "_in_digits", "_nbits", "_packed")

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
            raise bad_value(Argument("bitorder"), f" must be 'big' or 'little', not {bitorder!r}")
        if not 0 <= nbits <= 8 * width:
            raise bad_value(Argument("nbits", nbits), f" does not fit rows of {width} bytes")
        _check_width(nbits)
        array = array[:, : (nbits + 7) // 8]
        if nbits % 8:
            unused = 0xFF >> nbits % 8 if bitorder == "big" else 0xFF << nbits % 8 & 0xFF
            if (array[:, -1] & unused).any():
                array = array.copy()
                array[:, -1] &= 0xFF ^ unused
        self._packed, self._nbits, self._bitorder = np.ascontiguousarray(array), nbits, bitorder
        self._in_digits = False  # whether the width is known only to the next hex digit

    @classmethod
    @standard_floats
    def from_bool(cls, rows: Any) -> Self:
        """Packs `rows`, a 2-D array in which nonzero means set.

        >>> import fastdist as fd
        >>> fd.Bits.from_bool([[1, 0, 1]]).packed
        array([[160]], dtype=uint8)
        """
        array = rows if type(rows) is np.ndarray else without_gaps(as_array(rows, "rows"), "rows")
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
        """Reads `codes`, which are hexadecimal strings of one length.

        With `nbits`, a code is a number of that many bits, as imagehash prints them, and may lack its leading zeros.
        Codes that have more digits than that takes, or whose `bitorder` is "little", are bytes padded at the end.

        >>> import fastdist as fd
        >>> fd.Bits.from_hex(["ff00", "0F01"]).packed
        array([[255,   0],
               [ 15,   1]], dtype=uint8)
        >>> fd.pdist(fd.Bits.from_hex(["1000000", "7"], nbits=25))
        array([4], dtype=int32)
        """
        if isinstance(codes, str):
            raise TypeError("from_hex needs a sequence of strings, not one string")
        codes, nbits = list(as_items(codes)), None if nbits is None else operator.index(nbits)
        if not codes:
            return cls(np.empty((0, ((nbits or 0) + 7) // 8), np.uint8), nbits, bitorder)
        lengths = _hex_lengths(codes)
        digits = len(codes[0])
        numbers = nbits is not None and bitorder == "big" and (len(lengths) > 1 or 4 * digits < nbits + 4)
        if numbers and {4 * length for length in lengths} != {nbits}:  # else bytes read the same, and quicker
            return cls.from_ints([int(code, 16) for code in codes], nbits)
        if len(lengths) > 1:
            row = next(row for row, code in enumerate(codes) if len(code) != digits)
            fault = f"row {row} has {len(codes[row])} hex digits where row 0 has {digits}"
            raise bad_value(fault, *("; if leading zeros are lost, give ", Argument("nbits")) * (bitorder == "big"))
        padding = "0" * (digits % 2)
        packed = _stacked(bytes.fromhex(padding.join(codes) + padding), len(codes))
        bits = cls(packed, 4 * digits if nbits is None and bitorder == "big" else nbits, bitorder)
        bits._in_digits = nbits is None and bitorder == "big"
        if nbits is not None:
            kept = bits._packed.shape[1]
            if len(lost := np.flatnonzero(packed[:, kept:].any(1) | (packed[:, :kept] != bits._packed).any(1))):
                raise bad_value(f"row {lost[0]}: {codes[lost[0]]!r:.80} has a bit set past ", Argument("nbits", nbits))
        return bits

    @classmethod
    def from_ints(cls, values: Any, nbits: int | None = None) -> Self:
        """One code for each integer of `values`, highest bit first.

        `nbits` defaults to the width of an array's type, and to 64 for Python integers. A negative value is taken
        in two's complement, which is how databases store 64-bit hashes.

        >>> import fastdist as fd
        >>> fd.Bits.from_ints([1, 258], nbits=16).packed
        array([[0, 1],
               [1, 2]], dtype=uint8)
        """
        typed = hasattr(values, "dtype") or hasattr(values, "to_numpy")
        array = without_gaps(as_array(values, "values"), "values") if typed else np.asarray(values, object)
        if array.ndim != 1 or array.dtype.kind not in "iuO":
            raise ValueError(f"from_ints needs a 1-D sequence of integers, got {array.ndim}-D of {array.dtype}")
        if nbits is None:
            nbits = 64 if array.dtype == object else 8 * array.itemsize
        if not 0 < nbits <= MOST_BITS:
            raise bad_value(Argument("nbits"), f" must be from 1 to {MOST_BITS:,}, not {nbits}")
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
        return self._holding(np.atleast_2d(self._packed[rows]))

    def __repr__(self) -> str:
        return f"<Bits: {len(self):,} rows of {self._nbits:,} bits>"

    def _holding(self, packed: Array) -> Self:
        bits = type(self)(packed, self._nbits, self._bitorder)
        bits._in_digits = self._in_digits
        return bits

    def _take(self, indices: Indices) -> Self:
        return self._holding(self._packed.take(indices, axis=0))

    def _joined(self, others: Sequence[Self]) -> Self:
        parts = [self._packed, *(other._aligned_to(self)._packed for other in others)]
        return self._holding(np.concatenate(parts))

    def _overlaps(self, out: Array) -> bool:
        return np.may_share_memory(self._packed, out)

    def _aligned_to(self, other: Self) -> Self:
        if self._nbits != other._nbits:
            return self._resized(other)
        if self._bitorder == other._bitorder:
            return self
        mirrored = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
        return type(self)(mirrored[self._packed], self._nbits, other._bitorder)

    def _resized(self, other: Self) -> Self:
        """Hex pads a code with up to three zeros on the left, which are taken off or put on to match the other."""
        extra = self._nbits - other._nbits
        if abs(extra) < 4 and (self if extra > 0 else other)._in_digits:
            bits = np.unpackbits(self._packed, axis=1, count=self._nbits, bitorder=self._bitorder)
            if not bits[:, : max(extra, 0)].any():
                bits = bits[:, extra:] if extra > 0 else np.pad(bits, [(0, 0), (-extra, 0)])
                return other._holding(np.packbits(bits, axis=1, bitorder=other._bitorder))
        raise ValueError(f"the codes differ in width: {self._nbits} bits and {other._nbits} bits")

    def _largest(self, other: Self, metric: Metric) -> float:
        return self._nbits if metric.counts else metric.largest

    def _measure(self, other: Self, metric: Metric, params: Params, similarity: bool, single: bool) -> Measure:
        weights = tversky_weights(metric.geometry, params)
        return BitsMeasure(self._packed, other._packed, self._nbits, metric.name, similarity, weights=weights)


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
    array = without_gaps(as_array(packed, "packed"), "packed")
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


def _hex_lengths(codes: list[str]) -> set[int]:
    """The lengths that occur, or an error that names the first code that is not hexadecimal."""
    with suppress(TypeError, UnicodeError):
        if not "".join(codes).encode().translate(None, HEX_DIGITS.encode()) and all(lengths := set(map(len, codes))):
            return lengths
    row = next(
        row for row, code in enumerate(codes) if not (isinstance(code, str) and code and not code.strip(HEX_DIGITS))
    )
    if not isinstance(code := codes[row], str):
        raise ValueError(f"row {row}: {code!r:.80} is not a string")
    raise ValueError(f"row {row}: {code!r:.80} is not hexadecimal" if code else f"row {row} is empty")
