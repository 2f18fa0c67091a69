"""Two-level FakeQuantize. ONNX Runtime lacks the operator, so its definition in float32 is the judge."""

import numpy as np
import onnx
import pytest
from judges import parse
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from optimizing import Optimizer, assert_valid, constants

MIDPOINT = ("--enable", "normalize_binary_midpoint")


class FakeQuantize(OpRun):
    op_domain = "org.openvinotoolkit"

    def _run(self, *operands: np.ndarray, levels: int) -> tuple[np.ndarray]:
        x, low, high, bottom, top = operands
        steps = np.float32(levels - 1)
        with np.errstate(all="ignore"):
            between = bottom + (top - bottom) * np.rint((x - low) / (high - low) * steps) / steps
        outside = [x <= np.minimum(low, high), x > np.maximum(low, high)]
        return (np.select(outside, [bottom, top], between),)


def answer(model: onnx.ModelProto, **feeds: np.ndarray) -> np.ndarray:
    return ReferenceEvaluator(model, new_ops=[FakeQuantize]).run(None, feeds)[0]


def quantizer(levels: int = 2, **limits: np.ndarray) -> onnx.ModelProto:
    """The limits that are not given, of `low` and `high`, are inputs."""
    inputs = "".join(f", float[C] {name}" for name in ("low", "high") if name not in limits)
    graph = f"""g (float[N,C] x{inputs}) => (float[N,C] y) <float bottom = {{3}}, float top = {{-2}}> {{
        y = org.openvinotoolkit.FakeQuantize<levels={levels}>(x, low, high, bottom, top) }}"""
    model = parse(18, graph, imports=', "org.openvinotoolkit": 1')
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in limits.items())
    return model


def floats(*numbers: float) -> np.ndarray:
    return np.array(numbers, np.float32)


def around(*centres: np.ndarray) -> np.ndarray:
    """A row for each centre, and for each of the four floats on either side of it."""
    rows = []
    for centre in np.broadcast_arrays(*centres):
        below = above = centre
        rows.append(centre)
        for _ in range(4):
            below, above = np.nextafter(below, floats(-np.inf)), np.nextafter(above, floats(np.inf))
            rows += [below, above]
    return np.stack(rows)


RANDOM = np.sort(np.random.default_rng(0).uniform(-4, 4, (2, 2000)).astype(np.float32), axis=0)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (RANDOM[0], RANDOM[1]),
        (floats(-1, -3, 0, 0, 1e30, 2), floats(1, 3, 1e-44, 6, 3e38, 2)),
        (floats(-1), floats(1, 2, 0.3)),
    ],
    ids=["random", "hard", "broadcast"],
)
def test_constant_limits_get_the_exact_threshold(
    optimize: Optimizer, low: np.ndarray, high: np.ndarray
) -> None:
    model = quantizer(low=low, high=high)
    result = optimize(model, "--exact")
    assert_valid(result.model, model)
    (node,) = result.model.graph.node
    assert node.input[1] == node.input[2]
    threshold = constants(result.model)[node.input[1]]
    x = around(threshold, low / 2 + high / 2, low, high, floats(0), floats(np.nan), floats(-np.inf))
    np.testing.assert_array_equal(answer(result.model, x=x), answer(model, x=x))
    optimize.assert_settled(result)


def test_the_midpoint_would_not_do() -> None:
    low, high = RANDOM
    middle = (low + high) / 2
    x = around(middle)
    assert (
        answer(quantizer(low=middle, high=middle), x=x) != answer(quantizer(low=low, high=high), x=x)
    ).any()


@pytest.mark.parametrize(
    "model",
    [
        quantizer(low=floats(1), high=floats(-1)),
        quantizer(low=floats(-1, 1), high=floats(1, -1)),
        quantizer(low=floats(-3e38), high=floats(3e38)),
        quantizer(low=floats(np.nan), high=floats(1)),
        quantizer(levels=3, low=floats(-1), high=floats(1)),
    ],
    ids=["inverted", "one_inverted", "range_overflows", "nan", "three_levels"],
)
def test_other_quantizers_stay(optimize: Optimizer, model: onnx.ModelProto) -> None:
    result = optimize(model, *MIDPOINT)
    assert result.fired == {}
    assert result.model.graph.node == model.graph.node


def test_computed_limits_get_the_midpoint_only_on_request(optimize: Optimizer) -> None:
    model = quantizer()
    assert optimize(model).fired == {}
    result = optimize(model, *MIDPOINT)
    assert_valid(result.model, model)
    node = result.model.graph.node[-1]
    assert node.input[1] == node.input[2]
    low, high = RANDOM
    x = np.concatenate([around(low, high), [low * 0.51 + high * 0.49, low * 0.49 + high * 0.51]])
    feeds = {"x": x, "low": low, "high": high}
    np.testing.assert_array_equal(answer(result.model, **feeds), answer(model, **feeds))
    optimize.assert_settled(result, *MIDPOINT)
