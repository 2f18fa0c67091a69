"""ONNX Runtime's own operators, one node at a time, against that runtime's answers."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import onnx
import pytest
from command import Command
from judges import run_onnxruntime
from onnx import helper, numpy_helper
from optimizing import ROUNDING, assert_close, operators

random = np.random.default_rng(0)


@dataclass
class Stored:
    """An operand that is a constant of the model, and not one of its inputs."""

    array: np.ndarray


Operand = np.ndarray | Stored | None


@dataclass
class Case:
    op_type: str
    operands: list[Operand]
    attributes: dict = field(default_factory=dict)
    outputs: str = "y"
    """One letter for each, or a blank for one that is omitted."""
    domain: str = "com.microsoft"
    opset: int = 17
    tolerance: float = ROUNDING

    @property
    def feeds(self) -> dict[str, np.ndarray]:
        return {f"x{i}": x for i, x in enumerate(self.operands) if isinstance(x, np.ndarray)}

    def model(self) -> onnx.ModelProto:
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        outputs = [letter.strip() for letter in self.outputs]
        graph = helper.make_graph(
            [helper.make_node(self.op_type, names, outputs, "it", domain=self.domain, **self.attributes)],
            "g",
            [declared(name, x) for name, x in self.feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            [
                numpy_helper.from_array(x.array, f"x{i}")
                for i, x in enumerate(self.operands)
                if isinstance(x, Stored)
            ],
        )
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=imports)


def declared(name: str, x: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def real(*shape: int) -> np.ndarray:
    return random.standard_normal(shape).astype(np.float32)


def weight(*shape: int) -> Stored:
    return Stored(real(*shape) / 3)


def scales(*shape: int) -> Stored:
    return Stored(random.uniform(0.01, 0.03, shape).astype(np.float32))


def codes(dtype: type, *shape: int) -> np.ndarray:
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def narrow(*shape: int) -> Stored:
    """Weights of 7 bits, which ONNX Runtime multiplies without saturating on any processor."""
    return Stored(codes(np.int8, *shape) // 2)


def grid(scale: float, zero: int, dtype: type = np.uint8) -> list[Stored]:
    return [Stored(np.array(scale, np.float32)), Stored(np.array(zero, dtype))]


def int32(values: object) -> np.ndarray:
    return np.array(values, np.int32)


def layers() -> Iterator[Case]:
    x = real(2, 3, 8)
    yield Case("LayerNormalization", [x, weight(3, 8), weight(3, 8)], {"axis": 1}, "ymv", "", opset=12)
    yield Case("SimplifiedLayerNormalization", [x, weight(8)], {"epsilon": 0.1, "stash_type": 1}, domain="")
    yield Case("SkipLayerNormalization", [x, real(2, 3, 8), weight(8)])
    yield Case(
        "SkipLayerNormalization", [x, real(3, 8), *[weight(8) for _ in range(3)]], {"epsilon": 0.1}, "y  s"
    )
    yield Case("SkipSimplifiedLayerNormalization", [x, real(2, 3, 8), weight(8), weight(8)], outputs="y  s")
    ids, bits = int32([[4, 0, 2], [1, 1, 3]]), int32([[1, 1, 0], [1, 0, 0]])
    tables = [weight(5, 8), weight(6, 8), weight(2, 8), weight(8), weight(8)]
    yield Case("EmbedLayerNormalization", [ids, bits, *tables, bits], outputs="yms")
    yield Case(
        "EmbedLayerNormalization", [ids, None, *tables[:2], None, *tables[3:], None, ids[:1]], outputs="ym"
    )
    coded = [Stored(codes(np.uint8, *table.array.shape)) for table in tables]
    grids = [*(scales() for _ in tables), *(Stored(codes(np.uint8)) for _ in tables)]
    yield Case("QEmbedLayerNormalization", [ids, bits, *coded, bits, *grids], outputs="ym")
    yield Case("Gelu", [x], opset=11)
    yield Case("BiasGelu", [x, weight(8)])
    yield Case("FastGelu", [x])
    yield Case("FastGelu", [x, weight(8)])
    yield Case("QuickGelu", [x])
    yield Case("QuickGelu", [x], {"alpha": 1.0})
    conv = [real(1, 4, 5, 5), weight(6, 2, 3, 3), weight(6)]
    window = {"group": 2, "pads": [1, 1, 1, 1]}
    yield Case("FusedConv", [*conv, real(1, 6, 5, 5)], {"activation": "Relu", **window})
    for name, numbers in {"Clip": [-0.5, 1.0], "LeakyRelu": [0.3], "HardSigmoid": [0.3, 0.4]}.items():
        yield Case("FusedConv", conv, {"activation": name, "activation_params": numbers, **window})
    gemm = [real(3, 4), weight(5, 4), weight(5)]
    yield Case("FusedGemm", gemm, {"transB": 1, "beta": 2.0, "activation": "Tanh"})
    yield Case("FusedGemm", gemm, {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3})
    yield Case("FusedMatMul", [real(2, 4, 3), real(2, 5, 4)], {"transA": 1, "transB": 1, "alpha": 0.5})
    yield Case(
        "FusedMatMul", [real(3, 2, 6, 4), real(5, 2, 6, 4)], {"transBatchA": 1, "transBatchB": 1, "transB": 1}
    )
    yield Case("TransposeMatMul", [real(4), real(5, 4)], {"transA": 1, "transB": 1})


def quantized() -> Iterator[Case]:
    for dtype, zero in [(np.uint8, 120), (np.int8, -5)]:
        a, b = ([codes(dtype, 2, 3, 4, 5), *grid(scale, zero, dtype)] for scale in (0.02, 0.03))
        out = grid(0.04, zero + 3, dtype)
        yield Case("QLinearAdd", a + b + out)
        yield Case("QLinearMul", a + b + out)
        yield Case("QLinearLeakyRelu", [*a[:2], None, *out], {"alpha": 0.2})
        yield Case("QLinearSigmoid", a + grid(0.01, zero, dtype))
        yield Case("QLinearConcat", out + a + b, {"axis": 1})
        yield Case("QLinearWhere", [real(2, 3, 4, 5) > 0, *a, *b, *out])
        for last in (0, 1):
            yield Case("QLinearGlobalAveragePool", a + out, {"channels_last": last})
            pool = {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1], "channels_last": last}
            yield Case("QLinearAveragePool", a + out, pool)
        for opset in (11, 13):
            unit = grid(1 / 256, np.iinfo(dtype).min, dtype)
            yield Case("QLinearSoftmax", a + unit, {"axis": 2, "opset": opset})
        yield Case("NhwcMaxPool", a[:1], {"kernel_shape": [2, 2]})

    a = [codes(np.uint8, 3, 8), *grid(0.02, 120)]
    zeros, bias = Stored(np.zeros(5, np.int8)), Stored(codes(np.int8, 5).astype(np.int32) * 9)
    yield Case("QGemm", [*a, narrow(5, 8), scales(5), zeros, bias], {"transB": 1, "alpha": 0.5})
    yield Case("QGemm", [*a, narrow(8, 5), *grid(0.01, 2, np.int8), bias, *grid(0.05, 128)])
    conv = [codes(np.uint8, 1, 4, 4, 4), *a[1:], narrow(5, 4, 3, 3), scales(5), zeros, *grid(0.2, 128), bias]
    yield Case("QLinearConv", conv, {"channels_last": 1, "pads": [1, 0, 1, 0]})
    yield Case("QLinearConv", conv, {"strides": [1, 2]}, domain="", opset=11)
    yield Case("QLinearMatMul", [*a, narrow(8, 5), scales(5), zeros, *grid(0.1, 128)], domain="", opset=11)
    yield Case("MatMulIntegerToFloat", [a[0], narrow(8, 5), a[1], scales(5), a[2], zeros, weight(5)])
    yield Case("DynamicQuantizeMatMul", [real(2, 3, 8), narrow(8, 5), scales(5), zeros, weight(5)])
    yield Case("DynamicQuantizeMatMul", [real(3, 8), Stored(codes(np.uint8, 8, 5)), *grid(0.01, 100)])
    yield Case("QuantizeLinear", [real(3, 8), *grid(0.001, 7, np.int16)])
    yield Case(
        "DequantizeLinear", [codes(np.uint16, 3, 5), scales(5), Stored(codes(np.uint16, 5))], {"axis": 1}
    )
    for each in [(2,), (2, 16)]:
        grids = [scales(*each), Stored(np.zeros(each, np.int8))] * 2
        operands = [real(5, 2, 6), narrow(2, 6, 16), narrow(2, 4, 16), weight(2, 32), *[None] * 4, *grids]
        # ONNX Runtime rounds the activations to 8 bits at each step, and Graft does not.
        lstm = {"hidden_size": 4, "direction": "bidirectional"}
        yield Case("DynamicQuantizeLSTM", operands, lstm, "yhc", tolerance=0.03)


def blocks() -> Iterator[Case]:
    def matmul(bits: int, depth: int, *more: Operand) -> Case:
        count = -(-depth // 16)
        operands = [real(2, 3, depth), Stored(codes(np.uint8, 6, count, 2 * bits)), scales(6 * count), *more]
        return Case("MatMulNBits", operands, {"K": depth, "N": 6, "bits": bits, "block_size": 16})

    for bits, depth in itertools.product((2, 4, 8), (48, 41)):
        yield matmul(bits, depth)
        yield matmul(bits, depth, Stored(codes(np.uint8, 6 * -(-3 * bits // 8))), None, weight(6))
    yield matmul(4, 48, Stored(real(18) + 8))
    yield matmul(4, 48, None, Stored(int32(random.permutation(48) // 16)))

    ids = np.array([[4, 0], [-1, 2]])
    for bits in (4, 8):
        table = [Stored(codes(np.uint8, 5, 6 * bits)), ids, scales(5, 3)]
        yield Case("GatherBlockQuantized", table, {"bits": bits, "block_size": 16})
        zeros = Stored(codes(np.uint8, 5, -(-3 * bits // 8)))
        yield Case("GatherBlockQuantized", [*table, zeros], {"bits": bits, "block_size": 16})
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4):
        table, zeros = (Stored((codes(np.uint8, 5, n) % 8).astype(dtype)) for n in (48, 3))
        yield Case("GatherBlockQuantized", [table, ids, scales(5, 3)], {"block_size": 16}, opset=21)
        how = {"block_size": 16, "gather_axis": 1}
        yield Case("GatherBlockQuantized", [table, ids, scales(5, 3), zeros], how, opset=21)


def attentions() -> Iterator[Case]:
    two, causal = {"num_heads": 2}, {"num_heads": 2, "unidirectional": 1}
    layer = [real(2, 3, 8), weight(8, 24), weight(24)]
    masks = [int32([2, 3]), int32([3, 2, 1, 0]), int32([[1, 1, 0], [0, 1, 1]]), int32(real(2, 3, 3) > -1)]
    yield Case("Attention", layer, two)
    for mask in masks:
        yield Case("Attention", [*layer, mask], {**two, "mask_filter_value": -3.0})
    longer = int32([[0, 1, 1, 1, 1], [1, 1, 1, 1, 0]])
    yield Case("Attention", [*layer, longer, real(2, 2, 2, 2, 4)], causal, "yp")
    uneven = [layer[0], weight(8, 20), weight(20), None, None, real(1, 2, 3, 3)]
    yield Case("Attention", uneven, {**two, "qkv_hidden_sizes": [4, 4, 12], "scale": 0.3})
    scale, zero = grid(0.01, 120)
    coded = [codes(np.uint8, 2, 3, 8), narrow(8, 24), weight(24), scale, scales(24)]
    yield Case("QAttention", [*coded, masks[0], zero], two)
    yield Case(
        "QAttention", [*coded, longer, zero, Stored(np.zeros(24, np.int8)), real(2, 2, 2, 2, 4)], causal, "yp"
    )

    q, k, v = real(2, 3, 8), real(2, 3, 8), real(2, 3, 8)
    yield Case("MultiHeadAttention", [q, real(2, 5, 8), real(2, 5, 12), weight(28), longer], two)
    yield Case("MultiHeadAttention", [q, real(2, 2, 5, 4), real(2, 2, 5, 4), weight(24)], two)
    yield Case("MultiHeadAttention", [q, k, v, None, masks[0], real(2, 1, 3, 3)], two, "ykv")
    yield Case(
        "MultiHeadAttention",
        [q, k, v, weight(24), None, None, real(2, 2, 2, 4), real(2, 2, 2, 4)],
        causal,
        "ykv",
    )
    for queries in (1, 2):
        yield Case("MultiHeadAttention", [real(2, queries, 8), k, v], causal)

    places = np.array([[3, 1, 4], [0, 5, 2]])
    yield Case("RotaryEmbedding", [q, places, weight(9, 2), weight(9, 2)])
    yield Case(
        "RotaryEmbedding", [real(2, 2, 3, 4), np.array([2]), weight(9, 2), weight(9, 2)], {"interleaved": 1}
    )
    yield Case(
        "RotaryEmbedding",
        [real(2, 3, 16), places, weight(9, 2), weight(9, 2)],
        {**two, "rotary_embedding_dim": 4},
    )


def grouped(tokens: int, past: int | None, lengths: list[int], *more: Operand, **attributes: object) -> Case:
    batch = len(lengths)
    cache = [None if past is None else real(batch, 2, past, 16) for _ in range(2)]
    operands = [real(batch, tokens, 16 * heads) for heads in (4, 2, 2)]
    operands += [*cache, int32(lengths) - 1, int32(max(lengths)), *more]
    return Case("GroupQueryAttention", operands, {"num_heads": 4, "kv_num_heads": 2, **attributes}, "ykv")


def grouped_attentions() -> Iterator[Case]:
    tables = [weight(12, 8), weight(12, 8)]
    yield grouped(3, None, [3, 3])
    yield grouped(3, 0, [3, 2], *tables, do_rotary=1)
    yield grouped(1, 4, [5, 3], *tables, do_rotary=1, rotary_interleaved=1)
    yield grouped(3, 4, [7], *tables, do_rotary=1, scale=0.1, softcap=0.7)
    yield grouped(1, 9, [5, 3])
    yield grouped(3, 9, [3])
    yield grouped(3, 4, [7], local_window_size=2)
    yield grouped(6, 0, [6, 2], local_window_size=2)
    yield grouped(1, 4, [5, 5], *tables, np.array([[7], [2]]), do_rotary=1)
    yield grouped(3, 0, [3, 3], *tables, np.array([[4, 2, 7], [1, 1, 0]]), do_rotary=1)
    yield grouped(3, 4, [7], None, None, None, real(1, 4, 3, 7))
    yield grouped(1, 9, [5, 3], None, None, None, real(2, 1, 1, 5))
    yield grouped(3, 4, [7], None, None, None, None, weight(4))
    yield grouped(3, 4, [7], smooth_softmax=1)
    packed = grouped(1, 4, [5, 5], *tables, do_rotary=1)
    packed.operands[:3] = [real(2, 1, 128), None, None]
    yield packed


CASES = [*layers(), *quantized(), *blocks(), *attentions(), *grouped_attentions()]


def assert_agree(found: list[np.ndarray], wanted: list[np.ndarray], case: Case) -> None:
    for ours, theirs in zip(found, wanted, strict=True):
        if case.op_type.startswith(("QLinear", "QGemm")) and theirs.dtype.kind != "f":
            # A sum in another order may fall on the other side of a rounding.
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert np.abs(ours.astype(int) - theirs).max() <= 1
        else:
            assert_close(ours, theirs, case.tolerance, case.op_type)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op_type)
def test_an_operator_means_what_it_does_to_onnxruntime(graft: Command, case: Case) -> None:
    model = case.model()
    wanted = run_onnxruntime(model, case.feeds)
    np.savez(graft.folder / "in.npz", **case.feeds)
    graft.model(model)

    report = graft.json("optimize", "m.onnx", "-o", "kept.onnx", "--data", "in.npz")
    assert report["check"]["runs"] > 0
    kept = onnx.load(graft.folder / "kept.onnx")
    assert operators(kept) == [case.op_type]
    inferred = [[d.dim_value for d in output.type.tensor_type.shape.dim] for output in kept.graph.output]
    assert inferred[0] == list(wanted[0].shape)

    graft("compile", "m.onnx", "-o", "m.graft", "--data", "in.npz")
    assert_agree(list(graft.outputs("m.graft", "in.npz").values()), wanted, case)

    graft("export", "m.graft", "-o", "standard.onnx")
    standard = onnx.load(graft.folder / "standard.onnx")
    assert {node.domain for node in standard.graph.node} == {""}
    onnx.checker.check_model(standard, full_check=True)
    assert_agree(run_onnxruntime(standard, case.feeds), wanted, case)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Case("Gelu", [real(2)], {"gain": 2.0}), "Graft does not know its attribute 'gain'"),
        (Case("QuickGelu", [real(2), real(2)]), "Graft does not know its input 1"),
        (Case("QuickGelu", [real(2)], {"alpha": 2}), "its attribute 'alpha' is of the wrong type"),
        (Case("BiasGelu", [None, real(2)]), "its input 0 is missing"),
        (Case("FusedGemm", [real(2, 2)] * 2, {"activation": "ScaledTanh"}), "its activation ScaledTanh"),
        (Case("SkipLayerNormalization", [real(1, 2, 2)] * 3, outputs="ym"), "does not compute its output 1"),
        (Case("MultiHeadAttention", [real(1, 2, 2, 3, 4)], {"num_heads": 2}), "packed together"),
        (grouped(1, 4, [5], k_quant_type="PER_TENSOR"), "this value of its attribute 'k_quant_type'"),
        (
            Case(
                "MatMulNBits",
                [real(16), codes(np.uint8, 1, 1, 8), scales(1)],
                {"K": 16, "N": 1, "block_size": 16},
            ),
            "its input 1 is not a constant",
        ),
        (
            Case(
                "MatMulNBits",
                [real(32), Stored(codes(np.uint8, 8)), scales(2)],
                {"K": 32, "N": 1, "block_size": 16},
            ),
            "does not hold [1, 32] codes of 4 bits",
        ),
    ],
    ids=lambda value: value.op_type if isinstance(value, Case) else "",
)
def test_a_form_without_an_equivalent_is_kept_but_not_run(graft: Command, case: Case, cause: str) -> None:
    np.savez(graft.folder / "in.npz", **case.feeds)
    message = graft.error("run", graft.model(case.model()), "--data", "in.npz", "-o", "out.npz")
    assert f"{case.op_type} 'it'" in message
    assert cause in message
    graft("optimize", "m.onnx", "-o", "kept.onnx")
    assert onnx.load(graft.folder / "kept.onnx").graph.node == case.model().graph.node
