"""The size and the accuracy of `graft quantize --mode weights`, judged by ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.models import images

from .harness import answers, graft, model_path, open_session, print_table, sample_paths, sqnr


def _row(name: str, scratch: Path) -> list[object]:
    source, quantized, samples = model_path(name), scratch / "int8.onnx", sample_paths(name)[:1]
    report = graft("quantize", source, "-o", quantized, "--no-check", "--scales", "minmax")
    onnx.checker.check_model(str(quantized))
    before, after = report["bytes_before"], report["bytes_after"]
    (expected,) = answers(source, samples)
    first = next(iter(expected))
    found = (answers(quantized, samples, optimized=optimized)[0] for optimized in (False, True))
    errors = (f"{sqnr(expected[first], outputs[first]):.1f}" for outputs in found)
    return [name, f"{before / 1e6:.1f}", f"{after / 1e6:.1f}", f"{before / after:.2f}", *errors]


def int8_weights(names: Sequence[str], scratch: Path) -> None:
    """The SQNR is of the first output on the first sample. The float model runs without the optimizer."""
    header = ["Model", "MB before", "MB after", "Ratio", "dB, optimizer off", "dB, optimizer on"]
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
