"""The outside judges, and the way to put a model through Graft's reader and writer."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Also for the scripts that run without conftest.py.

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

onnxruntime.set_default_logger_severity(4)

Model = onnx.ModelProto | Path
Feeds = Mapping[str, np.ndarray]


def open_session(
    model: Model, optimize: bool = False, reuse_memory: bool = True
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.enable_mem_reuse = reuse_memory
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_onnxruntime(model: Model, feeds: Feeds, optimize: bool = False) -> list[np.ndarray]:
    """The model's outputs, in order. The optimizer is off by default, because it has bugs of its own."""
    return open_session(model, optimize).run(None, dict(feeds))


def assert_same_outputs(
    actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], rtol: float = 0, atol: float = 0
) -> None:
    for found, wanted in zip(actual, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(found, wanted)


def conformance_cases() -> Path:
    """The folder of the installed onnx package's operator cases: node/ and in-scope.txt."""
    script = Path(__file__).resolve().parents[1] / "conformance" / "cases.py"
    return Path(subprocess.check_output([sys.executable, script], text=True).strip())


def read_tensors(folder: Path, stem: str) -> list[np.ndarray]:
    """The tensors input_0.pb, input_1.pb and so on, for the stem "input"."""
    count = len(list(folder.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{stem}_{i}.pb")) for i in range(count)]


def standard_opset(model: onnx.ModelProto) -> int | None:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), None)


def parse(opset: int, graph: str, ir_version: int = 8, imports: str = "") -> onnx.ModelProto:
    """A model from ONNX's text form, which may go on with functions."""
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}{imports}]>{graph}')


@dataclass
class Outcome:
    path: Path
    error: str | None
    foreign: list[str]
    """The operators of the nodes that Graft did not understand."""

    def load(self) -> onnx.ModelProto:
        assert self.error is None, self.error
        return onnx.load(self.path)


class Converter:
    """Drives tests/onnx/convert_tool.cpp, which explains the options."""

    def __init__(self, tool: Path, folder: Path) -> None:
        self.tool = tool
        self.paths = (folder / f"model{i}.onnx" for i in itertools.count())

    def __call__(self, model: Model, *options: str, to: Path | None = None) -> Outcome:
        return self.run([(self.stored(model), to or next(self.paths), options)])[0]

    def many(self, jobs: Iterable[tuple[Model, Sequence[str]]]) -> list[Outcome]:
        return self.run([(self.stored(model), next(self.paths), options) for model, options in jobs])

    def stored(self, model: Model) -> Path:
        if isinstance(model, Path):
            return model
        path = next(self.paths)
        path.write_bytes(model.SerializeToString())
        return path

    def run(self, jobs: Sequence[tuple[Path, Path, Sequence[str]]]) -> list[Outcome]:
        lines = "".join("\t".join([str(old), str(new), *options]) + "\n" for old, new, options in jobs)
        done = subprocess.run([self.tool], input=lines, capture_output=True, text=True, check=True)
        outcomes = []
        for (_, target, _), answer in zip(jobs, done.stdout.splitlines(), strict=True):
            status, _, rest = answer.partition(" ")
            outcomes.append(
                Outcome(target, None, rest.split()) if status == "ok" else Outcome(target, rest, [])
            )
        return outcomes
