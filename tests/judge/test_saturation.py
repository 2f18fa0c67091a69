"""What `graft quantize` writes has the same answers in ONNX Runtime's integer kernels on every processor.

Without VNNI those add pairs of products in 16 bits. Weights and data here are all large and of one sign, so
that any pair without a bound would saturate.
"""

import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from onnx import version_converter
from onnx.reference import ReferenceEvaluator
from static_quantization import PLAIN, ROWS, Arrays, dense, network, noise, quantize, sqnr


def large(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).uniform(0.7, 1, shape).astype(np.float32)


def lopsided(*shape: int) -> np.ndarray:
    """Each pair has one large weight and one small. In any other order, two large ones would meet."""
    filters, inputs, *taps = shape
    depth = inputs * int(np.prod(taps))
    first = np.random.default_rng(shape).integers(2, size=(filters, (depth + 1) // 2))
    pairs = np.stack([first, 1 - first], -1).reshape(filters, -1)[:, :depth].reshape(filters, *taps, inputs)
    signs = np.where(np.arange(filters) % 2, -1, 1).reshape(-1, *[1] * (len(shape) - 1))
    return (signs * (np.moveaxis(pairs, -1, 1) + 0.1) * large(*shape)).astype(np.float32)


@dataclass
class Case:
    model: onnx.ModelProto
    shape: tuple[int, ...]
    kernel: str | None
    """An integer kernel that ONNX Runtime has to use."""
    options: tuple[object, ...] = PLAIN


def case(
    body: str, shape: tuple[int, ...], kernel: str | None, *options: object, **weights: np.ndarray
) -> Case:
    sizes, free = ", ".join(map(str, shape)), ", ".join("?" * len(shape))
    model = network(f"g (float[{sizes}] x) => (float[{free}] y) {{ {body} }}", **weights)
    return Case(model, shape, kernel, options if "--mode" in options else (*PLAIN, *options))


def convolution(inputs: int, filters: int, groups: int, *taps: int) -> Case:
    weight = (large if inputs == filters == groups else lopsided)(filters, inputs // groups, *taps)
    body = f"y = Conv <group = {groups}, pads = {[1] * 2 * len(taps)}> (x, w)"
    return case(body, (1, inputs, *[7] * len(taps)), "QLinearConv", w=weight)


def cases() -> Iterator[tuple[str, Case]]:
    for sizes in [
        (3, 8, 1, 3, 3),
        (16, 16, 1, 3, 3),
        (6, 16, 1, 1, 1),
        (6, 8, 2, 3, 3),
        (32, 32, 32, 3, 3),
        (5, 5, 5, 5, 5),
        (8, 16, 8, 3, 3),
        (1, 16, 1, 3, 3),
        (5, 8, 1, 3),
        (5, 8, 1, 3, 2, 3),
    ]:
        yield f"Conv {sizes}", convolution(*sizes)
    image, square, w = (
        (1, 16, 6, 6),
        {name: large(16, 16, 1, 1, seed=i) for i, name in enumerate("uvw")},
        large(77, 24),
    )
    yield (
        "channels last",
        case(
            "t = Transpose <perm = [0, 3, 1, 2]> (x)  y = Conv(t, w)",
            (1, 6, 6, 16),
            "QLinearConv",
            w=large(8, 16, 3, 3),
        ),
    )
    for rows in (1, 9):
        yield f"MatMul {rows}", case("y = MatMul(x, w)", (1, rows, 77), "MatMulIntegerToFloat", w=w)
    yield "Gemm", case("y = Gemm(x, w, b)", (9, 77), "QGemm", w=w, b=large(24))
    yield "transB", case("y = Gemm <transB = 1> (x, w, b)", (9, 77), "QGemm", w=lopsided(24, 77), b=large(24))
    for options in ["--scales minmax", "--power-of-two", "--activations int8", "--bits 7"]:
        yield options, case("y = Gemm(x, w, b)", (9, 77), "QGemm", *options.split(), w=w, b=large(24))
    dynamic = ("--mode", "dynamic")
    yield "dynamic", case("y = MatMul(x, w)", (9, 77), "DynamicQuantizeMatMul", *dynamic, w=w)
    yield (
        "dynamic ones",
        case("y = MatMul(x, w)", (1, 16), "DynamicQuantizeMatMul", *dynamic, w=np.ones((16, 16), np.float32)),
    )
    yield (
        "dynamic transB",
        case("y = Gemm <transB = 1> (x, w)", (9, 77), "DynamicQuantizeMatMul", *dynamic, w=lopsided(24, 77)),
    )
    yield "shared", case("a = MatMul(x, w)  y = MatMul(a, w)", (1, 9, 32), "QLinearMatMul", w=large(32, 32))

    products = "a = Sqrt(x)  p = MatMul(a, x)  y = MatMul(p, x)"
    yield "two activations", case(products, (1, 32, 32), "MatMulIntegerToFloat")
    yield "two signed activations", case(products, (1, 32, 32), None, "--activations", "int8")

    # These layers stay in float, but read codes.
    chain = "a = Conv(x, u)  b = Conv(a, v)  y = Conv(b, w)"
    yield "excluded", case(chain, image, "QLinearConv", "--exclude", "v", **square)
    yield "ConvTranspose", case(chain.replace("Conv(a", "ConvTranspose(a"), image, "QLinearConv", **square)
    tied = "a = Conv(x, u)  b = Conv(a, v)  c = Conv(b, w)  y = ConvTranspose(c, v)"
    yield "tied filters", case(tied, image, "QLinearConv", **square)
    tied = (
        "a = Conv(x, u)  r = Slice(a, zero, four, one)  p = MatMul(r, m)  t = Transpose(m)  y = MatMul(p, t)"
    )
    bounds = {name: np.array([n]) for name, n in [("zero", 0), ("one", 1), ("four", 4)]}
    yield "tied matrix", case(tied, (1, 16, 2, 32), "QLinearConv", u=square["u"], m=large(32, 32), **bounds)
    vector = "a = Conv(x, u)  p = MatMul(a, m)  y = Unsqueeze(p, one)"
    yield (
        "one scale",
        case(vector, (1, 16, 2, 300), "QLinearConv", u=square["u"], m=large(300), one=bounds["one"]),
    )
    rounded = """q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  c = Conv(d, w)
                 r = QuantizeLinear(c, t, z)  y = DequantizeLinear(r, t, z)"""
    grids = {"s": np.float32(1 / 255), "t": np.float32(16 / 255), "z": np.uint8(0)}
    for options in ["--mode weights", "--mode weights --block 16", "--mode dynamic"]:
        yield f"rounded data {options}", case(rounded, image, None, *options.split(), w=square["w"], **grids)
    for options in ["--mode weights", "--mode weights --block 32"]:
        yield options, case("y = MatMul(x, w)", (9, 77), "MatMulNBits", *options.split(), w=w)


def exact_answer(model: onnx.ModelProto, feeds: Arrays) -> np.ndarray:
    """MatMulInteger runs on an integer kernel even with the optimizer off."""
    if any(node.op_type == "MatMulInteger" for node in model.graph.node):
        return ReferenceEvaluator(version_converter.convert_version(model, 21)).run(None, feeds)[0]
    return run_onnxruntime(model, feeds)[0]


def run_fused(folders: list[Path], *emulator: str) -> list[np.ndarray]:
    script = Path(__file__).with_name("run_fused.py")
    subprocess.run([*emulator, sys.executable, script, *folders], check=True, capture_output=True)
    return [np.load(folder / "fused.npy") for folder in folders]


@pytest.mark.parametrize("processor", ["this one", "Haswell"])
def test_fused_kernels_give_the_exact_answers(graft: Command, processor: str) -> None:
    emulator = () if processor == "this one" else ("qemu-x86_64", "-cpu", processor)
    if emulator and platform.machine() != "x86_64":
        pytest.skip("this Python is not for x86-64")
    assert not emulator or shutil.which(emulator[0]), "install qemu-user"

    expected: dict[str, np.ndarray] = {}
    folders = []
    for name, each in cases():
        folders.append(folder := graft.folder / str(len(folders)))
        folder.mkdir()
        data = None if "--mode" in each.options else {"x": large(16, *each.shape)}
        q = quantize(Command(graft.program, folder), each.model, data, *each.options)
        assert each.kernel is None or each.kernel in q.kernels(), name
        feeds = {"x": large(*each.shape, seed=1)}
        np.savez(folder / "feeds.npz", **feeds)
        expected[name] = exact_answer(q.model, feeds)
        assert sqnr(run_onnxruntime(each.model, feeds)[0], expected[name]) > 25, name

        folders.append(exported := folder / "exported")
        exported.mkdir()
        graft("compile", q.path, "-o", "q.graft", "--no-check")
        graft("export", "q.graft", "-o", exported / "q.onnx")
        np.savez(exported / "feeds.npz", **feeds)
        expected[f"{name}, exported"] = expected[name]

    control = parse(17, "g (uint8[4, 64] a, int8[64, 16] b) => (int32[4, 16] y) { y = MatMulInteger(a, b) }")
    onnx.save(control, graft.folder / "q.onnx")
    np.savez(graft.folder / "feeds.npz", a=np.full((4, 64), 255, np.uint8), b=np.full((64, 16), 127, np.int8))
    *answers, unbounded = run_fused([*folders, graft.folder], *emulator)
    assert not emulator or (unbounded == 32 * 32767).all(), "the emulated processor does not saturate"

    # A tie may tip an output to the next code, and MatMulNBits rounds its data.
    figures = {
        name: sqnr(exact, found) for (name, exact), found in zip(expected.items(), answers, strict=True)
    }
    assert {name: figure for name, figure in figures.items() if figure < 55} == {}


def test_a_depthwise_filter_keeps_all_its_codes(graft: Command) -> None:
    q = quantize(graft, convolution(8, 8, 8, 3, 3).model, {"x": large(8, 1, 8, 7, 7)}, *PLAIN)
    assert q.decoded(q.nodes("Conv")[0].input[1])[0].min() > 64


def test_clipping_pairs_beats_covering_them(graft: Command) -> None:
    weight = noise(32, 16)
    figures = []
    for options in (("--scales", "minmax"), ()):
        q = quantize(graft, dense(w=weight), ROWS, *PLAIN, *options)
        codes, scales, _ = q.decoded(q.nodes("Gemm")[0].input[1])
        assert np.abs(codes[0::2].astype(int) + codes[1::2]).max() == 128
        figures.append(sqnr(weight, codes * scales))
    assert figures[1] > figures[0] + 0.5
