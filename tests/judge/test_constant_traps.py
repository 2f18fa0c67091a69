"""Constants that must not be folded or merged, beside some that must. traps.py explains the notation."""

import numpy as np
import pytest
from judges import open_session
from optimizing import Optimizer, constants, operators
from traps import Trap, each

MATRIX = "float[N,3] x"


@pytest.mark.parametrize(
    "draw",
    [
        "RandomNormal<shape=[64]>()",
        "RandomUniform<shape=[64]>()",
        "RandomNormalLike(half)",
        "RandomUniformLike(half)",
        "Bernoulli(half)",
        "Dropout(half, 0.5, true)",
    ],
)
def test_random_operators_are_neither_folded_nor_merged(optimize: Optimizer, draw: str) -> None:
    half = f"float[64] half = {{{', '.join(['0.5'] * 64)}}}"
    model = Trap("", f"a = {draw} b = {draw} y = Sub(a, b)", constants=half).model()
    result = optimize(model, check=True).model
    assert operators(result) == operators(model)
    session = open_session(result)
    assert not np.array_equal(session.run(None, {}), session.run(None, {}))


@pytest.mark.parametrize(
    ("pair", "kept"),
    [
        ("float[2] a = {0, 1}, float[2] b = {0, 1}", 1),
        ("float[2] a = {nan, 1}, float[2] b = {nan, 1}", 1),
        ("float[2] a = {0, 1}, float[2] b = {-0.0, 1}", 2),
        ("float[2] a = {0, 1}, float[2,1] b = {0, 1}", 2),
        ("float[2] a = {0, 0}, int32[2] b = {0, 0}", 2),
        (f"float[999] a = {{{'1,' * 900}1{',1' * 98}}}, float[999] b = {{{'1,' * 900}2{',1' * 98}}}", 2),
    ],
    ids=["equal", "nan", "sign_of_zero", "shape", "type", "one_element"],
)
def test_constants_merge_by_type_shape_and_bits(optimize: Optimizer, pair: str, kept: int) -> None:
    nodes = "y = Gather(a, i) z = Gather(b, j)"
    trap = Trap("int64[1] i, int64[1] j", nodes, None, "y, z", pair, fixed=dict.fromkeys("ij", np.array([0])))
    assert len(constants(trap.judge(optimize).model)) == kept


CODES = "int8[3,2] q = {1, -2, 3, -4, 5, -6}"


@each(
    small_tile=Trap(MATRIX, "t = Tile(float[1], [3]) y = Max(x, t)", "Max"),
    large_tile=Trap(MATRIX, "t = Tile(float[1,1,3], [9000,1,1]) y = Max(x, t)"),
    large_expand=Trap(MATRIX, "t = Expand(float[3], [9000,1,3]) y = Max(x, t)"),
    large_constant_of_shape=Trap(MATRIX, "t = ConstantOfShape([9000,1,3]) y = Max(x, t)"),
    small_range=Trap("float[1] x", "t = Range(0.0, 9.0, 1.0) y = Max(x, t)", "Max"),
    large_range=Trap("float[1] x", "t = Range(0.0, 9000.0, 1.0) y = Max(x, t)"),
    large_range_allowed=Trap(
        "float[1] x", "t = Range(0.0, 9000.0, 1.0) y = Max(x, t)", "Max", options=["--growth-limit", "40000"]
    ),
    transposed_weight=Trap(
        "float[N,2,64] x", "t = Transpose(float[128,64]) y = MatMul(x, t)", "MatMul", reorders_sums=True
    ),
    transposed_tied_weight=Trap(
        "float[N,2,128] x",
        "w = Identity(float[128,64]) e = MatMul(x, w) t = Transpose(w) y = MatMul(e, t)",
        "MatMul Transpose MatMul",
    ),
    dequantized_weight=Trap(MATRIX, "w = DequantizeLinear(q, 0.5) y = MatMul(x, w)", constants=CODES),
)
def test_growth(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


@pytest.mark.parametrize(
    "huge",
    [
        f"ConstantOfShape([{2**40}])",
        f"ConstantOfShape([{2**40}, {2**40}])",
        f"Expand(1.0, [{2**40}])",
        f"Tile(float[2], [{2**40}])",
        "Range(0.0, 1e15, 1.0)",
    ],
)
def test_growth_is_decided_before_allocating(optimize: Optimizer, huge: str) -> None:
    model = Trap("", f"t = {huge} y = ReduceSum<keepdims=0>(t)", outputs="float y").model()
    assert operators(optimize(model).model) == operators(model)
