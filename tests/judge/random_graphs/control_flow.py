"""If and Loop, with bodies of any other motifs, which capture what is around them."""

import math

import numpy as np
from onnx import helper

from . import elementwise, layers, movement
from .builder import RUNS, Builder, Value, need

BOOL, FLOAT, INT64 = np.dtype(bool), np.dtype(np.float32), np.dtype(np.int64)


def grow(g: Builder, count: int) -> None:
    """Adds so many motifs."""
    motifs = [*elementwise.MOTIFS, *layers.MOTIFS, *movement.MOTIFS, *([choice, loop] if g.depth < 2 else [])]
    while count:
        count -= g.attempt(g.one_of(*motifs))


def condition(g: Builder) -> tuple[Value, list[bool]]:
    """With its value in each run."""
    match g.random.randrange(3):
        case 0:
            truth = g.chance(0.5)
            return g.constant(np.array(truth)), [truth for _ in RUNS]
        case 1:
            x = g.start(ranks=movement.SOME_AXES)
            axis, wanted = g.random.randrange(x.rank), g.one_of(1, 2, 3)
            return g.op("Equal", movement.size_of(g, x, axis), wanted), [s[axis] == wanted for s in x.shapes]
        case _:
            truths = [run % 2 == 0 for run in RUNS]
            return g.input(BOOL, [], [np.array(truth) for truth in truths]), truths


def flat_result(g: Builder) -> Value:
    """The latest float, as a list, so that both branches have one rank."""
    floats = [value for value in g.scope.values if value.dtype == FLOAT]
    need(floats)
    return g.op("Reshape", floats[-1], [-1])


def choice(g: Builder) -> None:
    x = g.start()
    test, truths = condition(g)
    branches, results = {}, []
    for name in ("then_branch", "else_branch"):
        with g.subgraph() as scope:
            grow(g, g.one_of(0, 1, 1, 2))
            results.append([g.op("Identity", g.pick(x.is_like)), flat_result(g)])
            branches[name] = scope.graph([], results[-1])
    outputs = [
        Value(next(g.names), FLOAT, [(a if truths[r] else b).shapes[r] for r in RUNS], a.rounded or b.rounded)
        for a, b in zip(*results, strict=True)
    ]
    g.add(helper.make_node("If", [test.name], [value.name for value in outputs], **branches), outputs)


def loop(g: Builder) -> None:
    x = g.start(ranks=range(4))
    trips = g.one_of(1, 2, 3)
    with g.subgraph() as scope:
        step, going = (Value(next(g.names), dtype, [() for _ in RUNS]) for dtype in (INT64, BOOL))
        carried = Value(next(g.names), FLOAT, x.shapes, rounded=True)
        scope.values += [step, carried]
        grow(g, g.one_of(1, 2))
        scanned = flat_result(g)
        following = g.op(g.one_of("Identity", "Tanh"), g.pick(x.is_like))
        body = scope.graph(
            [v.declared() for v in (step, going, carried)], [g.op("Identity", going), following, scanned]
        )
    shapes = [x.shapes, [(trips, math.prod(shape)) for shape in scanned.shapes]]
    outputs = [Value(next(g.names), FLOAT, each, rounded=True) for each in shapes]
    inputs = [g.constant(np.array(trips)).name, g.constant(np.array(True)).name, x.name]
    g.add(helper.make_node("Loop", inputs, [value.name for value in outputs], body=body), outputs)
