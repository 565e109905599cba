"""From files and options to rows that the library takes."""

import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from .._api.matrices import paired
from .._base.metrics import VECTORS
from .._files import read_array, read_fps, read_hashes, read_lines, read_sets
from .._files.arrays import from_array
from .._files.columns import Layout
from .._files.tables import load_table
from .._files.text import Ids, name_of, suffix_of
from .._plan.arguments import compare
from .._rows.sets import Sets

ARRAY_SUFFIXES = (".npy", ".npz")
TABLE_SUFFIXES = (".csv", ".tsv")


class Collection(NamedTuple):
    kind: str
    ids: Ids
    rows: Any
    names: list[str] | None = None
    named_by_texts: bool = False

    def describe(self) -> str:
        """What was read, so that a user can see at a glance that it is what they meant."""
        if self.kind == "vectors":
            return f"{counted(len(self.ids), 'row')} of {counted(self.rows.shape[1], 'column')}"
        if self.kind == "bits":
            return f"{counted(len(self.ids), 'row')} of {counted(self.rows.nbits, 'bit')}"
        return counted(len(self.ids), self.kind.removesuffix("s"))


class Inputs:
    """The rows X of the file, the rows Y of the reference if there is one, and how to compare them."""

    def __init__(self, options: Namespace) -> None:
        if options.file == options.against == "-":
            raise ValueError("only one of the two files can be standard input")
        first = load(options.file, options.kind, options)
        second = None if options.against is None else load(options.against, first.kind, options)
        self.kind, self.ids, self.other_ids = first.kind, first.ids, (second or first).ids
        self.named_by_texts = first.named_by_texts
        reference = None if second is None else in_column_order(first, second)
        comparison = compare(
            first.rows,
            reference,
            options.metric,
            given(options, "p", "alpha", "beta", "min_overlap", "prefix_weight", "normalize"),
            options.workers,
        )
        self.X: Any = comparison.x
        self.Y: Any = None if second is None else comparison.y
        self.metric, self.dtype = comparison.metric, comparison.dtype
        # The parameters now hold statistics such as V, so a call on some rows measures as one on all does.
        self.arguments: dict[str, Any] = {
            "metric": self.metric.name,
            "workers": options.workers,
            "progress": not options.quiet and sys.stderr.isatty(),
            **comparison.params,
        }
        against = "" if second is None else f" against {len(second.ids):,}"
        self.summary = f"{first.describe()}{against}, by {self.metric.name}"
        if self.kind == "vectors" and not options.quiet:
            # NaN, or a row of zeros under cosine, is at no distance even from itself, and so in no result.
            quietly = self.arguments | {"progress": False}
            sides = [rows for rows in (self.X, self.Y) if rows is not None]
            if count := sum(int(np.isnan(paired(rows, rows, **quietly)).sum()) for rows in sides):
                self.summary += f" ({counted(count, 'row')} with no distance)"

    @property
    def others(self) -> Any:
        """The rows that X is compared with."""
        return self.X if self.Y is None else self.Y


def load(path: str, kind: str | None, options: Namespace) -> Collection:
    suffix = suffix_of(path)
    if suffix in ARRAY_SUFFIXES:
        if options.columns or not (options.id_column is None or options.id_column is False):
            raise ValueError(f"--columns and --id-column apply to tables, and {path} is an array")
        ids, array = read_array(path, key=options.key)
        kind = kind or kind_of_array(path, array)
        shingled = kind == "sets" and options.shingle
        rows = from_array(path, array, "texts" if shingled else kind, options.nbits)
        loaded = Collection(kind, ids, Sets.from_texts(rows, options.shingle) if shingled else rows)
    else:
        kind = kind or ("bits" if suffix == ".fps" else "vectors" if suffix in TABLE_SUFFIXES else None)
        if kind is None:
            raise ValueError(f"say what {name_of(path)} holds with --kind vectors, bits, sets or strings")
        loaded = load_text(path, kind, options)
    if options.shingle and kind != "sets":
        raise ValueError("--shingle needs --kind sets")
    if options.id_column is False:
        loaded = loaded._replace(ids=range(len(loaded.ids)))
    return transposed(loaded, options) if options.transpose else loaded


def transposed(loaded: Collection, options: Namespace) -> Collection:
    kind, ids, rows, names, _ = loaded
    if kind == "vectors":
        return Collection(kind, names or range(rows.shape[1]), rows.T, ids if isinstance(ids, list) else None)
    if kind != "sets" or options.against is not None:
        raise ValueError("--transpose takes vectors, or one file of sets without --against")
    return Collection(kind, list(map(str, rows.items)), rows.T)


def load_text(path: str, kind: str, options: Namespace) -> Collection:
    layout = given(options, "header", "id_column", "delimiter", "encoding")
    if kind == "vectors":
        metric = VECTORS.get((options.metric or "").lower())
        layout["missing"] = options.missing or (metric is not None and metric.takes_missing)
        table = load_table(path, Layout(**layout, **given(options, "columns", "decimal")))
        return Collection(kind, table.ids, table.rows, table.names)
    if options.columns:
        if len(options.columns) > 1:
            raise ValueError(f"--columns takes one column for {kind}")
        layout["column"] = options.columns[0]
    if kind == "bits" and suffix_of(path) == ".fps":
        return Collection(kind, *read_fps(path, nbits=options.nbits, encoding=options.encoding))
    if kind == "bits":
        return Collection(kind, *read_hashes(path, **layout, nbits=options.nbits, base=options.base))
    if kind == "sets" and not options.shingle:
        return Collection(kind, *read_sets(path, **layout, separator=options.separator))
    if suffix_of(path) in TABLE_SUFFIXES and not options.columns:
        raise ValueError(f"{path} is a table; say which column holds the text with --columns")
    ids, texts = read_lines(path, **layout)
    rows = Sets.from_texts(texts, options.shingle) if kind == "sets" else texts
    return Collection(kind, ids, rows, named_by_texts=ids == texts)


def kind_of_array(path: str, array: Any) -> str:
    if array.dtype.kind == "U":
        raise ValueError(f"{path} holds text; say what it is with --kind strings, or --kind bits for hex hashes")
    if array.dtype.kind == "u" or (array.dtype.kind == "i" and array.ndim == 1):
        raise ValueError(f"{path} holds {array.dtype}; say what it is with --kind bits or --kind vectors")
    return "vectors"


def in_column_order(first: Collection, second: Collection) -> Any:
    """The rows of the second table, with its columns lined up with those of the first by their names."""
    names, other = ([name.casefold() for name in each.names or []] for each in (first, second))
    if names == other or not set(names) & set(other):
        return second.rows
    if sorted(names) != sorted(set(other)) or len(names) != len(other):
        odd = ", ".join(map(repr, sorted(set(names) ^ set(other))[:8])) or "a name is repeated"
        raise ValueError(f"the two files have different columns ({odd}); choose the shared ones with --columns")
    places = {name: place for place, name in enumerate(other)}
    return second.rows.take([places[name] for name in names], axis=1)


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
