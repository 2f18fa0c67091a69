"""Draws docs/charts from the tables of docs/benchmarks.md, so that each figure stands in one place."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

PAGE, FOLDER = Path("docs/benchmarks.md"), Path("docs/charts")
OURS, THEIRS = "#0b62c4", "#6b6b6b"

Row = dict[str, str]


def _rows_with(*columns: str) -> Iterator[Row]:
    """Those of every table that has these columns, but for the means, which are in bold."""
    for table in re.findall(r"(?:^\|.*\n)+", PAGE.read_text(), re.M):
        head, _, *body = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        if set(columns) <= set(head):
            yield from (dict(zip(head, row, strict=True)) for row in body if "**" not in row[0])


def _speed() -> Figure:
    ratios = defaultdict(list)
    for row in _rows_with("1 thread"):
        group = row.get("Group", next(iter(row)))
        ratios[group.removesuffix(", held out").replace(" / ", ", against ")].append(float(row["1 thread"]))
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.barh(list(ratios), [statistics.geometric_mean(each) for each in ratios.values()], color="#b9d3f2")
    for group, each in ratios.items():
        axes.plot(each, [group] * len(each), ".", color=OURS)
    axes.axvline(1, color=THEIRS)
    axes.invert_yaxis()
    axes.set_xlabel(
        "Graft's time over the peer's; less is better.\n"
        "Unless named, the peer is the faster of ONNX Runtime and OpenVINO."
    )
    axes.xaxis.label.set_fontsize(9)
    figure.suptitle("Speed on one thread: each case, and the geometric mean")
    return figure


def _accuracy() -> Figure:
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in _rows_with("Quantizer of SmolLM2-135M"):
        name, point = row["Quantizer of SmolLM2-135M"], (float(row["MB"]), float(row["KL, WikiText-2"]))
        colour, side = (OURS, 1) if name.startswith("graft") else (THEIRS, -1)
        axes.plot(*point, "o", color=colour)
        align = "left" if side > 0 else "right"
        axes.annotate(name, point, (7 * side, -3), textcoords="offset points", color=colour, ha=align, size=8)
    axes.set(xlabel="File, MB", ylabel="KL divergence; less is better", xlim=(40, 175), yscale="log")
    axes.set_yticks([0.01, 0.02, 0.05, 0.1, 0.2], labels=["0.01", "0.02", "0.05", "0.1", "0.2"])
    figure.suptitle("Accuracy for the size: SmolLM2-135M on WikiText-2")
    return figure


def charts(_names: Sequence[str], _scratch: Path) -> None:
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "graft"})  # The same bytes each time.
    for name, figure in {"speed": _speed(), "accuracy": _accuracy()}.items():
        figure.savefig(path := FOLDER / f"{name}.svg", metadata={"Creator": None, "Date": None})
        print(f"Wrote {path}")
