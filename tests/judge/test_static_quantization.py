"""What static and dynamic quantization write, judged by ONNX Runtime."""

import numpy as np
import onnx
import pytest
from judges import run_onnxruntime, standard_opset
from static_quantization import (
    IMAGES,
    OTHER_IMAGES,
    PLAIN,
    ROWS,
    UNBOUND,
    dense,
    fragile_network,
    network,
    noise,
    quantize,
    residual_network,
    sqnr,
    two_convolutions,
)


def test_a_residual_network_becomes_integer_kernels(graft):
    q = quantize(graft, residual_network(opset=11), IMAGES)
    assert q.sqnr(OTHER_IMAGES) > 33
    assert standard_opset(q.model) == 13
    assert "Relu" not in q.operators()
    ends = {"QuantizeLinear": 1}
    assert (
        q.kernels()
        == {
            "QLinearConv": 3,
            "MaxPool": 1,
            "QLinearAdd": 1,
            "QLinearGlobalAveragePool": 1,
            "Flatten": 1,
            "QGemm": 1,
        }
        | ends
    )
    nodes = q.report["activations"]["nodes"]
    assert all(n["integer"] for n in nodes)
    assert all(30 < n["sqnr"] < 60 for n in nodes if n["operator"] in ("Conv", "Gemm"))


def test_the_order_of_operands_does_not_matter(graft):
    swapped = residual_network()
    next(node for node in swapped.graph.node if node.op_type == "Add").input.reverse()
    first, second = (quantize(graft, model, IMAGES).model for model in (residual_network(), swapped))
    np.testing.assert_array_equal(run_onnxruntime(first, OTHER_IMAGES), run_onnxruntime(second, OTHER_IMAGES))


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy", "mse"])
def test_each_calibrator(graft, method):
    q = quantize(
        graft, residual_network(), {"x": noise(400, 4, 8, 8)}, "--calibrate", method, "--batch", 20, *UNBOUND
    )
    assert q.report["activations"]["calibrator"] == method
    assert q.sqnr(OTHER_IMAGES) > 25


@pytest.mark.parametrize("method", ["percentile", "entropy"])
def test_a_rare_outlier_is_given_up(graft, method):
    x = noise(12_000, 32)
    x[:, 0][::3000] = 60
    options = ("--batch", 3000, *PLAIN[2:], *(("--percentile", 99.99) if method == "percentile" else ()))
    q = quantize(graft, dense(w=noise(32, 16)), {"x": x}, "--calibrate", method, *options)
    assert q.decoded(q.nodes("Gemm")[0].input[0])[0] * 255 < 20


@pytest.mark.parametrize(("attributes", "shape", "axis"), [("", (32, 16), 1), ("<transB = 1>", (16, 32), 0)])
def test_weights_and_biases_have_the_scales_that_kernels_assume(graft, attributes, shape, axis):
    w = noise(*shape) * np.expand_dims(np.geomspace(0.01, 1, 16, dtype=np.float32), 1 - axis)
    q = quantize(graft, dense(attributes, w=w, b=noise(16)), ROWS, *PLAIN, "--scales", "minmax")
    data, weight, bias = q.nodes("Gemm")[0].input
    (data_scale, _), (codes, scales, zero_points), (bias_codes, bias_scales) = map(
        q.decoded, (data, weight, bias)
    )
    rows = np.moveaxis(w, axis, 1)
    covering = np.maximum(np.abs(rows).max(0) / 127, np.abs(rows[0::2] + rows[1::2]).max(0) / 128)
    assert codes.dtype == np.int8
    np.testing.assert_allclose(scales, covering, rtol=1e-6)
    assert zero_points.shape == scales.shape == (16,) and not zero_points.any()
    assert bias_codes.dtype == np.int32
    np.testing.assert_array_equal(bias_scales, data_scale * scales)
    np.testing.assert_array_equal(codes, np.rint(w / np.expand_dims(scales, 1 - axis)))


def test_weights_round_ties_to_even(graft):
    w = np.tile(np.array([127, 0.5, 1.5, 2.5, -0.5, -1.5, 3.5, 4.5] * 4, np.float32)[:, None], 16)
    q = quantize(graft, dense(w=w), ROWS, *PLAIN, "--scales", "minmax")
    assert q.decoded(q.nodes("Gemm")[0].input[1])[0][:8, 0].tolist() == [127, 0, 2, 2, 0, -2, 4, 4]


def test_quantize_linear_rounds_as_the_judge_does(graft):
    model = network(
        "g (float[n] x) => (uint8[n] y) { y = QuantizeLinear(x, s, z) }", s=np.float32(0.3), z=np.uint8(7)
    )
    x = np.concatenate([(np.arange(-20, 300) + 0.5) * np.float32(0.3), [np.nan, 1e30, -1e30]]).astype(
        np.float32
    )
    np.save(graft.folder / "x.npy", x)
    np.testing.assert_array_equal(
        graft.outputs(graft.model(model), "x.npy")["y"], run_onnxruntime(model, {"x": x})[0]
    )


@pytest.mark.parametrize("bias", [(), (1,), (16,), (1, 16), (4, 16), (4, 1)])
def test_gemm_with_alpha_beta_and_any_bias(graft, bias):
    model = network(
        "g (float[4, 32] x) => (float[4, 16] y) { y = Gemm <alpha = 0.5, beta = 3.0> (x, w, b) }",
        w=noise(32, 16),
        b=noise(*bias) + 2,
    )
    q = quantize(graft, model, {"x": noise(24, 4, 32)})
    assert q.sqnr({"x": noise(4, 32)}) > 33
    assert q.kernels()["QGemm"] == 1


def test_a_shared_weight_is_stored_once_and_a_shared_bias_for_each_reader(graft):
    model = network(
        "g (float[n, 32] x) => (float[n, 32] y) { a = Gemm(x, w, b)\n t = Tanh(a)\n y = Gemm(t, w, b) }",
        w=noise(32, 32, size=0.1),
        b=noise(32),
    )
    q = quantize(graft, model, ROWS)
    first, second = q.nodes("Gemm")
    assert first.input[1] == second.input[1] and first.input[2] != second.input[2]
    assert q.sqnr(ROWS) > 35


def test_tiny_weights_do_not_push_the_bias_past_int32(graft):
    w = noise(32, 16)
    w[:, 3] *= 1e-12
    w[:, 4] = 0
    q = quantize(graft, dense(w=w, b=np.full(16, 50, np.float32)), ROWS)
    assert np.abs(q.decoded(q.nodes("Gemm")[0].input[2])[0]).max() <= 2**30
    np.testing.assert_allclose(run_onnxruntime(q.model, ROWS, True)[0][:, 3:5], 50, rtol=1e-3)


@pytest.mark.parametrize("level", [0, 5, -5, 1e-42, 1e30])
def test_odd_ranges_get_a_usable_scale_and_hold_zero(graft, level):
    data = {"x": np.full((4, 32), level, np.float32)}
    q = quantize(graft, dense(w=noise(32, 16), b=noise(16)), data, "--no-check")
    scale, zero_point = q.decoded(q.nodes("Gemm")[0].input[0])
    assert np.isfinite(scale) and scale >= np.finfo(np.float32).tiny
    assert zero_point == (255 if level < 0 else 0)
    assert q.sqnr(data) > 25


def test_padding_is_the_zero_point(graft):
    model = network(
        "g (float[n, 4, 8, 8] x) => (float[n, 8, 12, 12] y) { y = Conv <pads = [3, 3, 3, 3]> (x, w) }",
        w=noise(8, 4, 3, 3),
    )
    q = quantize(graft, model, {"x": IMAGES["x"] - 2}, *PLAIN)
    assert not run_onnxruntime(q.model, OTHER_IMAGES, True)[0][:, :, 0].any()
    np.savez(graft.folder / "other.npz", **OTHER_IMAGES)
    assert not graft.outputs("q.onnx", "other.npz")["y"][:, :, 0].any()


@pytest.mark.parametrize(
    ("clamp", "options", "stays"),
    [
        ("Relu(a)", (), False),
        ("Relu(a)", ("--activations", "int8"), True),
        ("Clip(a, zero, top)", (), False),
        ("Clip(a, zero, top)", ("--power-of-two",), True),
        ("Clip(a, half, top)", (), True),
    ],
)
def test_a_clamp_goes_only_if_the_range_enforces_it(graft, clamp, options, stays):
    limits = {"zero": np.float32(0), "half": np.float32(0.5), "top": np.float32(1.5)}
    model = two_convolutions(f"b = {clamp}", noise(16, 4, 1, 1), noise(8, 16, 1, 1), **limits)
    q = quantize(graft, model, IMAGES, *PLAIN, *options)
    assert (clamp[:4] in q.operators()) == stays
    assert q.sqnr(IMAGES) > 22


def test_attention_runs_as_integers_but_its_mask_stays_float(graft):
    model = network(
        """g (float[n, 8, 16] x, float[n, 1, 8] mask) => (float[n, 8, 16] y) {
          q = MatMul(x, wq)
          k = MatMul(x, wk)
          v = MatMul(x, wv)
          kt = Transpose <perm = [0, 2, 1]> (k)
          s = MatMul(q, kt)
          masked = Add(s, mask)
          p = Softmax(masked)
          y = MatMul(p, v)
        }""",
        **{name: noise(16, 16, size=0.12, seed=seed) for seed, name in enumerate(["wq", "wk", "wv"])},
    )
    mask = np.where(np.arange(8) < 3 + np.arange(40)[:, None, None] % 6, 0, -3e38).astype(np.float32)
    data = {"x": noise(40, 8, 16), "mask": mask}
    q = quantize(graft, model, data, *UNBOUND)
    assert q.sqnr(data) > 30
    assert q.kernels()["QLinearMatMul"] + q.kernels()["MatMulIntegerToFloat"] == 5
    assert q.reasons("Add")[0] == "its operands or its readers are in float"


@pytest.mark.parametrize("ending", ["y = Identity(both)", "y = Conv(both, pick)"])
def test_a_concat_of_boxes_and_scores_stays_float(graft, ending):
    model = network(
        f"""g (float[n, 4, 8, 8] x) => (float[n, 8, 8, 8] y) {{
          boxes = Conv(x, wb)
          scores = Conv(x, ws)
          both = Concat <axis = 1> (boxes, scores)
          {ending}
        }}""",
        wb=noise(4, 4, 1, 1, size=300),
        ws=noise(4, 4, 1, 1, size=0.1),
        pick=np.eye(8, dtype=np.float32)[:, :, None, None],
    )
    q = quantize(graft, model, IMAGES)
    expected, found = (run_onnxruntime(m, OTHER_IMAGES)[0][:, 4:] for m in (model, q.model))
    assert sqnr(expected, found) > 28
    assert q.reasons("Concat")[0] is not None


def test_a_concat_of_like_ranges_is_an_integer_kernel(graft):
    model = two_convolutions(
        "c = Conv(x, wc)\n b = Concat <axis = 1> (a, c)",
        noise(8, 4, 1, 1),
        noise(8, 16, 1, 1),
        wc=noise(8, 4, 1, 1, seed=1),
    )
    assert quantize(graft, model, IMAGES).kernels()["QLinearConcat"] == 1


def test_indices_and_branches_stay_float(graft):
    model = network(
        """g (float[n, 32] x, int64[n, 1] position)
             => (float[n, 16] angle, int64[n, 1] index, float[n, 16] y) {
          p = Cast <to = 1> (position)
          angle = MatMul(p, rates)
          where = MatMul(x, counter)
          index = Cast <to = 7> (where)
          top = ReduceMax <keepdims = 0> (x)
          never = Greater(top, huge)
          y = If (never) <
            then_branch = rare () => (float[n, 16] a) { a = MatMul(x, w) },
            else_branch = usual () => (float[n, 16] b) { b = Sin(angle) }>
        }""",
        rates=noise(1, 16),
        counter=np.arange(32, dtype=np.float32)[:, None] * 100,
        huge=np.float32(1e9),
        w=noise(32, 16),
    )
    q = quantize(graft, model, ROWS | {"position": np.arange(64)[:, None] * 37})
    assert "QuantizeLinear" not in q.operators()
    assert q.reasons("MatMul") == ["it computes on indices"] * 2 + ["it is in a subgraph or a function"]
    assert any("never ran" in gap for gap in q.report["check"]["not_checked"])


def test_an_activation_that_is_not_finite_is_reported_and_left(graft):
    model = network(
        "g (float[n, 32] x) => (float[n, 16] y) { l = Log(x)\n y = MatMul(l, w) }", w=noise(32, 16)
    )
    q = quantize(graft, model, ROWS)
    assert q.reasons("MatMul") == ["'l' held NaN or infinite values"]
    assert "QuantizeLinear" not in q.operators()


def test_operators_without_an_integer_kernel_get_no_rounding(graft):
    model = network(
        """g (float[n, 4, 8, 8] x) => (float[n, 8, 10, 10] y) {
          t = Tanh(x)
          u = ConvTranspose(t, w)
          y = HardSwish(u)
        }""",
        w=noise(4, 8, 3, 3),
    )
    q = quantize(graft, model, IMAGES)
    assert "QuantizeLinear" not in q.operators()
    assert [(t["outcome"], t["axis"]) for t in q.report["tensors"]] == [("quantized", 1)]


@pytest.mark.parametrize(
    ("options", "opset", "low", "high"),
    [
        (("--activation-bits", 4), 17, 5, 26),
        (("--activations", "uint16"), 21, 40, 80),
        (("--activations", "int8"), 17, 28, 50),
    ],
)
def test_other_widths_and_types(graft, options, opset, low, high):
    q = quantize(graft, residual_network(), IMAGES, *options)
    assert standard_opset(q.model) == opset
    assert low < q.sqnr(OTHER_IMAGES) < high


def test_power_of_two_scales(graft):
    q = quantize(graft, residual_network(), IMAGES, "--power-of-two")
    scales = np.concatenate([q.constant(node.input[1]).ravel() for node in q.nodes("DequantizeLinear")])
    assert (np.frexp(scales)[0] == 0.5).all()
    assert q.sqnr(OTHER_IMAGES) > 26


def test_a_simulation_rounds_as_the_integer_model_does(graft):
    q = quantize(graft, residual_network(), IMAGES)
    graft("quantize", "m.onnx", "-o", "simulated.onnx", "--data", "data.npz", "--simulate")
    kinds = {node.op_type for node in onnx.load(graft.folder / "simulated.onnx").graph.node}
    assert "FakeQuantize" in kinds and "QuantizeLinear" not in kinds
    assert sqnr(run_onnxruntime(q.model, IMAGES)[0], graft.outputs("simulated.onnx", "data.npz")["y"]) > 48
    printed = graft(
        "quantize", "m.onnx", "-o", "q.onnx", "--data", "data.npz", "--print-after", "partition"
    ).stderr
    assert printed.count("CastHint") == printed.count("Barrier") == 8 and "FakeQuantize" not in printed


@pytest.mark.parametrize("glob", ["wb", "b"])
def test_an_excluded_layer_keeps_its_weight(graft, glob):
    q = quantize(graft, residual_network(), IMAGES, "--exclude", glob)
    assert q.reasons("Conv") == [None, "it is excluded", None]
    np.testing.assert_array_equal(q.constant("wb"), noise(16, 16, 3, 3, size=0.1))


def test_the_dynamic_mode(graft):
    model = network(
        """g (float[n, 4, 8, 8] x) => (float[n, 10] y) {
          c = Conv(x, wc)
          f = Flatten(c)
          a = Gemm <transB = 1, alpha = 0.5> (f, wa, ba)
          t = Tanh(a)
          y = MatMul(t, wy)
        }""",
        wc=noise(8, 4, 4, 4, size=0.1),
        wa=noise(32, 200, size=0.1),
        ba=noise(32),
        wy=noise(32, 10),
    )
    q = quantize(graft, model, None, "--mode", "dynamic")
    assert q.report["mode"] == "dynamic" and q.sqnr(IMAGES) > 30
    assert q.kernels()["DynamicQuantizeMatMul"] == 2
    assert q.reasons("Conv") == ["the dynamic mode takes only products with a weight matrix"]
    # The range is that of the whole batch, so a row's answer depends on its neighbours.
    together, alone = (run_onnxruntime(q.model, {"x": IMAGES["x"][:rows]})[0][0] for rows in (48, 1))
    assert 25 < sqnr(alone, together) < 80

    bounded = quantize(graft, fragile_network(), ROWS, "--mode", "dynamic", "--min-sqnr", 20)
    assert bounded.report["activations"]["left_in_float"] == ["large"]


TOKENS = {"ids": np.random.default_rng(0).integers(0, 300, (40, 6))}
TABLE = noise(300, 64)
OUTPUT_LAYERS = {
    "transposed": ("t = Transpose(table)  y = MatMul(h, t)", {}),
    "read in place": ("y = Gemm <transB = 1> (h, table)", {}),
    "stored twice": ("y = MatMul(h, copy)", {"copy": TABLE.T.copy()}),
}


def tied_network(form: str) -> onnx.ModelProto:
    layer, more = OUTPUT_LAYERS[form]
    body = f"e = Gather(table, ids)  m = ReduceMean <axes = [1], keepdims = 0> (e)  h = Tanh(m)  {layer}"
    return network(f"g (int64[n, 6] ids) => (float[n, 300] y) {{ {body} }}", table=TABLE, **more)


def stored_like_the_table(model: onnx.ModelProto) -> list[int]:
    return sorted(t.data_type for t in model.graph.initializer if np.prod(t.dims) == TABLE.size)


@pytest.mark.parametrize("form", OUTPUT_LAYERS)
@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_tied_output_layer_runs_as_integers_on_the_codes_of_its_embedding(graft, mode, form):
    q = quantize(graft, tied_network(form), TOKENS, "--mode", mode)
    assert q.reasons("MatMul") + q.reasons("Gemm") == [None]
    assert stored_like_the_table(q.model) == [onnx.TensorProto.INT8]
    assert {"MatMulIntegerToFloat", "QGemm", "DynamicQuantizeMatMul"} & set(q.kernels())
    assert q.sqnr(TOKENS) > 33


def test_an_excluded_embedding_keeps_its_output_layer_in_float(graft):
    q = quantize(graft, tied_network("transposed"), TOKENS, "--exclude", "table")
    assert stored_like_the_table(q.model) == [onnx.TensorProto.FLOAT]
    assert q.sqnr(TOKENS) > 100


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_tied_output_layer_is_smoothed_and_stays_tied(graft, mode):
    """The last normalization makes outliers, in channels that the embedding hardly uses."""
    loud = np.where(np.arange(64) < 2, 400, 1).astype(np.float32)
    model = network(
        """g (int64[n, 32] ids) => (float[n, 32, 300] y) {
          e = Gather(table, ids)  m = MatMul(e, w)  h = LayerNormalization(m, gain)
          t = Transpose(table)  y = MatMul(h, t) }""",
        table=TABLE / loud,
        w=noise(64, 64),
        gain=loud,
    )
    tokens = {"ids": np.random.default_rng(0).integers(0, 300, (40, 32))}
    q = quantize(graft, model, tokens, "--mode", mode, *UNBOUND)
    assert q.reasons("MatMul") == [None, None]
    assert stored_like_the_table(q.model) == [onnx.TensorProto.INT8]
    assert q.sqnr(tokens) > quantize(graft, model, tokens, *PLAIN).sqnr(tokens) + 15


def test_the_dynamic_mode_aims_for_20_db_if_it_has_samples(graft):
    assert quantize(graft, fragile_network(), ROWS, "--mode", "dynamic", *UNBOUND).sqnr(ROWS) < 20
    assert quantize(graft, fragile_network(), ROWS, "--mode", "dynamic").sqnr(ROWS) > 20


@pytest.mark.parametrize("mode", ["static", "dynamic", "weights"])
def test_some_weights_get_other_bits(graft, mode):
    text = "g (float[n, 32] x) => (float[n, 16] y) { a = MatMul(x, u)  t = Tanh(a)  y = MatMul(t, v) }"
    model = network(text, u=noise(32, 32, size=0.1), v=noise(32, 16))
    q = quantize(graft, model, ROWS, "--mode", mode, "--bits-for", "*=6", "--bits-for", "y=4", *UNBOUND)
    assert [np.abs(q.constant(f"{name}_codes")).max() for name in "uv"] == [31, 7]
    assert q.sqnr(ROWS) > 15
