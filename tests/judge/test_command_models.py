"""`graft run` against ONNX Runtime on the benchmark models, at the two sizes of their samples."""

from pathlib import Path

import numpy as np
from command import Command
from judges import open_session

# Piper's first and last scales multiply its random numbers.
SILENCE = {"scales": np.float32([0, 1, 0])}


def sqnr(reference: np.ndarray, found: np.ndarray) -> float:
    assert (found.dtype, found.shape) == (reference.dtype, reference.shape)
    noise = np.sum((np.float64(reference) - found) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(np.float64(reference) ** 2) / noise)


def test_benchmark_models_match_onnxruntime(graft: Command, graft_models: list[Path]) -> None:
    worst = {}
    for folder in graft_models:
        session = open_session(folder / "model.onnx")
        for sample in ("a", "b"):
            with np.load(folder / "samples" / f"{sample}.npz") as arrays:
                feeds = {name: SILENCE.get(name, array) for name, array in arrays.items()}
            np.savez(graft.folder / "d.npz", **feeds)
            found = graft.outputs(folder / "model.onnx", "d.npz")
            expected = zip(session.get_outputs(), session.run(None, feeds), strict=True)
            worst[f"{folder.name} {sample}"] = np.min(
                [sqnr(array, found[port.name]) for port, array in expected]
            )
    print(*(f"{name}: {figure:.1f} dB" for name, figure in worst.items()), sep="\n")
    assert {name: figure for name, figure in worst.items() if not figure >= 80} == {}
