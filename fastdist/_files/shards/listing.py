"""From files, folders and globs to the shards that they stand for."""

import errno
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..columns import Layout
from ..formats import JSON_SUFFIXES, is_json, is_parquet
from ..text import Text, is_regular_file, suffix_of
from .delimited import TABLE_SUFFIXES, DelimitedShard
from .jsonl import JsonShard
from .npy import ArrayShard
from .parquet import ParquetShard
from .shard import Entry, Shard

WILDCARD = re.compile(r"[*?[]")
DATA_SUFFIXES = {".parquet", ".npy", ".fps", *JSON_SUFFIXES, *TABLE_SUFFIXES}
# What lies beside the shards of published data sets.
PAPERS = re.compile(
    r"(?i)(readme|licen[cs]e)(\.\w+)?|.*\.(md|py|crc|md5|sha\d+|lock)|thumbs\.db|desktop\.ini"
    r"|_(success|(common_)?metadata|(started|committed)_\d+)|(dataset_infos?|dataset_dict|state|manifest|metadata)\.json"
)


class Listing(NamedTuple):
    entries: list[Entry]
    folders: list[str]  # those that were taken whole


def list_shards(sources: Sequence[str]) -> Listing:
    """In the order of the sources, and within one by path. Names begin below the folder that all sources share."""
    found = [path for source in sources for path in matches(source)]
    if len(found) > 1 and any(suffix_of(path) in DATA_SUFFIXES or os.path.isdir(path) for path in found):
        found = [path for path in found if not is_paper(path)]  # A shell's glob brings them along.
    paths = [path for match in found for path in (in_folder(match) if os.path.isdir(match) else [match])]
    if not paths:
        raise ValueError(f"there is no shard among {', '.join(sources):.200}")
    seen: dict[str, str] = {}
    for path in paths:
        if not is_regular_file(path):
            raise ValueError(f"{path} is not a regular file, and the shards of a data set are read several times")
        if (real := os.path.realpath(path)) in seen:
            raise ValueError(f"{path} is the same file as {seen[real]}, and a data set may hold it only once")
        seen[real] = path
    root = os.path.commonpath([os.path.abspath(base(source)) for source in sources])
    entries = [Entry.of(path, Path(os.path.relpath(path, root)).as_posix()) for path in paths]
    return Listing(entries, list(filter(os.path.isdir, found)))


def is_pattern(source: str) -> bool:
    return bool(WILDCARD.search(source)) and not os.path.exists(source)


def matches(source: str) -> list[str]:
    if not is_pattern(source):
        os.stat(source)
        return [source]
    paths = [path for path in sorted(glob.glob(source, recursive=True), key=Path) if not is_hidden(path, base(source))]
    if "**" in source:  # It finds what is in the folders too.
        paths = [path for path in paths if not os.path.isdir(path)] or paths
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "No file matches", source)
    return paths


def base(source: str) -> str:
    """The folder that holds all that a source stands for."""
    while is_pattern(source):
        source = os.path.dirname(source)
    return source if os.path.isdir(source) else os.path.dirname(source)


def is_hidden(path: str, folder: str) -> bool:
    """Spark and Hadoop hide their own files behind an underscore."""
    return any(part.startswith((".", "_")) for part in Path(os.path.relpath(path, folder or ".")).parts)


def is_paper(path: str) -> bool:
    return bool(PAPERS.fullmatch(os.path.basename(path)))


def visible_files(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        if not is_hidden(path := os.path.join(folder, name), folder):
            yield from visible_files(path) if os.path.isdir(path) else [path]


def in_folder(folder: str) -> list[str]:
    """Where some files have the extension of a format, only those count."""
    paths = [path for path in visible_files(folder) if not is_paper(path)]
    formats = {
        ".jsonl" if suffix in JSON_SUFFIXES else suffix: path
        for path in paths
        if (suffix := suffix_of(path)) in DATA_SUFFIXES
    }
    if len(formats) > 1:
        examples = " and ".join(list(formats.values())[:2])
        raise ValueError(f"{folder} holds files of several formats, such as {examples}; choose among them with a glob")
    if not paths:
        raise ValueError(f"{folder} holds no shards")
    return [path for path in paths if not formats or suffix_of(path) in DATA_SUFFIXES]


def open_shard(path: str, kind: str, layout: Layout) -> Shard:
    if suffix_of(path) == ".npz":
        raise ValueError(f"{path} cannot be read in pieces; for a data set, save its array as .npy")
    if suffix_of(path) == ".npy":
        return ArrayShard(path, kind, layout)
    if is_parquet(path):
        return ParquetShard(path, kind, layout)
    if suffix_of(path) in JSON_SUFFIXES or is_json(Text.read(path, layout.encoding, head_only=True)):
        return JsonShard(path, kind, layout)
    return DelimitedShard(path, kind, layout)
