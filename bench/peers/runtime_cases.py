"""The files and inputs on which the two runtimes are timed."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnxruntime import quantization

from .harness import Arrays, graft, model_path, sample_paths, simplify_in_onnxruntime

TOKENS = 128
CONVOLUTIONAL = ("resnet18", "resnet50", "mobilenetv2")
TRANSFORMERS = ("vit", "minilm", "bert")
CASES = [
    *((name, form) for name in CONVOLUTIONAL + TRANSFORMERS for form in ("float", "int8")),
    ("whisper-encoder", "float"),
    ("gpt2-cache", "4-bit"),
]


class Case(NamedTuple):
    name: str
    form: str
    model: Path
    data: Path

    def __str__(self) -> str:
        return f"{self.name}, {self.form}"


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str) -> None:
        self._paths = iter(sample_paths(name))

    def get_next(self) -> Arrays | None:
        path = next(self._paths, None)
        return dict(np.load(path)) if path else None


def batch_of_one(name: str) -> Arrays:
    """A batch of one. Text has 128 tokens, of which all but the last are in the cache if there is one."""
    given = {key: array[:1] for key, array in np.load(sample_paths(name)[0]).items()}
    if "input_ids" not in given:
        return given
    random = np.random.default_rng(0)
    cached = TOKENS - 1 if any(key.startswith("past") for key in given) else 0
    text = {
        "input_ids": random.integers(1000, 20000, (1, TOKENS - cached)),
        "token_type_ids": np.zeros((1, TOKENS - cached), np.int64),
        "attention_mask": np.ones((1, TOKENS), np.int64),
        "position_ids": np.arange(cached, TOKENS)[None],
    }
    return {
        key: text[key]
        if key in text
        else random.standard_normal((*a.shape[:2], cached, a.shape[3]), np.float32)
        for key, a in given.items()
    }


def _quantize(name: str, form: str, target: Path) -> None:
    """ONNX Runtime's own tools make the int8 files, in the mode that it advises for each kind of model."""
    if form == "4-bit":
        graft("quantize", model_path(name), "-o", target, "--bits", "4", "--block", "32", "--no-check")
        return
    logging.disable(logging.WARNING)
    if name in TRANSFORMERS:
        model = onnx.load(model_path(name))
        # The quantizer transposes weights, and then trips over their old shapes.
        del model.graph.value_info[:]
        quantization.quantize_dynamic(model, target, op_types_to_quantize=["MatMul"])
        return
    simplify_in_onnxruntime(model_path(name), target)
    quantization.quantize_static(
        target, target, _Samples(name), activation_type=quantization.QuantType.QUInt8
    )


def _make_case(name: str, form: str, folder: Path) -> Case:
    data = folder / f"{name}.npz"
    np.savez(data, allow_pickle=False, **batch_of_one(name))
    model = model_path(name) if form == "float" else folder / f"{name}.{form}.onnx"
    if not model.exists():
        _quantize(name, form, model)
    return Case(name, form, model, data)


def cases(names: Sequence[str], folder: Path) -> Iterator[Case]:
    return (_make_case(name, form, folder) for name, form in CASES if name in names)
