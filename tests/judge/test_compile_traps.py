"""Small models that tempt a fusion, the layout pass or the executor's caches into a wrong answer."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import Feeds, assert_same_outputs, run_onnxruntime
from traps import Trap, each

ATTENTION = "s = MatMul(q, k) t = Add(s, b) w = Softmax(t) y = MatMul(w, v)"
CONV = "c = Conv(x, float[2,2,1,1])"


def run_in_one_session(graft: Command, model: onnx.ModelProto, samples: list[Feeds]) -> list[np.ndarray]:
    """Each output's elements from all the runs, so that what one run leaves behind shows in the next."""
    (graft.folder / "samples").mkdir()
    for number, feeds in enumerate(samples):
        np.savez(graft.folder / "samples" / f"{number}.npz", **feeds)
    graft("compile", graft.model(model), "-o", "m.graft", "--no-check", "--cost-threshold", 1)
    arrays = graft.outputs("m.graft", "samples", "--threads", 2)
    return [
        np.concatenate([a.ravel() for key, a in arrays.items() if key.partition("/")[0] == output.name])
        for output in model.graph.output
    ]


def judge(graft: Command, trap: Trap, changes: list[Feeds] | None = None) -> None:
    model = trap.model()
    samples = trap.samples(model)
    if changes:
        samples = [{**samples[0], **change} for change in changes]
    runs = [run_onnxruntime(model, feeds) for feeds in samples]
    expected = [np.concatenate([a.ravel() for a in output]) for output in zip(*runs, strict=True)]
    assert_same_outputs(run_in_one_session(graft, model, samples), expected, rtol=1e-4, atol=1e-5)


@each(
    bias_widens_one_column=Trap("float[N,3] x, float[M] b", "p = MatMul(x, float[3,1]) y = Add(p, b)"),
    clip_has_a_computed_limit=Trap(
        "float[N,3] x, float low", "p = MatMul(x, float[3,4]) y = Clip(p, low, 0.5)"
    ),
    clip_has_crossed_limits=Trap("float[N,3] x", "p = MatMul(x, float[3,4]) y = Clip(p, 1.0, 0.5)"),
    gate_has_a_second_reader=Trap(
        "float[N,3] x", "p = MatMul(x, float[3,4]) s = Sigmoid(p) y = Mul(p, s)", outputs="y, s"
    ),
    sums_are_empty=Trap("float[2,0] x, float[0,3] w", "p = MatMul(x, w) b = Add(p, float[3]) y = Relu(b)"),
    expand_alone_gives_the_shape=Trap(
        "bool[1,3] m, int64[2] s, float[1,3] z",
        "e = Expand(m, s) y = Where(e, 1.0, z)",
        fixed={"s": np.array([4, 3])},
    ),
    bias_widens_one_key=Trap("float[2,3,4] q, float[2,4,1] k, float[2,3,5] b, float[2,5,4] v", ATTENTION),
    bias_widens_one_query=Trap("float[2,1,4] q, float[2,4,5] k, float[2,3,5] b, float[2,5,4] v", ATTENTION),
    values_widen_one_head=Trap("float[1,M,4] q, float[1,4,5] k, float[M,1] b, float[N,5,4] v", ATTENTION),
    whole_rows_are_hidden=Trap(
        "float[2,3,4] q, float[2,4,5] k, bool[3,1] m, float[2,5,4] v",
        "s = MatMul(q, k) t = Where(m, s, -3.4028234e38) w = Softmax(t) y = MatMul(w, v)",
    ),
    norm_gives_its_mean=Trap("float[N,8] x", "y, m = LayerNormalization(x, float[8])", outputs="y, m"),
)
def test_fusion_keeps_the_answers(graft: Command, trap: Trap) -> None:
    judge(graft, trap)


@each(
    slope_is_the_image=Trap("float[1,2,1,1] x", f"{CONV} y = PRelu(float[1,2,1,1], c)"),
    filters_are_an_image=Trap("float[3,2,2,2] x, float[N,2,5,5] u", f"{CONV} y = Conv(u, c)"),
    pool_gives_indices=Trap(
        "float[N,2,4,4] x", f"{CONV} y, i = MaxPool<kernel_shape=[2,2]>(c)", outputs="y, i"
    ),
    softmax_flattens=Trap("float[N,2,M,4] x", f"{CONV} y = Softmax(c)", opset=11),
    reduction_drops_the_batch=Trap("float[N,2,M,4] x", f"{CONV} y = ReduceSum<keepdims=0>(c, [0])"),
)
def test_layout_keeps_the_answers(graft: Command, trap: Trap) -> None:
    judge(graft, trap)


@each(
    shape_depends_on_data=Trap(
        "float[N,M] x",
        """g = Greater(x, 0.0) n = NonZero(g) s = Shape(n)
        c = ConstantOfShape(s) f = Cast<to=1>(n) y = Add(c, f)""",
    ),
    branch_returns_a_view=Trap(
        "float[N,3] x, bool c",
        """r = Relu(x) v = Reshape(r, [-1]) z = Sigmoid(r)
        y = If(c) <then_branch = t () => (float[?] a) { a = Identity(v) },
                   else_branch = e () => (float[?] b) { b = Neg(v) }>""",
        outputs="y, z",
    ),
    loop_swaps_its_state=Trap(
        "float[N,3] x, float[N,3] u",
        """r = Relu(x)
        y, z = Loop(4, true, r, u) <body = b (int64 i, bool k, float[?,3] a, float[?,3] c)
            => (bool k2, float[?,3] a2, float[?,3] c2)
            { k2 = Identity(k) a2 = Identity(c) c2 = Add(a, r) }>""",
        outputs="y, z",
    ),
)
def test_a_run_leaves_nothing_for_the_next(graft: Command, trap: Trap) -> None:
    judge(graft, trap)


def test_a_window_moves_while_its_shape_stays(graft: Command) -> None:
    trap = Trap(
        "float[4,5] x, int64[1] s",
        "e = Add(s, [2]) w = Slice(x, s, e, [1]) y = Tanh(w)",
        fixed={"s": np.array([0])},
    )
    judge(graft, trap, [{"s": np.array([start])} for start in (0, 1, 3, 1)])


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_cast_to_16_bits_rounds(graft: Command, device: str) -> None:
    model = graft.model("g (float[3] x) => (float[3] y) { h = Cast<to=10>(x) r = Relu(h) y = Cast<to=1>(r) }")
    np.savez(graft.folder / "in.npz", x=np.array([1e5, 2049, -1], np.float32))
    assert graft.outputs(model, "in.npz", "--device", device)["y"].tolist() == [np.inf, 2048, 0]


@pytest.mark.parametrize(("side", "kernel"), [(14, "winograd_2"), (27, "winograd_4")])
def test_an_infinity_reaches_only_its_own_windows(graft: Command, side: int, kernel: str) -> None:
    nodes = "c = Conv<pads=[1,1,1,1]>(x, float[21,16,3,3], float[21]) y = Relu(c)"
    model = Trap(f"float[2,16,{side},{side}] x", nodes).model()
    x = np.random.default_rng(0).standard_normal((2, 16, side, side)).astype(np.float32)
    x[0, 3, 5, 6], x[1, 0, 0, 0], x[1, 15, -1, -1], x[1, 7, 8, 3] = np.inf, -np.inf, np.inf, np.inf
    np.save(graft.folder / "x.npy", x)
    assert kernel in graft("bench", graft.model(model), "--runs", 1).stdout
    found = graft.outputs("m.onnx", "x.npy")["y"]
    assert_same_outputs([found], run_onnxruntime(model, {"x": x}), atol=1e-3)


RECURRENT = "w = Mul(float[2,{0},3], 0.3) r = Mul(float[2,{0},5], 0.3)"
BOTH_WAYS = 'hidden_size=5, direction="bidirectional"'
GROUP_NORM = (
    "g = Reshape(x, [0,2,-1]) n = InstanceNormalization(g, float[2], float[2]) s = Shape(x) y = Reshape(n, s)"
)
LONG = "t = Tile(x, [1,1,40]) u = Mul(t, float[1,16,1])"


@each(
    long_filter_changes_its_algorithm=Trap(
        "float[N,16,M] x", f"{LONG} w = Mul(float[20,16,11], 0.03) y = Conv<pads=[5,5]>(u, w, float[20])"
    ),
    long_filter_is_dilated=Trap(
        "float[N,16,M] x", f"{LONG} w = Mul(float[20,16,7], 0.03) y = Conv<pads=[9,2], dilations=[3]>(u, w)"
    ),
    transposed_filters_overlap=Trap(
        "float[N,4,M] x", "y = ConvTranspose<strides=[4], pads=[2,2]>(x, float[4,3,8], float[3])"
    ),
    transposed_filters_leave_gaps=Trap(
        "float[N,4,M,3] x",
        "y = ConvTranspose<strides=[3,2], group=2, output_padding=[1,0]>(x, float[4,3,2,3], float[6])",
    ),
    volume_has_free_sizes=Trap("float[N,2,M,4,M] x", "y = Conv<pads=[1,0,1,1,0,1]>(x, float[3,2,3,2,3])"),
    lstm_runs_both_ways=Trap(
        "float[M,N,3] x",
        f"{RECURRENT.format(20)} y, h, c = LSTM<{BOTH_WAYS}>(x, w, r, float[2,40])",
        outputs="y, h, c",
    ),
    gru_resets_last=Trap(
        "float[M,N,3] x",
        f"{RECURRENT.format(15)} y = GRU<{BOTH_WAYS}, linear_before_reset=1>(x, w, r, float[2,30])",
    ),
    norm_is_of_reshaped_groups=Trap("float[N,6,M,4] x", GROUP_NORM),
    reshaped_groups_cut_channels=Trap("float[N,3,M,4] x", GROUP_NORM),
    resize_follows_a_conv=Trap(
        "float[N,2,M,4] x",
        f'{CONV} s = Cast<to=1>([1,1,3,2]) r = Resize<mode="linear">(c, "", s) y = Relu(r)',
    ),
    shuffle_is_an_output_too=Trap(
        "float[N,4,M,3] x",
        "g = Reshape(x, [0,2,2,-1,3]) t = Transpose<perm=[0,2,1,3,4]>(g) s = Reshape(t, [0,4,-1,3])"
        " y = Conv(s, float[3,4,1,1])",
        outputs="y, s",
    ),
    einsum_broadcasts_its_sum=Trap("float[N,M] a, float[1,3] b", 'y = Einsum<equation="ij,jk->ki">(a, b)'),
    einsum_has_free_sizes=Trap("float[N,M,4] a, float[4,M] b", 'y = Einsum<equation="bik,kj->jbi">(a, b)'),
    angles_are_huge=Trap("float[N,M] x", "a = Mul(x, 1048576.0) y = Sin(a) z = Cos(a)", outputs="y, z"),
)
def test_tuned_layers_keep_the_answers(graft: Command, trap: Trap) -> None:
    judge(graft, trap)
