"""Seeded random models that are dense in what the catalogue matches, and in what it nearly matches."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import onnx
from judges import Feeds, open_session
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from optimizing import graphs_in

from .builder import Builder
from .control_flow import grow

OPSETS = [*range(9, 24), 17, 18, 20, 23, 23, 23]
SIBLING_RULES = ["--enable", "merge_two_matmuls", "--enable", "merge_two_convs"]
REFUSALS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)
REFUSALS += (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


@dataclass
class Case:
    seed: str
    options: list[str]
    model: onnx.ModelProto
    samples: list[Feeds]
    rounded: set[str]
    """The outputs whose last bits may move."""
    answers: list[list[np.ndarray]]
    """For each sample, from ONNX Runtime."""

    has_halves: bool
    """ONNX Runtime computes chains of float16 in float32, so removing any node may change the rounding."""

    def noisy_model(self, draw: int) -> onnx.ModelProto:
        """The same model with other rounding errors, which shows how far they carry."""
        return build(self.seed, random.Random(draw)).model


def build(seed: str, noise: random.Random | None = None) -> Case:
    setting = random.Random(f"setting {seed}")
    options = setting.choice([[], [], SIBLING_RULES, ["--exact"]])
    g = Builder(seed, setting.choice(OPSETS), "--exact" in options, noise)
    grow(g, g.random.randint(2, 7))
    read = {name for graph in graphs_in(g.scope.graph([], [])) for node in graph.node for name in node.input}
    made = [value for value in g.scope.values if value.name not in g.samples[0]]
    outputs = [value for value in made if g.chance(0.04 if value.name in read else 0.95)] or g.scope.values[
        -1:
    ]
    model = helper.make_model(
        g.scope.graph(g.inputs, outputs), ir_version=10, opset_imports=[helper.make_opsetid("", g.opset)]
    )
    return Case(
        seed, options, model, g.samples, {value.name for value in outputs if value.rounded}, [], g.has_halves
    )


def random_case(number: int) -> Case:
    """Draws until the checker and ONNX Runtime, which lacks some types' kernels, both take the model."""
    for draw in itertools.count():
        case = build(f"{number}.{draw}")
        try:
            onnx.checker.check_model(case.model, full_check=True)
            if number % 4 == 0:
                case.model = onnx.shape_inference.infer_shapes(case.model)
            session = open_session(case.model)
            case.answers = [session.run(None, feeds) for feeds in case.samples]
        except REFUSALS:
            continue
        return case
    raise AssertionError
