"""Small models that tempt an optimizer, and the operators that each has to end up with.

A model is ONNX's text form, with one addition: an operand may be a literal, which becomes an initializer.
`2.0` and `-inf` are floats, `2` and `[1, 0]` are int64, `true` is a bool, `float[3,2]` holds random numbers
of both signs, and `positive[3]` holds random positive floats.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
import pytest
from judges import Feeds, parse, run_onnxruntime
from onnx import helper, numpy_helper
from optimizing import ROUNDING, Optimized, Optimizer, assert_same_answers, assert_valid, operators

OPERANDS = re.compile(r"(?<=[\w>])\(([^()]*)\)")
LITERAL = re.compile(r"\w*\[[^\]]*\]|(?<![\w.])-?(?:\d[\d.e-]*|inf|nan|true|false)(?!\w)")
SIZES = [{"N": 2, "M": 5}, {"N": 1, "M": 3}, {"N": 3, "M": 3}, {"N": 4, "M": 1}]
HARD_FLOATS = [np.nan, np.inf, -np.inf, 0.0]


def literal(text: str, random: np.random.Generator) -> np.ndarray:
    kind, bracket, rest = text.partition("[")
    if not bracket:
        if text in ("true", "false"):
            return np.array(text == "true")
        return np.array(int(text)) if text.lstrip("-").isdigit() else np.array(float(text), np.float32)
    numbers = json.loads(bracket + rest)
    if kind == "positive":
        return random.uniform(0.1, 2, numbers).astype(np.float32)
    if kind:
        return random.standard_normal(numbers).astype({"float": "float32"}.get(kind, kind))
    return np.array(numbers, np.int64)


def random_input(value: onnx.ValueInfoProto, run: int, hard: bool) -> np.ndarray:
    random = np.random.default_rng([run, *value.name.encode()])
    shape = [
        SIZES[run][dim.dim_param] if dim.dim_param else dim.dim_value
        for dim in value.type.tensor_type.shape.dim
    ]
    dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    if dtype.kind == "b":
        return np.array(np.arange(run, run + np.prod(shape, dtype=int)) % 2 == 0).reshape(shape)
    if dtype.kind != "f":
        return random.integers(-300, 300, shape).astype(dtype)
    numbers = np.array(2 * random.standard_normal(shape), dtype)
    if hard and run == 0:
        numbers.flat[: len(HARD_FLOATS)] = HARD_FLOATS
    return numbers


@dataclass
class Trap:
    inputs: str
    nodes: str
    becomes: str | None = None
    """The operators that are left, in any order. By default, all of them."""
    outputs: str = "y"
    constants: str = ""
    functions: str = ""
    opset: int = 18
    options: Sequence[str] = ()
    hard: bool = False
    """Feeds it NaN and infinity too."""
    fixed: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Inputs that cannot be random."""
    reorders_sums: bool = False
    """The rules are exact, but ONNX Runtime then takes a kernel that adds in another order."""

    def samples(self, model: onnx.ModelProto) -> list[Feeds]:
        return [
            {value.name: random_input(value, run, self.hard) for value in model.graph.input}
            | dict(self.fixed)
            for run in range(len(SIZES))
        ]

    def model(self) -> onnx.ModelProto:
        random = np.random.default_rng(0)
        literals = []

        def named(match: re.Match[str]) -> str:
            literals.append(numpy_helper.from_array(literal(match[0], random), f"literal{len(literals)}"))
            return literals[-1].name

        nodes = OPERANDS.sub(lambda operands: LITERAL.sub(named, operands[0]), self.nodes)
        graph = f"trap ({self.inputs}) => ({self.outputs}) <{self.constants}> {{ {nodes} }} {self.functions}"
        model = parse(self.opset, graph, 10, ', "local": 1' if "local." in nodes else "")
        model.graph.initializer.extend(literals)
        if not all(output.HasField("type") for output in model.graph.output):
            answers = run_onnxruntime(model, self.samples(model)[0])
            for output, answer in zip(model.graph.output, answers, strict=True):
                element = helper.np_dtype_to_tensor_dtype(answer.dtype)
                output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * answer.ndim))
        return model

    def judge(self, optimize: Optimizer, model: onnx.ModelProto | None = None) -> Optimized:
        """Graft's own check is on, so that it is seen not to refuse a right result."""
        model = model or self.model()
        result = optimize(model, *self.options, check=True)
        assert_valid(result.model, model)
        exact = optimize.is_exact(result) and not self.reorders_sums
        assert_same_answers(result.model, model, self.samples(model), 0 if exact else ROUNDING)
        left = operators(result.model)
        assert left == (operators(model) if self.becomes is None else sorted(self.becomes.split())), left
        optimize.assert_settled(result, *self.options)
        return result


def each(**traps: Trap) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("trap", traps.values(), ids=traps.keys())
