"""Local functions, through load and save."""

import numpy as np
import onnx
import pytest
from judges import Converter, assert_same_outputs, parse, run_onnxruntime
from round_trip import X, op_types, survives

FUNCTIONS = """g (float[2,3] x, bool c) => (float[2,3] y, float[2,3] z, float[2,3] same) <float top = {2}> {
    t = local.outer<slope = 0.5>(x, top)
    y, same = local.inner(t)
    z = local.choose<branch = b () => (float[2,3] r) { r = Mul(t, x) }>(c, x)
}
<domain: "local", opset_import: ["": 12, "local": 1]>
outer <slope> (x, top) => (y) {
    t, unused = local.inner<alpha: float = @slope>(x, top)
    y = Softmax<axis = 0>(t)
}
<domain: "local", opset_import: ["": 12]>
inner <alpha: float = 0.25, keep> (x, top) => (y, copy) {
    w = Constant<value = float[3] {1, 2, 3}>()
    t = LeakyRelu<alpha: float = @alpha>(x)
    s = ReduceSum<axes = [1], keepdims: int = @keep>(t)
    u = Sum(t, s, w)
    y = Clip(u, , top)
    copy = Identity(x)
}
<domain: "local", opset_import: ["": 12]>
choose <branch> (c, v) => (y) {
    y = If<then_branch: graph = @branch, else_branch = e () => (float[2,3] q) { q = Neg(v) }>(c)
}
<domain: "local", opset_import: ["": 12]>
never_called (x) => (y) { y = Neg(x) }"""


def test_functions_are_written_as_they_were(convert: Converter) -> None:
    model = parse(12, FUNCTIONS, 9, ', "local": 1')
    saved = convert(model).load()
    assert (op_types(saved.graph), saved.functions, saved.ir_version) == (
        op_types(model.graph),
        model.functions[:3],
        9,
    )
    onnx.checker.check_model(saved)


@pytest.mark.parametrize("c", [True, False])
def test_functions_are_inlined_for_another_opset(convert: Converter, c: bool) -> None:
    def inner(x: np.ndarray, alpha: float, top: float) -> np.ndarray:
        t = np.where(x < 0, alpha * x, x)
        return np.minimum(t + t.sum(1, keepdims=True) + np.float32([1, 2, 3]), top)

    t = np.exp(inner(X, 0.5, 2))
    t /= t.sum()
    saved = convert(parse(12, FUNCTIONS, 9, ', "local": 1'), "opset=18").load()
    onnx.checker.check_model(saved, full_check=True)
    assert not saved.functions
    expected = [inner(t, 0.25, np.inf), t * X if c else -X, t]
    assert_same_outputs(run_onnxruntime(saved, {"x": X, "c": np.array(c)}), expected, 1e-5)


def test_overloads_are_told_apart(convert: Converter) -> None:
    model = parse(
        18,
        """g (float[2,3] x) => (float[2,3] y) { t = local.f:minus(x)  y = local.f:positive(t) }
        <domain: "local", overload: "positive", opset_import: ["": 18]> f (x) => (y) { y = Relu(x) }
        <domain: "local", overload: "minus", opset_import: ["": 18]> f (x) => (y) { y = Neg(x) }""",
        10,
        ', "local": 1',
    )
    saved = survives(model, convert)  # ONNX Runtime itself mixes the two up.
    assert (saved.ir_version, [node.overload for node in saved.graph.node]) == (10, ["minus", "positive"])
    assert op_types(survives(model, convert, options=("opset=19",)).graph) == ["Neg", "Relu"]
