"""Graft's reference kernels, judged by ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .harness import answers, decibels, graft, model_path, print_table, sample_paths, worst_sqnr


def _row(name: str, scratch: Path) -> list[object]:
    samples = sample_paths(name)
    expected = answers(model_path(name), samples)

    evaluated = []
    for sample in samples:
        graft(
            "run", model_path(name), "--device", "reference", "--data", sample, "-o", scratch / "outputs.npz"
        )
        evaluated.append(dict(np.load(scratch / "outputs.npz")))
    return [name, decibels(worst_sqnr(expected, evaluated))]


def fidelity(names: Sequence[str], scratch: Path) -> None:
    print_table(["Model", "Reference kernels against ONNX Runtime"], (_row(name, scratch) for name in names))
