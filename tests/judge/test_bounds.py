"""A minimum SQNR holds on data that Graft never saw, in ONNX Runtime with its optimizer off and on."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import run_onnxruntime
from static_quantization import ROWS, dense, fragile_network, network, noise, quantize, sqnr

FRESH = {"x": noise(500, 256, seed=1)}
BLOCKS = ("--mode", "weights", "--bits", 4, "--block", 32)


def layers(batch: str = "n") -> onnx.ModelProto:
    return network(
        f"""g (float[{batch}, 256] x) => (float[{batch}, 128] y) {{
          a = MatMul(x, u)  t = Tanh(a)  y = MatMul(t, v) }}""",
        u=noise(256, 256, size=0.05),
        v=noise(256, 128),
    )


def worst_sqnr(original: onnx.ModelProto, changed: onnx.ModelProto, feeds: dict) -> float:
    (exact,) = run_onnxruntime(original, feeds)
    return min(sqnr(exact, run_onnxruntime(changed, feeds, fused)[0]) for fused in (False, True))


def compressed(graft: Command, model: onnx.ModelProto, x: np.ndarray, *options: object) -> tuple[float, dict]:
    np.save(graft.folder / "x.npy", x)
    report = graft.json("compress", graft.model(model), "-o", "m.graft", "--data", "x.npy", *options)
    graft("export", "m.graft", "-o", "back.onnx")
    return worst_sqnr(model, onnx.load(graft.folder / "back.onnx"), FRESH), report


@pytest.mark.parametrize("count", [1, 4, 8, 20, 100])
def test_compression_meets_its_bound_on_fresh_data(graft: Command, count: int) -> None:
    fresh, report = compressed(graft, layers(), noise(count, 256), "--min-sqnr", 30)
    assert fresh > 30
    assert (report["held_out_sqnr"] is not None) == (count >= 8)


def test_copies_of_a_sample_count_as_one(graft: Command) -> None:
    assert compressed(graft, layers(), np.tile(noise(4, 256), (16, 1)), "--min-sqnr", 30)[0] > 30


@pytest.mark.parametrize("count", [4, 20])
def test_the_figure_of_a_ratio_is_that_of_fresh_data(graft: Command, count: int) -> None:
    fresh, report = compressed(graft, layers(), noise(count, 256), "--ratio", 6)
    assert report["check"]["worst_sqnr"] == pytest.approx(fresh, abs=1)


def test_rows_along_an_unnamed_axis_are_samples(graft: Command) -> None:
    fresh, report = compressed(graft, layers("?"), noise(40, 256), "--min-sqnr", 30)
    assert fresh > 30 and report["held_out_sqnr"] >= 30
    assert quantize(graft, layers("?"), {"x": noise(40, 256)}).report["held_out"]


def test_a_stream_is_judged_on_runs_that_were_not_fitted(graft: Command) -> None:
    model = network(
        """g (float[1, 256] x, float[1, 256] state) => (float[1, 128] y, float[1, 256] next) {
          kept = Mul(state, decay)  next = Add(kept, x)  y = MatMul(next, w) }""",
        decay=np.float32(0.2),
        w=noise(256, 128),
    )
    np.savez(graft.folder / "x.npz", x=noise(24, 1, 256))
    options = ("--data", "x.npz", "--carry", "next:state", "--min-sqnr", 30)
    graft("compress", graft.model(model), "-o", "m.graft", *options)
    graft("export", "m.graft", "-o", "back.onnx")
    runs = [{"x": x[None], "state": np.zeros((1, 256), np.float32)} for x in FRESH["x"][:20]]
    exact, found = (
        np.array([run_onnxruntime(m, r)[0] for r in runs]) for m in (model, graft.folder / "back.onnx")
    )
    assert sqnr(exact, found) > 30


@pytest.mark.parametrize("count", [1, 4, 8, 20])
def test_blocks_meet_their_bound_on_fresh_data(graft: Command, count: int) -> None:
    q = quantize(graft, layers(), {"x": noise(count, 256)}, *BLOCKS, "--min-sqnr", 25)
    fresh = worst_sqnr(q.original, q.model, FRESH)
    assert fresh > 25
    assert q.report["held_out"] == (count >= 8)


@pytest.mark.parametrize("count", [2, 4, 8, 16])
def test_ranges_from_few_samples_meet_their_bound_on_fresh_data(graft: Command, count: int) -> None:
    for seed in range(5, 15):
        q = quantize(graft, dense(w=noise(32, 16)), {"x": noise(count, 32, seed=seed)}, "--min-sqnr", 30)
        assert q.sqnr({"x": noise(500, 32)}) > 30


@pytest.mark.parametrize("mode", [("--mode", "weights"), ("--mode", "weights", "--block", 32)])
def test_the_check_sees_the_rounding_that_onnx_runtime_adds(graft: Command, mode: tuple) -> None:
    """The weights ignore an input that is so large that its neighbours round to nothing."""
    w, x = noise(32, 16), noise(400, 32)
    w[0], x[:, 0] = 0, 100
    q = quantize(graft, dense(w=w), {"x": x}, *mode, "--min-sqnr", 0)
    assert q.report["check"]["worst_sqnr"] > 40
    assert q.report["fused_sqnr"] == pytest.approx(worst_sqnr(q.original, q.model, {"x": x}), abs=0.5)
    arguments = ("quantize", "m.onnx", "-o", "no.onnx", "--data", "data.npz", "--quiet", *mode)
    assert "20 dB" in graft.error(*arguments, "--min-sqnr", 20)
    assert "ONNX Runtime" in graft.json(*arguments)["check"]["warnings"][0]


def test_one_sample_cannot_both_calibrate_and_judge(graft: Command) -> None:
    q = quantize(graft, dense(w=noise(32, 16)), {"x": noise(1, 32)})
    assert q.report["check"]["status"] == "not checked"
    message = graft.error("quantize", "m.onnx", "-o", "no.onnx", "--data", "data.npz", "--min-sqnr", 30)
    assert "different samples" in message


def test_a_default_goal_out_of_reach_gives_the_best_model(graft: Command) -> None:
    """The output is the small difference between two large products."""
    w = noise(32, 16)
    model = network(
        "g (float[n, 32] x) => (float[n, 16] y) { a = MatMul(x, w)  e = MatMul(x, exact)  y = Sub(a, e) }",
        w=w,
        exact=w + noise(32, 16, size=0.04, seed=1),
    )
    q = quantize(graft, model, ROWS, "--exclude", "exact")
    unsearched = quantize(graft, model, ROWS, "--exclude", "exact", "--min-sqnr", 0)
    assert unsearched.report["check"]["worst_sqnr"] <= q.report["check"]["worst_sqnr"] < 20
    assert q.report["check"]["warnings"] and 3 < q.sqnr(ROWS) < 20


@pytest.mark.parametrize("mode", ["static", "dynamic", "weights", "weights --bits 4 --block 32"])
def test_zero_is_no_bound_also_for_labels(graft: Command, mode: str) -> None:
    text = "g (float[n, 32] x) => (int64[n] y) { s = MatMul(x, w)  y = ArgMax <axis = 1, keepdims = 0> (s) }"
    q = quantize(graft, network(text, w=noise(32, 16)), ROWS, "--mode", *mode.split(), "--min-sqnr", 0)
    assert np.mean(run_onnxruntime(q.model, ROWS, True)[0] == run_onnxruntime(q.original, ROWS)[0]) > 0.8
    graft("compress", "m.onnx", "-o", "m.graft", "--data", "data.npz", "--min-sqnr", 0)


def test_zero_is_no_search(graft: Command) -> None:
    assert (
        quantize(graft, fragile_network(), ROWS, "--min-sqnr", 0).report["activations"]["left_in_float"] == []
    )
    graft("quantize", "m.onnx", "-o", "q.onnx", "--min-sqnr", 0, "--no-check")
    graft("compress", "m.onnx", "-o", "zero.graft", "--min-sqnr", 0)
    graft("compress", "m.onnx", "-o", "default.graft")
    assert (graft.folder / "zero.graft").read_bytes() == (graft.folder / "default.graft").read_bytes()


def test_a_bound_goes_with_any_goal(graft: Command) -> None:
    assert compressed(graft, layers(), noise(20, 256), "--ratio", 100, "--min-sqnr", 0)[0] < 3
    arguments = ("compress", "m.onnx", "-o", "no.graft", "--data", "x.npy", "--quiet", "--error", 0.1)
    assert "under 30 dB" in graft.error(*arguments, "--min-sqnr", 30)
    assert not (graft.folder / "no.graft").exists()
