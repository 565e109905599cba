"""From one file and the options to rows in memory."""

from argparse import Namespace
from typing import Any, NamedTuple

from .._base.metrics import VECTORS
from .._files import read_array, read_fps, read_hashes, read_lines, read_sets
from .._files.arrays import from_array
from .._files.columns import Layout
from .._files.shards.delimited import TABLE_SUFFIXES
from .._files.tables import load_table
from .._files.text import Ids, name_of, suffix_of
from .._rows.sets import Sets

ARRAY_SUFFIXES = (".npy", ".npz")
METRIC_OPTIONS = ("p", "alpha", "beta", "min_overlap", "prefix_weight", "normalize")


class Collection(NamedTuple):
    kind: str
    ids: Ids
    rows: Any
    names: list[str] | None = None
    texts: list[str] | None = None  # the strings that the rows were made from


def load(path: str, kind: str | None, options: Namespace) -> Collection:
    if kind == "ratings":
        raise ValueError("--kind ratings is only for comparing files, as each log numbers its items in its own way")
    suffix = suffix_of(path)
    if suffix in ARRAY_SUFFIXES:
        if options.columns or not (options.id_column is None or options.id_column is False):
            raise ValueError(f"--columns and --id-column apply to tables, and {path} is an array")
        ids, array = read_array(path, key=options.key)
        kind = kind or kind_of_array(path, array)
        shingled = kind == "sets" and options.shingle
        rows = from_array(path, array, "texts" if shingled else kind, options.nbits)
        loaded = Collection(kind, ids, shingles(rows, options) if shingled else rows, None, rows if shingled else None)
    else:
        loaded = load_text(path, kind := kind or kind_of(path), options)
    if options.shingle and kind != "sets":
        raise ValueError("--shingle needs --kind texts")
    if options.id_column is False:
        loaded = loaded._replace(ids=range(len(loaded.ids)))
    return transposed(loaded, options) if options.transpose else loaded


def transposed(loaded: Collection, options: Namespace) -> Collection:
    kind, ids, rows, names, _ = loaded
    if kind == "vectors":
        return Collection(kind, names or range(rows.shape[1]), rows.T, ids if isinstance(ids, list) else None)
    if kind != "sets" or options.against:
        raise ValueError("--transpose takes vectors, or one file of sets without --against")
    return Collection(kind, list(map(str, rows.items)), rows.T)


def load_text(path: str, kind: str, options: Namespace) -> Collection:
    layout = given(options, "header", "id_column", "delimiter", "encoding")
    if kind == "vectors":
        layout["missing"] = reads_missing(options)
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
    return Collection(kind, ids, shingles(texts, options) if kind == "sets" else texts, texts=texts)


def shingles(texts: list[str], options: Namespace) -> Sets:
    return Sets.from_texts(texts, options.shingle, workers=options.workers)


def reads_missing(options: Namespace) -> bool:
    metric = VECTORS.get((options.metric or "").lower())
    return options.missing or (metric is not None and metric.takes_missing)


def kind_of(path: str) -> str:
    suffix = suffix_of(path)
    if suffix in ARRAY_SUFFIXES:
        return kind_of_array(path, read_array(path)[1])
    if suffix != ".fps" and suffix not in TABLE_SUFFIXES:
        raise ValueError(f"say what {name_of(path)} holds with --kind texts, vectors, bits, sets or strings")
    return "bits" if suffix == ".fps" else "vectors"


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
        raise different_columns(set(names), set(other))
    places = {name: place for place, name in enumerate(other)}
    return second.rows.take([places[name] for name in names], axis=1)


def different_columns(names: set[str], others: set[str]) -> ValueError:
    odd = ", ".join(map(repr, sorted(names ^ others)[:8])) or "a name is repeated"
    return ValueError(f"the two files have different columns ({odd}); choose the shared ones with --columns")


def threshold(options: Namespace) -> dict[str, Any]:
    return given(options, "max_distance", "min_similarity")


def given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
