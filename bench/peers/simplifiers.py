"""`graft optimize` against onnxsim, onnxslim and ONNX Runtime's offline optimizer, file to file, unchecked.

Graft is timed as a whole process. The peers run in this one, so their imports cost them nothing.
"""

import filecmp
import statistics
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxsim
import onnxslim

from .harness import (
    answers,
    decibels,
    graft,
    model_path,
    nodes_in,
    print_table,
    sample_paths,
    seconds,
    simplify_in_onnxruntime,
    worst_sqnr,
)


def _onnxsim(source: Path, target: Path) -> None:
    onnx.save(onnxsim.simplify(onnx.load(str(source)), check_n=0)[0], str(target))


def _onnxslim(source: Path, target: Path) -> None:
    onnx.save(onnxslim.slim(str(source), model_check=False), str(target))


def _graft(source: Path, target: Path) -> None:
    graft("optimize", source, "-o", target, "--no-check")


def _row(name: str, scratch: Path) -> list[object]:
    source = model_path(name)
    times: dict[str, list[float]] = {}
    # The two quick ones alternate; the others are far slower, and run once.
    for tool in [_onnxsim, _onnxslim, *[simplify_in_onnxruntime, _graft] * 3]:
        target = scratch / f"{tool.__name__}.onnx"
        target.unlink(missing_ok=True)
        times.setdefault(tool.__name__, []).append(seconds(lambda: tool(source, target)))  # noqa: B023
    medians = {tool: statistics.median(runs) for tool, runs in times.items()}
    own_time = medians.pop("_graft")

    result = scratch / "_graft.onnx"
    onnx.checker.check_model(str(result))
    again = graft("optimize", result, "-o", scratch / "again.onnx", "--no-check")
    settled = not again["rules"] and filecmp.cmp(result, scratch / "again.onnx", shallow=False)
    size_before = sum(file.stat().st_size for file in source.parent.glob("model.onnx*"))
    samples = sample_paths(name)
    return [
        name,
        *(nodes_in(path) for path in (source, scratch / "_onnxsim.onnx", scratch / "_onnxslim.onnx", result)),
        f"{(result.stat().st_size - size_before) / 1e3:+.0f}",
        decibels(worst_sqnr(answers(source, samples), answers(result, samples))),
        "nothing" if settled else "CHANGES",
        f"{own_time:.2f}",
        f"{min(medians.values()) / own_time:.1f}",
    ]


def simplifiers(names: Sequence[str], scratch: Path) -> None:
    header = [
        "Model",
        "Nodes",
        "onnxsim",
        "onnxslim",
        "Graft",
        "kB",
        "Match",
        "Second run",
        "Seconds",
        "Times faster",
    ]
    print_table(header, (_row(name, scratch) for name in names))
