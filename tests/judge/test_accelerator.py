"""The back end of examples/accelerator.cpp, held to the ONNX checker and to ONNX Runtime."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import parse, run_onnxruntime
from onnx import numpy_helper
from optimizing import assert_close

LOWERED = {"Gelu", "Gemm", "GlobalAveragePool", "LayerNormalization", "Relu", "Softmax"}

NETWORK = """m (float[N,3,8,8] image, int64[N,4] tokens) => (float[N,4,6] y) <int64[1] first = {1}> {
    c = Conv<kernel_shape=[3,3], pads=[1,1,1,1], dilations=[1,1], group=1>(image, filters)
    r = Relu(c)
    d = Conv<kernel_shape=[1,1]>(r, mix)
    s = Add(d, r)
    t = Relu(s)
    p = GlobalAveragePool(t)
    f = Flatten(p)
    g = Gemm<transB=1>(f, matrix, shift)
    u = Unsqueeze(g, first)
    e = Gather(table, tokens)
    a = Add(e, u)
    n = LayerNormalization(a, gain, shift)
    h = Gelu(n)
    y = Softmax<axis=2>(h)
}"""
SHAPES = {
    "filters": (6, 3, 3, 3),
    "mix": (6, 6, 1, 1),
    "matrix": (6, 6),
    "table": (9, 6),
    "gain": 6,
    "shift": 6,
}


def judge(accelerator: Path, source: Path, sample: Path, folder: Path) -> list[str]:
    """Returns the operators that are left on the host."""
    subprocess.run([accelerator, source, sample, folder / "out.onnx", folder / "out.npz"], check=True)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    model = onnx.load(folder / "out.onnx")
    on_device = {node.op_type for function in model.functions for node in function.node}
    on_host = [node.op_type for node in model.graph.node if node.domain != "graft.partition"]
    assert "MatMul" in on_device
    assert not LOWERED & on_device
    assert not (LOWERED | {"Conv", "MatMul"}) & set(on_host)
    results = np.load(folder / "out.npz")
    for optimize in (False, True):
        wanted = run_onnxruntime(source, dict(np.load(sample)), optimize)
        for output, expected in zip(model.graph.output, wanted, strict=True):
            assert_close(results[output.name], expected, 1e-4, output.name)
    return on_host


def test_a_small_network(program: Callable[[str], Path], tmp_path: Path) -> None:
    random = np.random.default_rng(0)
    model = parse(20, NETWORK, ir_version=9)
    for name, shape in SHAPES.items():
        model.graph.initializer.append(
            numpy_helper.from_array(random.standard_normal(shape, np.float32), name)
        )
    onnx.save(model, tmp_path / "in.onnx")
    np.savez(
        tmp_path / "in.npz",
        image=random.standard_normal((2, 3, 8, 8), np.float32),
        tokens=random.integers(9, size=(2, 4)),
    )
    on_host = judge(program("accelerator"), tmp_path / "in.onnx", tmp_path / "in.npz", tmp_path)
    assert sorted(on_host) == ["Gather", "Unsqueeze"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "bert"])
def test_benchmark_models(
    program: Callable[[str], Path], graft_models: list[Path], tmp_path: Path, name: str
) -> None:
    folder = graft_models[0].parent / name
    if folder not in graft_models:
        pytest.skip(f"{name} has not been exported")
    judge(program("accelerator"), folder / "model.onnx", folder / "samples" / "a.npz", tmp_path)
