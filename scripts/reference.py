"""Writes docs/reference.md from the docstrings and the metric table: `python -m scripts.reference`."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

from fastdist._accel import Acceleration
from fastdist._api.histogram import Histogram
from fastdist._api.index_ids import Ids
from fastdist._base.docstrings import ARGUMENTS, HEADING
from fastdist._base.metrics import TABLES
from fastdist._base.types import MetricName

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MODULES = ("fastdist", "fastdist.distance", "fastdist.sklearn", "fastdist.dask")
RETURNED = {"fastdist": [Acceleration, Histogram, Ids]}  # which are not exported
RESULTS = ("Acceleration", "Duplicates", "Histogram", "Ids", "Pairs", "Sets")  # which users do not construct
UNLISTED = ("self", "unknown", "positional", "named")  # the last three gather what is refused or described otherwise

INTRODUCTION = """\
# Reference

Every public name, as `help()` describes it, but without the examples. `python -m scripts.reference` makes this page.

## Metrics by kind of rows

[Measures](measures.md) has their formulas. A metric with a similarity is marked ≈: `fd.similarity` takes it, and so
does `min_similarity`, but for `bhattacharyya`. The weights `w` are for vectors alone.
"""


def public(module):
    """The name and the object of each function and class of a module, and of each class's members."""
    exports = import_module(module)
    values = {name: getattr(exports, name) for name in exports.__all__}
    for name, value in sorted((values | {each.__name__: each for each in RETURNED.get(module, [])}).items()):
        if callable(value):
            yield f"{module}.{name}", value
        for key in dir(value) if inspect.isclass(value) else ():
            member = getattr(value, key)
            origin = getattr(getattr(member, "fget", member), "__module__", None) or ""
            if not key.startswith("_") and origin.startswith("fastdist"):
                yield f"{module}.{name}.{key}", member


def parameters(value):
    """Those that a user gives."""
    if isinstance(value, property) or value.__name__ in RESULTS:
        return []
    found = inspect.signature(value).parameters.values()
    return [each.replace(annotation=each.empty) for each in found if each.name not in UNLISTED]


def description(value):
    """The docstring's text, and the meanings that it lists."""
    text, _, listed = inspect.getdoc(value).partition("\n\n>>>")[0].partition(f"\n\n{HEADING}")
    parts = re.split(r"\n    (\w+): ", listed)[1:]
    return text, {name: one_line(meaning) for name, meaning in zip(parts[::2], parts[1::2], strict=True)}


def one_line(text):
    return " ".join(text.split())


def table(*rows):
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def metric_row(name):
    metrics = [names.get(name) for names in TABLES.values()]
    marks = ["" if metric is None else "✓ ≈" if metric.similarity else "✓" for metric in metrics]
    keywords = dict.fromkeys(key for metric in metrics if metric for key in metric.parameters)
    aliases = dict.fromkeys(alias for metric in metrics if metric for alias in metric.aliases.split())
    return f"`{name}`", *marks, ", ".join(f"`{key}`" for key in keywords), ", ".join(aliases)


def entry(value):
    text, meanings = description(value)
    if not isinstance(value, property) and value.__name__ not in RESULTS and not text.startswith(value.__name__ + "("):
        yield f"`{value.__name__}{inspect.Signature(parameters(value))}`"
    yield text
    own = [f"- `{key}`: {meaning}" for key, meaning in meanings.items() if meaning != one_line(ARGUMENTS.get(key, ""))]
    if own:
        yield "\n".join(own)


def page():
    blocks = [
        INTRODUCTION.rstrip(),
        table(("Metric", *TABLES, "Parameters", "Aliases"), *map(metric_row, get_args(MetricName))),
        "## Shared arguments",
        "They mean this wherever an entry below does not say otherwise.",
        table(("Argument", "Meaning"), *((f"`{name}`", one_line(meaning)) for name, meaning in ARGUMENTS.items())),
    ]
    described = {}
    for module in MODULES:
        blocks.append(f"## {module}")
        for name, value in public(module):
            level = "###" + "#" * name.removeprefix(f"{module}.").count(".")
            blocks.append(f"{level} {name.removeprefix('fastdist.')}")
            first = described.setdefault(value, name)
            blocks += entry(value) if first == name else [f"The same as `{first}`."]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
