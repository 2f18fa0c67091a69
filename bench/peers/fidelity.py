"""Graft's reference kernels and its quantized models, judged by ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.models import images

from .harness import answers, decibels, graft, model_path, open_session, print_table, sample_paths, worst_sqnr


def _row(name: str, scratch: Path) -> list[object]:
    samples = sample_paths(name)
    expected = answers(model_path(name), samples)

    evaluated = []
    for sample in samples:
        graft(
            "run", model_path(name), "--device", "reference", "--data", sample, "-o", scratch / "outputs.npz"
        )
        evaluated.append(dict(np.load(scratch / "outputs.npz")))

    quantized = scratch / "quantized.onnx"
    report = graft("quantize", model_path(name), "-o", quantized, "--mode", "weights", "--no-check")
    onnx.checker.check_model(str(quantized))
    return [
        name,
        decibels(worst_sqnr(expected, evaluated)),
        f"{report['bytes_before'] / 1e6:.1f}",
        f"{report['bytes_before'] / report['bytes_after']:.2f}",
        decibels(worst_sqnr(expected, answers(quantized, samples))),
    ]


def fidelity(names: Sequence[str], scratch: Path) -> None:
    header = [
        "Model",
        "Reference kernels against ONNX Runtime",
        "MB",
        "Times smaller as int8",
        "int8 against float",
    ]
    print_table(header, (_row(name, scratch) for name in names))


def agreement(_names: Sequence[str], scratch: Path) -> None:
    if not images.image_files("evaluation"):
        print(f"Skipped: there are no images in {images.image_folder('evaluation')}.")
        return
    pixels, _ = images.load_evaluation_set()
    graft("quantize", model_path("resnet50"), "-o", scratch / "int8.onnx", "--mode", "weights", "--no-check")

    def choices(path: Path, *, optimized: bool) -> NDArray[np.intp]:
        session = open_session(path, optimized=optimized)
        name = session.get_inputs()[0].name
        batches = np.array_split(pixels, len(pixels) // 10)
        return np.concatenate([session.run(None, {name: batch})[0].argmax(1) for batch in batches])

    expected = choices(model_path("resnet50"), optimized=True)
    print(f"ResNet-50 with int8 weights agrees with float, on {len(pixels)} images:")
    for optimized in (False, True):
        share = np.mean(choices(scratch / "int8.onnx", optimized=optimized) == expected)
        print(f"  {share:.1%} with ONNX Runtime's optimizer {'on' if optimized else 'off'}")
