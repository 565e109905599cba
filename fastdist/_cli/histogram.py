"""The distance from each row to its nearest neighbour, beside what `dedup` would drop at each threshold."""

import math
import os
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._api.histogram import Histogram
from .._api.histogram import histogram as count_neighbours
from .._base.extras import needs
from .._files.text import name_of
from .inputs import open_inputs
from .output import as_text, check_apart, open_output, replacing

BAR_WIDTH = 36


def histogram(options: Namespace) -> str:
    check_apart(options, "plot")
    figure = new_figure(options.plot) if options.plot else None
    with (
        open_output(options) as output,
        replacing(options.plot, options) if figure else nullcontext() as draft,
        open_inputs(options, whole=True) as inputs,
    ):
        counts = count_neighbours(
            inputs.X, against=inputs.Y, bins=options.bins, max_distance=options.max_distance, **inputs.arguments
        )
        columns = {"max_distance": counts.thresholds}
        if inputs.metric.convertible:
            columns["min_similarity"] = inputs.metric.similarity_of(counts.thresholds)
        if options.output:
            output.table(columns | {"rows": counts.rows, "dropped": counts.dropped})
        else:
            output.write(draw(counts, columns))
        if figure:
            plot(figure, counts, inputs.metric.name, os.path.basename(os.path.normpath(name_of(options.file[0]))))
            figure.savefig(draft, format=picture_format(options.plot))
    farther = counts.total - counts.rows.sum()
    note = f": {farther:,} without a neighbour within {counts.thresholds[-1]:g}"
    return inputs.summary() + (note if farther else "")


def draw(counts: Histogram, thresholds: dict[str, NDArray[np.float64]]) -> str:
    columns = [[name.replace("_", "-"), *on_the_point(values)] for name, values in thresholds.items()]
    columns.append(["dedup drops", *(describe_drop(count, counts.total) for count in counts.dropped.tolist())])
    columns.append(["rows", *(f"{count:,}" for count in counts.rows.tolist())])
    eighths = np.ceil(counts.rows * 8 * BAR_WIDTH / counts.rows.max()).astype(int).tolist()
    bars = ["with their nearest neighbour there", *("█" * (n // 8) + " ▏▎▍▌▋▊▉"[n % 8] for n in eighths)]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "".join(f"{'  '.join(cells)} {bar}".rstrip() + "\n" for *cells, bar in zip(*aligned, bars, strict=True))


def on_the_point(values: NDArray[np.float64]) -> list[str]:
    """Numbers with equally many decimals, unless they need exponents."""
    texts: list[str] = as_text(values)
    decimals = max(len(text.partition(".")[2]) for text in texts)
    return texts if "e" in "".join(texts) else [f"{value:.{decimals}f}" for value in values]


def describe_drop(count: float, total: int) -> str:
    return "-" if math.isnan(count) else f"{count:,.0f} {count / total:6.1%}"


def picture_format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower() or "png"


def new_figure(path: str) -> Any:
    with needs("plot", "--plot"):
        from matplotlib.figure import Figure
    figure = Figure(figsize=(8, 4.5), dpi=150, layout="constrained")
    if picture_format(path) not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"cannot save a picture as {path}; name it .png, .svg or .pdf")
    return figure


def plot(figure: Any, counts: Histogram, metric: str, title: str) -> None:
    places = np.arange(len(counts.thresholds))
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    above.bar(places, counts.rows, width=0.9, color="tab:blue")
    above.set_ylabel("rows with their nearest\nneighbour there")
    above.set_title(f"{title}: {counts.total:,} rows", parse_math=False)
    below.plot(places, counts.dropped, marker="o", markersize=4, color="tab:red")
    below.set(ylabel="rows that\ndedup drops", xlabel=f"{metric} distance, up to", ylim=(0, None))
    every = len(places) // 14 + 1
    below.set_xticks(places[::every], as_text(counts.thresholds[::every]))
    for axes in (above, below):
        axes.spines[["top", "right"]].set_visible(False)
        axes.yaxis.get_major_locator().set_params(integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set_axisbelow(True)
        axes.grid(axis="y", alpha=0.3)
