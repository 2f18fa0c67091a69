"""Runs `graft optimize`, and holds what it writes to the ONNX checker and to ONNX Runtime."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from command import Command
from judges import Feeds, open_session, standard_opset
from onnx import numpy_helper

ROUNDING = 1e-5
"""How far an approximate rule may move a float, as a part of the largest magnitude in its tensor."""


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def operators(model: onnx.ModelProto) -> list[str]:
    """Sorted, with those in subgraphs."""
    return sorted(node.op_type for graph in graphs_in(model.graph) for node in graph.node)


def constants(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


@dataclass
class Optimized:
    path: Path
    report: dict

    @property
    def model(self) -> onnx.ModelProto:
        return onnx.load(self.path)

    @property
    def fired(self) -> dict[str, int]:
        return self.report["rules"]


class Optimizer:
    def __init__(self, graft: Command) -> None:
        self.graft = graft
        self.paths = (graft.folder / f"model{i}.onnx" for i in itertools.count())

    @cached_property
    def catalogue(self) -> dict[str, dict]:
        return {rule["name"]: rule for rule in self.graft.json("rules")["rules"]}

    def stored(self, model: onnx.ModelProto | Path) -> Path:
        if isinstance(model, Path):
            return model
        path = next(self.paths)
        path.write_bytes(model.SerializeToString())
        return path

    def __call__(
        self, model: onnx.ModelProto | Path, *options: str, check: bool = False, threads: int = 1
    ) -> Optimized:
        target = next(self.paths)
        common = ["--json", "--threads", str(threads), *([] if check else ["--no-check"])]
        done = self.graft("optimize", self.stored(model), "-o", target, *common, *options)
        assert "undoing each other" not in done.stderr
        return Optimized(target, json.loads(done.stdout))

    def is_exact(self, result: Optimized) -> bool:
        return not any(self.catalogue[name]["approximate"] for name in result.fired)

    def assert_settled(self, result: Optimized, *options: str) -> None:
        again = self(result.path, *options)
        assert again.path.read_bytes() == result.path.read_bytes(), f"a second run changed it: {again.fired}"


def interface(values: Sequence[onnx.ValueInfoProto]) -> list[tuple[str, onnx.TypeProto]]:
    return [(value.name, value.type) for value in values]


def assert_valid(result: onnx.ModelProto, original: onnx.ModelProto) -> None:
    """The result passes the full checker, and has the original's opset, inputs and outputs."""
    onnx.checker.check_model(result, full_check=True)
    assert standard_opset(result) == standard_opset(original)
    frozen = constants(original).keys()
    inputs, wanted = ([v for v in m.graph.input if v.name not in frozen] for m in (result, original))
    assert interface(inputs) == interface(wanted)
    assert interface(result.graph.output) == interface(original.graph.output)


def assert_close(found: np.ndarray, wanted: np.ndarray, tolerance: float, name: str) -> None:
    """NaN and infinity have to be in the same places, whatever the tolerance."""
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), (
        f"{name} is {found.dtype}{found.shape}, but was {wanted.dtype}{wanted.shape}"
    )
    if np.array_equal(found, wanted):
        return
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(found, wanted, err_msg=name)
    largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * largest, err_msg=name)


def assert_same_answers(
    result: onnx.ModelProto, original: onnx.ModelProto, samples: Sequence[Feeds], tolerance: float
) -> None:
    before, after = open_session(original), open_session(result)
    names = [output.name for output in original.graph.output]
    for feeds in samples:
        for name, found, wanted in zip(names, after.run(None, feeds), before.run(None, feeds), strict=True):
            assert_close(found, wanted, tolerance, name)
