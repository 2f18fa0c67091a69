"""`graft optimize --precision fp16`, judged by ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import onnx

from .harness import answers, decibels, graft, model_path, print_table, sample_paths, worst_sqnr


def _row(name: str, scratch: Path) -> list[object]:
    samples, half = sample_paths(name), scratch / "half.onnx"
    expected = answers(model_path(name), samples)
    report = graft("optimize", model_path(name), "-o", half, "--precision", "fp16", "--no-check")
    onnx.checker.check_model(str(half), full_check=True)
    # ONNX Runtime computes in float32 where it lacks a 16-bit kernel. The evaluator rounds after every node.
    checked = graft(
        "optimize", model_path(name), "-o", half, "--precision", "fp16", "--data", samples[0].parent
    )
    rounded = min(
        float(output["sqnr"]) for output in checked["check"]["outputs"] if output["sqnr"] is not None
    )
    return [
        name,
        f"{report['bytes_after'] / report['bytes_before']:.3f}",
        decibels(worst_sqnr(expected, answers(half, samples))),
        decibels(worst_sqnr(expected, answers(half, samples, optimized=True))),
        decibels(rounded),
    ]


def half_precision(names: Sequence[str], scratch: Path) -> None:
    header = ["Model", "Size", "In ONNX Runtime", "With its optimizer", "Rounded after every node"]
    print_table(header, (_row(name, scratch) for name in names))
