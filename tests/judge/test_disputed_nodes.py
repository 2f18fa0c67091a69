"""Where the standard and ONNX Runtime disagree, Graft may not change that runtime's answer."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import Converter, assert_same_outputs, parse, run_onnxruntime
from optimizing import Optimizer, operators

NAN, INF = np.nan, np.inf


def ramp(*shape: int) -> np.ndarray:
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def backwards(end: int) -> tuple:
    return "t = Slice(x, back, end, axis, back)", ramp(3), {"back": [-1], "end": [end], "axis": [0]}


ODD = np.float32([1, NAN, 3, -INF, 2])
CEILING = """t = AveragePool<kernel_shape = [3], strides = [2], ceil_mode = 1, pads = [1, 1],
    count_include_pad = 1>(x)"""
OVERSIZE = "t = AveragePool<kernel_shape = [5], strides = [3], pads = [1, 1], count_include_pad = 1>(x)"
# The nodes, which read x and make t; the value of x; other constants.
DISPUTES = {
    "slice_to_int64_max": backwards(2**63 - 1),
    "slice_to_int32_max": backwards(2**31 - 1),
    "slice_of_such_a_slice": (
        "s = Slice(x, back, end, axis, back)  t = Slice(s, axis, back, axis)",
        *backwards(2**63 - 1)[1:],
    ),
    "such_a_slice_of_a_slice": (
        "s = Slice(x, axis, back, axis)  t = Slice(s, back, end, axis, back)",
        *backwards(2**63 - 1)[1:],
    ),
    "squeeze_of_no_axes": ("t = Squeeze(x, none)", ramp(1, 2, 1), {"none": np.int64([])}),
    "average_past_the_padding": (CEILING, ramp(1, 1, 6), {}),
    "average_of_a_small_image": (OVERSIZE, ramp(1, 1, 2), {}),
    "padded_average_of_a_small_image": (
        "p = Pad(x, pads)  t = AveragePool<kernel_shape = [5], strides = [3]>(p)",
        ramp(1, 1, 2),
        {"pads": [0, 0, 1, 0, 0, 1]},
    ),
    **{
        f"dilated_{op}": (
            f't = {op}<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x)',
            ramp(1, 1, 6),
            {},
        )
        for op in ("MaxPool", "AveragePool", "LpPool")
    },
    "conv_with_gaps": (
        't = Conv<strides = [4], auto_pad = "SAME_UPPER">(x, w)',
        ramp(1, 1, 8),
        {"w": ramp(1, 1, 1)},
    ),
    "short_transposed_kernel": (
        't = ConvTranspose<strides = [3], auto_pad = "SAME_UPPER">(x, w)',
        ramp(1, 1, 2),
        {"w": ramp(1, 1, 2)},
    ),
    "resize_to_the_same_shape": (
        't = Resize<mode = "linear">(x, , s)',
        ramp(1, 1, 1, 5),
        {"s": np.float32([1, 1, 1, 1.1])},
    ),
    "resize_of_integers": (
        't = Resize<mode = "linear">(x, , s)',
        np.uint8([[[[0, 3, 10]]]]),
        {"s": np.float32([1, 1, 1, 2])},
    ),
    "non_zero_of_a_scalar": ("t = NonZero(x)", np.float32(1), {}),
    **{
        f"{op}_of_nan": (f"t = {op}(x)", ODD, {})
        for op in ("ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "Unique")
    },
    "max_pool_of_nan": ("t = MaxPool<kernel_shape = [3]>(x)", ODD[None, None], {}),
    "global_max_pool_of_nan": ("t = GlobalMaxPool(x)", ODD[None, None], {}),
    "scatter_of_nan": (
        't = ScatterElements<reduction = "max">(x, i, u)',
        np.float32([NAN, 1]),
        {"i": [0, 1], "u": np.float32([7, NAN])},
    ),
    "unsorted_top": ("v, t = TopK<sorted = 0>(x, k)", np.float32([5, 1, 9, 3, 7, 8, 2, 6] * 4), {"k": [5]}),
    "cast_out_of_range": ("t = Cast<to = 6>(x)", np.float32([NAN, INF, 3e9]), {}),
    "cast_to_four_bits": ("n = Cast<to = 22>(x)  t = Cast<to = 1>(n)", np.float32([2.7, -1.5]), {}),
    "mean_of_nothing": ("t = ReduceMean(x)", ramp(0), {}),
    "sum_that_overflows": ("t = ReduceSum(x)", np.int32([2**30, 2**30, 7]), {}),
    "large_power": ("t = Pow(x, n)", np.int64([3]), {"n": [39]}),
    "attention_behind_the_lowest_float": (
        "t = Attention(x, x, x, m)",
        ramp(1, 1, 2, 1),
        {"m": np.float32([[np.finfo(np.float32).min] * 2, [0, 0]])},
    ),
}


def build(dispute: tuple, opset: int, constant: bool) -> tuple[onnx.ModelProto, dict]:
    """It returns t and its shape, each from behind a node that would let them be folded."""
    nodes, x, others = dispute
    model = parse(
        opset, f"g () => (y, shape) {{ {nodes}  y = Identity(t)  shape = Shape(t) }}", ir_version=10
    )
    stored = others | ({"x": x} if constant else {})
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in stored.items())
    if constant:
        return model, {}
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.input.append(onnx.helper.make_tensor_value_info("x", kind, x.shape))
    return model, {"x": np.asarray(x)}


@pytest.mark.parametrize("constant", [True, False], ids=["constant", "input"])
@pytest.mark.parametrize("dispute", DISPUTES.values(), ids=DISPUTES)
def test_optimizing_keeps_the_answer(dispute: tuple, constant: bool, optimize: Optimizer) -> None:
    model, feeds = build(dispute, 23, constant)
    result = optimize(model, check=True).model
    assert_same_outputs(run_onnxruntime(result, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize(
    "name", ["average_past_the_padding", "average_of_a_small_image", "padded_average_of_a_small_image"]
)
def test_raising_the_opset_keeps_the_answer(name: str, optimize: Optimizer, convert: Converter) -> None:
    model, feeds = build(DISPUTES[name], 18, constant=False)
    for source in (model, optimize(model).model):
        raised = convert(source, "opset=21").load()
        for on in (False, True):
            assert_same_outputs(
                run_onnxruntime(raised, feeds, on)[:1], run_onnxruntime(model, feeds)[:1], 1e-6
            )


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 1, 1, 1]])
@pytest.mark.parametrize("size", ["6,6", "H,W"])
def test_quantizing_keeps_the_answer_of_a_pool_in_ceil_mode(
    pads: list[int], size: str, graft: Command
) -> None:
    """ONNX Runtime fuses the quantized pool into a kernel with a reading of its own."""
    model = parse(
        17,
        f"""g (float[N,1,{size}] x) => (float[N,1,?,?] y) <float[1,1,1,1] w = {{0.5}}> {{ c = Conv(x, w)
        p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = {pads}, ceil_mode = 1,
            count_include_pad = 1>(c)
        y = Conv(p, w) }}""",
    )
    feeds = {"x": np.random.default_rng(0).uniform(1, 2, (16, 1, 6, 6)).astype(np.float32)}
    np.savez(graft.folder / "in.npz", **feeds)
    graft("quantize", graft.model(model), "-o", "q.onnx", "--data", "in.npz", "--min-sqnr", 0)
    assert "QuantizeLinear" in operators(onnx.load(graft.folder / "q.onnx"))
    found = run_onnxruntime(graft.folder / "q.onnx", feeds, optimize=True)
    assert_same_outputs(found, run_onnxruntime(model, feeds), atol=0.01)


def test_lowering_the_opset_is_refused_where_it_would_not(convert: Converter) -> None:
    model, _ = build(DISPUTES["average_of_a_small_image"], 19, constant=False)
    assert "differently from opset 19 on" in convert(model, "opset=18").error


def test_an_empty_attribute_of_squeeze_is_none(optimize: Optimizer) -> None:
    model, feeds = build(("t = Squeeze<axes: ints = []>(x)", ramp(1, 2, 1), {}), 11, constant=False)
    np.savez(optimize.graft.folder / "in.npz", **feeds)
    found = optimize.graft.outputs(optimize(model).path, "in.npz")
    assert_same_outputs(list(found.values()), run_onnxruntime(model, feeds))


def test_a_folded_resize_aligns_its_corners(optimize: Optimizer) -> None:
    """As in PyTorch, which writes this for scale_factor=0.5."""
    nodes = 't = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s)'
    model, _ = build((nodes, ramp(1, 1, 5), {"s": np.float32([1, 1, 0.5])}), 17, constant=True)
    result = optimize(model).model
    assert not result.graph.node
    np.testing.assert_array_equal(run_onnxruntime(result, {})[0], [[[1, 5]]])
