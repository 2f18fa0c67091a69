"""FakeQuantize and QONNX: folding, conversion and binary kernels, judged by definitions in NumPy."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import parse, run_onnxruntime
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from optimizing import constants, operators
from test_binary_threshold import FakeQuantize, around, floats

FQ = "org.openvinotoolkit.FakeQuantize"
QONNX = "qonnx.custom_op.general"
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "fashion_mnist" / "binary.onnx"
DATASET = Path("/usr/share/datasets/fashion-mnist")


class BipolarQuant(OpRun):
    op_domain = QONNX

    def _run(self, x, scale):
        return (np.where(x >= 0, scale, -scale),)


class Quant(OpRun):
    op_domain = QONNX

    def _run(self, *operands, signed, narrow, rounding_mode):
        x, scale, zero, bits = operands
        codes = x / scale + zero
        if signed and bits == 1:
            return ((np.where(codes >= 0, floats(1), floats(-1)) - zero) * scale,)
        limits = (-(2 ** (bits - 1)) + narrow, 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1 - narrow)
        rounded = {"ROUND": np.rint, "CEIL": np.ceil, "FLOOR": np.floor}[rounding_mode](
            np.clip(codes, *limits)
        )
        return (((rounded - zero) * scale).astype(np.float32),)


def build(nodes: str, shape: str = "N,3", opset: int = 18, **stored) -> onnx.ModelProto:
    result = ",".join("?" * len(shape.split(",")))
    imports = f', "org.openvinotoolkit": 1, "{QONNX}": 1'
    model = parse(opset, f"g (float[{shape}] x) => (float[{result}] y) {{ {nodes} }}", 10, imports)
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(v), n) for n, v in stored.items())
    return model


def answer(model: onnx.ModelProto, x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model, new_ops=[FakeQuantize, BipolarQuant, Quant]).run(None, {"x": x})[0]


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def assert_same_but_for_flips(found: np.ndarray, wanted: np.ndarray) -> None:
    assert np.mean(np.abs(found - wanted) > 1e-5) < 1e-3


@pytest.mark.parametrize(
    "step", ["Mul(x, c)", "Div(x, c)", "Add(c, x)", "Sub(c, x)", "Relu(x)", "Clip(x, p, r)"]
)
def test_a_threshold_takes_the_step_before_it_exactly(optimize, step):
    c, t = np.r_[normal(197), 1, -1, -3], np.r_[normal(197)[::-1], 0, -1, 1]
    model = build(f"s = {step} y = {FQ}<levels=2>(s, t, t, p, r)", "N,200", c=c, t=t, p=-1, r=1)
    result = optimize(model, "--exact").model
    (node,) = result.graph.node
    moved = np.clip(constants(result)[node.input[1]], -1e30, 1e30)
    x = np.r_[around(moved, np.float32(t), floats(0)), np.tile(floats(np.nan, np.inf, -np.inf)[:, None], 200)]
    np.testing.assert_array_equal(answer(result, x), answer(model, x))


LIMITS = {"l": -1, "h": 2, "p": 0, "r": 5}


@pytest.mark.parametrize(
    ("step", "stored", "left"),
    [
        ("Mul(x, c)", {"c": [0.3, 2, 7]}, []),
        ("Mul(x, c)", {"c": [0.3, -2, -7]}, []),
        ("Add(x, c)", {"c": [0.3, -2, 1]}, []),
        ("Relu(x)", {"l": 0}, []),
        ("Clip(x, l, h)", {}, []),
        ("Mul(x, c)", {"c": [0.3, 0, 7]}, ["Mul"]),
        ("Mul(x, c)", {"c": -2, "l": 2, "h": -1}, ["Mul"]),
        ("Relu(x)", {}, ["Relu"]),
        ("Clip(x, l, c)", {"c": 1.5}, ["Clip"]),
        ("Clip(x, l, h)", {"l": 2}, ["Clip"]),
    ],
    ids=[
        "scale",
        "negative",
        "shift",
        "relu",
        "clip",
        "zero",
        "inverted",
        "relu_bites",
        "clip_bites",
        "no_range",
    ],
)
def test_folding_into_many_levels(optimize, step, stored, left):
    model = build(f"s = {step} y = {FQ}<levels=16>(s, l, h, p, r)", **LIMITS | stored)
    result = optimize(model, "--fake-quantize", "fold", check=True).model
    assert [name for name in operators(result) if name != "FakeQuantize"] == left
    assert_same_but_for_flips(answer(result, 2 * normal(2000, 3)), answer(model, 2 * normal(2000, 3)))


@pytest.mark.parametrize("step", ["Mul", "Add"])
@pytest.mark.parametrize("levels", [2, 16])
def test_a_constant_that_enlarges_its_operand_stays(optimize, step, levels):
    model = build(f"s = {step}(x, c) y = {FQ}<levels={levels}>(s, l, h, p, r)", "N,1", c=[1, 2, 3], **LIMITS)
    assert step in operators(optimize(model, "--fake-quantize", "fold").model)


ROWS = floats(1, 0.5, 0, 3)[:, None]


@pytest.mark.parametrize(
    ("levels", "low", "high", "opset", "codes", "left"),
    [
        (255, -ROWS, ROWS, 13, TensorProto.INT8, []),
        (256, -0.55, 2, 13, TensorProto.INT8, []),
        (256, -1, 1, 13, TensorProto.INT8, ["Add"]),
        (15, -ROWS, ROWS, 21, TensorProto.INT4, []),
        (2, -ROWS, ROWS, 13, TensorProto.INT8, []),
    ],
    ids=["by_channel", "zero_point", "no_code_for_zero", "four_bits", "binary"],
)
def test_weights_become_integers(optimize, levels, low, high, opset, codes, left):
    nodes = f"q = {FQ}<levels={levels}>(w, l, h, l, h) y = Max(x, q)"
    model = build(nodes, "4,300", opset, w=normal(4, 300), l=low, h=high)
    result = optimize(model, "--fake-quantize", "fold").model
    assert operators(result) == [*left, "DequantizeLinear", "Max"]
    assert max(result.graph.initializer, key=lambda t: np.prod(t.dims)).data_type == codes
    x = np.full((4, 300), -9, np.float32)
    np.testing.assert_allclose(run_onnxruntime(result, {"x": x})[0], answer(model, x), atol=1e-6)


@pytest.mark.parametrize(
    ("levels", "limits", "is_qdq"),
    [
        (256, (-1.28, 1.27) * 2, True),
        (16, (-1, 2) * 2, True),
        (255, ([-1, -2, -0.5], [1, 2, 0.5]) * 2, True),
        (256, (-1, 1) * 2, False),
        (16, (-1, 2, [0, 1, 2], -3), False),
        (5, (1, -1, 0, 1), False),
        (2, (0, 0, -1, 1), False),
    ],
    ids=["eight_bits", "four_bits", "by_channel", "no_code_for_zero", "rescaling", "inverted", "binary"],
)
def test_to_standard_onnx(optimize, levels, limits, is_qdq):
    model = build(
        f"y = {FQ}<levels={levels}>(x, l, h, p, r)", opset=11, **dict(zip("lhpr", limits, strict=True))
    )
    result = optimize(model, "--fake-quantize", "to-qdq", check=True).model
    onnx.checker.check_model(result, full_check=True)
    assert ("QuantizeLinear" in operators(result)) == is_qdq
    x = normal(2000, 3)
    assert_same_but_for_flips(run_onnxruntime(result, {"x": x})[0], answer(model, x))


@pytest.mark.parametrize("zero", [np.uint8([0, 7, 255]), np.int8([-128, 0, 3]), np.int16([0, 1, -9])])
def test_from_qdq(optimize, zero):
    model = build(
        "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", "N,3,2", 21, s=[0.01, 0.1, 0.03]
    )
    model.graph.initializer.append(numpy_helper.from_array(zero, "z"))
    result = optimize(model, "--fake-quantize", "from-qdq", check=True).model
    assert operators(result) == ["FakeQuantize"]
    x = normal(1000, 3, 2)
    found, wanted = answer(result, x), run_onnxruntime(model, {"x": x})[0]
    # Sixteen bits leave float32 only eight for the fraction of a step, and the limits are large.
    assert np.mean(np.abs(found - wanted) > 1e-3) < (1e-2 if zero.dtype == np.int16 else 1e-3)


@pytest.mark.parametrize("mode", ["ROUND", "CEIL", "FLOOR"])
@pytest.mark.parametrize(
    "form", [(4, 1, 0, 0), (4, 1, 1, 0), (3, 0, 0, 2), (8, 0, 1, 100), (1, 1, 0, 0), (1, 0, 0, 0)]
)
def test_quant(graft, optimize, mode, form):
    bits, signed, narrow, zero = form
    nodes = f'y = {QONNX}.Quant<signed={signed}, narrow={narrow}, rounding_mode="{mode}">(x, s, z, b)'
    model, x = build(nodes, s=[0.1, 0.3, 0.02], z=zero, b=bits), np.r_[normal(1000, 3), [floats(0, 0, -0.0)]]
    np.save(graft.folder / "x.npy", x)
    np.testing.assert_array_equal(graft.outputs(graft.model(model), "x.npy")["y"], answer(model, x))
    assert operators(optimize(model).model) == ["Quant"]
    result = optimize(model, "--fake-quantize", "to-qdq").model
    assert ("Quant" in operators(result)) == (mode != "ROUND")
    if mode == "ROUND":
        np.testing.assert_allclose(run_onnxruntime(result, {"x": x})[0], answer(model, x), atol=1e-6)


def binary_kernels(graft, model) -> int:
    graft("compile", model, "-o", "m.graft", "--no-check")
    return graft("inspect", "m.graft", "--graph").stdout.count("BinaryConv")


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ((1, 256, 5, 6), (40, 3, 3), "pads=[1,1,1,1]"),
        ((2, 70, 9, 8), (33, 3, 2), "pads=[2,0,1,1], strides=[2,1], dilations=[1,3]"),
        ((1, 3, 9, 9), (1, 1, 1), "group=1"),
        ((3, 17, 11), (5, 4), 'auto_pad="SAME_LOWER", strides=[2]'),
        ((1, 64, 1, 2), (16, 1, 1), "pads=[1,1,1,1]"),
    ],
)
@pytest.mark.parametrize("levels", [(-1, 1), (0, 1), (2, -0.5)])
def test_binary_convolution_is_exact(graft, image, filters, attributes, levels):
    along = (-1,) + (1,) * (len(image) - 2)
    scales = np.resize([0.5, 2, 1, 0], filters[0]).reshape(*along, 1)
    nodes = f"""s = Mul(x, c) a = {FQ}<levels=2>(s, t, t, p, r) q = {QONNX}.BipolarQuant(w, k)
        y = Conv<{attributes}>(a, q, b)"""
    stored = {"c": normal(image[1]).reshape(along), "t": 0.1, "p": levels[0], "r": levels[1], "k": scales}
    stored |= {"w": normal(filters[0], image[1], *filters[1:]), "b": np.arange(filters[0])}
    model, x = build(nodes, ",".join(map(str, image)), **stored), normal(*image)
    if levels == (0, 1):
        x.flat[[1, 2, -1]] = np.inf, -np.inf, np.nan
    np.save(graft.folder / "x.npy", x)
    assert binary_kernels(graft, graft.model(model)) > 0
    wanted = graft.outputs("m.onnx", "x.npy", "--device", "reference")["y"]
    np.testing.assert_array_equal(graft.outputs("m.graft", "x.npy", "--threads", 3)["y"], wanted)
    if levels == (-1, 1) and "auto_pad" not in attributes:
        np.testing.assert_array_equal(wanted, answer(model, x))


def test_bipolar_zero_goes_high_in_a_binary_convolution(graft):
    model = build(f"a = {QONNX}.BipolarQuant(x, s) y = Conv(a, w)", "1,4,1", s=1, w=np.ones((1, 4, 1)))
    np.save(graft.folder / "x.npy", floats(0, -0.0, 1, -1e-45).reshape(1, 4, 1))
    assert binary_kernels(graft, graft.model(model)) > 0
    assert graft.outputs("m.graft", "x.npy")["y"].item() == 2


def test_other_weights_stay_float(graft):
    model = build(f"a = {FQ}<levels=2>(x, t, t, t, r) y = Conv(a, w)", "1,4,5", t=0, r=1, w=normal(2, 4, 1))
    assert binary_kernels(graft, graft.model(model)) == 0


@pytest.mark.skipif(not DATASET.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_the_example_network(graft):
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(
            gzip.decompress((DATASET / f"t10k-{name}-ubyte.gz").read_bytes())[header:], np.uint8
        )

    images = read("images-idx3", 16).reshape(100, 100, 1, 28, 28)[:20] / np.float32(255)
    np.save(graft.folder / "images.npy", images)
    assert binary_kernels(graft, EXAMPLE) >= 2
    choices = graft.outputs("m.graft", "images.npy")["logits"].argmax(-1).ravel()
    assert np.mean(choices == read("labels-idx1", 8)[:2000]) > 0.86

    graft("optimize", EXAMPLE, "-o", "standard.onnx", "--fake-quantize", "to-qdq", "--no-check")
    (logits,) = run_onnxruntime(graft.folder / "standard.onnx", {"image": images[:5].reshape(-1, 1, 28, 28)})
    assert np.mean(logits.argmax(-1) == choices[:500]) > 0.995
