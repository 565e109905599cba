"""Turns pytest-benchmark's JSON into a table and a chart."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any


@dataclass
class Result:
    seconds: float
    info: dict[str, Any]

    @property
    def family(self) -> str:
        return self.info["family"]

    @property
    def fastest(self) -> dict[str, Any] | None:
        rivals = [peer for peer in self.info["peers"] if peer["same_job"] and peer["seconds"]]
        return min(rivals, key=lambda peer: peer["seconds"], default=None)

    @property
    def ratio(self) -> float | None:
        return self.fastest and self.fastest["seconds"] / self.seconds

    def beside(self, peer: dict[str, Any]) -> str:
        if peer["seconds"] is None:
            return f"{peer['name']} missing"
        ratio, target = peer["seconds"] / self.seconds, peer["target"]
        goal = "" if target is None else f" (target {target:.3g}{', **missed**' * (ratio < target)})"
        return f"{peer['name']} {times(ratio)}{goal}"

    def row(self) -> list[str]:
        info = self.info
        peak = "" if info["peak_bytes"] is None else f"{info['peak_bytes'] / 1e6:.0f}"
        if peak and info["most_bytes"]:
            peak += (
                f" (target {info['most_bytes'] / 1e6:.0f}{', **missed**' * (info['peak_bytes'] > info['most_bytes'])})"
            )
        return [
            info["case"],
            duration(self.seconds),
            "" if self.ratio is None else times(self.ratio),
            ", ".join(map(self.beside, info["peers"])),
            "" if info["error"] is None else f"{info['error']:.0e}".replace("0e+00", "0"),
            peak,
            "" if not info["least_seconds"] else f"{info['least_seconds'] / self.seconds:.0%}",
        ]


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×"


def duration(seconds: float) -> str:
    unit, size = next(each for each in [("s", 1), ("ms", 1e-3), ("µs", 0)] if seconds >= each[1])
    return f"{seconds / (size or 1e-6):.3g} {unit}"


def load(path: Path) -> tuple[str, dict[str, list[Result]]]:
    """A description of the run, and each family's results, worst first."""
    run = json.loads(path.read_text())
    results = [Result(each["stats"]["min"], each["extra_info"]) for each in run["benchmarks"] if each["extra_info"]]
    families: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda each: (each.family, each.ratio or float("inf"))):
        families.setdefault(result.family, []).append(result)
    info = results[0].info
    return f"{run['machine_info']['cpu'].get('brand_raw', 'CPU')}, {info['isa']}, threads: {info['threads']}", families


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _ratios(families: dict[str, list[Result]]) -> dict[str, list[float]]:
    ratios = {name: [each.ratio for each in results if each.ratio] for name, results in families.items()}
    return {name: values for name, values in ratios.items() if values}


def table(title: str, families: dict[str, list[Result]]) -> str:
    summary = [
        [name, str(len(values)), *map(times, (geometric_mean(values), min(values), max(values)))]
        for name, values in _ratios(families).items()
    ]
    parts = [f"## {title}", _markdown(["Family", "Cases", "Geometric mean", "Worst", "Best"], summary)]
    header = ["Case", "Time", "Fastest peer", "Each peer", "Error", "Peak MB", "Of the limit"]
    for name, results in families.items():
        parts += [f"### {name}", _markdown(header, [result.row() for result in results])]
    return "\n\n".join(parts) + "\n"


def chart(title: str, families: dict[str, list[Result]], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = dict(sorted(_ratios(families).items(), key=lambda item: geometric_mean(item[1])))
    figure = Figure(figsize=(8, 1.3 + 0.36 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for place, values in enumerate(ratios.values()):
        colours = ["#c0392b" if value < 1 else "#2e75b6" for value in values]
        axes.scatter(values, [place] * len(values), s=22, c=colours, alpha=0.45, linewidths=0)
        axes.scatter(geometric_mean(values), place, s=260, c="black", marker="|")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(ratios)), [f"{name}  {times(geometric_mean(each))}" for name, each in ratios.items()])
    axes.set_xlabel("speed beside the fastest peer: a dot for each case, a bar for the geometric mean")
    axes.set_title(title, fontsize=10)
    axes.grid(axis="x", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
