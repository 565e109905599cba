"""The options of each subcommand, and their help."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import fastdist as fd

from . import commands
from .histogram import histogram

EXAMPLES = {
    "histogram": [
        "hashes.txt --kind bits",
        "embeddings.npy --metric cosine --plot distances.png",
    ],
    "dedup": [
        "hashes.txt --kind bits --max-distance 4",
        "molecules.fps.gz --metric tanimoto --min-similarity 0.8 -o verdicts.tsv",
        "train.npy --against test.npy --metric cosine --min-similarity 0.95 --only dropped",
    ],
    "topk": [
        "films.tsv --kind sets --id ann -k 15",
        "queries.csv --against wines.csv -k 5",
    ],
    "pairs": [
        "names.txt --kind strings --max-distance 1",
        "essays.txt --kind sets --shingle 3 --no-ids --min-similarity 0.5",
    ],
    "matrix": [
        "wines.csv --metric correlation",
        "embeddings.npy --dtype float32 -o distances.npy",
    ],
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastdist: error: {message} (see '{self.prog} --help')\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="fastdist",
        description="Exact search and dedup of vectors, bit codes, sets and strings.",
        epilog=epilog([f"{name} {examples[0]}" for name, examples in EXAMPLES.items()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"fastdist {fd.__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True, title="commands")

    def add_command(run: Callable[[argparse.Namespace], str], purpose: str) -> argparse.ArgumentParser:
        command = subparsers.add_parser(
            run.__name__,
            help=purpose,
            usage="%(prog)s FILE [options]",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=epilog([f"{run.__name__} {example}" for example in EXAMPLES[run.__name__]]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.set_defaults(run=run, prog=command.prog)
        add_common_options(command)
        return command

    add = add_command(commands.dedup, "keep each row unless a row already kept is within the threshold")
    add_threshold(add, required=True)
    add.add_argument("--only", choices=["kept", "dropped"], help="print just these ids, one a line")
    add.add_argument("-0", "--null", action="store_true", help="end those ids with NUL, for xargs -0")
    add.add_argument(
        "--method",
        choices=["greedy", "components"],
        default="greedy",
        help="components joins chains of near rows (default: greedy)",
    )

    add = add_command(commands.topk, "list the nearest neighbours of each row")
    add.add_argument("-k", type=positive, default=10, help="neighbours for each row (default: 10)")
    add.add_argument("--id", action="append", help="search only for this row of FILE; may be repeated")
    add_threshold(add, required=False)

    add = add_command(commands.pairs, "list all pairs of rows within a threshold")
    add_threshold(add, required=True)

    add = add_command(commands.matrix, "write the distance from each row to each row")
    add.add_argument(
        "--dtype",
        choices=["float64", "float32", "int32", "uint16", "uint8"],
        metavar="TYPE",
        help="float64, float32, or for counts int32, uint16 or uint8",
    )

    add = add_command(histogram, "draw the nearest-neighbour distances, to help choose a threshold")
    add.add_argument("--max-distance", type=number, metavar="D", help="look no farther, to save time")
    add.add_argument("--bins", type=positive, default=16, metavar="N", help="about how many bars (default: 16)")
    add.add_argument("--plot", metavar="FILE", help="also save a picture (.png, .svg, .pdf); needs matplotlib")

    options, unknown = parser.parse_known_args((sys.argv[1:] if argv is None else argv) or ["--help"])
    if unknown:
        hint = "" if unknown[0].startswith("-") else "; a second file goes after --against"
        Parser(prog=options.prog).error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return options


def add_common_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="the rows; - is standard input")
    add("--against", metavar="FILE", help="compare with the rows of this reference")
    add(
        "--kind",
        choices=["vectors", "bits", "sets", "strings"],
        help="what the rows are; needed unless the file's extension tells",
    )
    add("--metric", metavar="NAME", help="default: euclidean, hamming, jaccard or levenshtein, by kind")
    add("-o", "--output", metavar="FILE", help="write to .tsv or .csv, perhaps .gz; a matrix also to .npy")
    add("--workers", type=positive, metavar="N", help="threads (default: all cores)")
    add("-q", "--quiet", action="store_true", help="no progress bar and no summary")

    add = command.add_argument_group("metric parameters").add_argument
    add("-p", type=float, help="the order of minkowski")
    add("--alpha", type=float, help="the order of the alpha-divergence")

    group = command.add_argument_group(
        "layout of the input",
        "Needed only where a file leaves doubt. Columns go by name, or by number from 1.",
    )
    add = group.add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    ids = group.add_mutually_exclusive_group()
    ids.add_argument("--id-column", type=column, metavar="COLUMN", help="the column of ids")
    ids.add_argument(
        "--no-ids",
        dest="id_column",
        action="store_const",
        const=False,
        help="name the rows by their numbers, from 0",
    )
    add(
        "--columns",
        type=columns,
        metavar="A,B,...",
        help="the columns of values; one column for bits, sets and strings",
    )
    add(
        "--delimiter",
        type=lambda text: text.replace("\\t", "\t"),
        metavar="CHAR",
        help="what separates the columns",
    )
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark, . or ,")
    add("--key", metavar="NAME", help="the array to take from a .npz file")
    add("--separator", metavar="TEXT", help="sets: what separates the items (default: ;)")
    add("--transpose", action="store_true", help="sets: compare the items, by the sets that hold them")
    add(
        "--shingle",
        type=positive,
        metavar="N",
        help="sets: each line is a text, taken as its runs of N words",
    )


def add_threshold(command: argparse.ArgumentParser, *, required: bool) -> None:
    add = command.add_mutually_exclusive_group(required=required).add_argument
    add("--max-distance", type=number, metavar="D", help="rows at most this far apart are near")
    add("--min-similarity", type=number, metavar="S", help="rows at least this similar are near")


def epilog(examples: list[str]) -> str:
    return "examples:" + "".join(f"\n  fastdist {example}" for example in examples)


def number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def column(text: str) -> str | int:
    return positive(text) - 1 if text.isdecimal() else text


def columns(text: str) -> list[str | int]:
    return [column(each.strip()) for each in text.split(",")]
