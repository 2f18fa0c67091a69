"""What a file can hold, through load and save."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import Converter, assert_same_outputs, parse, run_onnxruntime, standard_opset
from onnx import TensorProto, helper, numpy_helper
from round_trip import X, op_types, survives


def constants_model(tensors: list[TensorProto], opset: int = 25) -> onnx.ModelProto:
    """A model whose outputs are its initializers."""
    outputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors]
    graph = helper.make_graph([], "constants", [], outputs, tensors)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])


def contents(tensor: TensorProto) -> tuple:
    array = numpy_helper.to_array(tensor)
    return (
        tensor.name,
        tensor.data_type,
        array.shape,
        array.tolist() if array.dtype == object else array.tobytes(),
    )


def test_every_type_in_raw_and_typed_fields(convert: Converter) -> None:
    tensors = [helper.make_tensor("strings", TensorProto.STRING, [3], [b"", b"two", "três".encode()])]
    for data_type in sorted(helper.get_all_tensor_dtypes() - {TensorProto.STRING}):
        for shape in [(), (0, 2), (3, 3)]:  # Nine elements leave narrow types half a byte over.
            values = (np.arange(np.prod(shape, dtype=int)) * 37 - 100).reshape(shape)
            if data_type == TensorProto.FLOAT8E8M0:
                values = 2.0 ** (values % 5)
            array = np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(data_type))
            tensors.append(numpy_helper.from_array(array, f"raw_{data_type}_{len(shape)}_{array.size}"))
            tensors.append(
                helper.make_tensor(f"typed_{data_type}_{array.size}", data_type, shape, array.ravel())
            )
    saved = convert(constants_model(tensors)).load()
    onnx.checker.check_model(saved)
    assert [contents(t) for t in saved.graph.initializer] == [contents(t) for t in tensors]


def test_constant_nodes_and_sparse_tensors(convert: Converter) -> None:
    model = parse(
        17,
        """g () => (float[2,3] y, int64[2] i, string[2] s, string t) {
            a = Constant<value_float = 0.5>()
            b = Constant<value_floats = [1.0, 2.0, 3.0]>()
            c = Constant<value_int = -7>()
            d = Constant<value_ints = [1, -9223372036854775807]>()
            s = Constant<value_strings = ["x", "yz"]>()
            t = Constant<value_string = "w">()
            y = Sum(a, b, flat, grid)
            i = Max(c, d)
        }""",
    )

    def sparse(name: str, indices: list) -> onnx.SparseTensorProto:
        values = numpy_helper.from_array(np.float32([10, 20]), name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])

    model.graph.sparse_initializer.append(sparse("flat", [1, 5]))
    model.graph.node.insert(
        0, helper.make_node("Constant", [], ["grid"], sparse_value=sparse("", [[0, 2], [1, 0]]))
    )
    y, i, s, t = run_onnxruntime(convert(model).load(), {})
    assert y.tolist() == [[1.5, 12.5, 13.5], [21.5, 2.5, 23.5]]
    assert (i.tolist(), s.tolist(), t.tolist()) == ([1, -7], ["x", "yz"], "w")


def test_unknown_things_and_metadata_survive(convert: Converter) -> None:
    model = parse(
        21,
        """g (float[n,3] x) => (float[n,3] y) <float[3] w = {1, 2, 3}, float[n,3] a, float[n,3] b> {
            [first] a = com.example.Mystery<level = 3, names = ["p", "q"], eps = 0.25>(x, , w)
            b = Relu(a)
            c = Add<unheard_of = 1>(b, w)
            d = LeakyRelu<alpha = 2>(c)
            y = FutureOp(d)
        }""",
        ir_version=10,
        imports=', "com.example": 4',
    )
    model.graph.node[3].attribute[0].CopyFrom(helper.make_attribute("alpha", 2))
    weights = model.graph.initializer[0]
    weights.CopyFrom(numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    body = onnx.parser.parse_graph("body () => (float[n,3] z) { z = Neg(x) }")
    sparse = helper.make_sparse_tensor(weights, numpy_helper.from_array(np.int64([0, 1, 4])), [9])
    kinds = {"g": body, "gs": [body, body], "t": weights, "ts": [weights], "sp": sparse, "sps": [sparse]}
    kinds |= {
        "tp": model.graph.input[0].type,
        "tps": [model.graph.input[0].type],
        "fs": [0.5],
        "blob": b"\xff\0",
    }
    model.graph.node[0].attribute.extend(helper.make_attribute(name, value) for name, value in kinds.items())
    model.graph.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, [None]))
    model.producer_name, model.producer_version, model.domain, model.model_version = "maker", "1.2", "org", 5
    graph = model.graph
    for part in (
        model,
        graph,
        graph.node[0],
        graph.node[1],
        graph.input[0],
        graph.output[0],
        weights,
        graph.value_info[1],
    ):
        part.doc_string = "about it"
        part.metadata_props.add(key="key", value="value")
    graph.quantization_annotation.add(tensor_name="b").quant_parameter_tensor_names.add(
        key="SCALE_TENSOR", value="w"
    )
    unknown_field = b"\xc2\x3e\x03abc"
    for part in (model, graph, graph.node[1]):
        part.MergeFromString(unknown_field)

    outcome = convert(model, "infer")
    assert outcome.foreign == ["Mystery", "Add", "LeakyRelu", "FutureOp"]
    saved = outcome.load()
    assert outcome.path.read_bytes().count(unknown_field) == 3
    saved.opset_import.sort(key=lambda entry: entry.domain)
    graph.value_info[1].type.tensor_type.ClearField(
        "shape"
    )  # Graft writes only the shapes that it can vouch for.
    for each in (model, saved):
        for attribute in each.graph.node[0].attribute:
            for tensor in (attribute.t, *attribute.tensors):
                if tensor.name:
                    tensor.ClearField("name")
    subgraphs = (g for attribute in graph.node[0].attribute for g in (attribute.g, *attribute.graphs))
    for node in (node for each in (graph, *subgraphs) for node in each.node if not node.domain):
        node.ClearField("domain")  # The parser spells out the default.
    assert saved == model


BRANCHES = """g (float[2,3] x, bool c, int64 n) => (float[2,3] y, float[?,2,3] all) <float[3] w = {1, 2, 3}> {
    h = Neg(x)
    y, all = Loop<body = body (int64 i, bool go, float[2,3] carried)
                           => (bool go, float[2,3] next, float[2,3] seen) {
        next = If<
            then_branch = yes () => (float[2,3] r) <float k = {2}> { t = Mul(carried, k)  r = Add(t, h) },
            else_branch = no () => (float[2,3] r) { t = ReduceSum<axes = [1]>(h)  r = Sum(t, w, carried) }
        >(c)
        seen = Identity(next)
    }>(n, , x)
}"""
BRANCH_FEEDS = [{"x": X, "c": np.array(c), "n": np.array(3)} for c in (True, False)]


def test_subgraphs_keep_their_captures_and_names(convert: Converter) -> None:
    saved = survives(parse(12, BRANCHES), convert, *BRANCH_FEEDS)
    body = saved.graph.node[1].attribute[0].g
    assert op_types(body) == ["If", "Identity"]
    assert [[n.output[0] for n in a.g.node] for a in body.node[0].attribute] == [["t", "r"], ["t", "r"]]


def test_subgraphs_are_converted_too(convert: Converter) -> None:
    assert standard_opset(survives(parse(12, BRANCHES), convert, *BRANCH_FEEDS, options=("opset=21",))) == 21


def test_nodes_are_sorted_by_their_captures_too(convert: Converter) -> None:
    model = parse(12, BRANCHES)
    model.graph.node.reverse()
    model.graph.node[0].attribute[0].g.node.reverse()
    assert convert(model).load() == convert(parse(12, BRANCHES)).load()


def test_outputs_of_every_origin(convert: Converter) -> None:
    model = parse(
        17,
        """g (float[2,3] x, bool c) => (float[2,3] x, float[3] w, float[2,3] a, float[2,3] b, float[3] k)
            <float[3] w = {1, 2, 3}> {
            [twin] a = Neg(x)
            [twin] b = If<then_branch = yes () => (float[2,3] a) {},
                          else_branch = no () => (float[2,3] x) {}>(c)
            k = If<then_branch = yes () => (float[3] v) <float[3] v = {7, 8, 9}> {},
                   else_branch = no () => (float[3] w) {}>(c)
        }""",
    )
    saved = convert(model).load()
    onnx.checker.check_model(saved, full_check=True)
    assert op_types(saved.graph) == ["Neg", "If", "If"]
    for c, b, k in [(True, -X, [7, 8, 9]), (False, X, [1, 2, 3])]:
        expected = [X, np.float32([1, 2, 3]), -X, b, np.float32(k)]
        assert_same_outputs(run_onnxruntime(saved, {"x": X, "c": np.array(c)}), expected)


def test_omitted_inputs_and_outputs_hold_their_place(convert: Converter) -> None:
    model = parse(
        17,
        """g (float[2,3] x) => (float[2,3] y, float[2,1] r) <float top = {2}, float[3] s = {1, 2, 3}> {
            c = Clip(x, , top)
            y, , r = LayerNormalization(c, s)
        }""",
    )
    clip, norm = survives(model, convert, {"x": X}).graph.node
    assert (clip.input, norm.output) == (["x", "", "top"], ["y", "", "r"])


@pytest.mark.parametrize(
    ("ir_version", "keep", "inputs"), [(3, True, "x"), (4, False, "x"), (4, True, "x w")]
)
def test_initializers_that_are_inputs(convert: Converter, ir_version: int, keep: bool, inputs: str) -> None:
    model = parse(
        8, "g (float[2,3] x, float[3] w = {1, 2, 3}) => (float[2,3] y) { y = Add(x, w) }", ir_version
    )
    saved = survives(model, convert, {"x": X}, options=("keep",) if keep else ())
    assert ([i.name for i in saved.graph.input], saved.ir_version) == (inputs.split(), 4)


@pytest.mark.parametrize("opset", range(7, 29))
def test_lowest_ir_version(convert: Converter, opset: int) -> None:
    saved = convert(parse(opset, "g (float[2] x) => (float[2] y) { y = Neg(x) }", ir_version=13)).load()
    assert saved.ir_version == helper.find_min_ir_version_for(saved.opset_import)


@pytest.mark.parametrize("opset", [6, 30])
def test_unknown_opsets_are_left_alone(convert: Converter, opset: int) -> None:
    model = parse(opset, "g (float[2] x) => (float[2] y) { y = Add(x, x) }")
    outcome = convert(model)
    assert (outcome.foreign, standard_opset(outcome.load()), op_types(outcome.load().graph)) == (
        ["Add"],
        opset,
        ["Add"],
    )
    assert "Add making 'y'" in convert(model, "opset=17").error


@pytest.mark.slow
def test_benchmark_models(convert: Converter, graft_models: list[Path]) -> None:
    for folder in graft_models:
        feed = dict(np.load(folder / "samples" / "a.npz"))
        original = onnx.load(folder / "model.onnx", load_external_data=False)
        expected = run_onnxruntime(folder / "model.onnx", feed)
        for options in ([], ["opset=21"]):
            outcome = convert(folder / "model.onnx", *options)
            assert (outcome.error, outcome.foreign) == (None, []), folder
            onnx.checker.check_model(outcome.path)
            assert options or op_types(outcome.load().graph) == op_types(original.graph)
            assert_same_outputs(run_onnxruntime(outcome.path, feed), expected)
            outcome.path.unlink()
