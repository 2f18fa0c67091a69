"""Ways in which rewriting can break a graph's structure. traps.py explains the notation."""

import numpy as np
import onnx
import pytest
from judges import open_session, run_onnxruntime
from onnx import helper
from optimizing import Optimizer, assert_same_answers, assert_valid, constants, operators
from traps import Trap, each

MATRIX = "float[N,3] x"
CHOICE = f"{MATRIX}, bool flag"


def test_unsorted_nodes_come_out_sorted(optimize: Optimizer) -> None:
    trap = Trap(MATRIX, "y = Abs(b) b = Identity(a) a = Sin(x)", "Sin Abs")
    with pytest.raises(onnx.checker.ValidationError, match="sorted"):
        onnx.checker.check_model(trap.model())
    trap.judge(optimize)


def test_duplicate_node_names_come_out_distinct(optimize: Optimizer) -> None:
    trap = Trap(MATRIX, "a = Sin(x) b = Mul(a, 2.0) c = Mul(b, 3.0) y = Abs(c)")
    twins = trap.model()
    for node in twins.graph.node:
        node.name = "twin"
    with pytest.raises(Exception, match="same node name"):
        open_session(twins)
    result = optimize(twins).model
    assert_valid(result, twins)
    assert_same_answers(result, trap.model(), trap.samples(twins), 0)


@each(
    clip_with_only_max=Trap(MATRIX, "m = Add(0.25, 0.25) y = Clip(x, , m)", "Clip"),
    clip_of_a_constant=Trap(MATRIX, "c = Clip(float[3], , 0.1) y = Mul(x, c)", "Mul"),
    min_is_not_max=Trap(MATRIX, "a = Clip(x, , 0.5) b = Clip(x, 0.5) y = Sub(a, b)"),
    dropout_without_ratio=Trap(MATRIX, "d = Dropout(x, , false) y = Abs(d)", "Abs"),
    first_output=Trap(
        "float[4,N,3] x", '"", h = GRU<hidden_size=2>(x, float[1,6,3], float[1,6,2]) y = Identity(h)', "GRU"
    ),
    twins_with_other_outputs=Trap(
        MATRIX,
        """w = Identity(float[3])  a, "", r = LayerNormalization(x, w)  b, m, s = LayerNormalization(x, w)
        y = Sum(a, b, r, m)""",
        "LayerNormalization Sum",
    ),
)
def test_omitted_operands_hold_their_places(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def choose(condition: str, then: str, otherwise: str, result: str = "y", declared: str = "") -> str:
    """An If whose branches each make `out`."""
    return f"""{result} = If<
        then_branch = yes () => (out) <{declared}> {{ {then} }},
        else_branch = no () => (out) {{ {otherwise} }}>({condition})"""


def loop(body: str, start: str = "x", trips: str = "3", result: str = "y") -> str:
    """A Loop whose body makes `next` out of `carried`."""
    return f"""{result} = Loop<body = step (int64 i, bool go, carried) => (bool more, next) {{
        more = Identity(go) {body} }}>({trips}, true, {start})"""


DEEP = """out = If<
    then_branch = yes () => (deep) { deep = Abs(outer) },
    else_branch = no () => (deep) { deep = Neg(x) }>(flag)"""


@each(
    keeps_its_maker_alive=Trap(
        CHOICE, "outer = Sin(x) dead = Cos(x)" + choose("flag", DEEP, "out = Exp(x)"), "Sin If If Abs Neg Exp"
    ),
    is_renamed=Trap(
        CHOICE, "outer = Identity(x)" + choose("flag", DEEP, "out = Exp(outer)"), "If If Abs Neg Exp"
    ),
    is_a_second_reader=Trap(
        CHOICE, "outer = MatMul(x, float[3,3]) v = Mul(outer, 3.0)" + choose("flag", DEEP, "out = Exp(v)")
    ),
    is_merged_with_its_twin=Trap(
        CHOICE, "v = Sin(x) outer = Sin(x)" + choose("flag", DEEP, "out = Exp(v)"), "Sin If If Abs Neg Exp"
    ),
    orders_the_nodes=Trap(CHOICE, choose("flag", DEEP, "out = Exp(x)") + "outer = Sin(x)"),
    is_constant=Trap(
        CHOICE,
        "k = Add(1.0, 2.0)" + choose("flag", "m = Mul(x, k) out = Mul(m, k)", "out = Div(x, k)"),
        "If Mul Div",
    ),
    needs_identity_to_be_returned=Trap(
        CHOICE,
        "s = Sin(x)" + choose("flag", "out = Mul(s, 1.0)", "out = Identity(x)"),
        "Sin If Identity Identity",
    ),
    is_read_by_scan=Trap(
        MATRIX,
        """k = ReduceMax<keepdims=0>(x, [0]) outer = Identity(k)
        y = Scan<num_scan_inputs=1, body = step (float[3] row) => (float[3] out) {
            a = Add(row, outer) out = Mul(a, 1.0) }>(x)""",
        "ReduceMax Scan Add",
    ),
)
def test_a_captured_value(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


OWN = "float[3] k = {1, -2, 3}"
# ONNX Runtime refuses to load a Div by a constant 0, so Pow divides.
NEVER_RUNS = "bad = Gather(float[3], [7]) zero = Pow(0, -1) c = Cast<to=1>(zero) out = Sum(x, bad, c)"


@each(
    true=Trap(MATRIX, choose("true", "out = Sin(x)", "out = Cos(x)"), "Sin"),
    false=Trap(MATRIX, choose("false", "out = Sin(x)", "out = Cos(x)"), "Cos"),
    known_size=Trap(
        MATRIX,
        "s = Shape(x) n = Gather(s, 1) c = Equal(n, 3)" + choose("c", "out = Sin(x)", "out = Cos(x)"),
        "Sin",
    ),
    dynamic_size=Trap(
        MATRIX, "s = Shape(x) n = Gather(s, 0) c = Equal(n, 2)" + choose("c", "out = Sin(x)", "out = Cos(x)")
    ),
    returns_an_input=Trap(MATRIX, choose("true", "out = Identity(x)", "out = Cos(x)"), "Identity"),
    names_and_initializers_clash=Trap(
        MATRIX,
        choose("true", "t = Max(x, k) out = Sin(t)", "out = Cos(x)", "a", OWN)
        + choose("true", "t = Min(a, k) out = Sin(t)", "out = Cos(x)", "y", OWN.replace("-2", "-0.5")),
        "Max Sin Min Sin",
    ),
    name_clashes_with_a_later_branch=Trap(
        CHOICE,
        choose("true", "t = Sin(x) out = Abs(t)", "out = Cos(x)", "a")
        + choose("flag", "t = Cos(a) out = Abs(t)", "t = Exp(a) out = Neg(t)"),
        "Sin Abs If Cos Abs Exp Neg",
    ),
    holds_another_if=Trap(CHOICE, choose("true", f"outer = Sin(x) {DEEP}", "out = Cos(x)"), "Sin If Abs Neg"),
    drops_a_branch_that_would_fail=Trap(MATRIX, choose("false", NEVER_RUNS, "out = Cos(x)"), "Cos"),
)
def test_constant_if(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_a_branch_that_would_fail_is_no_error(optimize: Optimizer) -> None:
    trap = Trap(CHOICE, choose("flag", NEVER_RUNS, "out = Cos(x)"), fixed={"flag": np.array(False)})
    model = trap.model()
    result = optimize(model).model
    assert_valid(result, model)
    assert_same_answers(result, model, trap.samples(model), 0)
    assert "Gather" in operators(result)


GROWING = "s = Shape(carried) c = Cast<to=1>(s) next = Concat<axis=0>(carried, c)"


@each(
    starts_constant=Trap("", loop("next = Mul(carried, 3.0)", "float[3]")),
    becomes_constant=Trap("float[3] x", loop("next = Add(float[3], 1.0)"), "Loop Identity"),
    changes_shape=Trap("float[2] x", loop(GROWING)),
    looks_whole_at_first=Trap(
        "float[2] x", loop("s = Slice(carried, [0], [2]) next = Concat<axis=0>(s, carried)")
    ),
    passes_through=Trap(MATRIX, loop("next = Mul(carried, 1.0)"), "Loop Identity Identity"),
    body_is_rewritten=Trap(
        MATRIX, loop("a = Mul(carried, 3.0) b = Mul(a, 0.5) next = Add(b, x)"), "Loop Identity Mul Add"
    ),
    never_runs=Trap(
        "float[2] x", loop("next = Concat<axis=0>(x, x)", trips="0", result="l") + "y = Shape(l)"
    ),
)
def test_loop_carried_values(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def function(definition: str, header: str = 'domain: "local"', opset: int = 18) -> str:
    return f'<{header}, opset_import: ["": {opset}, "local": 1]> {definition}'


LEAKY = function(
    "leaky <slope: float = 0.5> (a) => (b) { t = Sin(a) b = LeakyRelu<alpha: float = @slope>(t) }"
)
OUTER = function("outer <s> (a) => (b) { t = local.leaky<slope: float = @s>(a) b = Neg(t) }")
BOUNDED = function("bounded (a, low, high) => (b, c) { b = Clip(a, low, high) c = Cos(a) }")


@each(
    fresh_names=Trap(
        MATRIX, "t = local.leaky(x) y = local.leaky<slope=-2.0>(t)", "Sin LeakyRelu " * 2, functions=LEAKY
    ),
    attribute_passed_on=Trap(
        MATRIX, "y = local.outer<s=3.0>(x)", "Sin LeakyRelu Neg", functions=LEAKY + OUTER
    ),
    omitted_operands=Trap(MATRIX, "y, unused = local.bounded(x, , 0.5)", "Clip", functions=BOUNDED),
    in_a_branch=Trap(
        CHOICE,
        choose("flag", "out = local.leaky(x)", "out = Cos(x)"),
        "If Sin LeakyRelu Cos",
        functions=LEAKY,
    ),
    name_of_a_standard_operator=Trap(
        MATRIX, "y = local.Identity(x)", "Neg", functions=function("Identity (a) => (b) { b = Neg(a) }")
    ),
    own_opset=Trap(
        MATRIX, "y = local.f(x)", "Softmax", functions=function("f (a) => (b) { b = Softmax(a) }", opset=13)
    ),
)
def test_local_functions(optimize: Optimizer, trap: Trap) -> None:
    assert not trap.judge(optimize).model.functions


def test_overloads_are_told_apart(optimize: Optimizer) -> None:
    """ONNX Runtime runs one overload for both calls, so it judges by the model written out in full."""
    functions = function("f (a) => (b) { b = Sin(a) }", 'domain: "local", overload: "one"')
    functions += function("f (a) => (b) { b = Exp(a) }", 'domain: "local", overload: "two"')
    trap = Trap(MATRIX, "t = local.f:one(x) y = local.f:two(t)", functions=functions)
    model = trap.model()
    result = optimize(model).model
    assert_valid(result, model)
    assert_same_answers(result, Trap(MATRIX, "t = Sin(x) y = Exp(t)").model(), trap.samples(model), 0)


def test_recursion_is_refused(optimize: Optimizer) -> None:
    functions = function("f (a) => (b) { b = local.g(a) }") + function("g (a) => (b) { b = local.f(a) }")
    model = Trap(MATRIX, "y = local.f(x)", outputs="float[N,3] y", functions=functions).model()
    target = next(optimize.paths)
    done = optimize.graft("optimize", optimize.stored(model), "-o", target, status=1)
    assert "recursive" in done.stderr
    assert not target.exists()


@each(
    unused_input=Trap(f"float[2] unused, {MATRIX}", "d = Abs(unused) y = Sin(x)", "Sin"),
    input_through_identity=Trap(MATRIX, "a = Identity(x) y = Identity(a)", "Identity"),
    input_itself=Trap(MATRIX, "a = Identity(x) y = Sin(a)", "Sin", "float[N,3] x, float[N,3] y"),
    constant=Trap(MATRIX, "y = Add(float[3], 1.0) z = Max(x, y)", "Max", "z, y"),
    equal_constants=Trap("", "y = Add(1.0, 2.0) z = Add(2.0, 1.0)", "", "y, z"),
    feeds_other_nodes=Trap(MATRIX, "a = Sin(x) y = Identity(a) z = Cos(y)", "Sin Cos", "z, y"),
    two_names_for_a_value=Trap(MATRIX, "a = Sin(x) y = Identity(a) z = Identity(a)", "Sin Identity", "y, z"),
    output_of_an_output=Trap(MATRIX, "y = Sin(x) z = Mul(y, 1.0)", "Sin Identity", "z, y"),
    between_two_transposes=Trap(
        MATRIX, "y = Transpose(x) t = Transpose(y) z = Sin(t)", "Transpose Sin", "y, z"
    ),
)
def test_the_interface_stays(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_overridable_initializers(optimize: Optimizer) -> None:
    model = Trap(f"{MATRIX}, float k", "y = Mul(x, k)", constants="float k = {1}").model()
    assert [value.name for value in optimize(model).model.graph.input] == ["x"]
    kept = optimize(model, "--keep-overridable").model
    x = np.ones((2, 3), np.float32)
    assert constants(kept)["k"] == 1
    np.testing.assert_array_equal(run_onnxruntime(kept, {"x": x, "k": np.array(3, np.float32)})[0], 3 * x)


SIZE = "s = Shape(a) n = Slice(s, [0], [1]) target = Concat<axis=0>(n, [3,1])"


def test_stale_value_info_is_not_believed(optimize: Optimizer) -> None:
    trap = Trap(MATRIX, f"a = Sin(x) {SIZE} r = Reshape(a, target) y = Slice(r, [0], [2], [0])")
    stale = trap.model()
    stale.graph.value_info.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("a", [2, 3]), ("r", [2, 3, 1]))
    )
    result = optimize(stale).model
    assert_valid(result, stale)
    assert_same_answers(result, trap.model(), trap.samples(stale), 0)
    assert operators(result) == ["Reshape", "Sin", "Slice"]


@each(
    moved_scale=Trap("float[N,3,4] x", "t = Transpose(x) m = Mul(t, 3.0) y = Sin(m)"),
    merged_casts=Trap("uint8[N,3] x", "a = Cast<to=6>(x) b = Cast<to=1>(a) y = Sin(b)", "Cast Sin"),
    merged_siblings=Trap(
        MATRIX,
        "a = MatMul(x, float[3,1]) b = MatMul(x, float[3,2]) c = MatMul(x, float[3,2]) y = Max(a, b, c)",
        "MatMul Split Max",
    ),
)
def test_value_info_follows_the_rewrites(optimize: Optimizer, trap: Trap) -> None:
    assert trap.judge(optimize, onnx.shape_inference.infer_shapes(trap.model())).fired


@each(
    dynamic=Trap(MATRIX, "s = Shape(x) y = Gather(s, 0)"),
    fixed=Trap(MATRIX, "s = Shape(x) y = Gather(s, 1)", ""),
    reshape_target=Trap(MATRIX, f"a = Sin(x) {SIZE} y = Reshape(a, target)", "Sin Reshape"),
    same_name=Trap(f"{MATRIX}, float[N,3] z", "s = Shape(z) y = Expand(x, s)"),
    trusted_name=Trap(
        f"{MATRIX}, float[N,3] z", "s = Shape(z) y = Expand(x, s)", "Identity", options=["--trust-axis-names"]
    ),
    from_the_data=Trap(MATRIX, "r = Relu(x) n = NonZero(r) y = Shape(n)"),
)
def test_sizes(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_two_unnamed_sizes_are_not_equal(optimize: Optimizer) -> None:
    model = Trap("float[?] x, float[?] z", "s = Shape(z) y = Expand(x, s)", outputs="float[?] y").model()
    feeds = {"x": np.ones(1, np.float32), "z": np.ones(4, np.float32)}
    assert_same_answers(optimize(model).model, model, [feeds], 0)
