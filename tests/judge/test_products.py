"""Convolutions and products, compiled: which kernels they become, and that ONNX Runtime agrees."""

import subprocess

import numpy as np
import pytest
from judges import parse, run_onnxruntime
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def codes(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class Compiled:
    """A graph of one input `x` and one output `y`, run both ways."""

    def __init__(self, graft, body, x, output="float", **constants):
        kind = "float" if x.dtype == np.float32 else x.dtype.name
        model = parse(20, f"g ({kind}{list(x.shape)} x) => ({output}[] y) {{ {body} }}", ir_version=9)
        model.graph.initializer.extend(
            numpy_helper.from_array(np.asarray(a), n) for n, a in constants.items()
        )
        np.savez(graft.folder / "x.npz", x=x)
        (self.expected,) = run_onnxruntime(model, {"x": x})
        self.actual = graft.outputs(graft.model(model), "x.npz")["y"]
        timed = graft.json("bench", "m.onnx", "--data", "x.npz", "--runs", 1)["kernels"]
        self.kernels = {
            k["kernel"] for k in timed if not k["kernel"].lower().startswith(("transpose", "view"))
        }

    def decibels(self):
        wanted = self.expected.astype(np.float64)
        return 10 * np.log10(np.square(wanted).sum() / (np.square(wanted - self.actual).sum() + 1e-30))


@pytest.mark.parametrize(
    ("kernel", "image", "filters", "attributes"),
    [
        ("pointwise_conv", (2, 5, 7, 3), (9, 5, 1, 1), ""),
        ("depthwise_conv", (1, 6, 9, 9), (6, 1, 3, 3), "<group=6, strides=[2,2], pads=[1,1,0,0]>"),
        ("direct_conv", (1, 3, 16, 16), (20, 3, 4, 4), "<strides=[4,4]>"),
        ("gemm_conv", (2, 6, 40), (8, 3, 5), "<group=2, dilations=[3], pads=[6,6]>"),
        ("gemm_conv", (1, 32, 5, 5), (32, 32, 3, 3), "<pads=[1,1,1,1]>"),
        ("winograd_2_conv", (1, 32, 13, 14), (17, 32, 3, 3), "<pads=[1,1,1,1]>"),
        ("winograd_4_conv", (1, 128, 29, 27), (16, 128, 3, 3), '<auto_pad="SAME_UPPER">'),
    ],
)
def test_a_convolution_and_its_activation_are_one_kernel(graft, kernel, image, filters, attributes):
    body = f"c = Conv{attributes}(x, w, b) y = Relu(c)"
    run = Compiled(graft, body, floats(*image), w=floats(*filters), b=floats(filters[0]))
    assert run.kernels == {kernel}
    assert run.decibels() > 100


@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(x, w) q = Add(b, p) r = Add(q, x) y = Gelu(r)",
        "p = Gemm<transB=1>(x, w, b) s = Sigmoid(p) y = Mul(p, s)",
        "p = Gemm(x, w, x) y = LeakyRelu<alpha=0.3>(p)",
    ],
)
def test_a_product_takes_its_epilogue(graft, body):
    run = Compiled(graft, body, floats(5, 70), w=floats(70, 70), b=floats(70))
    assert run.kernels == {"packed_matmul"}
    assert run.decibels() > 100


def test_a_product_of_activations_reads_a_transposed_operand_in_place(graft):
    run = Compiled(graft, "t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)", floats(3, 5, 7))
    assert [k["kernel"] for k in graft.json("bench", "m.onnx", "--runs", 1)["kernels"]] == ["batched_matmul"]
    assert run.decibels() > 100


def test_the_roofline_counts_each_kernels_work(graft):
    body = """
        p = MatMul(x, w)  q, k, v = Split<axis=2, num_outputs=3>(p)
        qr = Reshape(q, heads)  kr = Reshape(k, heads)  vr = Reshape(v, heads)
        qt = Transpose<perm=[0,2,1,3]>(qr)  kt = Transpose<perm=[0,2,3,1]>(kr)
        vt = Transpose<perm=[0,2,1,3]>(vr)
        s = MatMul(qt, kt)  a = Softmax(s)  y = MatMul(a, vt)"""
    Compiled(graft, body, floats(1, 5, 7), w=floats(7, 24), heads=np.array([1, 5, 2, 4]))
    report = graft.json("bench", "m.onnx", "--runs", 1, "--roofline", "--threads", 1)
    work = {k["kernel"]: (k["multiply_adds"], k["bytes"]) for k in report["kernels"]}
    assert work == {
        "packed_matmul": (5 * 7 * 24, 4 * (5 * 7 + 7 * 24 + 5 * 24)),
        "attention": (2 * 2 * 5 * 5 * 4, 4 * (5 * 24 + 5 * 8)),
    }
    peaks = report["peaks"]
    for k in report["kernels"]:
        arithmetic = k["multiply_adds"] / peaks["float_multiply_adds_per_second"]
        memory = k["bytes"] / peaks["reads"][0]["bytes_per_second"]
        assert k["share_of_limit"] == pytest.approx(1000 * max(arithmetic, memory) / k["ms"])
        assert k["limited_by"] == ("arithmetic" if arithmetic > memory else "memory")


def quantized_convolution(graft, dtype, group):
    """The bias has a scale that is not the product of the other two."""
    body = f"""
        xf = DequantizeLinear(x, xs, xz)  wf = DequantizeLinear<axis=0>(w, ws)  bf = DequantizeLinear(b, bs)
        c = Conv<pads=[1,1,1,1], group={group}>(xf, wf, bf)  r = Relu(c)  y = QuantizeLinear(r, ys, yz)"""
    return Compiled(
        graft,
        body,
        codes(dtype, 1, 24, 20, 20),
        output=np.dtype(dtype).name,
        xs=np.float32(0.02),
        xz=dtype(77),
        w=codes(np.int8, 24, 24 // group, 3, 3),
        ws=np.abs(floats(24)) / 300,
        b=codes(np.int16, 24).astype(np.int32),
        bs=np.float32(1e-4),
        ys=np.float32(0.05),
        yz=dtype(9),
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("group", "methods"), [(1, ["gemm", "winograd"]), (24, ["depthwise"])])
def test_a_quantized_convolution_sums_integers(graft, dtype, group, methods):
    run = quantized_convolution(graft, dtype, group)
    assert run.kernels in [{f"int8_{method}_conv"} for method in methods]  # The processor decides which.
    apart = np.abs(run.actual.astype(int) - run.expected)
    assert apart.max() <= 1
    assert apart.mean() < 1e-3


def test_dynamic_quantization_fuses_with_its_scales_and_bias(graft):
    body = """
        q, s, z = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, z, wz)  f = Cast<to=1>(sums)
        both = Mul(s, ws)  p = Mul(f, both)  y = Add(p, b)"""
    weights = {
        "w": codes(np.uint8, 33, 70),
        "wz": codes(np.uint8, 70),
        "ws": np.abs(floats(70)),
        "b": floats(70),
    }
    run = Compiled(graft, body, floats(2, 5, 33), **weights)
    assert "int8_packed_matmul" in run.kernels
    assert run.decibels() > 100


def test_weights_with_a_scale_for_each_row_stay_float(graft):
    body = "xf = DequantizeLinear(x, xs)  wf = DequantizeLinear<axis=0>(w, ws)  y = MatMul(xf, wf)"
    run = Compiled(
        graft, body, codes(np.uint8, 4, 9), xs=np.float32(0.1), w=codes(np.int8, 9, 9), ws=floats(9)
    )
    assert "int8_packed_matmul" not in run.kernels
    assert run.decibels() > 100


@pytest.mark.parametrize("group", [1, 24])
def test_integer_results_are_the_same_on_every_instruction_set(graft, monkeypatch, group):
    best = quantized_convolution(graft, np.uint8, group).actual
    ladder = ["sse2", "avx2", "avx512", "avx512_vnni"]
    used = graft.json("bench", "m.onnx", "--runs", 1)["isa"]
    if used not in ladder[1:]:
        pytest.skip(f"there is no instruction set below {used}")
    for name in ladder[: ladder.index(used)]:
        monkeypatch.setenv("GRAFT_ISA", name)
        if (
            b"no kernels for"
            in subprocess.run(
                [graft.program, "bench", graft.folder / "m.onnx", "--runs=1"],
                capture_output=True,
                check=False,
            ).stderr
        ):
            pytest.skip(f"this build leaves out {name}")
        np.testing.assert_array_equal(graft.outputs("m.onnx", "x.npz")["y"], best)
