"""Whole models as ONNX Runtime's tools and its model builder leave them, through every subcommand."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from command import Command
from judges import Feeds, parse, run_onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization
from optimizing import graphs_in, operators

Weights = dict[str, np.ndarray]
CONTRIB = ', "com.microsoft": 1'


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def with_weights(model: onnx.ModelProto, weights: Weights) -> onnx.ModelProto:
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def decibels(found: np.ndarray, wanted: np.ndarray) -> float:
    wanted = wanted.astype(np.float64)
    return float(10 * np.log10(np.sum(wanted**2) / (np.sum((found - wanted) ** 2) + 1e-30)))


def contrib_operators(path: Path) -> list[str]:
    return sorted(n.op_type for graph in graphs_in(onnx.load(path).graph) for n in graph.node if n.domain)


def kernels(graft: Command, program: str) -> set[str]:
    return {
        kernel["operator"]
        for kernel in graft.json("bench", program, "--data", "in.npz", "--runs", 1)["kernels"]
    }


def network() -> onnx.ModelProto:
    """A residual block, and then a transformer's norm and feed-forward layer as opset 13 spells them."""
    graph = """g (float[N, 8, 6, 6] x) => (float[N, 32] y)
        <float two = {2}, float tiny = {1e-5}, float root = {1.4142135}, float one = {1},
        float half = {0.5}> {
        c = Conv<pads = [1, 1, 1, 1]>(x, filters, shifts)  r = Relu(c)  s = Add(r, x)
        p = GlobalAveragePool(s)  f = Flatten(p)  g = Gemm(f, wide, offsets)  t = Sigmoid(g)
        mean = ReduceMean<axes = [-1]>(t)  d = Sub(t, mean)  d2 = Pow(d, two)
        v = ReduceMean<axes = [-1]>(d2)
        ve = Add(v, tiny)  deviation = Sqrt(ve)  u = Div(d, deviation)  ug = Mul(u, gain)  n = Add(ug, bias)
        m = MatMul(n, square)  h = Add(m, gain)
        e0 = Div(h, root)  e1 = Erf(e0)  e2 = Add(e1, one)  e3 = Mul(h, e2)  y = Mul(e3, half) }"""
    shapes = {"filters": (8, 8, 3, 3), "shifts": (8,), "wide": (8, 32), "square": (32, 32), "bias": (32,)}
    weights = {name: normal(*shape) / 4 for name, shape in shapes.items()}
    return with_weights(
        parse(13, graph), {**weights, "gain": normal(32, seed=1), "offsets": normal(32, seed=2)}
    )


IMAGES = {"x": normal(4, 8, 6, 6)}


def optimize_in_onnxruntime(source: Path, target: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def quantize_dynamically(source: Path, target: Path) -> None:
    quantization.quantize_dynamic(source, source, op_types_to_quantize=["MatMul"], reduce_range=True)
    optimize_in_onnxruntime(source, target)


def quantize_statically(source: Path, target: Path) -> None:
    class Reader(quantization.CalibrationDataReader):
        samples = iter([IMAGES])

        def get_next(self) -> Feeds | None:
            return next(self.samples, None)

    how = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
    quantization.quantize_static(source, target, Reader(), quantization.QuantFormat.QOperator, **how)


@pytest.mark.parametrize(
    ("tool", "made", "kernel", "least"),
    [
        (optimize_in_onnxruntime, {"FusedConv", "FusedGemm", "Gelu"}, "FusedNorm", 100),
        # Where a rounding falls the other way, the difference is a whole step.
        (quantize_dynamically, {"DynamicQuantizeMatMul"}, "QuantizedMatMul", 35),
        (quantize_statically, {"QLinearAdd", "QGemm", "QLinearSigmoid", "QLinearMul"}, "QuantizedConv", 35),
    ],
)
def test_the_files_of_onnxruntimes_tools(
    graft: Command, tool: Callable[[Path, Path], None], made: set[str], kernel: str, least: float
) -> None:
    path = graft.folder / "m.onnx"
    tool(graft.folder / graft.model(network(), "plain.onnx"), path)
    assert made <= set(contrib_operators(path))
    np.savez(graft.folder / "in.npz", **IMAGES)
    (wanted,) = run_onnxruntime(path, IMAGES)

    assert graft.json("optimize", path, "-o", "kept.onnx")["check"]["status"] == "passed"
    assert contrib_operators(graft.folder / "kept.onnx") == contrib_operators(path)
    assert decibels(run_onnxruntime(graft.folder / "kept.onnx", IMAGES)[0], wanted) > 100

    graft("compile", path, "-o", "m.graft")
    assert decibels(graft.outputs("m.graft", "in.npz")["y"], wanted) > least
    assert kernel in kernels(graft, "m.graft")


def test_a_fused_file_is_quantized_compressed_and_narrowed(graft: Command) -> None:
    optimize_in_onnxruntime(graft.folder / graft.model(network(), "plain.onnx"), graft.folder / "m.onnx")
    np.savez(graft.folder / "in.npz", **IMAGES)
    (wanted,) = run_onnxruntime(network(), IMAGES)

    graft("quantize", "m.onnx", "-o", "int8.onnx", "--mode", "static", "--data", "in.npz", "--min-sqnr", 0)
    quantized = onnx.load(graft.folder / "int8.onnx")
    onnx.checker.check_model(quantized, full_check=True)
    assert contrib_operators(graft.folder / "int8.onnx") == []
    assert "QuantizeLinear" in operators(quantized)
    assert decibels(run_onnxruntime(quantized, IMAGES)[0], wanted) > 20

    graft("compress", "m.onnx", "-o", "small.graft", "--min-sqnr", 35, "--data", "in.npz")
    assert decibels(graft.outputs("small.graft", "in.npz")["y"], wanted) > 30

    graft("optimize", "m.onnx", "-o", "half.onnx", "--precision", "fp16")
    assert contrib_operators(graft.folder / "half.onnx") == contrib_operators(graft.folder / "m.onnx")
    assert decibels(run_onnxruntime(graft.folder / "half.onnx", IMAGES)[0], wanted) > 45


def built_decoder(dtype: type, has_zero_points: bool) -> onnx.ModelProto:
    """One layer as ONNX Runtime's model builder writes it, with an embedding that is tied to the output."""
    real = "float" if dtype == np.float32 else "float16"
    zeros = ", qkv_zeros" if has_zero_points else ""
    graph = f"""g (int64[batch, new] ids, int64[batch, total] attention_mask,
            {real}[batch, 2, old, 16] past_key, {real}[batch, 2, old, 16] past_value)
        => ({real}[batch, new, 4096] logits,
            {real}[batch, 2, total, 16] key, {real}[batch, 2, total, 16] value)
        <int64[1] one = {{1}}, int64 second = {{1}}, int64[2] rows = {{4096, 32}}> {{
        count = ReduceSum(attention_mask, one)  less = Sub(count, one)  lengths = Cast<to = 6>(less)
        shape = Shape(attention_mask)  size = Gather(shape, second)  total = Cast<to = 6>(size)
        table = Reshape(head, rows)
        x = com.microsoft.GatherBlockQuantized<block_size = 32>(table, ids, head_scales)
        n = SimplifiedLayerNormalization(x, gain)
        qkv = com.microsoft.MatMulNBits<K = 64, N = 128, block_size = 32>(n, qkv_codes, qkv_scales{zeros})
        a, key, value = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, do_rotary = 1>(
            qkv, "", "", past_key, past_value, lengths, total, cosines, sines)
        h = com.microsoft.SkipSimplifiedLayerNormalization(a, x, gain)
        logits = com.microsoft.MatMulNBits<K = 64, N = 4096, block_size = 32>(h, head, head_scales) }}"""
    random = np.random.default_rng(0)
    angles = np.arange(256)[:, None] / 3 ** np.arange(8)
    reals = {"gain": normal(64), "cosines": np.cos(angles), "sines": np.sin(angles)}
    reals |= {"head_scales": normal(4096, 2) / 9, "qkv_scales": normal(128, 2) / 40}
    shapes = {"head": (4096, 2, 16), "qkv_codes": (128, 2, 16), "qkv_zeros": (128,)}
    weights = {name: random.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    return with_weights(
        parse(14, graph, imports=CONTRIB), weights | {k: v.astype(dtype) for k, v in reals.items()}
    )


@pytest.mark.parametrize(
    ("dtype", "has_zero_points", "least"),
    [(np.float32, False, 100), (np.float32, True, 100), (np.float16, False, 45)],
)
def test_a_four_bit_decoder_generates(
    graft: Command, dtype: type, has_zero_points: bool, least: float
) -> None:
    model = built_decoder(dtype, has_zero_points)
    graft.model(model)
    cache = [np.zeros((2, 2, 0, 16), dtype)] * 2
    mask = np.zeros((2, 0), np.int64)
    for ids in ([[5, 9, 700], [1, 4095, 3]], [[7], [8]], [[0], [60]]):
        mask = np.concatenate([mask, np.ones_like(ids)], axis=1)
        feeds = {"ids": np.array(ids), "attention_mask": mask, "past_key": cache[0], "past_value": cache[1]}
        np.savez(graft.folder / "in.npz", **feeds)
        wanted = run_onnxruntime(model, feeds)
        for found, theirs in zip(graft.outputs("m.onnx", "in.npz").values(), wanted, strict=True):
            assert found.shape == theirs.shape
            assert decibels(found, theirs) > least
        cache = wanted[1:]

    assert graft.json("optimize", "m.onnx", "-o", "kept.onnx")["check"]["status"] == "passed"
    assert contrib_operators(graft.folder / "kept.onnx") == contrib_operators(graft.folder / "m.onnx")
    graft("compile", "m.onnx", "-o", "m.graft")
    assert {"WeightOnlyMatMul", "GatherCodes", "FusedAttention"} <= kernels(graft, "m.graft")
    assert (graft.folder / "m.graft").stat().st_size < 1.4 * model.ByteSize()


def merged_decoder(product: str, weights: Weights) -> onnx.ModelProto:
    """The first step and the later ones under one If, both on the weights of the graph around them."""
    graph = f"""g (float[1, new, 256] x, float[1, old, 256] past, bool[1] use_cache_branch)
        => (float[1, new, 256] y, float[1, total, 256] present) {{
        y, present = If(use_cache_branch) <
            then_branch = later () => (float[1, new, 256] a, float[1, total, 256] all) {{
                k = {product}  all = Concat<axis = 1>(past, k)  m = ReduceMean<axes = [1]>(all)
                a = Add(k, m) }},
            else_branch = first () => (float[1, new, 256] b, float[1, new, 256] j) {{
                t = Tanh(x)  j = {product.replace("(x", "(t")}  b = Relu(j) }}> }}"""
    return with_weights(parse(14, graph, imports=CONTRIB), weights)


FLOATS = ("MatMul(x, w)", {"w": normal(256, 256) / 16})
CODES = (
    "com.microsoft.MatMulNBits<K = 256, N = 256, block_size = 128>(x, w, scales)",
    {"w": np.random.default_rng(0).integers(0, 256, (256, 2, 64), np.uint8), "scales": normal(512) / 70},
)


@pytest.mark.parametrize(
    ("layer", "command", "shrinks", "least"),
    [
        (FLOATS, "optimize -o out.onnx", 1, 100),
        (FLOATS, "compile -o out.graft", 1, 100),
        (FLOATS, "quantize -o out.onnx --mode weights", 4, 35),
        (FLOATS, "quantize -o out.onnx --mode dynamic", 4, 30),
        (FLOATS, "quantize -o out.onnx --mode static --data samples", 4, 25),
        (FLOATS, "quantize -o out.onnx --bits 4 --block 128", 7, 15),
        (FLOATS, "compress -o out.graft --ratio 5", 5, 25),
        (CODES, "optimize -o out.onnx", 1, 100),
        (CODES, "compile -o out.graft", 1, 100),
        (CODES, "quantize -o out.onnx --mode weights", 1, 100),
    ],
)
def test_the_branches_of_a_merged_decoder_go_on_sharing_weights(
    graft: Command, layer: tuple[str, Weights], command: str, shrinks: float, least: float
) -> None:
    model = merged_decoder(*layer)
    (graft.folder / "samples").mkdir()
    samples = [
        {
            "x": normal(1, 9, 256, seed=i),
            "past": normal(1, 5, 256, seed=i),
            "use_cache_branch": np.array([i % 2 == 1]),
        }
        for i in range(8)
    ]
    for i, feeds in enumerate(samples):
        np.savez(graft.folder / "samples" / f"{i}.npz", **feeds)
    subcommand, _, result, *options = command.split()
    graft(subcommand, graft.model(model), "-o", result, *options)
    assert (graft.folder / result).stat().st_size < 1.3 * model.ByteSize() / shrinks
    for i in (0, 1):
        wanted = run_onnxruntime(model, samples[i])[0]
        assert decibels(graft.outputs(result, f"samples/{i}.npz")["y"], wanted) > least
        if result.endswith(".onnx"):
            assert decibels(run_onnxruntime(graft.folder / result, samples[i])[0], wanted) > least
