"""Small models with random weights, as exporters spell them."""

import numpy as np
from judges import parse
from onnx import numpy_helper

WORDS, HEADS, GROUPS, SIZE = 1024, 4, 2, 16
WIDTH = HEADS * SIZE


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def built(graph, weights, opset=17):
    model = parse(opset, graph, 10, ', "com.microsoft": 1' if "com.microsoft" in graph else "")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(a), n) for n, a in weights.items() if n in graph
    )
    return model


def perceptron():
    graph = """g (float[n, 64] x) => (float[n, 32] y) {
        [first] p = MatMul(x, w1)  i = Identity(p)  q = Add(i, b)  r = Relu(q)
        [second] y = MatMul(r, w2) }"""
    return built(graph, {"w1": normal(64, 96) / 8, "b": normal(96), "w2": normal(96, 32) / 8})


def encoder():
    graph = """g (int64[b, t] input_ids, int64[b, t] attention_mask, int64[b, t] token_type_ids)
        => (float[b, t, 32] y) <int64[1] last = {2}> {
        e = Gather(words, input_ids)  k = Gather(kinds, token_type_ids)  x = Add(e, k)  p = MatMul(x, w)
        m = Cast<to = 1>(attention_mask)  u = Unsqueeze(m, last)  y = Mul(p, u) }"""
    return built(graph, {"words": normal(WORDS, 64), "kinds": normal(2, 64), "w": normal(64, 32)})


def heads(name, source, count):
    return f"{name}_r = Reshape({source}, by_{count})  {name} = Transpose<perm = [0, 2, 1, 3]>({name}_r)\n"


def rotated(name):
    return f"""{name}_a = Slice({name}, zero, half, three)  {name}_b = Slice({name}, half, far, three)
        {name}_n = Neg({name}_b)  {name}_c = Concat<axis = -1>({name}_n, {name}_a)
        {name}_x = Mul({name}, cos)  {name}_y = Mul({name}_c, sin)  {name}_t = Add({name}_x, {name}_y)\n"""


def repeated(name):
    return f"""{name}_s = Shape({name})  {name}_b = Slice({name}_s, zero, one)
        {name}_l = Slice({name}_s, two, three)
        {name}_w = Concat<axis = 0>({name}_b, two, two, {name}_l, size)  {name}_u = Unsqueeze({name}, two)
        {name}_e = Expand({name}_u, {name}_w)  {name}_f = Concat<axis = 0>({name}_b, four, {name}_l, size)
        {name}_all = Reshape({name}_e, {name}_f)\n"""


MASK = """mask_shape = Shape(attention_mask)  total = Gather(mask_shape, second)
    ids_shape = Shape(input_ids)  count = Gather(ids_shape, second)  before = Sub(total, count)
    slots = Range(first, total, second)  own = Range(before, total, second)  rows = Unsqueeze(own, one)
    ahead = Greater(slots, rows)  padding = Equal(attention_mask, first)  wide = Unsqueeze(padding, middle)
    hidden = Or(ahead, wide)  bias = Where(hidden, lowest, nothing)
    cos_rows = Gather(cosines, position_ids)  cos = Unsqueeze(cos_rows, one)
    sin_rows = Gather(sines, position_ids)  sin = Unsqueeze(sin_rows, one)\n"""
HEADS_OF_ALL = heads("L_q", "L_pq", HEADS) + heads("L_k", "L_pk", GROUPS) + heads("L_v", "L_pv", GROUPS)
ROTATED = HEADS_OF_ALL + rotated("L_q") + rotated("L_k")
CACHED = (
    ROTATED
    + "L_keys = Concat<axis = -2>(L_past_keys, L_k_t)  L_values = Concat<axis = -2>(L_past_values, L_v)\n"
    + repeated("L_keys")
    + repeated("L_values")
    + "L_kt = Transpose<perm = [0, 1, 3, 2]>(L_keys_all)\n"
)
MERGED = "L_m = Transpose<perm = [0, 2, 1, 3]>(L_o)  L_a = Reshape(L_m, flat)\n"
ATTENTION = {
    "eager": CACHED
    + """L_s = MatMul(L_q_t, L_kt)  L_ss = Mul(L_s, scale)  L_ks = Shape(L_keys_all)
        L_kl = Slice(L_ks, two, three)
    L_bias = Slice(bias, zero, L_kl, three)  L_sb = Add(L_ss, L_bias)  L_w = Softmax<axis = -1>(L_sb)
    L_o = MatMul(L_w, L_values_all)\n"""
    + MERGED,
    "sdpa": CACHED
    + """L_qs = Mul(L_q_t, root)  L_ks = Mul(L_kt, root)  L_s = MatMul(L_qs, L_ks)  L_sb = Add(L_s, bias)
    L_w = Softmax<axis = -1>(L_sb)  L_nan = IsNaN(L_w)  L_safe = Where(L_nan, nothing, L_w)
    L_o = MatMul(L_safe, L_values_all)\n"""
    + MERGED,
    "standard": ROTATED
    + "L_o, L_keys, L_values = Attention(L_q_t, L_k_t, L_v, bias, L_past_keys, L_past_values)\n"
    + MERGED,
    "grouped": f"""L_a, L_keys, L_values = com.microsoft.GroupQueryAttention<num_heads = {HEADS},
    kv_num_heads = {GROUPS}, do_rotary = 1>(L_pq, L_pk, L_pv, L_past_keys, L_past_values, lengths, total,
    half_cosines, half_sines)\n""",
}
LENGTHS = """count = ReduceSum(attention_mask, one)  less = Sub(count, one)  lengths = Cast<to = 6>(less)
    mask_shape = Shape(attention_mask)  width = Gather(mask_shape, second)  total = Cast<to = 6>(width)\n"""
LAYER = """L_n = RMSNormalization(IN, gain)  L_pq = MatMul(L_n, L_wq)  L_pk = MatMul(L_n, L_wk)
    L_pv = MatMul(L_n, L_wv)
    ATTENTION  L_h = Add(IN, L_a)  L_g = MatMul(L_h, L_wg)  L_sg = Sigmoid(L_g)  L_bent = Mul(L_g, L_sg)
    L_up = MatMul(L_h, L_wu)  L_both = Mul(L_bent, L_up)  L_down = MatMul(L_both, L_wd)
        L_out = Add(L_h, L_down)\n"""
LISTS = {
    **{"zero": [0], "one": [1], "two": [2], "three": [3], "four": [4], "half": [SIZE // 2], "far": [2**62]},
    **{"size": [SIZE], "middle": [1, 2], "flat": [0, 0, WIDTH], "first": 0, "second": 1},
    **{f"by_{count}": [0, 0, count, SIZE] for count in (HEADS, GROUPS)},
}


def renamed(model, names):
    for port in [*model.graph.input, *model.graph.output]:
        port.name = names.get(port.name, port.name)
    for node in model.graph.node:
        for values in (node.input, node.output):
            values[:] = [names.get(name, name) for name in values]
    return model


def decoder(style, layers=2):
    """A Llama with its cache. The styles are those of ATTENTION."""
    angles = np.arange(512, dtype=np.float32)[:, None] / 3 ** np.arange(SIZE // 2, dtype=np.float32)
    weights = {"table": normal(WORDS, WIDTH), "gain": 1 + normal(WIDTH) / 9, "head": normal(WIDTH, WORDS) / 8}
    weights |= {"half_cosines": np.cos(angles), "half_sines": np.sin(angles)}
    weights |= {"cosines": np.tile(np.cos(angles), 2), "sines": np.tile(np.sin(angles), 2)}
    numbers = {"scale": SIZE**-0.5, "root": SIZE**-0.25, "nothing": 0, "lowest": np.finfo(np.float32).min}
    weights |= {name: np.float32(number) for name, number in numbers.items()} | LISTS
    shapes = {"wq": (WIDTH, WIDTH), "wk": (WIDTH, 32), "wv": (WIDTH, 32)}
    shapes |= {"wg": (WIDTH, 160), "wu": (WIDTH, 160), "wd": (160, WIDTH)}
    inputs = "int64[batch, new] input_ids, int64[batch, total] attention_mask"
    inputs += "" if style == "grouped" else ", int64[batch, new] position_ids"
    outputs, names = f"float[batch, new, {WORDS}] logits", {}
    body, last = "x = Gather(table, input_ids)\n" + (LENGTHS if style == "grouped" else MASK), "x"
    for i in range(layers):
        body += LAYER.replace("ATTENTION", ATTENTION[style]).replace("IN", last).replace("L_", f"l{i}_")
        last = f"l{i}_out"
        for seed, (name, shape) in enumerate(shapes.items()):
            weights[f"l{i}_{name}"] = normal(*shape, seed=10 * i + seed) / 12
        for part in ("key", "value"):
            inputs += f", float[batch, {GROUPS}, old, {SIZE}] l{i}_past_{part}s"
            outputs += f", float[batch, {GROUPS}, total, {SIZE}] l{i}_{part}s"
            names |= {
                f"l{i}_past_{part}s": f"past_key_values.{i}.{part}",
                f"l{i}_{part}s": f"present.{i}.{part}",
            }
    body += f"final = RMSNormalization({last}, gain)  logits = MatMul(final, head)"
    return renamed(built(f"g ({inputs}) => ({outputs}) {{ {body} }}", weights, 23), names)


def transcriber():
    """Like Whisper's merged decoder: its first run computes the keys and values of the encoder's states."""

    def attend(name, source, keys, values):
        return f"""{heads(name, source, HEADS)} {name}_k = Transpose<perm = [0, 1, 3, 2]>({keys})
            {name}_s = MatMul({name}, {name}_k)  {name}_w = Softmax<axis = -1>({name}_s)
            {name}_o = MatMul({name}_w, {values})  {name}_m = Transpose<perm = [0, 2, 1, 3]>({name}_o)
            {name}_a = Reshape({name}_m, flat)\n"""

    def cache(length):
        return f"float[batch, {HEADS}, {length}, {SIZE}]"

    graph = f"""g (int64[batch, new] input_ids, float[batch, frames, {WIDTH}] encoder_hidden_states,
            {cache("old")} dk, {cache("old")} dv, {cache("heard")} ek, {cache("heard")} ev,
        bool[1] use_cache_branch)
        => (float[batch, new, {WORDS}] logits, {cache("all")} dk2, {cache("all")} dv2,
            {cache("frames")} ek2, {cache("frames")} ev2) {{
        x = Gather(table, input_ids)  pk = MatMul(x, wk)  {heads("k", "pk", HEADS)} {heads("v", "x", HEADS)}
        dk2 = Concat<axis = 2>(dk, k)  dv2 = Concat<axis = 2>(dv, v)  {attend("own", "x", "dk2", "dv2")}
        ek2, ev2 = If(use_cache_branch) <
            then_branch = kept () => (float[] k1, float[] v1) {{ k1 = Identity(ek)  v1 = Identity(ev) }},
            else_branch = fresh () => (float[] k2, float[] v2) {{ pe = MatMul(encoder_hidden_states, wk)
                {heads("k2", "pe", HEADS)} {heads("v2", "encoder_hidden_states", HEADS)} }}>
        {attend("cross", "own_a", "ek2", "ev2")} logits = MatMul(cross_a, head) }}"""
    weights = {"table": normal(WORDS, WIDTH), "wk": normal(WIDTH, WIDTH) / 30, "head": normal(WIDTH, WORDS)}
    names = {}
    for short, part in {
        "dk": "decoder.key",
        "dv": "decoder.value",
        "ek": "encoder.key",
        "ev": "encoder.value",
    }.items():
        names |= {short: f"past_key_values.0.{part}", f"{short}2": f"present.0.{part}"}
    model = renamed(built(graph.replace("float[] ", ""), weights | LISTS), names)
    for branch in next(node for node in model.graph.node if node.op_type == "If").attribute:
        for node in branch.g.node:
            node.input[:] = [names.get(name, name) for name in node.input]
    return model
