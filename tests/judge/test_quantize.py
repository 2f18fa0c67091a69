"""`graft quantize --mode weights`, judged by ONNX's checker and by ONNX Runtime."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import parse, run_onnxruntime, standard_opset
from onnx import numpy_helper

Arrays = dict[str, np.ndarray]


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def uneven(*shape: int, axis: int, seed: int = 0) -> np.ndarray:
    """Channels along `axis` differ a hundredfold in size, so that scales on another axis would show."""
    sizes = np.geomspace(0.003, 0.3, shape[axis], dtype=np.float32)
    return normal(*shape, seed=seed) * sizes.reshape([-1 if i == axis else 1 for i in range(len(shape))])


def model_of(graph: str, weights: Arrays, opset: int = 17, imports: str = "") -> onnx.ModelProto:
    model = parse(opset, graph, imports=imports)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def graphs_in(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    bodies = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return [graph, *(inner for body in bodies for inner in graphs_in(body))]


def large_tensors(model: onnx.ModelProto) -> list[np.ndarray]:
    stored = (numpy_helper.to_array(t) for graph in graphs_in(model.graph) for t in graph.initializer)
    return [array for array in stored if array.size >= 256]


def sqnr(reference: np.ndarray, found: np.ndarray) -> float:
    assert (found.dtype, found.shape) == (reference.dtype, reference.shape)
    signal = reference.astype(np.float64)
    return float(10 * np.log10(np.sum(signal**2) / max(np.sum((signal - found) ** 2), 1e-300)))


def assert_close(original: onnx.ModelProto, quantized: onnx.ModelProto, feeds: Arrays) -> None:
    """Rounding costs about 42 dB a layer. With its optimizer on, ONNX Runtime rounds activations too."""
    expected = run_onnxruntime(original, feeds)
    for optimize in (False, True):
        for wanted, found in zip(expected, run_onnxruntime(quantized, feeds, optimize), strict=True):
            assert sqnr(wanted, found) > 32


@dataclass
class Quantizer:
    graft: Path
    source: Path
    target: Path

    def attempt(self, model: onnx.ModelProto, *options: str | Path) -> subprocess.CompletedProcess[str]:
        onnx.save(model, self.source)
        command = [self.graft, "quantize", self.source, "-o", self.target, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def __call__(self, model: onnx.ModelProto, *options: str | Path) -> tuple[onnx.ModelProto, dict]:
        """The checked result, and the report on each tensor by name."""
        done = self.attempt(model, "--json", *options)
        assert done.returncode == 0, done.stderr
        onnx.checker.check_model(self.target, full_check=True)
        return onnx.load(self.target), {t["name"]: t for t in json.loads(done.stdout)["tensors"]}

    def refusal(self, model: onnx.ModelProto, *options: str | Path, status: int = 1) -> str:
        done = self.attempt(model, *options)
        assert done.returncode == status, done.stderr
        assert not self.target.exists()
        return done.stderr


@pytest.fixture
def quantize(program: Callable[[str], Path], tmp_path: Path) -> Quantizer:
    return Quantizer(program("graft"), tmp_path / "in.onnx", tmp_path / "out.onnx")


def linear(weight: np.ndarray, opset: int = 17) -> onnx.ModelProto:
    kind = "float16" if weight.dtype == np.float16 else "float"
    graph = f"g ({kind}[n, 32] x) => ({kind}[n, 24] y) {{ [layer] y = MatMul(x, w) }}"
    return model_of(graph, {"w": weight}, opset)


# The node, the shapes of x and w, the rank of y, and the axis of w's output channels.
LAYERS = [
    ("y = Conv(x, w)", (1, 6, 7, 7), (10, 6, 3, 3), 4, 0),
    ("y = Conv<group = 32>(x, w)", (1, 32, 7, 7), (32, 1, 3, 3), 4, 0),
    ("y = ConvTranspose<group = 2, strides = [2]>(x, w)", (1, 12, 9), (12, 5, 8), 3, 1),
    ("y = MatMul(x, w)", (2, 5, 32), (32, 32), 3, 1),
    ("y = MatMul(x, w)", (3, 5, 16), (3, 16, 12), 3, 2),
    ("y = MatMul(x, w)", (40, 300), (300,), 1, None),
    ("y = MatMul(w, x)", (2, 32, 5), (32, 32), 3, 0),
    ("y = Gemm(x, w, b)", (5, 32), (32, 32), 2, 1),
    ("y = Gemm<alpha = 0.5, beta = 3.0>(x, w, b)", (5, 32), (32, 32), 2, 1),
    ("y = Gemm<transB = 1, alpha = -2.0>(x, w, b)", (5, 32), (32, 32), 2, 0),
    ("y = Gemm(w, x)", (32, 5), (32, 32), 2, 0),
    ("y = Gemm<transA = 1>(w, x)", (32, 5), (32, 32), 2, 1),
]


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(("node", "x", "w", "rank", "axis"), LAYERS)
def test_layers(
    quantize: Quantizer, node: str, x: tuple, w: tuple, rank: int, axis: int | None, opset: int
) -> None:
    weight = normal(*w, seed=1) if axis is None else uneven(*w, axis=axis)
    graph = f"g (float{list(x)} x) => (float[{','.join('?' * rank)}] y) {{ {node} }}"
    original = model_of(graph, {"w": weight, "b": normal(32)}, opset)
    quantized, tensors = quantize(original, "--scales", "minmax")
    assert tensors["w"]["axis"] == axis
    assert standard_opset(quantized) == max(opset, 13)
    assert_close(original, quantized, {"x": normal(*x)})

    within = tuple(i for i in range(len(w)) if i != axis)
    scales = (np.abs(weight).max(within, keepdims=True).astype(np.float64) / 127).astype(np.float32)
    (codes,) = large_tensors(quantized)
    np.testing.assert_array_equal(codes, np.rint(weight / scales).astype(np.int8), strict=True)
    assert tensors["w"]["sqnr"] == pytest.approx(sqnr(weight, codes * scales), abs=0.01)


@pytest.mark.parametrize(("layer", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_recurrent_layers(quantize: Quantizer, layer: str, gates: int) -> None:
    graph = f"""g (float[5, 2, 20] x) => (float[2, 2, 16] y) {{
        all, y = {layer}<hidden_size = 16, direction = "bidirectional">(x, w, r) }}"""
    weights = {"w": uneven(2, gates * 16, 20, axis=1), "r": uneven(2, gates * 16, 16, axis=1)}
    original = model_of(graph, weights)
    quantized, tensors = quantize(original)
    assert (tensors["w"]["axis"], tensors["r"]["axis"]) == (1, 1)
    assert [t.dtype for t in large_tensors(quantized)] == [np.int8] * 2
    assert_close(original, quantized, {"x": normal(5, 2, 20)})


@pytest.mark.parametrize("ids", [np.array([[0, 49, -1], [7, 7, 30]]), np.array(3)])
def test_an_embedding_decodes_only_the_rows_that_it_reads(quantize: Quantizer, ids: np.ndarray) -> None:
    shape = str(list(ids.shape)) if ids.ndim else ""
    graph = f"g (int64{shape} ids) => (float{[*ids.shape, 24]} y) {{ y = Gather(table, ids) }}"
    original = model_of(graph, {"table": uneven(50, 24, axis=0)})
    quantized, _ = quantize(original)
    assert [n.op_type for n in quantized.graph.node if "table_codes" in n.input] == ["Gather"]
    assert_close(original, quantized, {"ids": ids})


@pytest.mark.parametrize(
    "head",
    [
        "t = Transpose(table) y = MatMul(h, t)",
        "f = Flatten<axis = 2>(h) z = Gemm<transB = 1>(f, table) y = Reshape(z, shape)",
        "y = MatMul(h, transposed_copy)",
        "t = Transpose(same_copy) y = MatMul(h, t)",
    ],
)
def test_a_tied_embedding_keeps_one_set_of_codes(quantize: Quantizer, head: str) -> None:
    table = uneven(250, 64, axis=0)
    graph = f"g (int64[2, 3] ids) => (float[2, 3, 250] y) {{ h = Gather(table, ids) {head} }}"
    copies = {"transposed_copy": table.T, "same_copy": table, "shape": np.array([2, 3, 250])}
    original = model_of(graph, {"table": table, **copies})
    quantized, _ = quantize(original)
    assert [t.dtype for t in large_tensors(quantized)] == [np.int8]
    assert_close(original, quantized, {"ids": np.array([[1, 200, 249], [0, 100, 230]])})


@pytest.mark.parametrize("head", ["t = Transpose(table) p = MatMul(h, t)", "p = MatMul(h, transposed_copy)"])
def test_a_tied_embedding_in_a_branch(quantize: Quantizer, head: str) -> None:
    graph = f"""g (int64[3] ids, bool c) => (float[?, ?, ?] y) {{
        y = If(c) <then_branch = a () => (float[1, 3, 40] p) {{
                     e = Gather(table, ids) h = Unsqueeze(e, first) {head} }},
                   else_branch = b () => (float[1, 3, 32] q) {{
                     f = Gather(table, ids) q = Unsqueeze(f, first) }}> }}"""
    table = normal(40, 32)
    original = model_of(graph, {"table": table, "transposed_copy": table.T, "first": np.array([0])})
    quantized, _ = quantize(original)
    assert [t.dtype for t in large_tensors(quantized)] == [np.int8]
    for taken in (True, False):
        assert_close(original, quantized, {"ids": np.array([1, 39, 0]), "c": np.array(taken)})


def test_a_nearly_transposed_copy_is_not_tied(quantize: Quantizer) -> None:
    table = normal(70, 24)
    head = table.T.copy()
    head[-1, -1] += 1
    graph = "g (int64[3] ids) => (float[3, 70] y) { h = Gather(table, ids) y = MatMul(h, head) }"
    quantized, _ = quantize(model_of(graph, {"table": table, "head": head}))
    assert len(large_tensors(quantized)) == 2


def test_readers_that_disagree_share_the_codes(quantize: Quantizer) -> None:
    graph = """g (float[32, 32] x, int64[4] ids) => (float[32, 32] a, float[32, 32] b, float[4, 32] c,
                                                     float[32, 32] d) {
        a = MatMul(x, w) b = MatMul(w, x) c = Gather(w, ids) d = Sub(x, w) }"""
    original = model_of(graph, {"w": normal(32, 32, seed=1)})
    quantized, _ = quantize(original)
    assert [t.dtype for t in large_tensors(quantized)] == [np.int8]
    assert_close(original, quantized, {"x": normal(32, 32), "ids": np.array([3, 1, 4, 1])})


def test_subgraphs_with_own_and_captured_weights(quantize: Quantizer) -> None:
    graph = """g (float[4, 32] x, bool c, int64[4] ids) => (float[4, 32] y) {
        count = Constant<value = int64 {2}>()
        y = If(c) <
          then_branch = a () => (float[4, 32] p) { m = MatMul(x, outer) p = MatMul(m, own) },
          else_branch = b () => (float[4, 32] q) {
            q = Loop(count, "", x) <body = l (int64 i, bool go, float[4, 32] h) => (bool on, float[4, 32] k) {
              on = Identity(go) e = Gather(table, ids) s = Add(h, e) k = MatMul(s, outer) }> }> }"""
    original = model_of(graph, {"outer": normal(32, 32, seed=1), "table": normal(20, 32)})
    graphs_in(original.graph)[1].initializer.append(numpy_helper.from_array(normal(32, 32, seed=2), "own"))
    quantized, _ = quantize(original)
    assert [t.dtype for t in large_tensors(quantized)] == [np.int8] * 3
    (loop,) = (graph for graph in graphs_in(quantized.graph) if graph.name == "l")
    assert not any("outer_codes" in node.input for node in loop.node)
    for taken in (True, False):
        assert_close(original, quantized, {"x": normal(4, 32), "c": np.array(taken), "ids": np.arange(4)})


def test_a_weight_that_is_passed_to_a_function(quantize: Quantizer) -> None:
    graph = """g (float[4, 32] x) => (float[4, 24] y) { y = local.Linear(x, w) }
        <domain: "local", opset_import: ["": 17]> Linear (a, b) => (c) { c = MatMul(a, b) }"""
    original = model_of(graph, {"w": normal(32, 24)}, imports=', "local": 1')
    quantized, tensors = quantize(original)
    assert tensors["w"]["outcome"] == "quantized"
    assert_close(original, quantized, {"x": normal(4, 32)})


def test_a_position_table_is_a_weight_and_a_mask_is_not(quantize: Quantizer) -> None:
    graph = """g (float[2, 20, 20] x) => (float[2, 20, 20] y) {
        s = Add(positions, x) n = LayerNormalization(s, gain) m = Add(n, mask) y = Softmax(m) }"""
    mask = np.triu(np.full((20, 20), -np.inf, np.float32), 1)
    original = model_of(graph, {"positions": normal(1, 20, 20), "gain": normal(20), "mask": mask})
    quantized, tensors = quantize(original)
    assert (tensors["positions"]["axis"], tensors["mask"]["outcome"]) == (1, "not read as a weight")
    assert_close(original, quantized, {"x": normal(2, 20, 20)})


def test_float16(quantize: Quantizer) -> None:
    original = linear(uneven(32, 24, axis=1).astype(np.float16))
    quantized, _ = quantize(original)
    assert standard_opset(quantized) == 19
    assert_close(original, quantized, {"x": normal(4, 32).astype(np.float16)})


def test_fewer_bits(quantize: Quantizer) -> None:
    model = linear(normal(32, 24))
    _, covering = quantize(model, "--bits", "4", "--scales", "minmax")
    quantized, searched = quantize(model, "--bits", "4")
    assert np.abs(large_tensors(quantized)[0]).max() == 7
    assert searched["w"]["sqnr"] > covering["w"]["sqnr"]
    assert "each code still takes 8" in quantize.attempt(model, "--bits", "4").stdout


@pytest.mark.parametrize("glob", ["k*", "second"])
def test_an_excluded_weight_survives_the_merging_of_its_siblings(quantize: Quantizer, glob: str) -> None:
    graph = """g (float[2, 4, 32] x) => (float[2, 4, 24] y) {
        a = MatMul(x, query) [second] b = MatMul(x, key) c = MatMul(x, value) y = Max(a, b, c) }"""
    weights = {name: normal(32, 24, seed=i) for i, name in enumerate(["query", "key", "value"])}
    original = model_of(graph, weights)
    quantized, tensors = quantize(original, "--exclude", glob)
    (kept,) = (t for t in large_tensors(quantized) if t.dtype == np.float32)
    np.testing.assert_array_equal(kept, weights["key"])
    assert tensors["key"]["outcome"] == "excluded"
    assert [i.name for i in quantized.graph.input] == ["x"]
    assert_close(original, quantized, {"x": normal(2, 4, 32)})


def test_the_same_bytes_at_any_thread_count_and_over_the_input(quantize: Quantizer) -> None:
    graph = "g (float[1, 1100] x) => (float[1, 1000] y) { y = MatMul(x, w) }"
    model = model_of(graph, {"w": normal(1100, 1000)})
    quantize(model, "--threads", "1")
    Quantizer(quantize.graft, quantize.source, quantize.source)(model, "--threads", "3")
    assert quantize.source.read_bytes() == quantize.target.read_bytes()
    assert model.ByteSize() / quantize.target.stat().st_size > 3.9


@pytest.mark.parametrize("poison", [np.nan, -np.inf])
def test_weights_that_are_not_finite(quantize: Quantizer, poison: float) -> None:
    weight = normal(32, 24)
    weight[31, 23] = poison
    assert "MatMul 'layer': its weight 'w' has NaN or infinite" in quantize.refusal(linear(weight))
    assert quantize(linear(weight), "--exclude", "w")[1]["w"]["outcome"] == "excluded"


def test_an_opset_that_cannot_be_raised(quantize: Quantizer) -> None:
    graph = "g (float[4, 32] x) => (float[4, 24] y) { h = MatMul(x, w) [odd] y = Mystery(h) }"
    message = quantize.refusal(model_of(graph, {"w": normal(32, 24)}, opset=11))
    assert "Mystery 'odd'" in message
    assert "need opset 13" in message


def test_bounds_and_usage(quantize: Quantizer, tmp_path: Path) -> None:
    model = linear(normal(32, 24))
    data = tmp_path / "x.npy"
    np.save(data, normal(8, 32))
    assert "--data" in quantize.refusal(model, "--min-sqnr", "20", status=2)
    assert "--bits" in quantize.refusal(model, "--bits", "1", status=2)
    assert "'nothing*' matches no" in quantize.refusal(model, "--exclude", "nothing*")
    measured = ["--mode", "weights", "--data", data]
    assert "reaches 60 dB" in quantize.refusal(model, *measured, "--min-sqnr", "60")
    quantize(model, *measured, "--min-sqnr", "35")
    assert "under 20 dB" in quantize.attempt(model, *measured, "--bits", "2", "--quiet").stderr


@pytest.mark.slow
def test_benchmark_models(program: Callable[[str], Path], graft_models: list[Path], tmp_path: Path) -> None:
    target = tmp_path / "out.onnx"
    for folder in graft_models:
        source = folder / "model.onnx"
        subprocess.run(
            [program("graft"), "quantize", source, "-o", target, "--no-check", "--quiet"], check=True
        )
        onnx.checker.check_model(target, full_check=True)
        size = sum(file.stat().st_size for file in folder.glob("model.onnx*"))
        assert size / target.stat().st_size >= 3.5, folder.name
        for output in run_onnxruntime(target, dict(np.load(folder / "samples" / "a.npz")), optimize=True):
            assert np.isfinite(output).all(), folder.name


def test_a_bias_takes_up_the_shift_from_channels_that_rest_far_from_zero(quantize):
    graph = """g (float[1, 4, 12, 12] x) => (float[1, 16, 6, 6] y) {
        a = Conv(x, w0, b0)  r = Relu(a)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        y = Conv<group = 2>(p, w1, b1) }"""
    levels = np.where(np.arange(64) % 8 == 0, 100, 0).astype(np.float32)
    weights = {"w0": normal(64, 4, 1, 1), "b0": levels, "w1": normal(16, 32, 1, 1), "b1": normal(16)}
    model, feeds = model_of(graph, weights), {"x": normal(1, 4, 12, 12)}
    expected = run_onnxruntime(model, feeds)[0]
    corrected = sqnr(expected, run_onnxruntime(quantize(model)[0], feeds)[0])

    plain, _ = quantize(model, "--exclude", "b1")
    assert any(np.array_equal(numpy_helper.to_array(t), weights["b1"]) for t in plain.graph.initializer)
    assert corrected > sqnr(expected, run_onnxruntime(plain, feeds)[0]) + 15


def test_constant_nodes_count_as_stored_tensors(graft):
    model = model_of("g (float[n, 32] x) => (float[n, 16] y) { y = MatMul(x, w) }", {})
    model.graph.node.insert(
        0, onnx.helper.make_node("Constant", [], ["w"], value=onnx.numpy_helper.from_array(normal(32, 16)))
    )
    assert "Stored tensors: 2.0 kB -> " in graft("quantize", graft.model(model), "-o", "q.onnx").stdout
