"""Motifs of arithmetic, casts, logic, activations and norms: what the rules match, and near misses."""

import math

import numpy as np
from onnx import TensorProto, helper

from .builder import DYNAMIC_SIZES, Builder, Operand, Value, need

FLOATS = "ffed"
NUMBERS = "fedil"
ALL_TYPES = "fedilbB?"


def with_constant(g: Builder, x: Value, kind: str) -> Value:
    c = g.broadcastable(x)
    if kind == "Div":
        return g.op(kind, x, np.where(np.abs(c) < 1e-3, c.dtype.type(2), c))
    return g.op(kind, x, c) if kind == "Sub" and g.chance(0.8) else g.either_way(kind, x, c)


def scales_and_shifts(g: Builder, x: Value, most: int = 2) -> Value:
    for _ in range(g.random.randint(0, most)):
        x = with_constant(g, x, g.one_of("Add", "Add", "Mul", "Mul", "Mul", "Sub", "Div"))
    return x


def arithmetic(g: Builder) -> None:
    x = g.start(NUMBERS)
    for kind in g.one_of(
        "Add Add", "Mul Mul", "Mul Div", "Div Mul", "Mul Add Mul", "Add Mul Add", "Sub"
    ).split():
        x = with_constant(g, x, kind)
    scales_and_shifts(g, x, 1)


def two_values(g: Builder) -> None:
    x = g.start(NUMBERS)
    y = g.pick(lambda v: v.dtype == x.dtype)
    if g.chance(0.4):
        x, y = with_constant(g, x, "Add"), with_constant(g, y, "Add")
    kind = g.one_of("Add", "Add", "Sub", "Mul", "Max")
    first = g.op(kind, x, y)
    if g.chance(0.4):
        g.op("Add", first, g.either_way(kind, x, y))


def constant_expression(g: Builder) -> None:
    x = g.start(NUMBERS)
    c = scales_and_shifts(g, g.op(g.one_of("Identity", "Neg", "Abs"), g.broadcastable(x)))
    g.either_way(g.one_of("Add", "Mul"), x, c)


def unary(g: Builder) -> None:
    x = g.start(FLOATS)
    kind = g.one_of("Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Softmax")
    need(kind != "Softmax" or x.rank > 1)
    x = g.op(kind, x)
    if g.chance(0.5):
        g.op(g.usually(kind, "Relu"), x)


def no_op(g: Builder) -> None:
    x = g.start(NUMBERS)
    match g.random.randrange(6):
        case 0:
            g.op(g.one_of("Identity", "Sum", "Mean", "Min", "Max"), x)
        case 1:
            g.node("Dropout", [x], {}, g.one_of(1, 2) if g.opset >= 12 else 1)
        case 2:
            g.op("Clip", x, min=g.one_of(None, None, -0.5, 1.0), max=g.one_of(None, None, 0.5))
        case 3:
            g.op("Pow", x, g.one_of(1.0, 1.0, 2.0))
        case _:
            kind, neutral = g.one_of(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
            g.op(kind, x, np.full_like(g.broadcastable(x), neutral))


def casts(g: Builder) -> None:
    x = g.start(ALL_TYPES, stepwise=g.chance(0.7))
    for _ in range(g.random.randint(1, 3)):
        # A float out of an integer's range converts to anything, so only inputs and their like make one.
        choices = (
            ("fd" if x.dtype != np.float64 else "d") if x.rounded else "fed?" if x.is_float else ALL_TYPES
        )
        if x.is_float and x.name in g.samples[0]:
            choices += "il"
        dtype = np.dtype(g.one_of(*choices))
        # Exact runs are fed 1e30, and whether ONNX Runtime lets that overflow depends on the nodes around.
        need(not (g.exact and x.is_float and dtype == np.float16))
        if g.opset >= 15 and g.chance(0.2):
            x = g.op("CastLike", x, g.pick(lambda v, dtype=dtype: v.dtype == dtype) or np.zeros(1, dtype))
        else:
            x = g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def logic(g: Builder) -> None:
    x = g.start(NUMBERS, stepwise=True)
    mask = g.op(g.one_of("Greater", "Less", "Equal"), x, g.broadcastable(x))
    for _ in range(g.random.randint(0, 2)):
        if g.chance(0.5):
            mask = g.op("Not", g.op("Not", mask))
        else:
            mask = g.either_way(g.one_of("And", "Or"), mask, g.broadcastable(mask))
    other = g.pick(lambda v: v.dtype == x.dtype)
    g.op("Where", g.one_of(mask, g.broadcastable(mask)), x, g.one_of(other, g.broadcastable(x)))


def keeping_exact(g: Builder, x: Value) -> Value:
    match g.random.randrange(6):
        case 0:
            return g.op("Clip", x, min=-300.0, max=415.0)
        case 1:
            return g.either_way(g.one_of("Max", "Add", "Sub"), x, g.one_of(0.0, -16.0))
        case 2:
            return g.op(g.one_of("Relu", "Neg", "Abs", "Transpose"), x)
        case 3:
            return g.op("Concat", x, x, axis=0)
        case 4:
            return g.op("Where", g.weights(g.constant(np.array(True)), 1), x, x)
        case _:
            return g.op("ReduceMax", x, keepdims=1)


def decision(g: Builder) -> None:
    """Scales whole numbers to whole numbers, as for boxes and sizes, and decides on them further on."""
    times, over = g.one_of((416, 640), (13, 10), (3, 41), (7, 100), (224, 300))
    shapes = [(size, 8) for size in DYNAMIC_SIZES["N"]]
    whole = [(g.numbers.integers(-20, 20, shape) * over // math.gcd(times, over)) for shape in shapes]
    x = g.input(np.dtype(np.float32), ["N", 8], [each.astype(np.float32) for each in whole])
    noise, g.noise = g.noise, None  # No rewrite may move these, so neither does the noise.
    try:
        x = g.op("Div", g.op("Mul", x, float(times)), float(over))
        for _ in range(g.random.randint(0, 3)):
            x = keeping_exact(g, x)
    finally:
        g.noise = noise
    kind = g.one_of("Floor", "Ceil", "Cast", "Less", "Equal")
    operands = [float(times // math.gcd(times, over))] if kind in ("Less", "Equal") else []
    g.op(kind, x, *operands, to=TensorProto.INT64 if kind == "Cast" else None).rounded = False


def product(g: Builder, *factors: Operand) -> Value:
    """Of three factors, grouped in any way. At most one is a number."""
    a, b, c = g.random.sample(factors, 3)
    return g.either_way("Mul", g.op("Mul", a, b), c)


def activation(g: Builder) -> None:
    x = g.start(FLOATS)
    gate = g.usually(x, g.pick(x.is_like))
    match g.random.randrange(4):
        case 0:
            scaled = (
                g.op("Div", gate, g.usually(2**0.5, 1.41)) if g.chance(0.5) else g.op("Mul", gate, 0.5**0.5)
            )
            product(g, x, g.either_way("Add", g.op("Erf", scaled), 1.0), g.usually(0.5, 0.51))
        case 1:
            cube = g.op("Pow", gate, g.usually(3.0, 2.0)) if g.chance(0.5) else product(g, gate, x, x)
            inner = g.either_way("Add", x, g.either_way("Mul", cube, g.usually(0.044715, 0.045)))
            curve = g.op("Tanh", g.either_way("Mul", inner, (2 / np.pi) ** 0.5))
            product(g, x, g.either_way("Add", curve, 1.0), 0.5)
        case 2:
            g.either_way(
                "Mul", x, g.op("HardSigmoid", gate, alpha=g.usually(1 / 6, None), beta=g.usually(None, 0.4))
            )
        case _:
            product(g, x, g.op("Clip", g.op("Add", gate, 3.0), min=0.0, max=g.usually(6.0, 5.0, None)), 1 / 6)


def norm(g: Builder) -> None:
    x = g.start(FLOATS, range(1, 5))
    trailing = range(x.rank - min(x.rank, g.one_of(1, 1, 2)), x.rank)
    axes = g.usually([g.spelled(axis, x.rank) for axis in trailing], [g.axis(x.rank)], None)

    def mean(v: Value) -> Value:
        return g.op("ReduceMean", v, axes=axes, keepdims=g.usually(None, 1, 0))

    if g.opset >= 17 and g.chance(0.2):
        shape = [x.fixed(axis) for axis in trailing]
        shift = g.one_of(None, g.weights(x, *shape))
        y = g.op("LayerNormalization", x, g.weights(x, *shape), shift, axis=trailing[0], epsilon=0.1)
    else:
        d = g.op("Sub", x, mean(x)) if g.chance(0.5 if g.opset >= 23 else 0.9) else x
        square = g.op("Pow", d, g.usually(2.0, 4.0)) if g.chance(0.5) else g.op("Mul", d, d)
        epsilon = g.usually(g.one_of(1e-3, 0.25), np.array(np.abs(g.broadcastable(x)) + x.dtype.type(0.1)))
        variance = mean(square)
        if g.noise and d is not x and variance.rank == x.rank:
            with g.aside():  # ONNX Runtime's LayerNormalization rounds as mean(x²) - mean(x)² does.
                one, other = (g.op("ReduceMean", g.op("Mul", x, x), axes=axes) for _ in range(2))
                variance = g.op("Add", variance, g.op("Abs", g.op("Sub", one, other)))
        root = g.op("Sqrt", g.either_way("Add", variance, epsilon))
        y = g.op("Div", d, root) if g.chance(0.6) else g.either_way("Mul", d, g.op("Reciprocal", root))
    scales_and_shifts(g, y, 3)


MOTIFS = [arithmetic, arithmetic, two_values, constant_expression, unary, no_op, no_op, casts, casts, logic]
MOTIFS += [activation, norm, decision]
