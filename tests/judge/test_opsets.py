"""Each operator that changed from opset 7 on, converted there and back, and judged by ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from command import Command
from judges import Converter, assert_same_outputs, parse, run_onnxruntime, standard_opset
from onnx import helper


@dataclass
class Case:
    opset: int
    nodes: str
    """They read x and make y, with the constants below."""
    lowest: int = 7
    """It must convert to this opset, and be refused at the one before."""
    x: str = "float[2,4,3,5]"
    y: str = "float[?,?,?,?]"


CONSTANTS = {
    "up": np.float32([1, 1, 2.5, 1.7]),
    "down": np.float32([1, 1, 0.7, 0.6]),
    "both": np.float32([1, 1, 2, 0.6]),
    "none": np.float32([]),
    "sizes": np.int64([2, 4, 5, 3]),
    "pads": np.int64([0, 0, 1, 2, 0, 0, 2, 0]),
    "half": np.float32(0.5),
    "per2": np.float32([0.5, -2]),
    "per4": np.float32([0.5, 2, 1.5, 3]),
    "one": np.int64([1]),
    "two": np.int64([2]),
    "last": np.int64([-1]),
    "first": np.int64([0]),
    "places": np.int64([[[[4, 0]]]]),
    "updates": np.float32([[[[7, 8]]]]),
    "matrix": np.arange(6, dtype=np.float32).reshape(3, 2),
    "grid": np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 2, 3, 2),
    "boxes": np.float32([[0.5, 0.2, 3, 2]]),
    "zeros4": np.int8([0, 0, 0, 0]),
}
RANK = {n: f"float[{','.join('?' * n)}]" for n in range(1, 6)}
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
CASES = [
    Case(7, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
    Case(8, 'y = Upsample<scales = [1.0, 1.0, 2.5, 1.7], mode = "linear">(x)'),
    Case(9, "y = Upsample(x, up)"),
    Case(10, "y = Resize(x, up)"),
    Case(10, "y = Resize(x, down)", 10),
    Case(10, 'y = Resize<mode = "linear">(x, both)', 10),
    Case(11, "y = Resize(x, none, up)", 11),
    Case(11, 'y = Resize<mode = "cubic">(x, none, none, sizes)', 11),
    Case(13, "y = Resize(x, , , sizes)", 11),
    Case(
        13, 'y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , down)', 11
    ),
    Case(19, 'y = Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, , up)', 19),
    Case(9, "y = Scatter<axis = 3>(x, places, updates)", 9),
    Case(18, 'y = ScatterElements<axis = -1, reduction = "max">(x, places, updates)', 18),
    *(
        Case(opset, f"y = {op}{axis}(x)")
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for opset in (11, 13)
        for axis in ("", "<axis = 0>", "<axis = -2>", "<axis = 3>")
    ),
    Case(9, "t = Neg(x)  y = Clip<min = -0.5, max = 0.25>(t)"),
    Case(9, "y = Clip<max = 0.25>(x)"),
    Case(9, "t = Neg(x)  y = Clip<min = -0.3>(t)", x="float16[5]", y="float16[5]"),
    Case(13, "y = Clip(x, , half)"),
    Case(13, "t = Neg(half)  y = Clip(x, t)", 11),
    Case(9, "y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 0], value = 1.5>(x)"),
    Case(9, "t = Neg(x)  y = Pad<pads = [1, 2], value = 1.5>(t)", x="double[5]", y="double[8]"),
    Case(9, 'y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 0], mode = "reflect">(x)'),
    Case(18, "y = Pad(x, pads, half)"),
    Case(19, 'y = Pad<mode = "wrap">(x, pads)', 19),
    Case(7, "y, mask = Dropout<ratio = 0.25>(x)"),
    Case(13, "y = Dropout(x, half)"),
    Case(13, "t, mask = Dropout(x)  y = Where(mask, t, half)", 12),
    Case(7, "a, y = Split<axis = 1>(x)"),
    Case(11, "a, y = Split<axis = -1, split = [1, 4]>(x)"),
    Case(18, "a, y = Split<axis = 3, num_outputs = 2>(x)"),
    Case(7, "y = BatchNormalization<spatial = 1, epsilon = 0.1>(x, per4, per4, per4, per4)"),
    Case(15, "y, m, v = BatchNormalization<training_mode = 1>(x, per4, per4, per4, per4)", 14),
    Case(21, "y = GroupNormalization<num_groups = 2>(x, per4, per4)", 21),
    Case(16, 'y = GridSample<mode = "bicubic">(x, grid)', 16),
    Case(20, 'y = GridSample<mode = "linear">(x, grid)', 16),
    Case(10, "y = RoiAlign<output_height = 2, output_width = 2>(x, boxes, one)", 10),
    Case(16, "y = RoiAlign<output_height = 2, output_width = 2>(x, boxes, one)", 16),
    Case(17, "y = DFT(x)", 17, x="float[2,4,3,1]"),
    Case(17, "y = DFT<axis = 2>(x)", 17, x="float[2,4,3,1]"),
    Case(20, "y = DFT(x)", 17, x="float[2,4,3,1]"),
    Case(9, "y, i = TopK<k = 2, axis = 1>(x)"),
    Case(11, "y, i = TopK(x, two)"),
    Case(11, "y, i = TopK<largest = 0>(x, two)", 11),
    Case(9, "y = Slice<starts = [1, -2], ends = [9223372036854775807, -1], axes = [1, 3]>(x)"),
    Case(13, "y = Slice(x, one, last, last, one)"),
    Case(13, "y = Slice(x, last, first, two, last)", 10),
    Case(9, "t = Unsqueeze<axes = [0, 5]>(x)  y = Squeeze<axes = [5]>(t)", y=RANK[5]),
    Case(13, "t = Unsqueeze(x, last)  y = Squeeze(t)"),
    *(Case(11, f"y = Reduce{name}<axes = [1, -1], keepdims = 0>(x)", y=RANK[2]) for name in REDUCTIONS),
    *(Case(18, f"y = Reduce{name}(x)") for name in REDUCTIONS),
    Case(11, "t = Abs(x)  y = ReduceLogSum<axes = [2]>(t)"),
    Case(18, "y = ReduceSum<noop_with_empty_axes = 1>(x)", 13),
    Case(18, "y = ReduceMean<noop_with_empty_axes = 1>(x)", 18),
    Case(13, "y = Gemm(x, matrix)", x="float[4,3]", y=RANK[2]),
    Case(13, "y = Flatten<axis = -1>(x)", y=RANK[2]),
    *(Case(13, f"y = {op}(x, half)", 8) for op in ("Max", "Min", "Sum", "Mean")),
    Case(13, "y = Pow(x, two)", 12),
    Case(13, "c = Constant<value_floats = [2.0]>()  y = Mul(x, c)"),
    Case(12, "y = ArgMax<select_last_index = 1>(x)", 12, y="int64[?,?,?,?]"),
    Case(13, "y = ArgMin<axis = -1, select_last_index = 0>(x)", y="int64[?,?,?,?]"),
    Case(15, "y = Shape<start = 1>(x)", 15, y="int64[3]"),
    Case(14, "y = Reshape<allowzero = 0>(x, last)", y=RANK[1]),
    Case(11, 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)', 11),
    Case(12, "y = MaxPool<kernel_shape = [2, 2], dilations = [1, 1], ceil_mode = 0, storage_order = 0>(x)"),
    Case(12, "y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(x)", 10),
    Case(19, "y = AveragePool<kernel_shape = [2, 2], dilations = [2, 1]>(x)", 19),
    Case(18, "y = LpPool<kernel_shape = [2, 2], dilations = [1, 1]>(x)"),
    Case(21, "q = QuantizeLinear<saturate = 1>(x, half)  y = DequantizeLinear<axis = 1>(q, half)", 10),
    Case(28, 'y = SpaceToDepth<blocksize = 2, mode = "CRD">(x)', 28, x="float[1,2,4,6]"),
    Case(28, 'y = SpaceToDepth<blocksize = 2, mode = "DCR">(x)', x="float[1,2,4,6]"),
    Case(28, "y = Mod(x, half)", 28),
    Case(28, "y = Mod<fmod = 1>(x, half)", 10),
    Case(21, "q = QuantizeLinear(x, per4, zeros4)  y = DequantizeLinear(q, per4, zeros4)", 13),
]


def build(case: Case) -> onnx.ModelProto:
    model = parse(case.opset, f"g ({case.x} x) => ({case.y} y) {{ {case.nodes} }}", ir_version=10)
    read = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name)
        for name, value in CONSTANTS.items()
        if name in read
    )
    return model


def feed(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    declared = model.graph.input[0].type.tensor_type
    values = np.random.default_rng(0).standard_normal([d.dim_value for d in declared.shape.dim])
    return {"x": values.astype(helper.tensor_dtype_to_np_dtype(declared.elem_type))}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.opset}: {case.nodes}")
def test_there_and_back(case: Case, convert: Converter) -> None:
    model = build(case)
    expected = run_onnxruntime(model, feed(model))
    opsets = sorted({case.opset, case.lowest} | {n for n in (9, 10, 11, 13, 18, 21) if n > case.lowest})
    source = convert.stored(model)
    there = convert.many((source, [f"opset={opset}"]) for opset in opsets)
    back = convert.many((outcome.path, [f"opset={case.opset}"]) for outcome in there[:1] + there[-1:])
    for opset, outcome in zip([*opsets, case.opset, case.opset], there + back, strict=True):
        converted = outcome.load()
        assert (standard_opset(converted), outcome.foreign) == (opset, [])
        onnx.checker.check_model(converted, full_check=True)
        assert_same_outputs(run_onnxruntime(converted, feed(model)), expected, 1e-5, 1e-6)

    same = there[opsets.index(case.opset)].load()
    assert [node.op_type for node in same.graph.node] == [node.op_type for node in model.graph.node]
    if case.lowest > 7:
        assert " needs " in convert(source, f"opset={case.lowest - 1}").error


def test_group_normalization_by_groups(convert: Converter) -> None:
    """The checker refuses the form of opset 18 as deprecated, but ONNX Runtime runs it."""
    model = build(Case(18, "y = GroupNormalization<num_groups = 2>(x, per2, per2)"))
    for opset, length in [(18, 2), (21, 4)]:
        converted = convert(model, f"opset={opset}").load()
        assert [t.dims for t in converted.graph.initializer] == [[length], [length]]
        assert_same_outputs(
            run_onnxruntime(converted, feed(model)), run_onnxruntime(model, feed(model)), 1e-5, 1e-6
        )


@pytest.mark.parametrize(
    ("case", "foreign", "cause"),
    [
        (
            Case(9, "y, a, b, c, d = BatchNormalization(x, per4, per4, per4, per4)"),
            "BatchNormalization",
            "training",
        ),
        (Case(9, "t, y = Dropout(x)"), "Dropout", "its mask is read"),
        (Case(11, "y = Gelu(x)"), "Gelu", "the operator needs opset 20"),
        (Case(13, "y = Softmax<flatten = 1>(x)"), "Softmax", "'flatten' is Graft's own"),
        (Case(13, "y = Resize<antialias = 1>(x, , up)"), "Resize", "'antialias' needs opset 18"),
        (Case(13, "y = Relu<leak = 1>(x)"), "Relu", "does not know its attribute 'leak'"),
        (Case(13, "y = Flatten<axis = 1.0>(x)"), "Flatten", "'axis' is of the wrong type"),
        (Case(13, "y = Relu(x, x)"), "Relu", "it has 2 inputs, but takes at most 1"),
        (
            Case(6, "y = Relu(x)"),
            "Relu",
            "of opset 6: that opset is older than those that Graft knows, 7 to 29",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else value.opset,
)
def test_forms_without_an_equivalent_stay_as_they_are(
    case: Case, foreign: str, cause: str, convert: Converter, graft: Command
) -> None:
    model = build(case)
    outcome = convert(model)
    assert outcome.foreign == [foreign]
    assert [helper.printable_node(n) for n in outcome.load().graph.node] == [
        helper.printable_node(n) for n in model.graph.node
    ]
    refusal = convert(model, "opset=21")
    assert f"does not know this form of {foreign}" in refusal.error
    assert cause in refusal.error
    assert not refusal.path.exists()
    assert cause in graft("compile", graft.model(model), "-o", "m.graft", status=1).stderr.splitlines()[-1]


def test_an_opset_that_is_too_new_is_named(graft: Command) -> None:
    name = graft.model(build(Case(30, "y = Relu(x)")))
    np.savez(graft.folder / "in.npz", x=np.ones((2, 4, 3, 5), np.float32))
    for arguments in (["run", name, "--data", "in.npz", "-o", "out.npz"], ["compile", name, "-o", "m.graft"]):
        last = graft(*arguments, status=1).stderr.splitlines()[-1]
        assert "Relu of opset 30: that opset is newer than those that Graft knows, 7 to 29" in last


@pytest.mark.parametrize(
    "imports", ['"": 11, "": 13', '"": 11, "ai.onnx": 13', '"ai.onnx": 11, "": 13', '"": 13, "": 11']
)
def test_an_opset_that_is_imported_twice(imports: str, graft: Command) -> None:
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]>"
        "g (float[2,2,2] x) => (float[2,2,2] y) { y = Softmax<axis = 1>(x) }"
    )
    expected = run_onnxruntime(model, feed(model))
    done = graft("optimize", graft.model(model), "-o", "out.onnx")
    assert ("then a lower one" in done.stderr) == imports.endswith("11")
    assert len(onnx.load(graft.folder / "out.onnx").opset_import) == 1
    assert_same_outputs(run_onnxruntime(graft.folder / "out.onnx", feed(model)), expected)
    np.savez(graft.folder / "in.npz", **feed(model))
    assert_same_outputs(list(graft.outputs("m.onnx", "in.npz").values()), expected, 1e-5)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[2] x, float16[2] w) => (float[2] y) { y = Add(x, w) }", "'B' must be float32"),
        ("(int8[2] x) => (int8[2] y) { y = Add(x, x) }", "of type int8 needs a later opset than 13"),
        ("(int64[2] x) => (int64[2] y) { y = Sigmoid(x) }", "of type int64 is not allowed"),
        ("(float[2] x) => (float[2] y) { y = Cast<to = 10>(x) }", "declared as float32, but is float16"),
        (
            """(bool c, float[2] x) => (float[2] y) {
            y = If<then_branch = a () => (float[2] r) { r = Neg(x) },
            else_branch = b () => (float[2] s) { t = Cast<to = 10>(x) s = Mul(x, t) }>(c) }""",
            "'B' must be float32",
        ),
    ],
)
def test_a_model_of_wrong_types_is_not_written(graph: str, cause: str, convert: Converter) -> None:
    model = parse(13, f"g {graph}")
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.checker.check_model(model, full_check=True)
    outcome = convert(model)
    assert cause in outcome.error
    assert not outcome.path.exists()


def test_sequence_operators_do_not_block_a_later_opset(convert: Converter) -> None:
    mapped = "m = SequenceMap<body = each (float[] e) => (float[] f) { f = Neg(e) }>(s)"
    model = build(Case(17, f"s = SequenceConstruct(x, x)  {mapped}  y = ConcatFromSequence<axis = 1>(m)"))
    converted = convert(model, "opset=21").load()
    assert_same_outputs(run_onnxruntime(converted, feed(model)), run_onnxruntime(model, feed(model)))
