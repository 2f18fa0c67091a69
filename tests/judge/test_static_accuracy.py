"""The steps that win accuracy for static quantization, and how it is measured."""

import numpy as np
import onnx
import pytest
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
    two_convolutions,
)


def uneven_pair(between: str, **more: np.ndarray) -> onnx.ModelProto:
    sizes = np.geomspace(0.02, 2, 16, dtype=np.float32)
    return two_convolutions(
        between,
        noise(16, 4, 1, 1) * sizes[:, None, None, None],
        noise(8, 16, 1, 1) / sizes[:, None, None],
        **more,
    )


def test_equalization_evens_out_channels(graft):
    model = uneven_pair("b = Relu(a)")
    with_it, without = (
        quantize(graft, model, IMAGES, *UNBOUND, *more) for more in ((), ("--no-equalization",))
    )
    assert with_it.step("equalization")["kept"] and without.step("equalization") is None
    assert with_it.sqnr(OTHER_IMAGES) > without.sqnr(OTHER_IMAGES) + 10
    assert "Mul" not in with_it.operators()


@pytest.mark.parametrize(
    "between",
    [
        "b = Clip(a, zero, six)",
        "s = Sigmoid(a)\n b = Mul(a, s)",
        "r = Relu(a)\n t = Tanh(r)\n b = Add(r, t)",
    ],
)
def test_equalization_needs_a_homogeneous_activation_and_every_reader(graft, between):
    q = quantize(graft, uneven_pair(between, zero=np.float32(0), six=np.float32(6)), IMAGES, *UNBOUND)
    assert q.step("equalization") is None


def test_equalization_crosses_residual_sums_and_grouped_convolutions(graft):
    sizes = np.geomspace(0.02, 2, 16, dtype=np.float32)
    model = network(
        """g (float[n, 4, 8, 8] x) => (float[n, 8, 8, 8] y) {
          a = Conv(x, wa)
          r = Relu(a)
          d = Conv <group = 16, pads = [1, 1, 1, 1]> (r, wd)
          s = Add(d, r)
          y = Conv <group = 2> (s, wy)
        }""",
        wa=noise(16, 4, 1, 1) * sizes[:, None, None, None],
        wd=noise(16, 1, 3, 3, size=0.3),
        wy=noise(8, 8, 1, 1) / np.repeat(sizes.reshape(2, 8, 1, 1), 4, axis=0),
    )
    q = quantize(graft, model, IMAGES, *UNBOUND)
    assert q.step("equalization")["kept"]
    assert q.sqnr(OTHER_IMAGES) > 25


@pytest.mark.parametrize("residual", [False, True])
def test_smoothing_moves_outliers_into_the_weights(graft, residual):
    gain = np.ones(32, np.float32)
    gain[5] = 80
    ending = "z = Tanh(h)" if residual else "z = Tanh(x)"
    model = network(
        f"""g (float[n, 6, 32] x) => (float[n, 6, 16] y, float[n, 6, 32] z) {{
          h = LayerNormalization(x, gain, shift)
          y = MatMul(h, w)
          {ending}
        }}""",
        gain=gain,
        shift=noise(32, size=0.1),
        w=noise(32, 16) / gain[:, None],
    )
    data = {"x": noise(48, 6, 32)}
    smooth, rough = (quantize(graft, model, data, *UNBOUND, *more) for more in ((), ("--no-smoothing",)))
    assert smooth.sqnr(data) > rough.sqnr(data) + 10
    assert smooth.operators()["Mul"] == residual
    assert smooth.sqnr(data, output=1) > 100


def test_smoothing_does_not_trust_channels_that_are_rarely_active(graft):
    """Any channel can be loud, and in the samples most have not been yet."""

    def sparse(seed):
        random = np.random.default_rng(seed)
        x = 0.02 * random.normal(size=(24, 16, 256))
        x[np.arange(24)[:, None], :, random.integers(256, size=(24, 4))] += 3
        return {"x": x.astype(np.float32)}

    model = network("g (float[n, 16, 256] x) => (float[n, 16, 8] y) { y = MatMul(x, w) }", w=noise(256, 8))
    assert quantize(graft, model, sparse(0), *UNBOUND).sqnr(sparse(1)) > 30


@pytest.mark.parametrize("product", ["Gemm(x, w)", "MatMul(x, w)"])
def test_bias_correction_cancels_the_mean_error(graft, product):
    model = network(f"g (float[n, 32] x) => (float[n, 16] y) {{ y = {product} }}", w=noise(32, 16))
    data, other = ({"x": noise(64, 32, seed=seed) + 6} for seed in (0, 1))
    corrected, left = (
        quantize(graft, model, data, "--bits", 4, "--no-error-feedback", *more)
        for more in ((), ("--no-bias-correction",))
    )
    assert corrected.step("bias correction")["kept"]
    assert corrected.sqnr(other) > left.sqnr(other) + 10


def test_the_minimum_sqnr_leaves_only_the_culprit_in_float(graft):
    assert quantize(graft, fragile_network(), ROWS, *UNBOUND).sqnr(ROWS) < 20
    q = quantize(graft, fragile_network(), ROWS)
    assert q.report["activations"]["left_in_float"] == ["large"]
    assert [reason is None for reason in q.reasons("MatMul")] == [True, False, True]
    assert q.report["check"]["worst_sqnr"] >= 20 and q.sqnr(ROWS) >= 20


def test_the_minimum_sqnr_then_leaves_weights_in_float_and_then_fails(graft):
    q = quantize(graft, fragile_network(), ROWS, "--min-sqnr", 90)
    assert {"wa", "wy"} <= set(q.report["activations"]["left_in_float"]) and "wb" not in q.report[
        "activations"
    ]["left_in_float"]
    message = graft.error(
        "quantize",
        graft.model(dense(w=noise(32, 16))),
        "-o",
        "no.onnx",
        "--data",
        "data.npz",
        "--min-sqnr",
        90,
        "--quiet",
    )
    assert "reaches 90 dB; the best was 4" in message
    assert not (graft.folder / "no.onnx").exists()


def test_the_figures_come_from_samples_that_calibration_did_not_see(graft):
    """A range from either row cuts off the large element of the other."""
    x = noise(2, 32)
    x[:, 0] = 50, -50
    q = quantize(graft, dense(w=noise(32, 16)), {"x": x}, *PLAIN)
    assert q.report["activations"]["held_out"] and q.report["activations"]["calibration_samples"] == 1
    assert q.report["check"]["runs"] == 1 and q.report["check"]["worst_sqnr"] < 5
    lone = quantize(graft, dense(w=noise(32, 16)), {"x": x[:1]})
    assert not lone.report["activations"]["held_out"]


def test_a_streaming_model_calibrates_with_its_state(graft):
    model = network(
        """g (float[1, 32] x, float[1, 32] state) => (float[1, 16] y, float[1, 32] next) {
          kept = Mul(state, decay)
          next = Add(kept, x)
          y = MatMul(next, w)
        }""",
        decay=np.float32(0.95),
        w=noise(32, 16),
    )
    x = noise(80, 1, 32) + 1
    late = {"x": x[0], "state": noise(1, 32) + 18}
    assert quantize(graft, model, {"x": x}, "--carry", "next:state").sqnr(late) > 35
    assert quantize(graft, model, {"x": x, "state": np.zeros_like(x)}).sqnr(late) < 10


def test_the_search_finds_a_culprit_among_many_layers_in_a_few_trials(graft):
    """Gradients stop at the Floor, and its operand has to count as an output."""
    model = fragile_network()
    rotation = np.linalg.qr(noise(16, 16))[0].astype(np.float32)
    for i in range(40):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.roll(rotation, i, 0) * (1 + i / 1e3), f"r{i}")
        )
        model.graph.node.append(onnx.helper.make_node("MatMul", [f"s{i}" if i else "y", f"r{i}"], [f"p{i}"]))
        model.graph.node.append(onnx.helper.make_node("Identity" if i else "Floor", [f"p{i}"], [f"s{i + 1}"]))
    model.graph.output[0].name = "s40"
    np.savez(graft.folder / "data.npz", **ROWS)
    done = graft("quantize", graft.model(model), "-o", "q.onnx", "--data", "data.npz", "--min-sqnr", 12)
    assert "in float for accuracy: [large]" in done.stdout
    assert 1 <= done.stderr.count("tried") <= 6
