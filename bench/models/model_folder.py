"""Writes one model's folder, so that it is either complete and checked, or absent."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .checks import check_samples
from .recipe import Origin, Recipe


def write_model_folder(recipe: Recipe, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        unfinished = Path(scratch) / folder.name
        (unfinished / "samples").mkdir(parents=True)
        model = unfinished / "model.onnx"
        origin, samples = recipe(model)
        onnx.checker.check_model(model)
        check_samples(model, samples)
        for name, inputs in samples._asdict().items():
            # np.savez would keep a transposed array in Fortran order, which few other readers accept.
            arrays: dict[str, Any] = {key: np.ascontiguousarray(array) for key, array in inputs.items()}
            np.savez(unfinished / "samples" / f"{name}.npz", **arrays)
        (unfinished / "origin.json").write_text(json.dumps(asdict(origin), indent=2) + "\n")
        unfinished.rename(folder)


def describe(folder: Path) -> str:
    origin = Origin(**json.loads((folder / "origin.json").read_text()))
    megabytes = sum(file.stat().st_size for file in folder.glob("model.onnx*")) / 1e6
    weights = f"weights of {origin.weights}" if origin.pretrained else "RANDOM weights, not pretrained"
    return f"{megabytes:.1f} MB, {origin.exporter}, {weights}"
