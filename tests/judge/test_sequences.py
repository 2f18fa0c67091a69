"""Sequences and optionals, in the forms that PyTorch's exporters write, against ONNX Runtime's answers."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from optimizing import ROUNDING, assert_close, operators

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, bool yes = {1},
    int64[2] sizes = {1, 3}, int64[1] front = {0}>"""


def loop(carried: str, kind: str, step: str, trips: str = "n") -> str:
    """A Loop whose `step` makes `after` from `before`."""
    return f"""Loop({trips}, yes, {carried}) <body = step (int64 i, bool on, {kind} before)
        => (bool still, {kind} after) {{ still = Identity(on)  {step} }}>"""


LIST = "seq(float[])"
GROWING = "c = Cast<to = 1>(i)  e = Add(x, c)  after = SequenceInsert(before, e)"
RAGGED = "k = Reshape(i, minus)  e = Slice(x, front, k)  after = SequenceInsert(before, e)"
MAYBE = """o = If(b) <then_branch = t () => (optional(float[N, 4]) full) { full = Optional(x) },
    else_branch = f () => (optional(float[N, 4]) none) { none = Optional<type = float[N, 4]>() }>"""

GRAPHS = {
    "chunks": "s = SplitToSequence<axis = 1>(x, two)  y = SequenceAt(s, one)",
    "chunks of a free axis": "s = SplitToSequence(x, two)  y = SequenceAt(s, last)",
    "sizes": """s = SplitToSequence<axis = -1, keepdims = 0>(x, sizes)  k = Cast<to = 6>(b)
        y = SequenceAt(s, k)""",
    "computed size": "s = SplitToSequence<axis = 1>(x, n)  y = SequenceAt(s, last)",
    "unbind": "s = SplitToSequence<keepdims = 0>(x, one)  y = ConcatFromSequence<axis = -1, new_axis = 1>(s)",
    "length": "s = SplitToSequence(x, two)  k = SequenceLength(s)  y = Cast<to = 1>(k)",
    "parts joined otherwise": "s = SplitToSequence(x)  y = ConcatFromSequence<axis = 1>(s)",
    "list": """m = Neg(x)  e = Exp(x)  s = SequenceConstruct(x, m)  t = SequenceInsert(s, e, last)
        u = SequenceErase(t, zero)  y = ConcatFromSequence<axis = 1, new_axis = 1>(u)""",
    "computed places": """m = ReduceMax<keepdims = 0>(x)  e = Exp(x)  k = Cast<to = 7>(b)  j = Sub(k, two)
        s = SequenceConstruct(x, m)  t = SequenceInsert(s, e, k)  u = SequenceErase(t, j)
        y = SequenceAt(u, k)""",
    "pop": "s = SplitToSequence(x, two)  t = SequenceErase(s)  y = ConcatFromSequence<axis = 0>(t)",
    "stack in a loop": f"""s = SequenceEmpty()  t = {loop("s", LIST, GROWING)}
        y = ConcatFromSequence<axis = 1, new_axis = 1>(t)""",
    "stack after a first element": f"""s = SequenceConstruct(x)  t = {loop("s", LIST, GROWING)}
        y = ConcatFromSequence<axis = 1, new_axis = 1>(t)""",
    "cat of many shapes, one empty": f"""minus = Constant<value = int64[1] {{-1}}>()  s = SequenceEmpty()
        t = {loop("s", LIST, RAGGED)}  y = ConcatFromSequence<axis = 0>(t)""",
    "loop over a list": f"""s = SplitToSequence<keepdims = 0>(x)  k = SequenceLength(s)
        h = SequenceAt(s, zero)
        y = {loop("h", "float[4]", "e = SequenceAt(s, i)  a = Add(before, e)  after = Tanh(a)", "k")}""",
    "list from a branch": """s = If(b) <then_branch = t () => (seq(float[]) p) { p = SplitToSequence(x) },
        else_branch = f () => (seq(float[]) q) { q = SequenceConstruct(x, x) }>  y = SequenceAt(s, last)""",
    "optional": f"""{MAYBE}  has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[N, 4] p) {{ p = OptionalGetElement(o) }},
        else_branch = f () => (float[N, 4] q) {{ q = Neg(x) }}>""",
    "optional in a loop": f"""{MAYBE}
        r = {
        loop(
            "o",
            "optional(float[N, 4])",
            "has = OptionalHasElement(before)  c = Cast<to = 1>(has)  e = Add(x, c)  after = Optional(e)",
            "one",
        )
    }  y = OptionalGetElement(r)""",
    "list from a function": "s = local.Halves(x)  y = SequenceAt(s, one)",
}

FUNCTION = """<domain: "local", opset_import: ["": 17]> Halves(whole) => (parts) {
    size = Constant<value_int = 2>()  parts = SplitToSequence<axis = 1>(whole, size) }"""


def model_of(nodes: str, output: str = "float[] y") -> onnx.ModelProto:
    graph = f"g (float[N, 4] x, int64 n, bool b) => ({output}) {CONSTANTS} {{ {nodes} }}"
    if "local" in nodes:
        return parse(17, graph + FUNCTION, imports=', "local": 1')
    return parse(17 if "Optional" in nodes else 13 if "seq(" in nodes else 11, graph)


@pytest.mark.parametrize("name", GRAPHS)
def test_they_become_tensors(graft: Command, name: str) -> None:
    model = model_of(GRAPHS[name])
    graft.model(model)
    for flag, rows, trips in [(True, 5, 3), (False, 4, 2)]:
        x = np.random.default_rng(0).standard_normal((rows, 4), np.float32)
        feeds = {"x": x, "n": np.array(trips), "b": np.array(flag)}
        np.savez(graft.folder / "in.npz", **feeds)
        (wanted,) = run_onnxruntime(model, feeds)
        assert_close(graft.outputs("m.onnx", "in.npz")["y"], wanted, ROUNDING, name)

        report = graft.json("optimize", "m.onnx", "-o", "plain.onnx", "--data", "in.npz")
        assert report["check"]["status"] == "passed"
        plain = onnx.load(graft.folder / "plain.onnx")
        assert not [op for op in operators(plain) if "Sequence" in op or "Optional" in op]
        assert_close(run_onnxruntime(plain, feeds)[0], wanted, ROUNDING, name)


@pytest.mark.parametrize(
    ("name", "left"),
    [("chunks", ["Split"]), ("stack in a loop", ["Add", "Cast", "Identity", "Loop", "Transpose"])],
)
def test_the_usual_forms_cost_nothing(graft: Command, name: str, left: list[str]) -> None:
    graft("optimize", graft.model(model_of(GRAPHS[name])), "-o", "plain.onnx", "--no-check")
    assert operators(onnx.load(graft.folder / "plain.onnx")) == left


def test_a_position_out_of_range_is_an_error(graft: Command) -> None:
    graft.model(model_of("s = SplitToSequence<axis = 1>(x, two)  y = SequenceAt(s, n)"))
    np.savez(graft.folder / "in.npz", x=np.ones((1, 4), np.float32), n=np.array(2), b=np.array(True))
    assert "out of range" in graft.error("run", "m.onnx", "--data", "in.npz", "-o", "out.npz")


def test_a_sequence_that_is_an_output_is_kept_but_not_run(graft: Command) -> None:
    graft.model(model_of("y = SplitToSequence(x)", "seq(float[]) y"))
    graft("optimize", "m.onnx", "-o", "kept.onnx")
    assert operators(onnx.load(graft.folder / "kept.onnx")) == ["SplitToSequence"]
    message = graft.error("compile", "m.onnx", "-o", "m.graft")
    assert "SplitToSequence making 'y'" in message
    assert "none is an input or an output of the model" in message
