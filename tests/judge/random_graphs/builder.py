"""Builds a random graph node by node, and follows each value's shape through a few runs of different sizes."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

RUNS = range(3)
DYNAMIC_SIZES = {"N": (2, 1, 3), "M": (5, 3, 3), "P": (2, 4, 1)}
LARGEST_TENSOR = 3000
HARD_NUMBERS = [0, -0.0, 1, 1, -1, 2, 0.5, 4, 3, 0.1, 1.0000001, 1e-7, 1e-12, 200, 1e4]
# Only exact rules promise anything about these.
EXTREMES = [math.inf, -math.inf, math.nan, 1e30, 1e-40]

# The opset from which these attributes are operands, in this order.
MOVED = {
    "Slice": (10, ["starts", "ends", "axes", "steps"]),
    "Pad": (11, ["pads", "value"]),
    "Clip": (11, ["min", "max"]),
    "Dropout": (12, ["ratio"]),
    "Split": (13, ["split"]),
    "Squeeze": (13, ["axes"]),
    "Unsqueeze": (13, ["axes"]),
    "ReduceMean": (18, ["axes"]),
}
# IEEE 754 fixes their results, so only a rule that reassociates them can move a float32.
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Sqrt", "Reciprocal", "Sum", "Mean"}
# Their last bits depend on the kernel.
KERNELS = {"Conv", "ConvTranspose", "Gemm", "MatMul", "AveragePool", "ReduceMean", "BatchNormalization"}
KERNELS |= {"LayerNormalization", "Pow", "Erf", "Tanh", "Sigmoid", "Softmax", "HardSigmoid"}

Shape = tuple[int, ...]
T = TypeVar("T")


class MisfitError(Exception):
    """What was asked for cannot be built here. The caller takes back what it has added."""


def need(condition: object) -> None:
    if not condition:
        raise MisfitError


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    shapes: Sequence[Shape]
    """One for each run."""
    rounded: bool = False
    """Whether right rewrites may move its last bits. If so, nothing with a step may read it."""
    contents: onnx.TensorProto | None = None

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def size(self, axis: int) -> int | None:
        """None if it is dynamic."""
        sizes = {shape[axis] for shape in self.shapes}
        return sizes.pop() if len(sizes) == 1 else None

    def fixed(self, axis: int) -> int:
        need(-self.rank <= axis < self.rank and self.size(axis))
        return self.shapes[0][axis]

    def is_like(self, other: "Value") -> bool:
        return self.dtype == other.dtype and list(self.shapes) == list(other.shapes)

    def type(self, shape: Sequence[int | str | None]) -> onnx.TypeProto:
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), shape)

    def declared(self) -> onnx.ValueInfoProto:
        return helper.make_value_info(self.name, self.type([None] * self.rank))


Operand = Value | np.ndarray | float | None


@dataclass
class Scope:
    values: list[Value]
    """Those that the next node may read, outer ones included."""
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[Value]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, "g", inputs, [v.declared() for v in outputs], self.initializers)


class Builder:
    def __init__(self, seed: str, opset: int, exact: bool, noise: random.Random | None) -> None:
        """With `noise`, the same graph is built with a little noise on each operand that gets rounded."""
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.opset = opset
        self.exact = exact
        self.rounding = KERNELS if exact else KERNELS | ARITHMETIC
        self.noise = noise
        # As exporters do, some graphs give one name to sizes that differ.
        self.axis_names = self.one_of({}, {}, {"P": "N"}, {"M": "N", "P": "N"})
        self.names = (f"v{i}" for i in itertools.count())
        self.scope = Scope([])
        self.depth = 0
        self.has_halves = False
        self.inputs: list[onnx.ValueInfoProto] = []
        self.samples: list[dict[str, np.ndarray]] = [{} for _ in RUNS]
        self.constants: list[np.ndarray] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *choices: T) -> T:
        return self.random.choice(choices)

    def usually(self, usual: T, *others: T) -> T:
        return usual if self.chance(0.88) else self.one_of(*others)

    def axis(self, rank: int) -> int:
        need(rank)
        return self.spelled(self.random.randrange(rank), rank)

    def spelled(self, axis: int, rank: int) -> int:
        return axis % rank - (rank if self.opset >= 11 and self.chance(0.4) else 0)

    def array(self, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
        if dtype.kind == "f":
            return np.array(self.numbers.standard_normal(shape), dtype)
        return np.array(self.numbers.integers(*((0, 2) if dtype.kind == "b" else (-9, 10)), shape)).astype(dtype)

    def weights(self, like: Value, *shape: int) -> np.ndarray:
        """Now and then equal to earlier ones."""
        twins = [c for c in self.constants if (c.dtype, c.shape) == (like.dtype, shape)]
        if twins and self.chance(0.15):
            return self.one_of(*twins)
        self.constants.append(self.array(like.dtype, shape))
        return self.constants[-1]

    def broadcastable(self, x: Value) -> np.ndarray:
        """A constant to combine with `x`. It often holds a hard number, and sometimes widens `x`."""
        shape = [1] * self.one_of(0, x.rank, self.random.randint(0, x.rank), self.usually(x.rank, x.rank + 1))
        for _ in range(self.one_of(0, 1, 1, 2) if shape and x.rank else 0):
            axis = -1 - self.random.randrange(min(len(shape), x.rank))
            shape[axis] = self.usually(x.size(axis) or 1, 3 if x.size(axis) == 1 else 1)
        if self.chance(0.6):
            return self.weights(x, *shape)
        extremes = EXTREMES if self.exact and x.dtype == np.float32 else []
        return np.full(shape, self.one_of(*HARD_NUMBERS, *extremes)).astype(x.dtype)

    def input(self, dtype: np.dtype, shape: Sequence[int | str], fed: Sequence[np.ndarray] = ()) -> Value:
        shapes = [tuple(DYNAMIC_SIZES[d][run] if isinstance(d, str) else d for d in shape) for run in RUNS]
        value = Value(next(self.names), dtype, shapes)
        declared = [None if isinstance(d, str) and self.chance(0.2) else self.axis_names.get(d, d) for d in shape]
        self.inputs.append(helper.make_value_info(value.name, value.type(declared)))
        for run in RUNS:
            self.samples[run][value.name] = fed[run] if fed else self.array(dtype, shapes[run])
        if self.exact and dtype == np.float32:
            self.samples[-1][value.name].flat[:: 5] = self.one_of(*EXTREMES)
        return value

    def pick(self, fits: Callable[[Value], object]) -> Value | None:
        """Mostly the latest value that fits, so that chains form, and otherwise any, so that some are shared."""
        found = [value for value in self.scope.values if fits(value)]
        return None if not found else found[-1] if self.chance(0.7) else self.one_of(*found)

    def constant(self, array: np.ndarray) -> Value:
        tensor = numpy_helper.from_array(array, next(self.names))
        if self.chance(0.2):
            self.scope.nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.scope.initializers.append(tensor)
        return Value(tensor.name, array.dtype, [array.shape for _ in RUNS], contents=tensor)

    def op(self, kind: str, *operands: Operand, **settings: Any) -> Value:  # noqa: ANN401
        return self.node(kind, operands, settings)[0]

    def either_way(self, kind: str, a: Operand, b: Operand) -> Value:
        return self.op(kind, a, b) if self.chance(0.6) else self.op(kind, b, a)

    def node(
        self, kind: str, operands: Sequence[Operand], settings: dict[str, Any], count: int = 1
    ) -> list[Value]:
        """`settings` are attributes, or `shapes` where ONNX cannot infer them. None leaves a thing out."""
        settings = {name: setting for name, setting in settings.items() if setting is not None}
        shapes = settings.pop("shapes", None)
        since, moved = MOVED.get(kind, (0, []))
        if self.opset >= since:
            operands = [*operands, *(settings.pop(name, None) for name in moved)]
        inputs = self.values_of(operands)
        given = [value for value in inputs if value]
        rounds = kind in self.rounding or (kind in ARITHMETIC and given[0].dtype == np.float16)
        names = [value.name if value else "" for value in inputs]
        for i, value in enumerate(inputs[:1] if kind == "Pow" else inputs):
            if value and rounds:
                names[i] = self.with_noise(value)
        node = helper.make_node(kind, names, [next(self.names) for _ in range(count)], **settings)
        results = self.infer(node, inputs, shapes)
        for result in results:
            result.rounded = result.is_float and (rounds or any(value.rounded for value in given))
        self.add(node, results)
        return results

    def add(self, node: onnx.NodeProto, results: Sequence[Value]) -> None:
        if self.chance(0.5):
            node.name = f"make_{node.output[0]}"
        self.has_halves |= any(value.dtype == np.float16 for value in results)
        self.scope.nodes.append(node)
        self.scope.values += [value for value in results if all(map(math.prod, value.shapes))]

    def values_of(self, operands: Sequence[Operand]) -> list[Value | None]:
        """A list holds int64, and a bare number takes the type of the last operand that is a value."""
        dtype = next((x.dtype for x in reversed(operands) if isinstance(x, Value)), None)
        values = []
        for x in operands:
            if isinstance(x, list | int | float):
                x = np.array(x, np.int64) if isinstance(x, list) else np.array(x).astype(dtype)
            values.append(self.constant(x) if isinstance(x, np.ndarray) else x)
        while values[-1] is None:
            values.pop()
        return values

    def infer(
        self, node: onnx.NodeProto, inputs: Sequence[Value | None], shapes: Sequence[Shape] | None
    ) -> list[Value]:
        named = {name: value for name, value in zip(node.input, inputs, strict=True) if value}
        data = {name: value.contents for name, value in named.items() if value.contents}
        is_dynamic = any(len(set(value.shapes)) > 1 for value in named.values())
        runs = []
        for run in RUNS if is_dynamic else [0]:
            types = {name: value.type(value.shapes[run]) for name, value in named.items()}
            try:
                schema = onnx.defs.get_schema(node.op_type, self.opset)
                runs.append(shape_inference.infer_node_outputs(schema, node, {"": onnx.TypeProto()} | types, data))
            except (onnx.defs.SchemaError, onnx.checker.ValidationError, shape_inference.InferenceError) as error:
                raise MisfitError from error
        results = []
        for name in node.output:
            need(name in runs[0])
            types = [runs[run % len(runs)][name].tensor_type for run in RUNS]
            need(shapes or all(t.HasField("shape") and all(d.HasField("dim_value") for d in t.shape.dim) for t in types))
            found = shapes or [tuple(d.dim_value for d in t.shape.dim) for t in types]
            need(len({len(shape) for shape in found}) == 1 and len(found[0]) <= 5)
            need(all(min(shape, default=0) >= 0 and math.prod(shape) <= LARGEST_TENSOR for shape in found))
            results.append(Value(name, helper.tensor_dtype_to_np_dtype(types[0].elem_type), found))
        return results

    def with_noise(self, x: Value) -> str:
        """The name of `x`, or in a noisy graph that of `x` with each element moved by a step or two."""
        if not self.noise or not x.is_float:
            return x.name
        step = 2 * np.finfo(np.float16 if x.dtype == np.float16 else np.float32).eps

        def add(kind: str, *inputs: str | float, **attributes: int) -> str:
            names = [v if isinstance(v, str) else f"number{self.noise.getrandbits(64)}" for v in inputs]
            for name, number in zip(names, inputs, strict=True):
                if name != number:
                    self.scope.initializers.append(numpy_helper.from_array(np.array(number, np.float32), name))
            result = f"noise{self.noise.getrandbits(64)}"
            self.scope.nodes.append(helper.make_node(kind, names, [result], **attributes))
            return result

        # ONNX Runtime has no random operators from opset 22 on, so a fast sine stands in.
        phase = add("Add", add("Mul", add("Cast", x.name, to=onnx.TensorProto.FLOAT), 1e4), self.noise.uniform(0, 1e4))
        factor = add("Add", add("Mul", add("Sin", phase), step), 1.0)
        return add("Mul", x.name, add("Cast", factor, to=helper.np_dtype_to_tensor_dtype(x.dtype)))

    @contextmanager
    def subgraph(self) -> Iterator[Scope]:
        outer, self.scope = self.scope, Scope(list(self.scope.values))
        self.depth += 1
        try:
            yield self.scope
        finally:
            self.scope = outer
            self.depth -= 1

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What is built here has no effect on the rest of the graph's draws and names."""
        state, names, count = self.random.getstate(), self.names, len(self.scope.values)
        prefix = f"aside{self.random.getrandbits(64)}"
        self.names = (f"{prefix}_{i}" for i in itertools.count())
        try:
            yield
        finally:
            self.random.setstate(state)
            self.names = names
            del self.scope.values[count:]

    def attempt(self, motif: Callable[["Builder"], object]) -> bool:
        parts = [self.scope.values, self.scope.nodes, self.scope.initializers]
        lengths = [len(part) for part in parts]
        try:
            motif(self)
        except MisfitError:
            for part, length in zip(parts, lengths, strict=True):
                del part[length:]
            return False
        return True

    def start(self, types: str = "f", ranks: Sequence[int] = range(6), stepwise: bool = False) -> Value:
        """A value for a motif to start from: one that exists, or a new input. `types` are numpy's letters."""
        found = self.pick(lambda v: v.dtype.char in types and v.rank in ranks and not (stepwise and v.rounded))
        if found and self.chance(0.92):
            return found
        shape: list[int | str] = [self.one_of(1, 2, 3, 3, 4, 5, 6) for _ in range(min(self.one_of(*ranks), 4))]
        if shape and self.chance(0.5):
            shape[0] = self.one_of("N", "N", "N", "P")
        if shape and self.chance(0.25):
            shape[self.random.randrange(len(shape))] = "M"
        value = self.input(np.dtype(types[0] if self.chance(0.6) else self.one_of(*types)), shape)
        self.scope.values.append(value)
        return value
