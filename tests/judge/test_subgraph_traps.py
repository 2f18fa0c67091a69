"""Rules that cross the borders of subgraphs, or weigh all readers of a constant. See traps.py."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import run_onnxruntime
from onnx import numpy_helper
from optimizing import Optimizer, graphs_in, operators
from traps import Trap, each

INPUTS = "float[N,3] x, bool p"


def choice(first: str, second: str, result: str = "y", condition: str = "p") -> str:
    """Each branch returns what it assigns last."""

    def branch(nodes: str) -> str:
        return f"g () => ({nodes.split(';')[-1].split()[0]}) {{ {nodes.replace(';', ' ')} }}"

    return f"{result} = If<then_branch = {branch(first)}, else_branch = {branch(second)}>({condition})"


def outside(model: onnx.ModelProto) -> list[str]:
    return [node.op_type for node in model.graph.node]


@each(
    reused=Trap(INPUTS, f"e = Exp(x) {choice('a = Exp(x); b = Neg(a)', 'c = Abs(e)')}", "Exp If Neg Abs"),
    reused_as_output=Trap(INPUTS, f"e = Exp(x) {choice('a = Exp(x)', 'c = Abs(e)')}", "Exp If Identity Abs"),
    equal_constants=Trap(
        INPUTS,
        "e = Pow(x, 3.0) "
        + choice("k = Constant<value_float=3.0>(); a = Pow(x, k); b = Neg(a)", "c = Abs(e)"),
        "Pow If Neg Abs",
    ),
    other_constants=Trap(INPUTS, f"e = Pow(x, 3.0) {choice('a = Pow(x, 5.0); b = Neg(a)', 'c = Abs(e)')}"),
    computed_too_late=Trap(
        INPUTS, f"{choice('a = Exp(x); b = Neg(a)', 'c = Abs(x)', 'i')} e = Exp(x) y = Sub(i, e)"
    ),
    in_an_earlier_branch=Trap(
        f"{INPUTS}, bool[1] q",
        f"{choice('a = Exp(x); b = Neg(a)', 'c = Abs(x)', 'i')} "
        f"{choice('d = Exp(x); e = Sub(d, i)', 'f = Sin(i)', 'y', 'q')}",
    ),
)
def test_a_subgraph_reuses_what_is_computed_before_it(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_what_both_branches_compute_rises(optimize: Optimizer) -> None:
    inner = choice(
        "a = Exp(x); b = Mul(a, 3.0); c = Sin(b)", "d = Exp(x); e = Mul(3.0, d); f = Cos(e)", "i", "q"
    )
    nodes = choice(inner.replace(";", " "), "g = Exp(x); h = Mul(g, 3.0); j = Neg(h)")
    result = Trap(f"{INPUTS}, bool[1] q", nodes, "Exp Mul If If Sin Cos Neg").judge(optimize)
    assert outside(result.model) == ["Exp", "Mul", "If"]


@each(
    only_one_branch=Trap(INPUTS, choice("a = Exp(x); b = Neg(a)", "c = Abs(x); d = Neg(c)")),
    other_attribute=Trap(INPUTS, choice("a = Softmax<axis=0>(x); b = Neg(a)", "c = Softmax(x); d = Abs(c)")),
    dequantized=Trap(
        "int8[N,3] x, bool p",
        choice("a = DequantizeLinear(x, 0.5); b = Neg(a)", "c = DequantizeLinear(x, 0.5); d = Abs(c)"),
    ),
    would_fail=Trap(
        f"{INPUTS}, int64[1] i",
        choice("a = Gather(x, i); b = Neg(a)", "c = Abs(x); d = Neg(c)"),
        fixed={"p": np.array(False), "i": np.array([99])},
    ),
)
def test_the_rest_stays_in_its_branch(optimize: Optimizer, trap: Trap) -> None:
    assert outside(trap.judge(optimize).model) == ["If"]


def test_branches_share_weights_and_keep_their_sizes(optimize: Optimizer) -> None:
    trap = Trap(
        INPUTS,
        choice("a = MatMul(x, w); b = Unsqueeze(a, s)", "c = Neg(x); d = MatMul(c, w); e = Unsqueeze(d, s)"),
        outputs="float[N,1,64] y",
    )
    model = trap.model()
    for branch in model.graph.node[0].attribute:
        branch.g.initializer.append(
            numpy_helper.from_array(np.arange(192, dtype=np.float32).reshape(3, 64), "w")
        )
        branch.g.initializer.append(numpy_helper.from_array(np.array([1]), "s"))
    graphs = graphs_in(trap.judge(optimize, model).model.graph)
    assert [[tensor.name for tensor in graph.initializer] for graph in graphs] == [["w"], ["s"], ["s"]]


def reordered(last_row: int, more: str = "") -> str:
    return f"""w = Identity(float[256,64])  a = Slice(w, [128], [256])  b = Slice(w, [0], [{last_row}])
        c = Concat<axis=0>(a, b)  t = Transpose(c)  y = MatMul(x, t)  {more}"""


@each(
    disjoint=Trap("float[N,64] x", reordered(128), "Gemm"),
    overlapping=Trap("float[N,64] x", reordered(250), "Slice Slice Concat Gemm"),
    whole_still_read=Trap(
        "float[N,64] x, float[N,256] u",
        reordered(128, "z = MatMul(u, w)"),
        "Slice Slice Concat Gemm MatMul",
        outputs="y, z",
    ),
)
def test_slices_of_a_weight_fold_together(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def embedding(dtype: str = "float32", spoiled: bool = False) -> onnx.ModelProto:
    kind = {"float32": "float"}.get(dtype, dtype)
    nodes = "e = Gather(table, ids)  h = Tanh(e)  y = MatMul(h, head)"
    model = Trap("int64[N,M] ids", nodes, outputs=f"{kind}[N,M,600] y").model()
    table = np.random.default_rng(0).standard_normal((600, 64)).astype(dtype)
    head = table.T.copy()
    head[-1, -2] += spoiled
    model.graph.initializer.extend(
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(head, "head")]
    )
    return model


@pytest.mark.parametrize("options", [[], ["--growth-limit", "100000000"]])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_embedding_that_is_stored_twice_is_tied(
    optimize: Optimizer, dtype: str, options: list[str]
) -> None:
    model = embedding(dtype)
    trap = Trap("", "", "Gather Tanh Transpose MatMul", options=options, reorders_sums=dtype == "float32")
    assert trap.judge(optimize, model).path.stat().st_size < 0.51 * model.ByteSize()


def test_a_nearly_transposed_copy_stays(optimize: Optimizer) -> None:
    assert operators(optimize(embedding(spoiled=True)).model) == ["Gather", "MatMul", "Tanh"]


def test_a_program_holds_a_tied_embedding_once(graft: Command) -> None:
    model = embedding()
    report = graft.json("compile", graft.model(model), "-o", "m.graft")
    assert report["bytes_after"] < 0.6 * report["bytes_before"]
    ids = np.array([[1, 599, 7]])
    np.savez(graft.folder / "ids.npz", ids=ids)
    (wanted,) = run_onnxruntime(model, {"ids": ids})
    np.testing.assert_allclose(graft.outputs("m.graft", "ids.npz")["y"], wanted, atol=1e-4)
