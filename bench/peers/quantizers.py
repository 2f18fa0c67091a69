"""`graft quantize --mode weights` against ONNX Runtime's `quantize_dynamic`, on BERT-base."""

import logging
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

from onnxruntime.quantization import quantize_dynamic

from .harness import COMMAND, model_path, seconds
from .process_cost import peak_anonymous_bytes


def quantizers(_names: Sequence[str], scratch: Path) -> None:
    logging.disable(logging.WARNING)
    source, target = model_path("bert"), scratch / "int8.onnx"
    command: list[str | Path] = [
        COMMAND,
        "quantize",
        source,
        "-o",
        target,
        "--mode",
        "weights",
        "--no-check",
        "--quiet",
    ]
    theirs, ours = [], []
    for _ in range(3):
        target.unlink(missing_ok=True)
        theirs.append(seconds(lambda: quantize_dynamic(source, target)))
        target.unlink()
        ours.append(seconds(lambda: subprocess.run(command, check=True)))
    peer, own = statistics.median(theirs), statistics.median(ours)
    print(f"Graft {own:.2f} s, quantize_dynamic {peer:.2f} s: {peer / own:.1f} times faster.")
    peak = peak_anonymous_bytes(command)
    print(
        f"Peak anonymous memory {peak / 1e6:.0f} MB, {peak / source.stat().st_size:.1%} of the model's size."
    )
