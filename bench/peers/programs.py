"""Compiled programs and what `export` gives back, judged by ONNX Runtime, and their memory plans."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .harness import answers, decibels, graft, model_path, print_table, sample_paths, worst_sqnr

LEAST_SQNR = 80
MOST_OVER_PEAK = 1.2
ONE_STREAM = ["--cost-threshold", str(2**62)]


def _compile(name: str, program: Path, *options: str) -> dict[str, Any]:
    return graft("compile", model_path(name), "-o", program, "--no-check", *options)


def _shapes_of(sample: Path) -> list[str]:
    shapes = (f"{name}:{'x'.join(map(str, array.shape))}" for name, array in np.load(sample).items())
    return [part for shape in shapes for part in ("--input-shape", shape)]


def _over_peak(report: dict[str, Any]) -> float:
    return float(report["plan"]["planned_bytes"] / report["plan"]["live_peak_bytes"])


def _row(name: str, scratch: Path, misses: list[str]) -> list[object]:
    samples = sample_paths(name)
    expected = answers(model_path(name), samples)
    program, exported = scratch / "model.graft", scratch / "exported.onnx"

    fixed = _compile(name, program, "--strip", *ONE_STREAM, *_shapes_of(samples[-1]))
    free = _compile(name, program, "--strip", *ONE_STREAM)
    whole = _compile(name, program)
    found = []
    for sample in samples:
        graft("run", program, "--data", sample, "-o", scratch / "outputs.npz")
        found.append(dict(np.load(scratch / "outputs.npz")))
    graft("export", program, "-o", exported)
    onnx.checker.check_model(str(exported))

    figures = [worst_sqnr(expected, found), worst_sqnr(expected, answers(exported, samples))]
    if min(figures) < LEAST_SQNR or _over_peak(fixed) > MOST_OVER_PEAK:
        misses.append(name)
    return [
        name,
        *map(decibels, figures),
        f"{whole['bytes_after'] / whole['bytes_before']:.3f}",
        f"{free['bytes_after'] / free['bytes_before']:.3f}",
        f"{fixed['plan']['planned_bytes'] / 1e6:.2f}",
        f"{_over_peak(fixed):.2f}",
        f"{_over_peak(free):.2f}",
    ]


def programs(names: Sequence[str], scratch: Path) -> None:
    header = ["Model", "Compiled", "Exported", "File over ONNX", "Stripped"]
    header += ["Planned MB", "Over the live peak", "With free sizes"]
    misses: list[str] = []
    print_table(header, (_row(name, scratch, misses) for name in names))
    if misses:
        print(f"\nUnder {LEAST_SQNR} dB, or over {MOST_OVER_PEAK} times the live peak: {', '.join(misses)}")
