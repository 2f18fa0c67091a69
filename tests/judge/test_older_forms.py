"""The forms of operators that later opsets dropped: Graft runs them, keeps them, and converts them."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import Converter, assert_same_outputs, parse, run_onnxruntime
from onnx import helper

RNG = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RNG.uniform(0.5, 2, shape).astype(np.float32)


def model_of(
    opset: int, nodes: str, feeds: dict, ranks: dict[str, int], constants: str = ""
) -> onnx.ModelProto:
    names = {"float32": "float", "int64": "int64"}
    inputs = ", ".join(f"{names[x.dtype.name]}{list(x.shape)} {name}" for name, x in feeds.items())
    outputs = ", ".join(f"float[{','.join('?' * rank)}] {name}" for name, rank in ranks.items())
    return parse(opset, f"g ({inputs}) => ({outputs}) {constants and f'<{constants}>'} {{ {nodes} }}")


def tf_resize(how: str) -> tuple:
    node = f'y = Resize<{how}, coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, roi, s)'
    return 11, node, {"x": floats(1, 2, 10, 6)}, {"y": 4}, "float[0] roi = {}, float[4] s = {1, 1, 0.7, 2.5}"


STEP = """body = step (float[2] sum, float[2] a, float[3] b) => (float[2] next, float[3] seen) {
    scaled = Mul(a, gain)  next = Add(sum, scaled)  total = ReduceSum(next)  seen = Mul(b, total) }"""
SCANNED = {"start": floats(3, 2), "xs": floats(3, 4, 2), "zs": floats(3, 4, 3)}
GAIN = "float[2] gain = {2, -1}"
BATCH_NORM = "y = BatchNormalization<spatial = 0, epsilon = 0.25>(x, a, b, c, d)"
FORMS = {
    **{
        f"tf_half_pixel_{rounding}": tf_resize(f'nearest_mode = "{rounding}"')
        for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    },
    "tf_half_pixel_linear": tf_resize('mode = "linear"'),
    "resize_by_computed_scales": (
        10,
        "y = Resize(x, s)",
        {"x": floats(1, 2, 5, 7), "s": np.float32([1, 1, 1.5, 0.6])},
        {"y": 4},
    ),
    "resize_up_and_down": (
        10,
        "y = Resize(x, s)",
        {"x": floats(1, 2, 5, 7)},
        {"y": 4},
        "float[4] s = {1, 1, 0.7, 2.5}",
    ),
    "batch_norm_of_rows": (8, BATCH_NORM, {"x": floats(3, 2)} | {n: floats(2) for n in "abcd"}, {"y": 2}),
    "batch_norm_of_images": (
        7,
        BATCH_NORM,
        {"x": floats(3, 2, 4, 2)} | {n: floats(2, 4, 2) for n in "abcd"},
        {"y": 4},
    ),
    "scan": (
        8,
        f'y, z = Scan<num_scan_inputs = 2, {STEP}>("", start, xs, zs)',
        SCANNED,
        {"y": 2, "z": 3},
        GAIN,
    ),
    "scan_with_lengths": (
        8,
        f"y, z = Scan<num_scan_inputs = 2, directions = [1, 0], {STEP}>(lengths, start, xs, zs)",
        SCANNED | {"lengths": np.int64([4, 1, 3])},
        {"y": 2, "z": 3},
        GAIN,
    ),
    **{
        f"{op}_larger_than_its_input{counted}": (
            9,
            f"y = {op}<kernel_shape = [7, 3], strides = [7, 2], pads = [1, 0, 0, 0]{counted}>(x)",
            {"x": floats(1, 16, 4, 6)},
            {"y": 4},
        )
        for op, counted in [("MaxPool", ""), ("AveragePool", ""), ("AveragePool", ", count_include_pad = 1")]
    },
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_older_form(form: tuple, graft: Command, convert: Converter) -> None:
    model, feeds = model_of(*form), form[2]
    expected = run_onnxruntime(model, feeds)
    np.savez(graft.folder / "in.npz", **feeds)
    name = graft.model(model)
    graft("compile", name, "-o", "plain.graft", "--no-optimize")
    for source, options in [(name, []), (name, ["--device", "reference"]), ("plain.graft", [])]:
        assert_same_outputs(list(graft.outputs(source, "in.npz", *options).values()), expected, 1e-5, 1e-6)

    kept = convert(model).load()
    assert [(n.op_type, n.input) for n in kept.graph.node] == [(n.op_type, n.input) for n in model.graph.node]
    graft("optimize", name, "-o", "optimized.onnx")
    graft("compile", name, "-o", "m.graft")
    graft("export", "m.graft", "-o", "exported.onnx")
    written = [kept, *(onnx.load(graft.folder / f"{stem}.onnx") for stem in ("optimized", "exported"))]
    for result in [*written, *(convert(model, f"opset={opset}").load() for opset in (13, 21))]:
        onnx.checker.check_model(result, full_check=True)
        for optimize in (False, True):
            assert_same_outputs(run_onnxruntime(result, feeds, optimize), expected, 1e-5, 1e-6)


@pytest.mark.parametrize("mode", ["weights", "static"])
@pytest.mark.parametrize(
    "name", ["tf_half_pixel_floor", "resize_up_and_down", "batch_norm_of_images", "scan"]
)
def test_an_older_form_does_not_keep_a_model_from_being_quantized(
    name: str, mode: str, graft: Command
) -> None:
    model, feeds = model_of(*FORMS[name]), FORMS[name][2]
    depth = run_onnxruntime(model, feeds)[0].shape[-1]
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(depth, 1024), "w"))
    model.graph.node.append(helper.make_node("MatMul", ["y", "w"], ["product"]))
    model.graph.output[0].name = "product"
    np.savez(graft.folder / "in.npz", **feeds)
    graft("quantize", graft.model(model), "-o", "q.onnx", "--mode", mode, "--data", "in.npz", "--min-sqnr", 0)
    result = onnx.load(graft.folder / "q.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert "DequantizeLinear" in {node.op_type for node in result.graph.node}
    found, expected = (run_onnxruntime(each, feeds)[0] for each in (result, model))
    assert np.square(found - expected).sum() < 1e-3 * np.square(expected).sum()


def test_a_later_opset_gets_its_own_spelling_of_tf_half_pixel(convert: Converter) -> None:
    (node,) = convert(model_of(*FORMS["tf_half_pixel_floor"]), "opset=13").load().graph.node
    assert {a.name: helper.get_attribute_value(a) for a in node.attribute} == {
        "nearest_mode": b"round_prefer_ceil"
    }


def test_a_pool_on_an_image_of_any_size(graft: Command) -> None:
    """The formula for its size has to hold where the window is larger than the image."""
    model = parse(
        17,
        """g (float[1,1,N] x) => (float[1,1,?] y, int64[1] pooled, int64[1] halved) <int64[1] two = {2}> {
        y = MaxPool<kernel_shape = [2], strides = [2]>(x)
        a = Shape<start = 2>(y)  pooled = Neg(a)
        n = Shape<start = 2>(x)  b = Div(n, two)  halved = Neg(b) }""",
    )
    graft("optimize", graft.model(model), "-o", "out.onnx")
    for length in (1, 2, 5):
        feeds = {"x": floats(1, 1, length)}
        expected = run_onnxruntime(model, feeds)
        np.savez(graft.folder / "in.npz", **feeds)
        assert_same_outputs(run_onnxruntime(graft.folder / "out.onnx", feeds), expected)
        assert_same_outputs(list(graft.outputs("m.onnx", "in.npz").values()), expected)


def test_nested_scans_cannot_exhaust_the_memory(convert: Converter) -> None:
    node = helper.make_node("Neg", ["x0"], ["y0"])
    for depth in range(1, 29):
        ports = ([helper.make_empty_tensor_value_info(f"{stem}{depth - 1}")] for stem in "xy")
        step = helper.make_graph([node], "step", *ports)
        node = helper.make_node("Scan", ["", f"x{depth}"], [f"y{depth}"], num_scan_inputs=1, body=step)
    model = parse(8, "g (float[1,1] x28) => (float[1,1] y28) { }")
    model.graph.node.append(node)
    assert "nested more than 4 deep" in convert(model).error


@pytest.mark.parametrize("form", [[], ["--fake-quantize", "to-qdq"]])
def test_quantizers_in_the_domain_of_brevitas(form: list[str], graft: Command) -> None:
    graph = """g (float[2] x) => (float[2] y, float[2] z)
        <float scale = {0.5}, float zero = {0}, float bits = {4}> {
        y = onnx.brevitas.Quant<signed = 1, narrow = 0, rounding_mode = "ROUND">(x, scale, zero, bits)
        z = onnx.brevitas.BipolarQuant(x, scale) }"""
    graft("optimize", graft.model(parse(13, graph, imports=', "onnx.brevitas": 1')), "-o", "out.onnx", *form)
    feeds = {"x": np.float32([0.3, -1.2])}
    np.savez(graft.folder / "in.npz", **feeds)
    expected = [np.float32([0.5, -1]), np.float32([0.5, -0.5])]
    assert_same_outputs(list(graft.outputs("out.onnx", "in.npz").values()), expected)
    if form:
        assert_same_outputs(run_onnxruntime(graft.folder / "out.onnx", feeds), expected)
