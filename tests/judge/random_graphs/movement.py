"""Motifs that move elements or compute sizes."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .builder import Builder, Value, need
from .elementwise import scales_and_shifts

TYPES = "fffeil?"
LARGEST, SMALLEST = 2**63 - 1, -(2**63)
SOME_AXES = range(1, 6)


def then_scaled(g: Builder, x: Value) -> None:
    if x.dtype.kind in "fi" and g.chance(0.5):
        scales_and_shifts(g, x)


def transposes(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    perm = list(range(x.rank))
    for _ in range(g.random.randint(1, 3)):
        undo = [perm.index(axis) for axis in range(x.rank)]
        perm = g.one_of(undo, g.random.sample(undo, x.rank), g.random.sample(undo, x.rank))
        x = g.op("Transpose", x, perm=g.usually(perm, None))
    then_scaled(g, x)


def keys(g: Builder) -> None:
    """A transpose of the last two axes with the others merged, as in attention, or one that only looks so."""
    x = g.start(TYPES, range(3, 6))
    rows, columns = x.fixed(x.rank - 2), x.fixed(x.rank - 1)
    batch = [x.size(axis) or -1 for axis in range(x.rank - 2)]
    need(batch.count(-1) <= 1)
    merged = g.op("Reshape", x, g.usually([-1, rows, columns], [-1, columns, rows]))
    swapped = g.op("Transpose", merged, perm=g.usually([0, 2, 1], [1, 0, 2]))
    g.op("Reshape", swapped, [*g.usually(batch, batch[::-1]), columns, rows])


def factors(g: Builder, count: int) -> list[int]:
    sizes = []
    for _ in range(g.random.randint(0, 2)):
        sizes.append(g.one_of(*(n for n in range(1, count + 1) if count % n == 0)))
        count //= sizes[-1]
    return [*sizes, count]


def reshaped(g: Builder, x: Value) -> Value:
    kept = g.random.randint(0, x.rank)
    target = [g.one_of(0, x.size(axis) or 0) for axis in range(kept)]
    rest = [math.prod(shape[kept:]) for shape in x.shapes]
    target += factors(g, math.gcd(*rest))
    if len(set(rest)) > 1 or g.chance(0.4):
        target[g.random.randrange(kept, len(target))] = -1
    literal = g.opset >= 14 and 0 not in target and g.chance(0.5)
    return g.op("Reshape", x, target, allowzero=1 if literal else None)


def unsqueezed(g: Builder, x: Value) -> Value:
    rank = x.rank + g.one_of(1, 1, 2)
    return g.op(
        "Unsqueeze", x, axes=[g.spelled(a, rank) for a in g.random.sample(range(rank), rank - x.rank)]
    )


def unsqueezes(g: Builder) -> None:
    """On dynamic sizes, which one Reshape could not express."""
    x = unsqueezed(g, unsqueezed(g, g.input(np.dtype(np.float32), g.one_of(["N", "M"], ["M", 2, "N"]))))
    if g.opset >= 14 and g.chance(0.5):
        g.op(
            "Reshape", x, g.op("Shape", g.op("Transpose", x)), allowzero=1, shapes=[s[::-1] for s in x.shapes]
        )


def reshapes(g: Builder) -> None:
    x = g.start(TYPES)
    for _ in range(g.random.randint(1, 3)):
        ones = [g.spelled(axis, x.rank) for axis in range(x.rank) if x.size(axis) == 1]
        match g.random.randrange(6):
            case 0 if x.rank:
                x = g.op("Flatten", x, axis=g.axis(x.rank))
            case 1 | 2 if ones:
                axes = g.random.sample(ones, g.random.randint(1, len(ones)))
                # Before opset 11, ONNX infers a wrong shape from axes that are out of order.
                x = g.op("Squeeze", x, axes=g.usually(axes if g.opset >= 11 else sorted(axes), None))
            case 1 | 2 | 3:
                x = unsqueezed(g, x)
            case _:
                x = reshaped(g, x)
    then_scaled(g, x)


def sliced(g: Builder, x: Value) -> Value:
    axes = g.random.sample(range(x.rank), min(x.rank, g.one_of(1, 1, 2)))
    steps = [g.one_of(1, 1, 1, 2, -1, -2) if g.opset >= 10 else 1 for _ in axes]
    starts = [
        g.one_of(0, 0, 1, 2, -2, -3, -99) if step > 0 else g.one_of(-1, -2, 2, LARGEST) for step in steps
    ]
    ends = [g.one_of(LARGEST, 99, -1, 3, 4) if step > 0 else g.one_of(SMALLEST, -99, 0, -4) for step in steps]
    spelled = (
        None if axes == list(range(len(axes))) and g.chance(0.5) else [g.spelled(a, x.rank) for a in axes]
    )
    return g.op(
        "Slice", x, starts=starts, ends=ends, axes=spelled, steps=steps if set(steps) != {1} else None
    )


def slices(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    for _ in range(g.random.randint(1, 3)):
        x = sliced(g, x)


def concats(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    axis = g.random.randrange(x.rank)
    for _ in range(g.random.randint(1, 2)):
        parts = [x, *(g.pick(x.is_like) for _ in range(g.one_of(0, 1, 1, 2)))]
        if g.chance(0.25):
            parts.append(g.op("Slice", x, starts=[1], ends=[g.usually(1, 2)], axes=[axis]))
        x = g.op("Concat", *g.random.sample(parts, len(parts)), axis=g.spelled(axis, x.rank))
        axis = g.usually(axis, g.random.randrange(x.rank))


def split(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    axis = g.axis(x.rank)
    size = x.fixed(axis)
    cuts = sorted(g.random.sample(range(1, size), min(size - 1, g.one_of(0, 1, 1, 2))))
    sizes = np.diff([0, *cuts, size]).tolist()
    parts = g.node("Split", [x], {"axis": axis, "split": sizes}, len(sizes))
    if g.chance(0.8):
        parts = g.usually(parts, parts[::-1], parts[:2], parts + parts[:1])
        g.op("Concat", *parts, axis=g.usually(g.spelled(axis, x.rank), g.axis(x.rank)))


def repeats(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    match g.random.randrange(3):
        case 0:
            g.op("Tile", x, [g.usually(1, 2) for _ in range(x.rank)])
        case 1:
            g.op(
                "Expand", x, [*g.usually([], [1], [2]), *(g.one_of(1, x.size(a) or 1) for a in range(x.rank))]
            )
        case _:
            g.op("Pad", x, pads=[g.usually(0, 0, 1) for _ in range(2 * x.rank)])


def size_of(g: Builder, x: Value, axis: int) -> Value:
    """As a list of one number, in any of the ways that exporters write."""
    if g.opset >= 15 and g.chance(0.3):
        return g.op("Shape", x, start=axis, end=axis + 1)
    shape = g.op("Shape", x)
    if g.chance(0.4):
        return g.op("Slice", shape, starts=[axis], ends=[axis + 1])
    return g.op("Unsqueeze", g.op("Gather", shape, np.array(g.spelled(axis, x.rank))), axes=[0])


def computed_reshape(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    source = g.pick(lambda v: list(v.shapes) == list(x.shapes))
    order = g.one_of(list(range(x.rank)), g.random.sample(range(x.rank), x.rank))
    parts = [size_of(g, source, axis) for axis in order]
    shapes = [tuple(shape[axis] for axis in order) for shape in x.shapes]
    if x.rank > 1 and g.chance(0.5):
        parts[-2:] = [g.op("Mul", *parts[-2:])]
        shapes = [(*shape[:-2], shape[-2] * shape[-1]) for shape in shapes]
    if g.chance(0.3):
        parts[g.random.randrange(len(parts))] = [-1]
    then_scaled(g, g.op("Reshape", x, g.op("Concat", *parts, [1], axis=0), shapes=[(*s, 1) for s in shapes]))


def size_arithmetic(g: Builder) -> None:
    x = g.start(TYPES, SOME_AXES)
    size = size_of(g, x, g.random.randrange(x.rank))
    for _ in range(g.random.randint(1, 3)):
        kind = g.one_of("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max")
        if kind in ("Div", "Mod"):
            size = g.op(kind, size, g.one_of(2, 3, -2))
        else:
            other = size_of(g, x, g.random.randrange(x.rank)) if g.chance(0.3) else g.one_of(1, 2, 4, -1, -3)
            size = g.either_way(kind, size, other)
    if g.chance(0.3):
        size = g.op("Cast", size, to=g.one_of(TensorProto.INT32, TensorProto.UINT8, TensorProto.BOOL))
        size = g.op("Cast", size, to=TensorProto.INT64)
    if g.chance(0.5):
        test = g.op(g.one_of("Equal", "Less", "Greater"), size, g.one_of(-1, 0, 1, 2))
        g.op("Where", test, [7], size)


def like_a_mask(g: Builder) -> None:
    """A tensor made from nothing but another's shape."""
    x = g.start("fi", SOME_AXES)
    if g.chance(0.5):
        filling = numpy_helper.from_array(np.full(1, g.one_of(0, 1, 3), x.dtype))
        made = g.op("ConstantOfShape", g.op("Shape", x), value=filling, shapes=x.shapes)
    else:
        start, step = g.one_of(0, 0, 1), g.one_of(1, 1, 2)
        end = g.op("Squeeze", size_of(g, x, x.rank - 1), axes=[0])
        made = g.op("Range", start, end, step, shapes=[(len(range(start, s[-1], step)),) for s in x.shapes])
        made = g.op("Cast", made, to=helper.np_dtype_to_tensor_dtype(x.dtype))
    g.op("Shape", g.either_way(g.one_of("Add", "Mul"), x, made))


def shapes_so_far(g: Builder) -> None:
    """Puts Graft's shape inference to the test, since what it takes for fixed is folded."""
    for x in g.scope.values[-3:]:
        g.op("Shape", x)


def computed_slice(g: Builder) -> None:
    need(g.opset >= 10)
    x = g.start(TYPES, SOME_AXES)
    other = g.pick(lambda v: v.rank)
    axis, theirs = g.random.randrange(x.rank), g.random.randrange(other.rank)
    start, offset = g.one_of(0, 0, 1, -2), g.one_of(0, 0, -1, -3, 1)
    end = g.op("Add", size_of(g, other, theirs), offset)
    shapes = [
        (*shape[:axis], len(range(shape[axis])[start : sizes[theirs] + offset]), *shape[axis + 1 :])
        for shape, sizes in zip(x.shapes, other.shapes, strict=True)
    ]
    size_of(g, g.op("Slice", x, starts=[start], ends=end, axes=[axis], shapes=shapes), axis)


def two_lengths(g: Builder) -> None:
    """Like the new tokens of a decoder and its cache, whose lengths may go by one name."""
    new, past = (g.input(np.dtype(np.float32), [name, 2]) for name in g.random.sample(["N", "M", "P"], 2))
    both = g.op("Concat", past, new, axis=0)
    kind = g.one_of("Add", "Sub", "Div", "Equal")
    combined = g.op(kind, size_of(g, g.one_of(past, both), 0), size_of(g, new, 0))
    g.op("Mul", new, g.op("Cast", combined, to=TensorProto.FLOAT))


MOTIFS = [two_lengths, unsqueezes, transposes, keys, reshapes, reshapes, slices, concats, split, repeats]
MOTIFS += [computed_reshape, size_arithmetic, computed_slice, like_a_mask, shapes_so_far]
