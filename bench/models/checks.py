"""Runs a fresh export in ONNX Runtime, so that a later failure cannot be the export's fault."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .recipe import Samples

# Relative to an output's largest magnitude. Float rounding stays far below it; a wrong mask does not.
TOLERANCE = 1e-3


def check_samples(model: Path, samples: Samples) -> None:
    """Both samples run, give finite outputs, and between them exercise every dynamic axis."""
    session = onnxruntime.InferenceSession(model)
    for declared in session.get_inputs():
        for axis, size in enumerate(declared.shape):
            is_dynamic = not isinstance(size, int)
            if is_dynamic and samples.a[declared.name].shape[axis] == samples.b[declared.name].shape[axis]:
                raise ValueError(f"both samples have the same size on axis {axis} of {declared.name}")
    for inputs in samples:
        if not all(np.isfinite(output).all() for output in session.run(None, inputs)):
            raise ValueError("an output of the exported model is not finite")


def check_outputs(model: Path, samples: Samples, expected: list[list[NDArray[Any]]]) -> None:
    """Catches a trace that froze a size, or a branch, of the one sample that it saw."""
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in session.get_outputs()]
    for inputs, references in zip(samples, expected, strict=True):
        for name, actual, reference in zip(names, session.run(None, inputs), references, strict=True):
            limit = TOLERANCE * np.abs(reference).max()
            message = f"output {name} differs from PyTorch's"
            np.testing.assert_allclose(actual, reference, rtol=0, atol=limit, err_msg=message, strict=True)
