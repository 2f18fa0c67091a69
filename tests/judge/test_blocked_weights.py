"""`graft quantize --block`, and the kernels that read codes, judged by ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from command import Command
from judges import run_onnxruntime, standard_opset
from test_compress import fresh_sqnr, images, network, one_layer
from test_quantize import Arrays, model_of, normal, sqnr

BLOCKS = ("--mode", "weights", "--bits", 4, "--block", 32)


def quantized(graft: Command, model: onnx.ModelProto, *options: object) -> tuple[onnx.ModelProto, dict]:
    report = graft.json("quantize", graft.model(model), "-o", "q.onnx", *options)
    onnx.checker.check_model(graft.folder / "q.onnx", full_check=True)
    return onnx.load(graft.folder / "q.onnx"), {t["name"]: t for t in report["tensors"]}


def assert_runs_on_codes(graft: Command, model: onnx.ModelProto, feeds: Arrays) -> None:
    np.savez(graft.folder / "in.npz", **feeds)
    (expected,) = run_onnxruntime(model, feeds)
    # On defaults, a 4-bit file's activations are rounded to 8 bits, which leaves normal ones 45 dB.
    for options, least in [(["--exact"], 110), ([], 43 if model.metadata_props else 110)]:
        alone, shared = (graft.outputs("q.onnx", "in.npz", "--threads", n, *options)["y"] for n in (1, 3))
        assert sqnr(expected, alone) > least
        np.testing.assert_array_equal(alone, shared)
        graft("compile", "q.onnx", "-o", "q.graft", "--no-check", *options)
        assert "DequantizeLinear" not in graft("inspect", "q.graft", "--graph").stdout


def test_searched_scales_beat_those_that_cover_each_block(graft: Command) -> None:
    weight = normal(128, 96)
    model, tensors = quantized(graft, one_layer(weight), *BLOCKS)
    assert standard_opset(model) == 21
    assert {t.data_type for t in model.graph.initializer} == {onnx.TensorProto.INT4, onnx.TensorProto.FLOAT16}
    assert tensors["w"]["bytes_after"] == weight.size * (32 * 4 + 16 + 4) // 32 // 8

    blocks = weight.reshape(4, 32, 96)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
    plain = sqnr(blocks, np.clip(np.rint(blocks / scales), -8, 7) * scales)
    rows = np.concatenate([run_onnxruntime(model, {"x": x[None]})[0] for x in np.eye(128, dtype=np.float32)])
    assert sqnr(weight, rows) == pytest.approx(tensors["w"]["sqnr"], abs=0.01)
    assert sqnr(weight, rows) > plain + 0.3


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "options"),
    [
        (1, 1100, 301, "--bits 4 --block 32"),
        (2, 77, 19, "--bits 4 --block 24"),
        (3, 64, 64, "--bits 8 --block 16"),
        (4, 45, 130, "--bits 3 --block 128"),
        (5, 1031, 70, "--bits 4 --block 40"),
        (300, 530, 33, "--bits 8 --block 32"),
        (1, 203, 77, "--bits 8"),
        (9, 600, 100, "--bits 8"),
    ],
)
def test_products_read_the_codes(
    graft: Command, rows: int, depth: int, columns: int, options: str, transposed: int
) -> None:
    text = f"""g (float[{rows}, {depth}] x, float[{rows}, {columns}] r) => (float[{rows}, {columns}] y) {{
      p = Gemm<transB = {transposed}>(x, w, b)  s = Add(p, r)  y = Gelu(s) }}"""
    weight = normal(depth, columns) / 20
    original = model_of(
        text, {"w": np.ascontiguousarray(weight.T) if transposed else weight, "b": normal(columns)}, 20
    )
    model, _ = quantized(graft, original, "--no-check", *options.split())
    feeds = {"x": normal(rows, depth), "r": normal(rows, columns, seed=1)}
    assert_runs_on_codes(graft, model, feeds)
    assert sqnr(run_onnxruntime(original, feeds)[0], run_onnxruntime(model, feeds, optimize=True)[0]) > 13


def test_a_tied_embedding_has_one_set_of_codes(graft: Command) -> None:
    table = normal(101, 75)
    text = "g (int64[2, 3] ids) => (float[2, 3, 101] y) { e = Gather(table, ids)  y = MatMul(e, head) }"
    original = model_of(text, {"table": table, "head": np.ascontiguousarray(table.T)})
    model, tensors = quantized(graft, original, *BLOCKS)
    assert (tensors["table"]["axis"], tensors["head"]["outcome"]) == (1, "tied")
    feeds = {"ids": np.array([[0, 100, -1], [7, 8, 7]])}
    assert_runs_on_codes(graft, model, feeds)
    assert sqnr(run_onnxruntime(original, feeds)[0], run_onnxruntime(model, feeds, optimize=True)[0]) > 17

    np.save(graft.folder / "bad.npy", feeds["ids"] + 1)
    assert "index 101 is out of range" in graft.error("run", "q.onnx", "--data", "bad.npy", "-o", "out.npz")


@pytest.mark.parametrize("bits", [4, 8])
def test_both_runtimes_keep_a_tied_embedding_in_codes(graft: Command, bits: int) -> None:
    table = normal(12001, 96)
    text = """g (int64[n] ids) => (float[n, 12001] y) {
      e = Gather(table, ids)  t = Tanh(e)  y = MatMul(t, head) }"""
    original = model_of(text, {"table": table, "head": np.ascontiguousarray(table.T)})
    model, _ = quantized(graft, original, "--mode", "weights", "--bits", bits, "--block", 32)
    assert model.ByteSize() < 12001 * (96 * bits / 8 + 3 * 4) + 2000
    assert_runs_on_codes(graft, model, {"ids": np.array([0, 3000, -2, 7])})
    steps = graft.json("bench", "q.graft", "--data", "in.npz", "--runs", 1)["kernels"]
    assert {step["kernel"] for step in steps} > {
        "gather_codes",
        "rounded_matmul" if bits == 4 else "weight_only_matmul",
    } and len(steps) == 3
    assert "Transpose" not in graft("inspect", "q.graft").stdout

    operators = operators_when_fused(graft, model)
    assert "MatMulNBits" in operators
    assert "MatMul" not in operators


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_rows_of_blocks_are_looked_up_in_a_branch_and_transposed(graft: Command, kind: type) -> None:
    table, name = normal(50, 70).astype(kind), "float" if kind == np.float32 else "float16"
    text = f"""g (int64[2, 3] ids, bool first) => ({name}[70, 3, 2] y) {{
      e = If(first) <then_branch = t () => ({name}[2, 3, 70] p) {{ p = Gather(table, ids) }},
                     else_branch = f () => ({name}[2, 3, 70] q) {{ j = Neg(ids)  q = Gather(table, j) }}>
      y = Transpose(e) }}"""
    model, _ = quantized(graft, model_of(text, {"table": table}), *BLOCKS)
    ids = np.array([[0, 49, 3], [7, 8, 7]])
    for first in (True, False):
        feeds = {"ids": ids, "first": np.array(first)}
        (found,) = run_onnxruntime(model, feeds, optimize=True)
        assert 19 < sqnr(table[ids if first else -ids].T, found) < 25
        np.savez(graft.folder / "in.npz", **feeds)
        np.testing.assert_array_equal(graft.outputs("q.onnx", "in.npz")["y"], found)


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_blocks_of_zeros_and_of_extremes_stay_finite(graft: Command, kind: type) -> None:
    weight = normal(64, 40).astype(kind)
    weight[:32, 0], weight[0, 1], weight[:, 2] = 0, np.finfo(kind).max, np.finfo(kind).smallest_subnormal
    model, _ = quantized(graft, one_layer(weight), *BLOCKS, "--no-check")
    (first_row,) = run_onnxruntime(model, {"x": np.eye(1, 64, dtype=kind)})[0]
    assert np.isfinite(first_row).all()
    assert (first_row[0], first_row[1]) == (0, pytest.approx(weight[0, 1], rel=0.2))


@pytest.mark.parametrize("dead", [False, True])
def test_errors_are_fed_back(graft: Command, dead: bool) -> None:
    weight = normal(200, 64)
    x = normal(900, 12) @ normal(12, 200) + 0.05 * normal(900, 200)
    seen = x[:800].copy()
    seen[:, :20] *= not dead
    np.save(graft.folder / "x.npy", seen[:, None])
    gains = []
    for data in ((), ("--data", "x.npy")):
        model, tensors = quantized(graft, one_layer(weight), *BLOCKS, *data)
        found = np.concatenate([run_onnxruntime(model, {"x": row[None]})[0] for row in x[800:840]])
        gains.append(sqnr(x[800:840] @ weight, found))
        assert tensors["w"]["sqnr"] > 15
    assert gains[1] > gains[0] + (2 if dead else 6)


def test_a_minimum_sqnr_widens_only_what_needs_it(graft: Command) -> None:
    np.save(graft.folder / "x.npy", images(200, seed=1))
    options = (*BLOCKS, "--data", "x.npy", "--min-sqnr")
    model, tensors = quantized(graft, network(), *options, 35)
    assert [(tensors[name]["bits"], "block" in tensors[name]) for name in ("loud", "quiet", "c")] == [
        (8, True),
        (4, True),
        (8, False),
    ]
    assert fresh_sqnr(model) > 35
    assert quantized(graft, network(), *options, 10)[1]["loud"]["bits"] == 4
    assert "under 90 dB" in graft.error("quantize", "m.onnx", "-o", "none.onnx", "--quiet", *options, 90)


@pytest.mark.parametrize("block", [2, 16, 24, 32, 64, 128, 256, 384])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_onnx_runtime_fuses_each_block_as_the_check_says(graft: Command, bits: int, block: int) -> None:
    for depth, columns, rows, layer in [(17, 33, 1, "MatMul"), (600, 5, 7, "Gemm"), (512, 64, 3, "MatMul")]:
        text = f"g (float[{rows}, {depth}] x) => (float[{rows}, {columns}] y) {{ y = {layer}(x, w) }}"
        original, feeds = model_of(text, {"w": normal(depth, columns)}), {"x": normal(rows, depth, seed=1)}
        np.savez(graft.folder / "in.npz", **feeds)
        options = ("--mode", "weights", "--bits", bits, "--block", block, "--data", "in.npz", "--min-sqnr", 0)
        report = graft.json("quantize", graft.model(original), "-o", "q.onnx", *options)
        (exact,), (fused,) = (
            run_onnxruntime(original, feeds),
            run_onnxruntime(graft.folder / "q.onnx", feeds, True),
        )
        assert sqnr(exact, fused) == pytest.approx(
            report["fused_sqnr"] or report["check"]["worst_sqnr"], abs=0.1
        )


@pytest.mark.parametrize("block", [512, 1024, 65536])
def test_blocks_that_a_peer_gets_wrong_are_refused(graft: Command, block: int) -> None:
    assert "256 or fewer" in graft.error("quantize", graft.model(network()), "-o", "q.onnx", "--block", block)
    assert not (graft.folder / "q.onnx").exists()


@pytest.mark.parametrize("options", ["--block 0", "--block 32 --mode dynamic", "--block 32 --scales minmax"])
def test_wrong_usage(graft: Command, options: str) -> None:
    graft("quantize", graft.model(network()), "-o", "q.onnx", *options.split(), status=2)


def test_named_weights_keep_their_bits_through_a_search(graft: Command) -> None:
    np.save(graft.folder / "x.npy", images(200, seed=1))
    options = (*BLOCKS, "--bits-for", "quiet=2", "--data", "x.npy", "--ratio", 1)
    tensors = quantized(graft, network(), *options)[1]
    assert (tensors["loud"]["bits"], tensors["quiet"]["bits"]) == (8, 2)
    arguments = ("quantize", "m.onnx", "-o", "none.onnx", *BLOCKS, "--bits-for")
    assert "matches no weight" in graft.error(*arguments, "nothing=8")
    assert "GLOB=N" in graft.error(*arguments, "loud=9", status=2)


def test_a_ratio_spends_its_bytes_where_they_matter(graft: Command) -> None:
    np.save(graft.folder / "x.npy", images(200, seed=1))
    options = (*BLOCKS, "--data", "x.npy")

    def stored(model: onnx.ModelProto) -> int:
        return sum(len(t.raw_data) for t in model.graph.initializer)

    narrow = quantized(graft, network(), *options)[0]
    one_wide = quantized(graft, network(), *options, "--bits-for", "loud=8")[0]
    ratio = 0.995 * stored(network()) / stored(one_wide)
    model, tensors = quantized(graft, network(), *options, "--ratio", ratio)
    assert (tensors["loud"]["bits"], tensors["quiet"]["bits"]) == (8, 4)
    assert stored(network()) / stored(model) >= ratio
    assert fresh_sqnr(model) > fresh_sqnr(narrow) + 3
    arguments = ("quantize", "m.onnx", "-o", "none.onnx", "--ratio", 20)
    assert "the nearest that can is" in graft.error(*arguments, *BLOCKS)
    assert "needs --mode weights" in graft.error(*arguments, "--mode", "dynamic", status=2)
    assert quantized(graft, network(), "--data", "x.npy", "--ratio", ratio)[0] == model


def operators_when_fused(graft: Command, model: onnx.ModelProto) -> set[str]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(graft.folder / "fused.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {node.op_type for node in onnx.load(graft.folder / "fused.onnx").graph.node}


def test_a_transposed_gemm_gets_the_peers_kernel(graft: Command) -> None:
    text = "g (float[n, 128] x) => (float[n, 48] y) { y = Gemm<transB = 1>(x, w, b) }"
    model, _ = quantized(graft, model_of(text, {"w": normal(48, 128), "b": normal(48)}), *BLOCKS)
    assert "MatMulNBits" in operators_when_fused(graft, model)


def test_a_small_weight_that_makes_most_of_the_noise_gets_8_bits_unasked(graft: Command) -> None:
    text = """g (float[1, 256] x) => (float[1, 32] y) {
      h = MatMul(x, large)  r = Relu(h)  a = MatMul(r, quiet)  b = MatMul(x, loud)  y = Add(a, b) }"""
    weights = {"large": normal(256, 512) / 16, "quiet": normal(512, 32) / 100, "loud": normal(256, 32)}
    np.save(graft.folder / "x.npy", normal(64, 256))
    tensors = quantized(graft, model_of(text, weights), *BLOCKS, "--data", "x.npy")[1]
    assert (tensors["large"]["bits"], tensors["loud"]["bits"]) == (4, 8)


def test_errors_are_steered_to_where_the_outputs_do_not_feel_them(graft: Command) -> None:
    """The inputs are uncorrelated, so only feedback along the outputs can gain."""
    text = "g (float[16, 64] x) => (float[16, 8] y) { h = MatMul(x, w)  t = Tanh(h)  y = MatMul(t, narrow) }"
    original = model_of(text, {"w": normal(64, 96) / 40, "narrow": normal(96, 8)})
    np.save(graft.folder / "x.npy", normal(200, 16, 64))
    feeds = {"x": normal(16, 64, seed=1)}
    plain, steered = (
        sqnr(run_onnxruntime(original, feeds)[0], run_onnxruntime(model, feeds)[0])
        for data in ((), ("--data", "x.npy"))
        for model, _ in [quantized(graft, original, *BLOCKS, "--exclude", "narrow", *data)]
    )
    assert steered > plain + 3
