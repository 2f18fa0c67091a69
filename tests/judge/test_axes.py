"""Graft trusts of a size only what the operators force: not its name, and not that it is above 0."""

import numpy as np
import pytest
from judges import assert_same_outputs, parse, run_onnxruntime
from optimizing import operators

TWO_LENGTHS = """g (float[batch,sequence] x, float[batch,sequence] past) => (float[?,?] y, float[?,?] all) {
    now = Shape<start = 1>(x)  before = Shape<start = 1>(past)  ratio = Div(before, now)
    factor = Cast<to = 1>(ratio)  y = Mul(x, factor)  all = Concat<axis = 1>(past, x) }"""
DIFFERENCE = """g (float[n] x, float[n] z) => (int64[1] y) { a = Shape(x)  b = Shape(z)  y = Sub(a, b) }"""
SWAPPED = """g (float["*","*"] x) => (float[?,?] y) {
    h = Shape<end = 1>(x)  w = Shape<start = 1>(x)
    target = Concat<axis = 0>(w, h)  y = Reshape(x, target) }"""
ZERO_COPIES = """g (float[n,4] x, float[m] z) => (float[?,?] y) <int64[1] four = {4}, int64[1] zero = {0}> {
    k = Shape(z)  t = Concat<axis = 0>(k, four)  r = Reshape(x, t)  s = Shape(r)
    rows = Gather(s, zero)  f = Cast<to = 1>(rows)  y = Mul(r, f) }"""
HALVED = """g (float[n] x) => (int64[2] y) <int64[1] two = {2}, int64[1] rest = {-1}> {
    k = Shape(x)  half = Div(k, two)  t = Concat<axis = 0>(half, rest)  r = Reshape(x, t)  y = Shape(r)
}"""
# Heads are split by the sizes of the sum, and the mask has axes of its own.
ATTENTION = """g (float[batch,sequence,8] x, float[batch,sequence,8] z, float[batch,1,1,sequence] mask)
    => (float[?,?,8] y) <int64[2] heads = {2, 4}, int64[1] width = {8}> {
    h = Add(x, z)  leading = Shape<end = 2>(h)  apart = Concat<axis = 0>(leading, heads)
    r = Reshape(h, apart)  q = Transpose<perm = [0,2,1,3]>(r)  k = Transpose<perm = [0,2,3,1]>(r)
    s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  o = MatMul(p, q)
    t = Transpose<perm = [0,2,1,3]>(o)  whole = Concat<axis = 0>(leading, width)  y = Reshape(t, whole) }"""


def numbers(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("graph", "feeds"),
    [
        (TWO_LENGTHS, {"x": numbers(1, 1), "past": numbers(1, 5)}),
        (TWO_LENGTHS, {"x": numbers(2, 3), "past": numbers(1, 0)}),
        (DIFFERENCE, {"x": numbers(2), "z": numbers(7)}),
        (SWAPPED, {"x": numbers(3, 5)}),
        (ZERO_COPIES, {"x": numbers(2, 4), "z": numbers(0)}),
        (HALVED, {"x": numbers(1)}),
        (ATTENTION, {"x": numbers(2, 3, 8), "z": numbers(1, 1, 8), "mask": numbers(1, 1, 1, 3)}),
    ],
    ids=["two_lengths", "empty_cache", "difference", "swapped", "zero_copies", "halved", "attention"],
)
def test_what_onnxruntime_accepts_keeps_its_answers(graft, graph, feeds):
    source = graft.model(graph)
    np.savez(graft.folder / "in.npz", **feeds)
    expected = run_onnxruntime(parse(17, graph), feeds)
    assert graft.json("optimize", source, "-o", "out.onnx")["check"]["status"] == "passed"
    assert graft.json("compile", source, "-o", "out.graft")["check"]["status"] == "passed"
    graft("export", "out.graft", "-o", "back.onnx")
    for name in ("out.onnx", "back.onnx"):
        assert_same_outputs(run_onnxruntime(graft.folder / name, feeds), expected)
    for name in (source, "out.graft"):
        assert_same_outputs(list(graft.outputs(name, "in.npz").values()), expected, atol=1e-5)


# The heads of the keys and values take their batch size from the queries.
CROSS_ATTENTION = """g (float[batch,2,3,4] q, float[batch,6,16] memory) => (float[?,2,3,4] y)
    <int64[3] heads = {-1, 2, 4}, int64[2] halves = {8, 8}> {
    batch = Shape<end = 1>(q)  apart = Concat<axis = 0>(batch, heads)
    keys, values = Split<axis = 2>(memory, halves)  rk = Reshape(keys, apart)  rv = Reshape(values, apart)
    k = Transpose<perm = [0,2,3,1]>(rk)  v = Transpose<perm = [0,2,1,3]>(rv)
    s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) }"""


@pytest.mark.parametrize("memories", [2, 3])
def test_cross_attention_reads_a_merged_projection_in_place(graft, tmp_path, memories):
    graft("compile", graft.model(CROSS_ATTENTION), "-o", "out.graft")
    steps = graft("inspect", "out.graft", "--graph").stdout
    assert "FusedAttention" in steps
    assert "Split" not in steps
    feeds = {"q": numbers(2, 2, 3, 4), "memory": numbers(memories, 6, 16)}
    np.savez(tmp_path / "in.npz", **feeds)
    wanted = run_onnxruntime(tmp_path / "m.onnx", feeds)[0]
    np.testing.assert_allclose(graft.outputs("out.graft", "in.npz")["y"], wanted, rtol=1e-4, atol=1e-5)


def test_attention_fuses_whatever_the_names(graft):
    graft("compile", graft.model(ATTENTION), "-o", "out.graft")
    steps = graft("inspect", "out.graft").stdout
    assert "FusedAttention" in steps
    assert "Transpose" not in steps


def test_names_are_trusted_on_request_and_then_enforced(graft, optimize):
    assert operators(optimize(parse(17, DIFFERENCE), "--trust-axis-names").model) in ([], ["Identity"])
    graft("compile", graft.model(DIFFERENCE), "-o", "out.graft", "--trust-axis-names")
    np.savez(graft.folder / "in.npz", x=numbers(2), z=numbers(7))
    assert "the dimension 'n' is 2" in graft.error("run", "out.graft", "--data", "in.npz", "-o", "out.npz")
