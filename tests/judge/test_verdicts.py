"""What the command says of a check, and what it lets through."""

import numpy as np
import onnx
import pytest
from judges import parse, run_onnxruntime
from onnx import numpy_helper

BOXES = np.array([180, 340, 360, 380], np.float32)


@pytest.mark.parametrize(
    "between",
    [
        "c = Clip(q, low, high)",
        "c = Max(q, low)",
        "a = Neg(q)  b = Abs(a)  d = Relu(b)  e = Identity(d)  f = Min(e, high)  c = Sub(f, low)",
        "a = Concat<axis = 0>(q, q)  c, d = Split(a)",
        "a = Mul(q, q)  c = Sqrt(a)",
        "c = If(yes) <then_branch = t () => (float[n] u) { u = Relu(q) }, "
        "else_branch = e () => (float[n] v) { v = Abs(q) }>",
    ],
)
@pytest.mark.parametrize("step", ["y = Floor(c)", "i = Cast<to = 7>(c)  y = Cast<to = 1>(i)"])
def test_an_exact_number_stays_exact_up_to_a_step(graft, between, step):
    source = graft.model(f"""g (float[n] x, bool yes) => (float[n] y)
        <float times = {{416}}, float over = {{640}}, float low = {{0}}, float high = {{415}}>
        {{ p = Mul(x, times)  q = Div(p, over)  {between}  {step} }}""")
    feeds = {"x": BOXES, "yes": np.array(True)}
    np.savez(graft.folder / "in.npz", **feeds)
    graft("optimize", source, "-o", "out.onnx")
    assert run_onnxruntime(graft.folder / "out.onnx", feeds)[0].tolist() == [117, 221, 234, 247]
    assert graft.outputs(source, "in.npz")["y"].tolist() == [117, 221, 234, 247]


def test_trained_layers_still_fold_before_a_step(graft):
    model = parse(
        17,
        """g (float[n,16] x) => (float[n,16] y) <float gain = {0.3}>
        { p = MatMul(x, w)  q = Mul(p, gain)  r = Relu(q)  y = Floor(r) }""",
    )
    weights = np.random.default_rng(0).standard_normal((16, 16)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    report = graft.json("optimize", graft.model(model), "-o", "out.onnx")
    assert (report["nodes_after"], report["check"]["status"]) == (3, "passed")


def test_compare_computes_in_the_declared_types(graft):
    body = "big = Mul(h, k)  less = Div(big, k)  y = Cast<to = 1>(less)"
    for name, kind in (("wide.onnx", 1), ("narrow.onnx", 10)):
        graft.model(
            f"""g (float[4] x) => (float[4] y) <float factor = {{1000}}>
            {{ h = Cast<to = {kind}>(x)  k = Cast<to = {kind}>(factor)  {body} }}""",
            name,
        )
    np.save(graft.folder / "x.npy", BOXES)
    assert "4 new NaN or infinite" in graft.error("compare", "wide.onnx", "narrow.onnx", "--data", "x.npy")


def dense(weights):
    model = parse(17, "g (float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), "w"))
    return model


@pytest.mark.parametrize(
    ("outlier", "options", "status"),
    [
        (1, [], "passed"),
        (150, [], "degraded"),
        (1e5, [], "failed"),
        (1e5, ["--min-sqnr", 0], "degraded"),
    ],
)
def test_only_a_pass_is_silent(graft, outlier, options, status):
    """A row of weights that the samples never use takes the range that the others need."""
    random = np.random.default_rng(0)
    weights, samples = random.standard_normal((64, 64)), random.standard_normal((32, 64))
    weights[0], samples[:, 0] = outlier, 0
    np.save(graft.folder / "x.npy", samples.astype(np.float32))
    arguments = ["quantize", graft.model(dense(weights)), "-o", "q.onnx", "--mode", "weights"]
    arguments += ["--scales", "minmax", "--data", "x.npy", *options]
    if status == "failed":
        assert "ruined" in graft.error(*arguments, "--quiet")
        assert not (graft.folder / "q.onnx").exists()
        return
    assert f"Check: {status}" in graft(*arguments).stdout
    assert graft.json(*arguments)["check"]["status"] == status
    said = graft(*arguments, "--quiet").stderr
    assert said == "" if status == "passed" else "degraded: the output 'y' is at" in said


@pytest.mark.parametrize(
    "arguments", ["quantize -o q.onnx", "compress -o q.graft", "optimize -o q.onnx --precision fp16"]
)
def test_without_samples_accuracy_is_not_measured(graft, arguments):
    command, *options = arguments.split()
    source = graft.model(dense(np.random.default_rng(0).standard_normal((64, 64))))
    assert "Check: not checked: accuracy was not measured" in graft(command, source, *options).stdout
    assert "not checked: accuracy was not measured" in graft(command, source, *options, "--quiet").stderr


def test_a_model_that_cannot_run_is_not_silent(graft):
    model = parse(17, "g (float[2] x) => (float[2] y) { y = acme.Mystery(x) }", imports=', "acme": 1')
    assert "not checked" in graft("optimize", graft.model(model), "-o", "out.onnx", "--quiet").stderr


def test_lookalikes_merge_only_with_their_equals(graft):
    """The constants differ in one element that a glance misses, and the nodes in a list attribute."""
    tables = np.zeros((4, 1000), np.float32)
    tables[:, 100] = [1, 2, 2, 3]
    model = parse(
        17,
        """g (float[1,1,1000] x) => (float[1,1,?] y) {
        a = Mul(x, t0)  b = Mul(x, t1)  c = Mul(x, t2)  d = Mul(x, t3)
        e = MaxPool<kernel_shape = [2]>(x)
        f = MaxPool<kernel_shape = [3]>(x)  h = MaxPool<kernel_shape = [3]>(x)
        y = Concat<axis = 2>(a, b, c, d, e, f, h) }""",
    )
    model.graph.initializer.extend(numpy_helper.from_array(t, f"t{i}") for i, t in enumerate(tables))
    assert graft.json("optimize", graft.model(model), "-o", "out.onnx")["check"]["status"] == "passed"
    graph = onnx.load(graft.folder / "out.onnx").graph
    assert (len(graph.initializer), len(graph.node)) == (3, 6)
