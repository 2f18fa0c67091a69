"""What opsets 28 and 29 brought, beyond their conformance cases. ONNX's reference evaluator is the judge."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import Converter, assert_same_outputs, parse, run_onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

RNG = np.random.default_rng(0)
WITH_CODEBOOKS = {f"gguf:iq{name}" for name in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")}


def floats(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape).astype(np.float32)


def model_of(nodes: str, feeds: dict, **constants: np.ndarray) -> onnx.ModelProto:
    """With the opset and the IR version that onnx.helper gives a model today."""
    graph = onnx.parser.parse_graph(f"g () => (y) {{ {nodes} }}")
    for name, x in feeds.items():
        graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        )
    graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants.items())
    return helper.make_model(graph)


def run(graft: Command, model: onnx.ModelProto | str, feeds: dict) -> list[np.ndarray]:
    np.savez(graft.folder / "in.npz", **feeds)
    return list(graft.outputs(model if isinstance(model, str) else graft.model(model), "in.npz").values())


def test_a_new_model_goes_through_every_command(graft: Command) -> None:
    feeds = {"x": floats(4, 64)}
    model = model_of("h = MatMul(x, w)  g = Gemm(h, w)  y = SwiGLU(h, g)", feeds, w=floats(64, 64) / 8)
    (expected,) = ReferenceEvaluator(model).run(None, feeds)
    name = graft.model(model)
    graft("compile", name, "-o", "m.graft")
    graft("optimize", name, "-o", "optimized.onnx")
    graft("quantize", name, "-o", "quantized.onnx")
    for result, tolerance in [("m.graft", 1e-5), ("optimized.onnx", 1e-5), ("quantized.onnx", 0.1)]:
        assert_same_outputs(run(graft, result, feeds), [expected], atol=tolerance)
    quantized = onnx.load(graft.folder / "quantized.onnx")
    onnx.checker.check_model(quantized, full_check=True)
    assert quantized.ir_version == model.ir_version
    assert TensorProto.INT8 in {t.data_type for t in quantized.graph.initializer}


@pytest.mark.parametrize("shape", [(3,), (3, 3), (3, 3, 3), (2, 3, 3, 3)])
@pytest.mark.parametrize("how", ["alpha = 1.0", "transA = 1, alpha = 0.5", "transB = 1, beta = -2.0"])
def test_gemm_of_any_rank(shape: tuple, how: str, graft: Command, convert: Converter) -> None:
    """With equal extents, a rule that took the second axis for the columns would go unnoticed by shapes."""
    feeds = {"x": floats(*shape)}
    scale = floats(3, 1) if len(shape) > 2 else floats(3)
    model = model_of(f"g = Gemm<{how}>(x, w, c)  y = Mul(g, s)", feeds, w=floats(3, 3), c=floats(3), s=scale)
    expected = ReferenceEvaluator(model).run(None, feeds)
    assert_same_outputs(run(graft, model, feeds), expected, atol=1e-5)
    graft("optimize", "m.onnx", "-o", "out.onnx")
    assert_same_outputs(
        ReferenceEvaluator(str(graft.folder / "out.onnx")).run(None, feeds), expected, atol=1e-5
    )
    assert_same_outputs(run_onnxruntime(convert(model, "opset=21").load(), feeds), expected, atol=1e-5)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_every_packed_format(name: str, graft: Command) -> None:
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    feeds = {"x": RNG.integers(0, 256, 300 * size, np.uint8)}
    model = model_of(f'y = DequantizePacked<format = "{name}", shape = [100, {3 * elements}]>(x)', feeds)
    if name in WITH_CODEBOOKS:
        np.savez(graft.folder / "in.npz", **feeds)
        graft("optimize", graft.model(model), "-o", "out.onnx")
        assert "lacks the codebook" in graft.error("run", "out.onnx", "--data", "in.npz", "-o", "out.npz")
        return
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(model).run(None, feeds)
    assert_same_outputs(run(graft, model, feeds), expected, 1e-6)


@pytest.mark.parametrize(
    "how", ["bits = 3", "bits = 8", "radix = 3, group_size = 5", "radix = 200, group_size = 8"]
)
@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
def test_packing_along_an_inner_axis(how: str, word: int, graft: Command) -> None:
    feeds = {"x": RNG.integers(0, 3, (2, 23, 3), np.uint8)}
    packing = f"Pack<axis = 1, output_type = {word}, {how}>(x)"
    packed = model_of(f"y = {packing}", feeds)
    assert_same_outputs(run(graft, packed, feeds), ReferenceEvaluator(packed).run(None, feeds))
    both = model_of(f"p = {packing}  y = Unpack<axis = 1, {how}>(p, n)", feeds, n=np.array(23))
    assert_same_outputs(run(graft, both, feeds), [feeds["x"]])


def test_the_mean_of_scattered_integers_does_not_overflow(graft: Command) -> None:
    top = 2**63 - 1
    feeds = {
        "x": np.int64([top, -top, -1, 5]),
        "i": np.int32([[0], [0], [1], [2]]),
        "u": np.int64([top, top - 1, -top, 0]),
    }
    found = run(graft, model_of('y = ScatterND<reduction = "mean">(x, i, u)', feeds), feeds)
    assert_same_outputs(found, [np.int64([top - 1, -top, -1, 5])])


def test_a_hamming_window_keeps_its_coefficients(convert: Converter) -> None:
    old = parse(17, "g (int64 n) => (float[?] y) { y = HammingWindow(n) }")
    feeds = {"n": np.array(9)}
    expected = run_onnxruntime(old, feeds)
    raised = convert(old, "opset=29").load()
    assert_same_outputs(ReferenceEvaluator(raised).run(None, feeds), expected, 1e-5)
    assert_same_outputs(run_onnxruntime(convert(raised, "opset=17").load(), feeds), expected)
    assert "needs opset 29" in convert(model_of("y = HammingWindow(n)", feeds), "opset=17").error


def test_a_type_that_an_opset_withdrew(convert: Converter) -> None:
    model = parse(18, "g (int32[3] x) => (int32[1] y) { y = ReduceLogSum(x) }")
    assert convert(model, "opset=27").error is None
    assert "int32 is not allowed at opset 28" in convert(model, "opset=28").error


@pytest.mark.parametrize("kind", [TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2])
@pytest.mark.parametrize("count", [1, 4, 7])
def test_six_bit_floats_pass_through(kind: int, count: int, convert: Converter) -> None:
    listed = TensorProto(name="w", data_type=kind, dims=[count], int32_data=RNG.integers(0, 64, count))
    for stored in (listed, numpy_helper.from_array(numpy_helper.to_array(listed), "w")):
        model = parse(28, f"g () => (float[{count}] y) {{ y = Cast<to = 1>(w) }}", ir_version=14)
        model.graph.initializer.append(stored)
        saved = convert(model).load()
        onnx.checker.check_model(saved, full_check=True)
        assert saved.ir_version == 14
        assert_same_outputs(ReferenceEvaluator(saved).run(None, {}), ReferenceEvaluator(model).run(None, {}))
