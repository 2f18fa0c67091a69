"""`graft optimize --precision`: what goes wrong when a model is converted to 16 bits."""

import numpy as np
import onnx
import pytest
from judges import parse, run_onnxruntime, standard_opset
from onnx import TensorProto, helper, numpy_helper
from optimizing import Optimizer, assert_valid, constants, graphs_in
from traps import Trap

X = "float[N,32] x"
H = "h = MatMul(x, float[32,32])"
LOWEST = "-3.4028234e38"


def in_half(model: onnx.ModelProto) -> list[str]:
    """The operators, other than Cast, whose result is float16."""
    graphs = list(graphs_in(onnx.shape_inference.infer_shapes(model, strict_mode=True).graph))
    half = {
        v.name for g in graphs for v in g.value_info if v.type.tensor_type.elem_type == TensorProto.FLOAT16
    }
    return sorted(n.op_type for g in graphs for n in g.node if n.output[0] in half and n.op_type != "Cast")


def assert_converts(optimize: Optimizer, trap: Trap, model: onnx.ModelProto | None = None) -> onnx.ModelProto:
    """`trap.becomes` lists the operators in float16. Graft's evaluator rounds where ONNX Runtime may not."""
    model = model or trap.model()
    result = optimize(model, "--precision", "fp16", *trap.options)
    assert_valid(result.model, model)
    assert in_half(result.model) == sorted((trap.becomes or "").split())
    for feeds in trap.samples(model)[:2]:
        expected = run_onnxruntime(model, feeds)
        runs = [run_onnxruntime(result.model, feeds, optimize=on) for on in (False, True)]
        np.savez(optimize.graft.folder / "in.npz", **feeds)
        runs.append(list(optimize.graft.outputs(result.path, "in.npz").values()))
        for found in runs:
            for ours, wanted in zip(found, expected, strict=True):
                assert np.square(ours - wanted).sum() <= 1e-4 * np.square(wanted).sum()
    return result.model


TRAPS = {
    "followers": Trap(X, f"{H} r = Relu(h) s = Add(r, h) y = Transpose(s)", "MatMul Relu Add Transpose"),
    "two_masks_would_sum_to_infinity": Trap(
        "float[1,N,32] x, bool[N,32] a, bool[N,32] b",
        f"""{H} m = Where(a, -60000.0, 0.0) n = Where(b, -60000.0, 0.0) s = Add(h, m) t = Add(s, n)
        p = Softmax(t) y = MatMul(p, float[32,32])""",
        "MatMul MatMul",
    ),
    "a_mask_that_hides_a_whole_row": Trap(
        f"{X}, bool[N,1] a", f"{H} s = Where(a, {LOWEST}, h) y = Softmax(s)", "MatMul"
    ),
    "a_product_of_masked_values": Trap(
        f"{X}, bool[N,32] a", f"{H} s = Where(a, -1e6, h) t = Add(s, x) y = MatMul(t, float[32,32])", "MatMul"
    ),
    "a_mask_as_the_addend_of_gemm": Trap(
        f"{X}, float[32] mask",
        "s = Gemm(x, float[32,32], mask) y = Softmax(s)",
        "",
        fixed={"mask": np.full(32, float(LOWEST), np.float32)},
    ),
    "a_mask_as_an_input": Trap(
        "float[1,N,32] x, float[32] mask",
        f"{H} s = Add(h, mask) y = Softmax(s)",
        "MatMul",
        fixed={"mask": np.full(32, float(LOWEST), np.float32)},
    ),
    "an_epsilon_would_vanish": Trap(X, f"{H} r = Relu(h) e = Max(r, 1e-12) y = Log(e)", "MatMul Relu"),
    "a_variance_would_overflow": Trap(
        X,
        """h = MatMul(x, float[32,32]) b = Mul(h, 100.0) r = Relu(b) s = Mul(r, r) v = ReduceMean(s, [1])
        d = Sqrt(v) y = Div(r, d)""",
        "MatMul Relu",
    ),
    "a_long_sum": Trap(
        X,
        f"{H} a = Abs(h) t = Tile(a, [1, 1000]) s = ReduceSum(t, [1]) y = MatMul(s, float[1,32])",
        "MatMul Abs Tile",
    ),
    "exp_and_pow": Trap(
        X, f"{H} a = Abs(h) e = Exp(a) p = Pow(a, 6.0) s = Add(e, p) y = Log(s)", "MatMul Abs"
    ),
    "positions_beyond_2048": Trap(
        "int64[3,1] p",
        "f = Cast<to = 1>(p) a = MatMul(f, positive[1,32]) s = Sin(a) y = MatMul(s, float[32,32])",
        "MatMul",
        fixed={"p": np.array([[2049], [4097], [70001]])},
    ),
    "constant_of_shape": Trap(
        "float[1,N,32] x",
        f"""{H} s = Shape(x) m = ConstantOfShape<value = float[1] {{-1e9}}>(s) t = Trilu(m, 1)
        u = Add(h, t) v = MatMul(u, positive[32,4]) y = Tanh(v)""",
        "MatMul",
    ),
    "resize_scales_stay_float32": Trap(
        "float[1,4,3,4] x",
        "c = Conv(x, float[4,4,1,1]) m = Mul(c, s) y = Resize(m, , s)",
        "Conv Mul Resize",
        constants="float[4] s = {1, 1, 2, 3}",
    ),
    "quantized_operands": Trap(
        X, "q = QuantizeLinear(x, 0.05) d = DequantizeLinear(q, 0.05) y = MatMul(d, float[32,8])", ""
    ),
    "branches_capture_narrow_values": Trap(
        f"{X}, bool c",
        f"""{H} y = If(c) <then_branch = a () => (float[N,32] p) {{ p = Relu(h) }},
                           else_branch = b () => (float[N,32] q) {{ q = Softmax(h) }}>""",
        "MatMul Relu",
    ),
    "a_loop_carries_float32": Trap(
        X,
        """y = Loop(3, true, x) <body = b (int64 i, bool go, float[N,32] s) => (bool on, float[N,32] t) {
            on = Identity(go) t = MatMul(s, float[32,32]) }>""",
        "MatMul",
    ),
    "kept_by_name": Trap(X, f"{H} r = Relu(h) y = Neg(r)", "MatMul", options=["--keep-float32", "Re*"]),
}


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS.keys())
def test_traps(optimize, trap):
    assert_converts(optimize, trap)


def with_weights(trap: Trap, weights: np.ndarray) -> onnx.ModelProto:
    model = Trap(trap.inputs, trap.nodes, outputs="float[N,?] y").model()
    model.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), "w"))
    return model


def test_weights_round_to_nearest_even(optimize):
    weights = np.resize([1 + 2**-11, 1 + 3 * 2**-11, 65504, 2**-24, 2**-25, 3 * 2**-25, -0.1], (32, 32))
    result = optimize(with_weights(Trap(X, "y = MatMul(x, w)"), weights), "--precision", "fp16")
    assert constants(result.model)["w"].tobytes() == weights.astype(np.float32).astype(np.float16).tobytes()


@pytest.mark.parametrize("scale", [1e5, 1e-8])
def test_weights_out_of_range_stay_float32(optimize, scale):
    trap = Trap(X, "y = MatMul(x, w)")
    weights = np.random.default_rng(0).standard_normal((32, 32)) * scale
    assert constants(assert_converts(optimize, trap, with_weights(trap, weights)))["w"].dtype == np.float32


def test_declared_types_and_constant_nodes_follow(optimize):
    trap = Trap(X, f"{H} c = Constant<value = float {{0.5}}>() r = Relu(h) y = Max(r, c)", "MatMul Relu Max")
    model = trap.model()
    model.graph.value_info.extend(
        helper.make_tensor_value_info(n, TensorProto.FLOAT, ["N", 32]) for n in "hr"
    )
    assert_converts(optimize, trap, model)


def test_recurrent_weights_are_stored_in_half(optimize):
    trap = Trap("float[3,N,32] x", "y = RNN<hidden_size = 32>(x, float[1,32,32], float[1,32,32])")
    result = optimize(trap.model(), "--precision", "fp16")
    assert {weights.dtype for weights in constants(result.model).values()} == {np.dtype(np.float16)}
    assert in_half(result.model) == []


def test_activations_that_overflow_fail_the_check(graft):
    model = graft.model(with_weights(Trap(X, "y = MatMul(x, w)"), np.full((32, 32), 60000)))
    assert "infinite" in graft.error("optimize", model, "-o", "out.onnx", "--precision", "fp16")
    assert not (graft.folder / "out.onnx").exists()
    done = graft("optimize", model, "-o", "out.onnx", "--precision", "fp16", "--keep-float32", "MatMul")
    assert "no node became float16" in done.stderr


def test_bfloat16_raises_the_opset(optimize):
    model = Trap("float[1,8,6,6] x", "c = Conv(x, float[8,8,3,3]) y = Relu(c)", opset=11).model()
    result = optimize(model, "--precision", "bf16", check=True)
    onnx.checker.check_model(result.model, full_check=True)
    assert standard_opset(result.model) == 22
    assert result.report["precision"] == {"type": "bfloat16", "narrowed": 2, "kept": 0}
    assert 40 < result.report["check"]["outputs"][0]["sqnr"] < 60


def test_wrong_usage(graft):
    arguments = ["optimize", graft.model(Trap(X, f"{H} y = Relu(h)").model()), "-o", "out.onnx"]
    assert "needs --precision" in graft.error(*arguments, "--keep-float32", "Relu", status=2)
    assert "'Rellu'" in graft.error(*arguments, "--precision", "fp16", "--keep-float32", "Rellu")


@pytest.mark.parametrize(
    "reader", ["y = MatMul(a, w)", "h = MatMul(x, w)  y = Add(h, a)", "y = Gemm(x, w, a)"]
)
def test_an_operand_of_unknown_type_stays_as_it_is(optimize: Optimizer, reader: str) -> None:
    graph = f"""g (float[1,32] x) => (float[1,32] y) {{
        s = SequenceConstruct(x)
        m = SequenceMap<body = each (float[1,32] e) => (float[1,32] f) {{ f = Neg(e) }}>(s)
        a = ConcatFromSequence<axis = 0>(m)  {reader} }}"""
    model = parse(18, graph)
    model.graph.initializer.append(numpy_helper.from_array(np.full((32, 32), 0.5, np.float32), "w"))
    result = optimize(model, "--precision", "fp16").model
    assert_valid(result, model)
    assert [w.dtype for w in constants(result).values()] == [np.float16]
    feeds = {"x": np.ones((1, 32), np.float32)}
    np.testing.assert_array_equal(run_onnxruntime(result, feeds), run_onnxruntime(model, feeds))


def test_no_operator_takes_the_opset_to_where_runtimes_have_not_come(optimize: Optimizer) -> None:
    """Celu takes float16 only from opset 28."""
    assert_converts(optimize, Trap(X, f"{H} y = Celu(h)", "MatMul"))
