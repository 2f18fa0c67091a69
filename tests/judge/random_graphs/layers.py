"""Motifs around convolutions, pools and matrix products."""

import numpy as np

from .builder import Builder, Value, need
from .elementwise import scales_and_shifts


def batch_norm(g: Builder, x: Value) -> Value:
    gamma, offset, mean, root = (g.weights(x, x.fixed(1)) for _ in range(4))
    variance = root * root + x.dtype.type(0.01)
    return g.op("BatchNormalization", x, gamma, offset, mean, variance, epsilon=g.one_of(None, 0.3))


def epilogue(g: Builder, y: Value) -> None:
    if y.rank > 1 and y.size(1) and g.chance(0.4):
        y = batch_norm(g, y)
    if y.rank > 2 and y.size(1) and g.chance(0.4):
        y = g.either_way(g.one_of("Add", "Mul"), y, g.weights(y, y.fixed(1), *[1] * (y.rank - 2)))
    scales_and_shifts(g, y)


def per_axis(g: Builder, count: int, *choices: int) -> list[int]:
    return [g.one_of(*choices) for _ in range(count)]


def padded(g: Builder, x: Value, value: float | None = None) -> Value:
    pads = per_axis(g, 2 * x.rank, 0, 0, 1, 1, g.usually(2, -1))
    for position in (0, 1, x.rank, x.rank + 1):
        pads[position] = int(g.chance(0.02))
    return g.op(
        "Pad", x, pads=pads, value=g.usually(value, 0.0, 0.5), mode=g.usually(None, "constant", "edge")
    )


def window(g: Builder, x: Value) -> tuple[list[int], dict]:
    """A kernel that fits `x` in every run, and the attributes that place it."""
    room = [min(shape[axis] for shape in x.shapes) for axis in range(2, x.rank)]
    need(min(room) > 0)
    kernel = [min(g.one_of(1, 2, 3, 3), size) for size in room]
    settings = {"strides": g.one_of(None, per_axis(g, len(kernel), 1, 2))}
    if g.chance(0.5):
        settings["pads"] = [min(g.one_of(0, 0, 1, 2), size - 1) for size in kernel * 2]
    elif g.chance(0.3):
        settings = {"auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET")}
    return kernel, settings


def convolution(g: Builder) -> None:
    x = g.start("fffe", [3, 4, 4])
    if g.chance(0.2):
        x = g.op(g.one_of("Mul", "Mul", "Add"), x, g.weights(x, *[1] * g.one_of(0, 1, x.rank)))
    if g.chance(0.35):
        x = padded(g, x)
    channels = x.fixed(1)
    groups = g.one_of(1, g.one_of(*(n for n in range(1, channels + 1) if channels % n == 0)))
    kernel, settings = window(g, x)
    for _ in range(g.one_of(1, 1, 1, 2, 3)):
        width = groups * g.one_of(1, 2, 3)
        weights = g.weights(x, width, channels // groups, *kernel)
        epilogue(g, g.op("Conv", x, weights, g.one_of(None, g.weights(x, width)), group=groups, **settings))
        kernel, settings = g.usually((kernel, settings), window(g, x))


def transposed_convolution(g: Builder) -> None:
    x = g.start("f", [3, 4, 4])
    channels, width = x.fixed(1), g.one_of(1, 2, 3)
    groups = g.one_of(*(n for n in range(1, channels + 1) if channels % n == 0))
    weights = g.weights(x, channels, width, *per_axis(g, x.rank - 2, 1, 2, 3))
    bias = g.one_of(None, g.weights(x, groups * width))
    epilogue(g, g.op("ConvTranspose", x, weights, bias, group=groups, strides=per_axis(g, x.rank - 2, 1, 2)))


def pool(g: Builder) -> None:
    x = g.start("f", [3, 4, 4])
    kind = g.one_of("MaxPool", "AveragePool")
    if g.exact and kind == "MaxPool":
        with g.aside():  # Whether ONNX Runtime's MaxPool keeps a NaN depends on its place in the window.
            x = g.op("Where", g.op("IsNaN", x), 0.0, x)
    if g.chance(0.7):
        x = padded(g, x, -np.inf if kind == "MaxPool" and g.chance(0.7) else None)
        g.scope.values.pop()  # Infinity would turn whatever else read it into NaN.
    kernel, settings = g.usually(window(g, x), ([1] * (x.rank - 2), {}))
    if kind == "AveragePool":
        settings["count_include_pad"] = g.one_of(None, 0, 1)
    y = g.op(kind, x, kernel_shape=kernel, ceil_mode=g.usually(None, 1), **settings)
    if kind == "MaxPool":
        g.scope.values.pop()
        g.op("Max", y, -9.0)


def matrix(g: Builder, like: Value, rows: int, columns: int) -> Value | np.ndarray:
    """Weights, or an input, and either may come through Transpose."""
    swapped = g.chance(0.3)
    shape = (columns, rows) if swapped else (rows, columns)
    made = g.input(like.dtype, shape) if g.chance(0.7 if swapped else 0.1) else g.weights(like, *shape)
    return g.op("Transpose", made, perm=g.one_of(None, [1, 0])) if swapped else made


def matmul(g: Builder) -> None:
    x = g.start("fffedi", g.one_of([2], [3], [1, 2, 3, 4]))
    biased, count = g.chance(0.5), g.one_of(1, 1, 1, 2, 3, 3, 4)
    for _ in range(count):
        width = g.one_of(1, 2, 3, 4)
        depth = x.fixed(-1)
        unusual = g.weights(x, *g.one_of([depth], [1, depth, width]))
        y = g.op(
            "MatMul",
            x,
            unusual
            if g.chance(0.08)
            else matrix(g, x, depth, width)
            if count < 3
            else g.weights(x, depth, width),
        )
        if biased:
            y = g.either_way("Add", y, g.usually(g.weights(x, width), g.pick(lambda v: v.dtype == x.dtype)))
        if x.is_float and g.chance(0.8 / count):
            epilogue(g, y)


def gemm(g: Builder) -> None:
    x = g.start("fffed", [2])
    if g.chance(0.4):
        x = g.op("Transpose", x, perm=g.usually([1, 0], [0, 1]))
    flip_a, flip_b, width = g.one_of(0, 0, 1), g.one_of(0, 1), g.one_of(1, 2, 3, 4)
    depth, rows = x.fixed(1 - flip_a), x.size(flip_a) or 1
    weights = matrix(g, x, *((width, depth) if flip_b else (depth, width)))
    bias = g.weights(x, *g.one_of([width], [width], [], [1, width], [rows, 1], [rows, width]))
    factors = {"alpha": g.one_of(None, 0.5, -2.0), "beta": g.one_of(None, None, 0.0, -0.5)}
    epilogue(g, g.op("Gemm", x, weights, g.one_of(bias, bias, None), transA=flip_a, transB=flip_b, **factors))


MOTIFS = [convolution, convolution, transposed_convolution, pool, pool, matmul, matmul, gemm]
