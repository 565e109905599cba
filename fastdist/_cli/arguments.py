"""The options of each subcommand, and their help."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, get_args

from .._api.info import __version__
from .._base.errors import Argument
from .._files.dataset import Kind
from . import index
from .commands import matrix, pairs, topk
from .dedup import dedup
from .histogram import histogram

EXAMPLES = {
    "histogram": ["hashes.txt --kind bits", "embeddings.npy --metric cosine --plot distances.png"],
    "dedup": [
        "shards/ --kind texts --columns text --min-similarity 0.8 --write clean/ --report report.html",
        "hashes.txt --kind bits --max-distance 4",
        "molecules.fps.gz --metric tanimoto --min-similarity 0.8 -o verdicts.tsv",
        "train.npy --against test.npy --metric cosine --min-similarity 0.95 --only dropped",
    ],
    "topk": ["films.tsv --kind sets --id ann -k 15", "queries.csv --against wines.csv -k 5"],
    "pairs": ["names.txt --kind strings --max-distance 1", "essays.jsonl --kind texts --min-similarity 0.5"],
    "matrix": ["wines.csv --metric correlation", "embeddings.npy --dtype float32 -o distances.npy"],
    "index": ["add seen/ hashes.txt --kind bits", "remove seen/ cat.jpg dog.jpg", "info seen/"],
}

# The library's arguments whose options are not just their names.
SPELLINGS = {"column": "--columns", "out": "-o FILE.npy", "k": "-k", "p": "-p"}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastdist: error: {message} (see '{self.prog} --help')\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="fastdist",
        description="Exact search and dedup of texts, vectors, bit codes, sets and strings.",
        epilog=epilog([f"{name} {examples[0]}" for name, examples in EXAMPLES.items()]),
    )
    parser.add_argument("--version", action="version", version=f"fastdist {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True, title="commands")

    def add_command(run: Callable[[argparse.Namespace], str], purpose: str) -> Parser:
        command = subparsers.add_parser(
            run.__name__,
            help=purpose,
            usage="%(prog)s FILE... [options]",
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=epilog([f"{run.__name__} {example}" for example in EXAMPLES[run.__name__]]),
        )
        command.set_defaults(
            run=run, prog=command.prog, write=None, priority=None, memory=None, scratch=None, add=False
        )
        add_common_options(command)
        return command

    command = add_command(dedup, "keep each row unless a row already kept is within the threshold")
    add_threshold(command, required=True)
    add = command.add_argument
    add("--only", choices=["kept", "dropped"], help="print just these ids, one a line")
    add("-0", "--null", action="store_true", help="end those ids with NUL, for xargs -0")
    add("--method", choices=["greedy", "components"], default="greedy", help="components joins chains of near rows")
    add("--priority", metavar="COLUMN", help="keep the row with the highest value; or 'neighbours'")
    add("--against-only", action="store_true", help="drop only the rows that are near the reference")
    add("--add", action="store_true", help="add the kept rows to the store that --against names")
    add("--write", metavar="FOLDER", help="copy the input files there, without the dropped records")
    add("--report", metavar="FILE.html", help="write a page to judge the result by eye")
    add_limits(command)

    command = add_command(topk, "list the nearest neighbours of each row")
    command.add_argument("-k", type=positive, default=10, help="neighbours for each row (default: 10)")
    command.add_argument("--id", action="append", help="search only for this row of FILE; may be repeated")
    add_threshold(command, required=False)
    add_limits(command)

    command = add_command(pairs, "list all pairs of rows within a threshold")
    add_threshold(command, required=True)
    add_limits(command)

    add = add_command(matrix, "write the distance from each row to each row").add_argument
    add("--dtype", choices=["float64", "float32", "int32", "uint16", "uint8"], help="the integers are for counts")

    add = add_command(histogram, "draw the nearest-neighbour distances, to help choose a threshold").add_argument
    add("--max-distance", type=number, metavar="D", help="look no farther, to save time")
    add("--bins", type=positive, default=16, metavar="N", help="about how many bars (default: 16)")
    add("--plot", metavar="FILE", help="also save a picture (.png, .svg, .pdf); needs matplotlib")

    purpose = "keep rows in a store, to check later ones against"
    add_index_commands(
        subparsers.add_parser("index", help=purpose, epilog=epilog([f"index {each}" for each in EXAMPLES["index"]]))
    )

    options, unknown = parser.parse_known_args((sys.argv[1:] if argv is None else argv) or ["--help"])
    if unknown:
        hint = (
            ""
            if unknown[0].startswith("-")
            else "; name the files together, and each reference after its own --against"
        )
        Parser(prog=options.prog).error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    return options


def spell(argument: Argument, options: argparse.Namespace) -> str:
    """An argument of the library, as the option that gives it."""
    name, value = argument
    if argument == ("within", False):
        return "--against-only"
    if name not in SPELLINGS and name not in options:
        return str(argument)
    option = SPELLINGS.get(name, "--" + name.replace("_", "-"))
    if value is False:
        return "--no-ids" if name == "id_column" else f"--no-{option[2:]}"
    if value is ... or value is True:
        return option
    return f"{option} {value:g}" if isinstance(value, float) else f"{option} {value}"


def add_index_commands(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True, title="commands")

    def add_command(run: Callable[[argparse.Namespace], str], purpose: str) -> argparse.ArgumentParser:
        command = subparsers.add_parser(run.__name__, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        command.set_defaults(
            run=run, prog=command.prog, quiet=False, write=None, priority=None, memory=None, scratch=None
        )
        command.add_argument("store", metavar="STORE", help="its folder")
        return command

    command = add_command(index.add, "add rows to a store, which is made if it is not there")
    command.usage = "%(prog)s STORE FILE... [options]"
    add_common_options(command, compares=False)
    add = add_command(index.remove, "remove the rows that have these ids").add_argument
    add("id", nargs="*", metavar="ID", help="or a number, if the store has no ids")
    add("--from", dest="list", metavar="FILE", help="more ids, one a line or ended by NUL; - is standard input")
    add("-q", "--quiet", action="store_true", help="no summary")
    add_command(index.info, "describe a store, and check all its rows and ids")


def add_common_options(command: argparse.ArgumentParser, *, compares: bool = True) -> None:
    add = command.add_argument
    add("file", nargs="+", metavar="FILE", help="the rows: files, folders or globs; - is standard input")
    if compares:
        add("--against", action="append", default=[], metavar="FILE", help="a reference, or a store; may be repeated")
        add("-o", "--output", metavar="FILE", help="write to .tsv or .csv, perhaps .gz; a matrix also to .npy")
    add("--kind", choices=[*get_args(Kind), "ratings"], help="what the rows are, unless the extension tells")
    add(
        "--metric", metavar="NAME", help="default: euclidean, hamming, jaccard, levenshtein or nan_correlation, by kind"
    )
    add("--workers", type=positive, metavar="N", help="threads (default: all cores)")
    add("-q", "--quiet", action="store_true", help="no progress bar and no summary")

    add = command.add_argument_group("metric parameters").add_argument
    add("-p", type=float, help="the order of minkowski")
    add("--alpha", type=float, help="the order of the alpha-divergence; tversky: the weight of a row's own items")
    add("--beta", type=float, help="tversky: the weight of its neighbour's own items")
    add("--min-overlap", type=positive, metavar="N", help="the fewest shared columns that nan_correlation needs")
    add("--prefix-weight", type=float, metavar="W", help="of jaro_winkler (default: 0.1)")
    add("--normalize", action="store_const", const=True, help="strings: ignore case, accents and spacing")
    add("--sort-words", dest="normalize", action="store_const", const="sorted", help="strings: and the order of words")

    group = command.add_argument_group("layout of the input", "Columns go by name, or by number from 1.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--id-column", type=column, metavar="COLUMN", help="the column of ids")
    add("--no-ids", dest="id_column", action="store_const", const=False, help="name the rows by their numbers, from 0")
    add = group.add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--columns", type=columns, metavar="A,B,...", help="the columns of values; one, but for vectors")
    if compares:
        add("--against-columns", type=columns, metavar="A,B,...", help="those of the reference, if they are others")
    add("--delimiter", type=lambda text: text.replace("\\t", "\t"), metavar="CHAR", help="what separates the columns")
    add("--encoding", default="utf-8", metavar="NAME", help="of text files, such as cp1252 or utf-16 (default: utf-8)")
    add("--key", metavar="NAME", help="the array to take from a .npz file")
    add("--transpose", action="store_true", help="compare the columns of a table, or the items of sets")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="vectors: the decimal mark, . or ,")
    add("--missing", action="store_true", help="vectors: an empty cell is NaN, as it always is for the nan_ metrics")
    add("--nbits", type=positive, metavar="N", help="bits: the width of a hash, if its digits do not tell")
    add("--base", type=int, choices=[10, 16], default=16, help="bits: 10 for hashes in decimal, signed or not")
    add("--separator", metavar="TEXT", help="sets: what separates the items (default: ;)")
    add("--shingle", type=positive, metavar="N", help="texts: compare their runs of N words (default: 5)")


def add_limits(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("data sets larger than memory").add_argument
    add("--memory", metavar="SIZE", help="the most to use, such as 2GB (default: a share of what is free)")
    add("--scratch", metavar="FOLDER", help="where what does not fit is kept meanwhile")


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
