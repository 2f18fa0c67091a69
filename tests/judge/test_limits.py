"""Small files that ask for too much, each stopped under a cap on memory, disk and time."""

import os
import resource
import struct
import subprocess
import zipfile

import numpy as np
import onnx
import programs
import pytest
from command import Command
from judges import parse
from onnx import TensorProto, helper, numpy_helper

HEAD = "g (float[2] x, bool c) => (float[2] y)"
LOCAL = '<domain: "local", opset_import: ["": 17, "local": 1]>'
HUGE = 2**36


def set_caps() -> None:
    sanitized = "ASAN_OPTIONS" in os.environ  # Sanitizers are slow, and reserve terabytes of addresses.
    caps = {resource.RLIMIT_CPU: 60 if sanitized else 10, resource.RLIMIT_FSIZE: 2**26}
    if not sanitized:
        caps[resource.RLIMIT_AS] = 2**29
    for kind, most in caps.items():
        resource.setrlimit(kind, (most, most))


class CappedCommand(Command):
    def __call__(self, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return super().__call__(*arguments, "--threads", 1, status=status, preexec_fn=set_caps)


@pytest.fixture
def capped(graft: Command) -> Command:
    return CappedCommand(graft.program, graft.folder)


def refusal(capped: Command, model: str | onnx.ModelProto) -> str:
    return capped.error("inspect", capped.model(model))


def why_not_checked(capped: Command, model: str | onnx.ModelProto) -> str:
    """Past a limit of the check, the model is still written."""
    report = capped("optimize", capped.model(model), "-o", "out.onnx").stdout
    assert "Check: not checked" in report
    assert (capped.folder / "out.onnx").stat().st_size < 100_000
    return report


def with_functions(body: str, functions: list[str]) -> onnx.ModelProto:
    return parse(17, HEAD + body + "".join(f"{LOCAL} {f}" for f in functions), imports=', "local": 1')


def nested_calls(depth: int) -> onnx.ModelProto:
    functions = [f"f{i} (x) => (y) {{ y = local.f{i + 1}(x) }}" for i in range(1, depth)]
    return with_functions("{ y = local.f1(x) }", [*functions, f"f{depth} (x) => (y) {{ y = Neg(x) }}"])


def nested_branches(depth: int) -> bytes:
    """Put together from bytes, since protobuf's own library stops at a depth of 32 graphs."""

    def graph(name: str, node: bytes) -> bytes:
        return (
            programs.field(1, node) + onnx.GraphProto(name=name, output=[{"name": name}]).SerializeToString()
        )

    def branch(name: str, body: bytes) -> bytes:
        attribute = onnx.AttributeProto(name=name, type=onnx.AttributeProto.GRAPH).SerializeToString()
        return programs.field(5, attribute + programs.field(6, body))

    node = helper.make_node("Neg", ["x"], [f"y{depth}"]).SerializeToString()
    other = graph("e", helper.make_node("Abs", ["x"], ["e"]).SerializeToString())
    for level in reversed(range(depth)):
        bodies = branch("then_branch", graph(f"y{level + 1}", node)) + branch("else_branch", other)
        node = helper.make_node("If", ["c"], [f"y{level}"]).SerializeToString() + bodies
    model = parse(17, HEAD + "{ y = Identity(y0) }")
    main = programs.field(1, node) + model.graph.SerializeToString()
    model.ClearField("graph")
    return model.SerializeToString() + programs.field(7, main)


@pytest.mark.parametrize("nested", [nested_branches, lambda depth: nested_calls(depth).SerializeToString()])
def test_nesting(capped, nested):
    np.savez(capped.folder / "in.npz", x=np.float32([1, -2]), c=True)
    (capped.folder / "m.onnx").write_bytes(nested(64))
    capped("compile", "m.onnx", "-o", "m.graft")
    assert capped.outputs("m.graft", "in.npz")["y"].tolist() == [-1, 2]
    for depth in (65, 3000):
        (capped.folder / "m.onnx").write_bytes(nested(depth))
        assert "nest more than 64 deep" in capped.error("inspect", "m.onnx")


def ones(rank: int) -> str:
    return ", ".join("1" * rank)


def test_rank(capped):
    capped(
        "optimize",
        capped.model(f"g (float[{ones(64)}] x) => (float[{ones(64)}] y) {{ y = Neg(x) }}"),
        "-o",
        "o.onnx",
    )
    for graph in [
        f"g (float[{ones(65)}] x) => (float[] y) {{ y = Neg(x) }}",
        f"g (float x) => (float[] y) <float[{ones(65)}] w = {{1}}> {{ y = Add(x, w) }}",
    ]:
        assert "a rank of 65 is past the limit of 64" in refusal(capped, graph)


def test_rank_that_doubles_at_each_node(capped):
    nodes = "  ".join(f"x{i + 1} = Gather(x{i}, x{i})" for i in range(60))
    graph = f"g (int64[1, 1] x) => (int64[] x60) {{ x0 = Sub(x, x)  {nodes} }}"
    assert "a rank of 65 is past the limit" in why_not_checked(capped, graph)


def test_rank_of_a_sample(capped):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({ones(65)}), }}".encode()
    (capped.folder / "x.npy").write_bytes(
        b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4)
    )
    model = capped.model("g (float[] x) => (float[] y) { y = Neg(x) }")
    assert "a rank of 65" in capped.error("run", model, "--data", "x.npy", "-o", "y.npz")


def test_samples_that_take_no_bytes(capped):
    np.save(capped.folder / "x.npy", np.empty((HUGE, 0), np.float32))
    model = capped.model("g (float[1, n] x) => (float[1, n] y) { y = Neg(x) }")
    assert "empty samples, and the limit is 10000" in capped.error(
        "run", model, "--data", "x.npy", "-o", "y.npz"
    )


def test_attributes_and_opsets(capped):
    model = parse(17, HEAD + "{ y = Neg(x) }")
    model.graph.node[0].attribute.extend(helper.make_attribute(f"a{i}", 1) for i in range(1001))
    assert "more than 1000 attributes" in refusal(capped, model)
    model.opset_import.extend(helper.make_opsetid(f"d{i}", 1) for i in range(1000))
    assert "more than 1000 opsets" in refusal(capped, model)


def doubling(levels: int, last: str = "(x) => (y) { y = Neg(x) }") -> list[str]:
    calls = [f"f{i} (x) => (y) {{ t = local.f{i + 1}(x)  y = local.f{i + 1}(t) }}" for i in range(levels)]
    return [*calls, f"f{levels} {last}"]


UNUSED = ", ".join(f"u{i}" for i in range(5000))
MANY_CALLS = "  ".join(f"t{i} = local.f0(x)" for i in range(100))


@pytest.mark.parametrize(
    "model",
    [
        with_functions("{ y = local.f0(x) }", doubling(60)),
        with_functions(f"{{ {MANY_CALLS}  y = Neg(x) }}", doubling(16)),
        with_functions("{ y = local.f0(x) }", doubling(14, f"(x, {UNUSED}) => (y) {{ y = Neg(x) }}")),
        with_functions("{ y = local.f0(x) }", doubling(14, f"(x) => (y) {{ y, {UNUSED} = Split(x) }}")),
    ],
    ids=["one call", "calls that each would fit", "parameters", "outputs"],
)
def test_function_expansion(capped, model):
    assert "local functions expand the model by more than the limit of 2 GiB" in refusal(capped, model)


def test_a_tensor_larger_than_its_file(capped):
    model = parse(17, HEAD + "{ y = Add(x, w) }")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[HUGE], raw_data=bytes(8))
    assert f"takes {4 * HUGE} bytes, but has 8" in refusal(capped, model)


def test_a_sparse_tensor(capped):
    model = parse(17, HEAD + "{ y = Add(x, w) }")
    values, places = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2**29 + 1]))
    assert "sparse tensors expand the model by more than the limit of 2 GiB" in refusal(capped, model)


def test_external_data_that_many_tensors_share(capped):
    (capped.folder / "data").write_bytes(bytes(2**23))
    model = parse(17, HEAD + "{ y = Neg(x) }")
    for i in range(300):
        location = [{"key": "location", "value": "./" * i + "data"}]
        model.graph.initializer.add(
            name=f"w{i}",
            data_type=TensorProto.UINT8,
            dims=[2**23],
            data_location=TensorProto.EXTERNAL,
            external_data=location,
        )
    (capped.folder / "m.onnx").write_bytes(model.SerializeToString())
    assert "tensors that share external data expand the model" in capped.error("inspect", "m.onnx")


def test_an_archive(capped):
    """Its directory says that 5 MB hold 4.5 GB, as deflate could."""
    with zipfile.ZipFile(capped.folder / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", np.random.default_rng(0).bytes(5_000_000))
        archive.getinfo("x.npy").file_size = 2**32 + 2**28
    model = capped.model("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    assert "past 4 GiB the limit is 100 times" in capped.error("run", model, "--data", "x.npz", "-o", "y.npz")


@pytest.mark.parametrize(
    "node",
    [
        "ConstantOfShape(size)",
        "Expand(one, size)",
        "Tile(one, size)",
        "Range(zero, far, step)",
        "Pad(one, pads)",
        'Resize(one, "", "", size)',
        "OneHot(zero, far, pair)",
    ],
)
def test_a_huge_tensor_is_neither_folded_nor_made_for_the_check(capped, node):
    graph = f"""g (float x) => (float[] y)
        <int64[1] size = {{{HUGE}}}, int64[2] pads = {{0, {HUGE}}}, float[1] one = {{1}},
        float zero = {{0}}, float step = {{1}}, float far = {{{HUGE}}}, float[2] pair = {{0, 1}}>
        {{ huge = {node}  sum = ReduceSum(huge)  y = Add(x, sum) }}"""
    assert "GB would take the memory past its limit of 8.6 GB" in why_not_checked(capped, graph)


def test_a_huge_result_that_the_node_leaves_out(capped):
    graph = f"g (float x) => (float[] y) <float[{HUGE}, 0] w = {{}}> {{ y = Unique<axis = 0>(w) }}"
    assert "past its limit of 8.6 GB" in why_not_checked(capped, graph)


COMPUTED_SIZE = f"""g (float[n, 4] x) => (float[] y) <int64[1] size = {{{HUGE}}}> {{
    n = Shape<end = 1>(x)  both = Mul(n, size)  huge = ConstantOfShape(both)
    s = Sin(huge)  y = ReduceSum(s) }}"""
ENDLESS = """g (float[n, m] x) => (float[n, m] y) <bool yes = {1}> {
    y = Loop<body = b (int64 i, bool c, float[n, m] v) => (bool d, float[n, m] w) {
        d = Identity(c)  w = Identity(v) }>("", yes, x) }"""


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (COMPUTED_SIZE, "past its limit of 8.6 GB"),
        (f"g (float[{HUGE}] x) => (float[{HUGE}] y) {{ y = Neg(x) }}", "more than 1000000000 elements"),
        (ENDLESS, "subgraphs ran more than 100000 times"),
    ],
    ids=["memory", "inputs", "loop"],
)
def test_checks_give_up(capped, graph, cause):
    assert cause in why_not_checked(capped, graph)
    assert cause in capped.error("compare", "m.onnx", "out.onnx")


def test_a_loop_on_constants_is_not_folded(capped):
    graph = f"""g (float x) => (float y) <int64 trips = {{{2**62}}}, float one = {{1}}> {{
        t = Loop<body = b (int64 i, bool c, float v) => (bool d, float w) {{
            d = Identity(c)  w = Neg(v) }}>(trips, "", one)
        y = Add(x, t) }}"""
    assert "a loop may be endless" in why_not_checked(capped, graph)


def test_a_program_whose_arena_is_huge(capped):
    model = capped.model("g (float[2, 2] x) => (float[2, 2] y) { t = Softmax(x)  y = MatMul(t, x) }")
    capped("compile", model, "-o", "m.graft")
    np.save(capped.folder / "x.npy", np.ones([2, 2], np.float32))
    path = capped.folder / "m.graft"
    sections = programs.sections_of(path.read_bytes())
    for size, cause in [(2**45, "not enough memory"), (2**46, f"a buffer of {2**46} bytes is too large")]:
        main = programs.fields(sections[b"CODE"], 5)[0] + programs.field(4, b"\x08" + programs.varint(size))
        path.write_bytes(programs.file_of({**sections, b"CODE": sections[b"CODE"] + programs.field(5, main)}))
        assert cause in capped("run", "m.graft", "--data", "x.npy", "-o", "y.npz", status=1).stderr


def test_a_compressed_weight_whose_shape_is_huge(capped):
    model = parse(17, "g (float[n, 64] x) => (float[n, m] y) { y = MatMul(x, w) }")
    weight = np.random.default_rng(0).normal(size=(64, 64))
    model.graph.initializer.append(numpy_helper.from_array(np.float32(weight), "w"))
    capped("compress", capped.model(model), "-o", "m.graft", "--error", 0.1, "--no-check")
    path = capped.folder / "m.graft"
    sections = programs.sections_of(path.read_bytes())
    old, new = (b"".join(programs.varint(2 * n) for n in shape) for shape in [(64, 64), (8191, 8191)])
    assert old in sections[b"CODE"]
    sections[b"CODE"] = sections[b"CODE"].replace(old, new)
    path.write_bytes(programs.file_of(sections))
    assert "too short for its node's shape" in capped.error("bench", "m.graft")
