"""Rewrites that look right and are not, each beside one that is. traps.py explains the notation."""

import numpy as np
from optimizing import Optimizer, operators
from traps import Trap, each

MATRIX = "float[N,3] x"
CUBE = "float[N,3,4] x"
IMAGE = "float[N,4,6,5] x"
LARGEST, SMALLEST = 2**63 - 1, -(2**63)


@each(
    default_spelled_out=Trap(
        IMAGE, "y = MaxPool<kernel_shape=[1,1], strides=[1,1], ceil_mode=0>(x)", "Identity"
    ),
    stride_of_unit_pool=Trap(IMAGE, "y = MaxPool<kernel_shape=[1,1], strides=[2,1]>(x)"),
    default_alpha=Trap(MATRIX, "h = HardSigmoid(x) y = Mul(x, h)"),
    alpha_of_hard_swish=Trap(MATRIX, "h = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, h)", "HardSwish"),
    hard_swish_too_new=Trap(MATRIX, "h = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, h)", opset=13),
    negative_axis=Trap(CUBE, "c = Concat<axis=-2>(x, x) y = Concat<axis=1>(c, x)", "Concat"),
    other_axis=Trap("float[3,3] x, float[3,6] z", "c = Concat<axis=-1>(x, x) y = Concat<axis=0>(c, z)"),
    absent_perm=Trap(CUBE, "t = Transpose(x) y = Transpose<perm=[2,1,0]>(t)", "Identity"),
    perms_in_order=Trap(CUBE, "t = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[1,0,2]>(t)", "Transpose"),
    twins_but_for_attribute=Trap(MATRIX, "a = Softmax<axis=0>(x) b = Softmax(x) y = Sub(a, b)"),
    twins_by_default=Trap(MATRIX, "a = Softmax<axis=-1>(x) b = Softmax(x) y = Add(a, b)", "Softmax Add"),
    operands_that_do_not_commute=Trap("float[3] x, float[3] z", "a = Sub(x, z) b = Sub(z, x) y = Div(a, b)"),
)
def test_every_attribute_counts(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_an_unknown_attribute_stops_a_rule(optimize: Optimizer) -> None:
    model = Trap(MATRIX, "r = Relu(x) y = Relu(r)").model()
    assert operators(optimize(model).model) == ["Relu"]
    model.graph.node[1].attribute.add(name="slope", f=0.5, type="FLOAT")
    _, second = optimize(model).model.graph.node
    assert second.attribute == model.graph.node[1].attribute


CONV = "c = Conv(x, float[3,4,3,2], float[3])"
TIED = "float[2,4,1,1] w = {1, -2, 3, -4, 5, -6, 7, -8}"


@each(
    sole_reader=Trap(IMAGE, f"{CONV} y = Mul(c, 3.0)", "Conv"),
    second_reader=Trap(IMAGE, f"{CONV} m = Mul(c, 3.0) y = Max(m, c)"),
    inner_output=Trap(IMAGE, f"{CONV} y = Mul(c, 3.0)", outputs="y, c"),
    shared_weight=Trap(
        f"{IMAGE}, float[1,4,2,3] z",
        "c = Conv(x, w) y = Mul(c, 3.0) v = Conv(z, w)",
        "Conv Conv",
        "y, v",
        TIED,
    ),
    weight_is_output=Trap(IMAGE, "c = Conv(x, w) y = Mul(c, 3.0)", "Conv", "y, w", TIED),
)
def test_inner_values_and_shared_constants(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


PAD = "p = Pad(x, [0,0,1,0, 0,0,1,1])"
WINDOW = "kernel_shape=[3,3]"
PADDED_CONV = "y = Conv<pads=[1,0,0,2]>(p, float[2,4,3,2])"


@each(
    zeros_into_max=Trap(IMAGE, f"{PAD} y = MaxPool<kernel_shape=[2,2]>(p)"),
    minus_infinity_into_max=Trap(
        IMAGE, f"p = Pad(x, [0,0,1,0, 0,0,1,1], -inf) y = MaxPool<{WINDOW}>(p)", "MaxPool"
    ),
    max_with_indices=Trap(
        IMAGE, f"p = Pad(x, [0,0,1,0, 0,0,1,1], -inf) y, i = MaxPool<{WINDOW}>(p)", outputs="y, i"
    ),
    average=Trap(IMAGE, f"{PAD} y = AveragePool<{WINDOW}>(p)", "AveragePool", reorders_sums=True),
    average_counting_pads=Trap(
        IMAGE,
        f"{PAD} y = AveragePool<{WINDOW}, pads=[1,1,0,0], count_include_pad=1>(p)",
        "AveragePool",
        reorders_sums=True,
    ),
    max_of_maybe_nothing=Trap(
        "float[1,4,N,5] x", f"p = Pad(x, [0,0,2,0, 0,0,1,0], -inf) y = MaxPool<{WINDOW}>(p)"
    ),
    average_of_maybe_nothing=Trap(
        "float[1,4,N,5] x", f"p = Pad(x, [0,0,2,0, 0,0,1,0]) y = AveragePool<{WINDOW}>(p)"
    ),
    average_skipping_pads=Trap(IMAGE, f"{PAD} y = AveragePool<{WINDOW}, pads=[1,1,0,0]>(p)"),
    average_ceil_mode=Trap(IMAGE, f"{PAD} y = AveragePool<{WINDOW}, strides=[2,2], ceil_mode=1>(p)"),
    average_wider_than_window=Trap(IMAGE, f"p = Pad(x, [0,0,3,0, 0,0,0,0]) y = AveragePool<{WINDOW}>(p)"),
    conv=Trap(IMAGE, f"{PAD} {PADDED_CONV}", "Conv"),
    conv_at_opset_9=Trap(IMAGE, f"p = Pad<pads=[0,0,1,0, 0,0,1,1]>(x) {PADDED_CONV}", "Conv", opset=9),
    conv_reflect=Trap(IMAGE, f'p = Pad<mode="reflect">(x, [0,0,1,0, 0,0,1,1]) {PADDED_CONV}'),
    conv_nonzero=Trap(IMAGE, f"p = Pad(x, [0,0,1,0, 0,0,1,1], 1e-9) {PADDED_CONV}"),
    conv_cropping=Trap(IMAGE, f"p = Pad(x, [0,0,-1,0, 0,0,1,1]) {PADDED_CONV}"),
    conv_batch=Trap(IMAGE, f"p = Pad(x, [1,0,1,0, 0,0,1,1]) {PADDED_CONV}"),
    conv_channels=Trap(IMAGE, "p = Pad(x, [0,1,0,0, 0,0,0,0]) y = Conv(p, float[2,5,3,2])"),
    conv_axes=Trap(IMAGE, f"p = Pad(x, [0,0,0,1, 0,0,0,2], , [3,2,1,0]) {PADDED_CONV}"),
    conv_auto_pad=Trap(IMAGE, f'{PAD} y = Conv<auto_pad="SAME_UPPER">(p, float[2,4,3,2])'),
)
def test_padding(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


SQUARES = "float[3,3] x, float[3,3] z, float[3,3] v"
SWAP = "Transpose<perm=[1,0]>"


@each(
    swap_a=Trap("float[3,N] x", f"t = {SWAP}(x) y = Gemm(t, float[3,2])", "Gemm", reorders_sums=True),
    swap_b_back=Trap(SQUARES, f"t = {SWAP}(z) y = Gemm<transB=1>(x, t, v)", "Gemm", reorders_sums=True),
    idle_perm=Trap(SQUARES, "t = Transpose<perm=[0,1]>(x) y = Gemm(t, z)", "Gemm"),
    swap_c=Trap(SQUARES, f"t = {SWAP}(v) y = Gemm(x, z, t)"),
    swap_of_batches=Trap("float[3,3,3] x", "t = Transpose<perm=[1,0,2]>(x) y = MatMul(x, t)"),
    rank_2=Trap(MATRIX, "m = MatMul(x, float[3,4]) y = Add(float[4], m)", "Gemm"),
    rank_3=Trap(CUBE, "m = MatMul(x, float[4,2]) y = Add(m, float[2])"),
    rank_1=Trap(MATRIX, "m = MatMul(x, float[3]) y = Add(m, float[1])"),
    bias_adds_axis=Trap(MATRIX, "m = MatMul(x, float[3,4]) y = Add(m, float[1,1,4])"),
    bias_adds_rows=Trap("float[1,3] x", "m = MatMul(x, float[3,4]) y = Add(m, float[5,4])"),
    bias_may_add_rows=Trap("float[1,3] x, float[M,4] z", "m = MatMul(x, float[3,4]) y = Add(m, z)"),
    integers=Trap("int32[3,3] x", "m = MatMul(x, x) y = Add(m, x)"),
    unused_beta=Trap(MATRIX, "g = Gemm<alpha=2.0, beta=0.5>(x, float[3,4]) y = Add(g, float[4])", "Gemm"),
    scale_of_columns=Trap(CUBE, "m = MatMul(x, float[4,3]) y = Mul(m, float[3])", "MatMul"),
    scale_of_rows=Trap(CUBE, "m = MatMul(x, float[4,3]) y = Mul(m, float[3,1])"),
)
def test_gemm(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def layer_norm(
    becomes: str | None = None,
    *,
    axes: str = "[-1]",
    variance_axes: str = "",
    keepdims: int = 1,
    centred: str = "Sub(x, mean)",
    exponent: str = "2.0",
    epsilon: str = "0.25",
    quotient: str = "Div(d, root)",
    scale: str = "float[4]",
    opset: int = 18,
) -> Trap:
    """All sizes are 4, so that a wrong axis still broadcasts."""

    def mean(of: str, over: str) -> str:
        if opset < 18:
            return f"ReduceMean<keepdims={keepdims}, axes={over}>({of})"
        return f"ReduceMean<keepdims={keepdims}>({of}, {over})"

    nodes = f"""
        mean = {mean("x", axes)}  d = {centred}  square = Pow(d, {exponent})
        variance = {mean("square", variance_axes or axes)}  sum = Add(variance, {epsilon})  root = Sqrt(sum)
        normal = {quotient}  scaled = Mul(normal, {scale})  y = Add(scaled, float[4])"""
    return Trap("float[4,4,4] x", nodes, becomes, opset=opset)


RMS = "s = Mul(x, x) m = ReduceMean(s, {}) e = Add(m, 0.25) r = Sqrt(e) n = Div(x, r) y = Mul(n, float[4])"
GELU = "d = Div(x, {}) e = Erf(d) a = Add(e, 1.0) m = Mul(x, a) y = Mul(m, 0.5)"


@each(
    last_axis=layer_norm("LayerNormalization"),
    two_axes=layer_norm("LayerNormalization", axes="[2,1]", scale="float[4,1]"),
    axes_as_attribute=layer_norm("LayerNormalization", opset=17),
    too_new=layer_norm(opset=16),
    middle_axis=layer_norm(axes="[1]"),
    axes_differ=layer_norm(variance_axes="[1]"),
    no_keepdims=layer_norm(keepdims=0),
    fourth_power=layer_norm(exponent="4.0"),
    many_epsilons=layer_norm(epsilon="positive[4]"),
    epsilon_adds_axis=layer_norm(epsilon="positive[1,1,1,1]"),
    mean_minus_x=layer_norm(centred="Sub(mean, x)"),
    root_over_x=layer_norm(quotient="Div(root, d)"),
    scale_adds_axis=layer_norm("LayerNormalization Mul Add", scale="float[2,1,1,4]"),
    scale_of_rows=layer_norm("LayerNormalization Mul Add", scale="float[4,1]"),
    rms=Trap(CUBE, RMS.format("[2]"), "RMSNormalization", opset=23),
    rms_too_new=Trap(CUBE, RMS.format("[2]"), opset=22),
    rms_middle_axis=Trap(CUBE, RMS.format("[1]"), opset=23),
    gelu=Trap(CUBE, GELU.format(1.4142135), "Gelu", opset=20),
    gelu_too_new=Trap(CUBE, GELU.format(1.4142135), opset=19),
    gelu_other_divisor=Trap(CUBE, GELU.format(1.41), opset=20),
)
def test_recognition(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def batch_norm(channels: int, attributes: str = "epsilon=0.5", outputs: str = "y") -> str:
    each_channel = f"float[{channels}], " * 3 + f"positive[{channels}]"
    return f"{outputs} = BatchNormalization<{attributes}>(c, {each_channel})"


GEMM = "Gemm<alpha=0.5, beta=-2.0"
GROUPED = "c = ConvTranspose<group=2, strides=[2,1]>(x, float[4,3,2,3]"


@each(
    conv=Trap(IMAGE, f"{CONV} {batch_norm(3)}", "Conv"),
    conv_at_opset_9=Trap(IMAGE, f"{CONV} {batch_norm(3, 'momentum=0.5')}", "Conv", opset=9),
    grouped_conv=Trap(IMAGE, f"c = Conv<group=2, pads=[1,0,1,2]>(x, float[6,2,3,2]) {batch_norm(6)}", "Conv"),
    conv_1d=Trap(CUBE, f"c = Conv(x, float[3,3,2]) {batch_norm(3)}", "Conv"),
    training=Trap(IMAGE, f"{CONV} {batch_norm(3, 'training_mode=1', 'y, mean, variance')}"),
    conv_transpose=Trap(IMAGE, f"c = ConvTranspose(x, float[4,4,2,3]) {batch_norm(4)}", "ConvTranspose"),
    grouped_conv_transpose=Trap(IMAGE, f"{GROUPED}, float[6]) {batch_norm(6)}", "ConvTranspose"),
    scale_of_grouped_conv_transpose=Trap(IMAGE, f"{GROUPED}) y = Mul(c, float[6,1,1])", "ConvTranspose"),
    gemm=Trap(MATRIX, f"c = {GEMM}>(x, float[3,4], float[4]) {batch_norm(4)}", "Gemm"),
    square_gemm_transposed=Trap(MATRIX, f"c = {GEMM}, transB=1>(x, float[3,3], 1.5) {batch_norm(3)}", "Gemm"),
    gemm_bias_for_each_row=Trap(
        "float[2,3] x", f"c = {GEMM}>(x, float[3,2], float[2,1]) {batch_norm(2)}", "Gemm"
    ),
    gemm_without_bias=Trap(MATRIX, f"c = {GEMM}>(x, float[3,4]) {batch_norm(4)}", "Gemm"),
    matmul=Trap(MATRIX, f"c = MatMul(x, float[3,4]) {batch_norm(4)}", "Gemm"),
    matmul_of_rank_3=Trap(CUBE, f"c = MatMul(x, float[4,3]) {batch_norm(3)}"),
    shift_along_channels=Trap(IMAGE, "c = Conv(x, float[5,4,1,1]) y = Add(c, float[5,1,1])", "Conv"),
    shift_along_width=Trap(IMAGE, "c = Conv(x, float[5,4,1,1]) y = Add(c, float[5])"),
    scale_along_width=Trap(IMAGE, "c = Conv(x, float[5,4,1,1]) y = Mul(c, float[5])"),
    shift_before_padding=Trap(IMAGE, f"p = Add(x, 1.5) {PADDED_CONV}"),
    scale_before_padding=Trap(IMAGE, f"p = Mul(x, -1.5) {PADDED_CONV}", "Conv"),
    negative_scale_after_relu=Trap(IMAGE, f"{CONV} r = Relu(c) y = Mul(r, -1.5)"),
    negative_scale_after_max=Trap(IMAGE, f"{CONV} r = MaxPool<{WINDOW}>(c) y = Mul(r, -1.5)"),
)
def test_folding_into_weights(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


ZEROS = "float[3] row = {0, 0, 0}, float[2,1,3] block = {0, 0, 0, 0, 0, 0}, float[1,1,1] one = {1}"
INTEGERS = "int64[N,3] x"


@each(
    plus_zero=Trap(MATRIX, "a = Add(row, x) y = Abs(a)", "Abs", constants=ZEROS, hard=True),
    plus_zero_that_widens=Trap(MATRIX, "y = Add(x, block)", constants=ZEROS),
    plus_zero_that_may_widen=Trap(
        "float[2,M] x", "s = Slice(x, [0], [1], [1]) y = Add(s, row)", constants=ZEROS
    ),
    plus_epsilon=Trap(MATRIX, "y = Add(x, 1e-12)", hard=True),
    zero_minus=Trap(MATRIX, "y = Sub(0.0, x)"),
    times_one=Trap(MATRIX, "a = Mul(x, 1.0) y = Abs(a)", "Abs", hard=True),
    times_one_that_adds_axis=Trap(MATRIX, "y = Mul(x, one)", constants=ZEROS),
    one_over=Trap(MATRIX, "y = Div(1.0, x)"),
    times_zero=Trap(MATRIX, "y = Mul(x, 0.0)", hard=True),
    minus_itself=Trap(MATRIX, "y = Sub(x, x)", hard=True),
    over_itself=Trap(MATRIX, "y = Div(x, x)", hard=True),
    over_four=Trap(MATRIX, "y = Div(x, 4.0)", "Mul", hard=True),
    over_three=Trap(MATRIX, "y = Div(x, 3.0)"),
    integer_over_four=Trap(INTEGERS, "y = Div(x, 4)"),
    integer_over_and_times=Trap(INTEGERS, "d = Div(x, 4) y = Mul(d, 8)"),
    integer_reciprocal=Trap(INTEGERS, "a = Abs(x) b = Add(a, 1) d = Div(1, b) y = Mul(d, x)"),
    float_over_and_times=Trap(MATRIX, "d = Div(x, 3.0) y = Mul(d, 7.0)", "Mul", hard=True),
    reassociation=Trap(MATRIX, "a = Add(x, 0.1) y = Add(a, 0.7)", "Add", hard=True),
    reassociation_when_exact=Trap(MATRIX, "a = Add(x, 0.1) y = Add(a, 0.7)", options=["--exact"]),
    reassociation_of_halves=Trap("float16[N,3] x", "a = Add(x, float16[3]) y = Add(a, float16[3])"),
    rounding_by_a_large_shift=Trap(MATRIX, "a = Add(x, 12582912.0) y = Add(a, -12582912.0)"),
    scales_that_would_overflow=Trap(
        MATRIX, "t = Tanh(x) a = Mul(t, 1e-30) b = Mul(a, 1e-30) y = Mul(b, 1e30)"
    ),
    scales_before_floor=Trap(MATRIX, "a = Mul(x, 0.1) b = Mul(a, 30.0) y = Floor(b)"),
    scales_before_a_moved_floor=Trap(
        MATRIX, "a = Mul(x, 3.0) b = Div(a, 41.0) c = Unsqueeze(b, [0]) y = Floor(c)"
    ),
    scales_before_a_comparison=Trap(MATRIX, "a = Mul(x, 3.0) b = Div(a, 41.0) y = Equal(b, 15.0)"),
    rounding_after_a_product=Trap(MATRIX, "a = Gemm(x, float[3,4], 12582912.0) y = Add(a, -12582912.0)"),
    scale_that_would_underflow=Trap(MATRIX, "a = MatMul(x, float[3,4]) y = Mul(a, 1e-36)"),
)
def test_arithmetic(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


ONES = {"x": np.ones((2, 3), np.float32)}


@each(
    epsilon=Trap(MATRIX, "a = Add(x, -1.0) b = Add(a, 1e-9) y = Log(b)", fixed=ONES),
    epsilon_of_a_sum=Trap(MATRIX, "a = Add(x, -1.0) z = Log(x) b = Add(z, 1e-9) y = Add(a, b)", fixed=ONES),
    attention_mask=Trap(MATRIX, "a = Add(x, -1.0) b = Mul(a, 1e9) y = Add(b, float[3])", fixed=ONES),
    similar_sizes=Trap(
        MATRIX, "a = Add(x, -1.0) b = Mul(a, 3.0) y = Add(b, float[3])", "Mul Add", fixed=ONES
    ),
)
def test_a_small_shift_survives_a_large_one_that_cancels(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def casts(source: str, *types: str, becomes: str | None = None) -> Trap:
    numbers = {
        "float": 1,
        "uint8": 2,
        "int8": 3,
        "int32": 6,
        "int64": 7,
        "bool": 9,
        "float16": 10,
        "double": 11,
    }
    middle, last = (numbers[name] for name in types)
    return Trap(f"{source}[N,16] x", f"c = Cast<to={middle}>(x) y = Cast<to={last}>(c)", becomes)


@each(
    float_int_bool=casts("float", "int32", "bool"),
    float_int_float=casts("float", "int64", "float"),
    float_half_float=casts("float", "float16", "float"),
    signed_unsigned=casts("int8", "uint8", "int32"),
    unsigned_signed=casts("uint8", "int8", "float"),
    int_bool_int=casts("int32", "bool", "int32"),
    int_float_int=casts("int32", "float", "int32"),
    float_double_float=casts("float", "double", "float", becomes="Identity"),
    half_float_double=casts("float16", "float", "double", becomes="Cast"),
    unsigned_wider_signed=casts("uint8", "int32", "int8", becomes="Cast"),
    bool_int_float=casts("bool", "int64", "float", becomes="Cast"),
)
def test_casts(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def slices(first: str, second: str, becomes: str | None = "Slice", size: str = "7") -> Trap:
    """Each cut is "start, end, step", along the last axis."""
    one, two = ("[{}], [{}], [-1], [{}]".format(*cut.split(",")) for cut in (first, second))
    return Trap(f"float[N,{size}] x", f"s = Slice(x, {one}) y = Slice(s, {two})", becomes)


@each(
    zero_copies_inner_size=Trap("float[2,3,4] x", "r = Reshape(x, [6,4]) y = Reshape(r, [0,2,2])", "Reshape"),
    zero_copies_dynamic_size=Trap(CUBE, "r = Reshape(x, [-1,4]) y = Reshape(r, [0,2,2])", "Reshape"),
    two_sizes_move=Trap("float[N,M,2] x", "r = Reshape(x, [0,-1]) y = Unsqueeze(r, [0])"),
    literal_zero=Trap(
        "float[0,6] x", "r = Reshape(x, [0,2,3]) y = Reshape<allowzero=1>(r, [3,0])", "Reshape"
    ),
    squeeze_of_every_one=Trap("float[2,1,3] x", "u = Unsqueeze(x, [0]) y = Squeeze(u)", "Reshape"),
    squeeze_of_sizes_that_may_be_one=Trap(MATRIX, "u = Unsqueeze(x, [0]) s = Squeeze(u) y = Shape(s)"),
    slices_clamped=slices("2,100,1", "1,100,2"),
    slices_first_end_binds=slices("1,4,1", "1,6,1"),
    slices_from_the_end=slices("0,5,1", "-2,100,1"),
    slices_backward=slices(f"{LARGEST},{SMALLEST},-1", f"1,{LARGEST},2"),
    slices_backward_twice=slices(f"-2,{SMALLEST},-2", f"-1,{SMALLEST},-1"),
    slices_down_to_index_0=slices("0,4,1", f"-1,{SMALLEST},-1"),
    slices_huge_steps=slices(f"1,7,{2**62}", f"0,7,{2**62}", "Slice"),
    slices_of_dynamic_size=slices("1,4,1", "-2,100,1", None, size="M"),
    whole_slice=Trap(MATRIX, f"y = Slice(x, [0], [{LARGEST}], [0])", "Identity"),
    slice_that_may_be_whole=Trap(MATRIX, "y = Slice(x, [0], [3], [0])"),
    reversal=Trap(MATRIX, f"y = Slice(x, [-1], [{SMALLEST}], [1], [-1])"),
    split_and_join=Trap(MATRIX, "a, b = Split<axis=1>(x, [1,2]) y = Concat<axis=-1>(a, b)", "Identity"),
    split_and_swap=Trap(MATRIX, "a, b = Split<axis=1>(x, [1,2]) y = Concat<axis=-1>(b, a)"),
)
def test_reshapes_and_slices(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


@each(
    clip_inverted=Trap(MATRIX, "y = Clip(x, 1.0, -1.0)"),
    clip_inverted_folded=Trap(MATRIX, "c = Clip(float[3], 1.0, -1.0) y = Mul(x, c)", "Mul"),
    clip_without_limits=Trap(MATRIX, "y = Clip(x)", hard=True),
    clip_of_infinity_folded=Trap(MATRIX, "c = Clip(inf, 0.0) y = Add(x, c)", "Add"),
    dropout=Trap(MATRIX, "y = Dropout(x, 0.5, false)", "Identity"),
    dropout_at_opset_9=Trap(MATRIX, "d, mask = Dropout<ratio=0.5>(x) y = Abs(d)", "Abs", opset=9),
    dropout_mask_used=Trap(MATRIX, "y, mask = Dropout(x, 0.5)", outputs="y, mask"),
    dropout_training=Trap(MATRIX, "y = Dropout<seed=1>(x, 0.5, true)"),
    dropout_may_be_training=Trap(f"{MATRIX}, bool training", "y = Dropout<seed=1>(x, 0.5, training)"),
    dropout_of_a_constant=Trap(MATRIX, "d = Dropout<seed=1>(float[3], 0.5, true) y = Mul(x, d)"),
)
def test_clip_and_dropout(optimize: Optimizer, trap: Trap) -> None:
    trap.judge(optimize)


def test_rules_together_give_the_same_bytes_on_every_run(optimize: Optimizer) -> None:
    nodes = f"""
        {PAD}  c = Conv(p, float[256,4,3,2])  {batch_norm(256, outputs="n")}  s = Mul(n, float[256,1,1])
        d = Dropout(s)  g = GlobalAveragePool(d)  f = Flatten(g)  r = Reshape(f, [0,256])
        big = MatMul(float[300,200], float[200,256])  w = Transpose(big)
        m = MatMul(r, w)  a = Add(m, float[300])  y = Div(a, 8.0)"""
    trap = Trap(IMAGE, nodes, "Conv GlobalAveragePool Flatten Gemm")
    first = trap.judge(optimize).path.read_bytes()
    for threads in (1, 2, 3, 8):
        assert optimize(trap.model(), threads=threads).path.read_bytes() == first
