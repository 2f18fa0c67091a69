"""Static int8 against ONNX Runtime and OpenVINO, in turns, all on Graft's file.

Under GRAFT_ISA=avx2, ./run holds OpenVINO to AVX2 as well. ONNX Runtime cannot be held, so it is then
listed, but left out of the ratio.
"""

import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .harness import graft, model_path, print_table, sample_paths
from .runtime_cases import batch_of_one
from .targets import THREADS, folder_of, race

TUNED_ON = (
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "minilm",
    "bert",
    "squeezenet",
    "efficientnet",
    "yolo",
    "ssdlite",
)
HELD_OUT = ("unet", "fcos", "shufflenet", "distilbert")


def _rows(names: Sequence[str], scratch: Path) -> Iterator[list[str]]:
    is_held = bool(os.environ.get("GRAFT_ISA")) and "vnni" in Path("/proc/cpuinfo").read_text()
    model, program, data = scratch / "int8.onnx", scratch / "int8.graft", scratch / "inputs.npz"
    ratios = []
    for name in (*TUNED_ON, *HELD_OUT):
        if (names and name not in names) or not (folder := folder_of(name)):
            continue
        np.savez(data, allow_pickle=False, **batch_of_one(folder))
        samples = sample_paths(folder)[0].parent
        graft("quantize", model_path(folder), "-o", model, "--data", samples, "--min-sqnr=0", "--no-check")
        graft("compile", model, "-o", program, "--strip", "--no-check")
        times = [race(model, program, data, threads) for threads in THREADS]
        ratios.append([ours / (last if is_held else min(first, last)) for ours, first, last in times])
        cells = zip(times, ratios[-1], strict=True)
        yield [
            f"{name}, held out" if name in HELD_OUT else name,
            *(" / ".join(f"{ms:.3g}" for ms in each) + f" ms = {ratio:.2f}" for each, ratio in cells),
        ]
    yield [
        "geometric mean, worst",
        *(f"{statistics.geometric_mean(r):.2f}, {max(r):.2f}" for r in zip(*ratios, strict=True)),
    ]


def int8_speed(names: Sequence[str], scratch: Path) -> None:
    print_table(["Graft / ONNX Runtime / OpenVINO", "1 thread", "2 threads"], _rows(names, scratch))
