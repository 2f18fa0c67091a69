"""What the benchmarks share: the models, the command, ONNX Runtime as the judge, and tables."""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

MODELS = Path(os.environ.get("GRAFT_MODELS", ".cache/models"))
COMMAND = Path(os.environ.get("GRAFT_BIN", "build/bin")) / "graft"


def model_path(name: str) -> Path:
    return MODELS / name / "model.onnx"


def sample_paths(name: str) -> list[Path]:
    """Two samples that differ in the size of every dynamic axis."""
    return sorted((MODELS / name / "samples").glob("*.npz"))


def graft(*arguments: str | Path) -> dict[str, Any]:
    done = subprocess.run([COMMAND, *arguments, "--json", "--quiet"], capture_output=True, check=False)
    report: dict[str, Any] = json.loads(done.stdout)
    if done.returncode != 0:
        raise RuntimeError(report["error"])
    return report


def session_options(threads: int = 0) -> onnxruntime.SessionOptions:
    """ONNX Runtime's defaults, without its warnings. At 0 it takes a thread for each core."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    return options


def session_with(options: onnxruntime.SessionOptions, path: Path) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def open_session(path: Path, *, optimized: bool = False, threads: int = 0) -> onnxruntime.InferenceSession:
    options = session_options(threads)
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return session_with(options, path)


def simplify_in_onnxruntime(source: Path, target: Path) -> None:
    options = session_options()
    # The only level whose result is standard ONNX, and the quickest.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    if source.with_suffix(
        ".onnx.data"
    ).exists():  # Otherwise the result would name data that is not beside it.
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{target.name}.data"
        )
    session_with(options, source)


def answer(session: onnxruntime.InferenceSession, sample: Path) -> Arrays:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, dict(np.load(sample))), strict=True))


def answers(path: Path, samples: Sequence[Path], *, optimized: bool = False) -> list[Arrays]:
    """What ONNX Runtime makes of each sample."""
    session = open_session(path, optimized=optimized)
    return [answer(session, sample) for sample in samples]


def sqnr(expected: NDArray[Any], actual: NDArray[Any]) -> float:
    """In dB. Another shape or a NaN gives minus infinity."""
    if expected.shape != actual.shape:
        return -math.inf
    signal = expected.astype(np.float64)
    noise = float(np.square(signal - actual).sum())
    if not math.isfinite(noise):
        return -math.inf
    return 10 * math.log10(float(np.square(signal).sum()) / noise) if noise > 0 else math.inf


def worst_sqnr(expected: Sequence[Arrays], actual: Sequence[Arrays]) -> float:
    """The lowest of any output in any run, in dB."""
    runs = zip(expected, actual, strict=True)
    return min(sqnr(wanted[name], found[name]) for wanted, found in runs for name in wanted)


def count_nodes(graph: onnx.GraphProto) -> int:
    """Those of subgraphs count too."""
    inner = (a.g for node in graph.node for a in node.attribute if a.type == onnx.AttributeProto.GRAPH)
    return len(graph.node) + sum(map(count_nodes, inner))


def nodes_in(path: Path) -> int:
    return count_nodes(onnx.load(str(path), load_external_data=False).graph)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def decibels(figure: float) -> str:
    return "identical" if figure == math.inf else f"{figure:.0f} dB"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time, since a row can take a minute."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
