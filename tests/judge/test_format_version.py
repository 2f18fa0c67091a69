"""A file of format version 1 goes on working. Never write version1/ again: users cannot rewrite theirs.

The program has a convolution, products, a weight that is dequantized at load, a cluster, a Loop and an If.
The stored outputs are ONNX Runtime's, for the model that it was compiled from.

ratio.graft and error.graft are two layers compressed to those goals. The first has weights on the trellis,
one of them transposed and with a thin product. compressed.npz has ONNX Runtime's outputs for their exports.

reshaping.stats is from reshaping.onnx on reshaping.npz, under rules that removed its Reshape.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import assert_same_outputs, run_onnxruntime
from optimizing import operators

FOLDER = Path(__file__).parent / "version1"


def stored(name: str) -> dict[str, np.ndarray]:
    with np.load(FOLDER / name) as arrays:
        return dict(arrays)


def test_it_runs(graft):
    found = graft.outputs(FOLDER / "program.graft", FOLDER / "inputs.npz")
    expected = stored("outputs.npz")
    assert_same_outputs([found[name] for name in expected], list(expected.values()), atol=1e-5)


def test_it_exports(graft):
    graft("export", FOLDER / "program.graft", "-o", "back.onnx")
    found = run_onnxruntime(graft.folder / "back.onnx", stored("inputs.npz"))
    assert_same_outputs(found, list(stored("outputs.npz").values()), atol=1e-5)


@pytest.mark.parametrize("goal", ["ratio", "error"])
def test_compressed_weights_decode_as_they_did(graft, goal):
    arrays = stored("compressed.npz")
    found = graft.outputs(FOLDER / f"{goal}.graft", FOLDER / "compressed.npz")
    assert_same_outputs([found["y"]], [arrays[goal]], atol=1e-5)


def test_statistics_give_the_model_that_new_ones_do(graft):
    model = FOLDER / "reshaping.onnx"
    graft("calibrate", model, "-o", "new.stats", "--data", FOLDER / "reshaping.npz")
    graft("quantize", model, "-o", "new.onnx", "--stats", "new.stats")
    graft("quantize", model, "-o", "old.onnx", "--stats", FOLDER / "reshaping.stats")
    assert "Reshape" in operators(onnx.load(graft.folder / "old.onnx"))
    assert (graft.folder / "old.onnx").read_bytes() == (graft.folder / "new.onnx").read_bytes()
