"""The conformance cases whose stored answer Graft does not give. Another judge bears Graft out in each."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import read_tensors, run_onnxruntime
from onnx.reference import ReferenceEvaluator

EXCEPTIONS = (Path(__file__).resolve().parents[1] / "conformance" / "exceptions.txt").read_text()
DISPUTED = dict(
    line.split(" disputed: ")
    for line in EXCEPTIONS.splitlines()
    if line.startswith("test_") and " disputed: " in line
)
CLOSE = {"rtol": 1e-3, "atol": 1e-7}


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict[str, np.ndarray]
    stored: np.ndarray
    found: np.ndarray

    @property
    def inputs(self) -> list[np.ndarray]:
        return [x.astype(np.float64) for x in self.feeds.values()]


def stored_rounding_error(case: Case) -> None:
    """The answer is 0, the tolerance 1e-7, and 1.9e-7 is stored."""
    (signal,) = case.inputs[:1]
    spectrum = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    exact = np.stack([spectrum.real, spectrum.imag], axis=-1)
    np.testing.assert_allclose(case.found, exact, **CLOSE)
    assert not np.allclose(case.stored, exact, **CLOSE)


def cast_out_of_range(case: Case) -> None:
    """The standard calls the result undefined, and the case stores 0. Graft wraps, like ONNX Runtime."""
    x = case.inputs[0]
    low = -8 if case.stored.min() < 0 else 0
    fits = (x >= low) & (x < low + 16)
    np.testing.assert_array_equal(case.found[fits], case.stored[fits])
    np.testing.assert_array_equal(case.found, run_onnxruntime(case.model, case.feeds)[0])


def window_past_the_padding(case: Case) -> None:
    """The case counts as padding what the last window reaches past it, unlike PyTorch and ONNX Runtime."""
    np.testing.assert_allclose(case.found, run_onnxruntime(case.model, case.feeds)[0], **CLOSE)
    inner = np.s_[..., :-1, :-1, :-1]
    np.testing.assert_allclose(case.found[inner], case.stored[inner], **CLOSE)


def rounding_in_float16(case: Case) -> None:
    """The tolerance is one step of float16, and the stored answer has more rounding in it than Graft's."""
    q, k, v = case.inputs
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    powers = np.tril(np.exp(scores))
    exact = powers / powers.sum(-1, keepdims=True) @ v
    assert np.square(case.found - exact).sum() <= np.square(case.stored - exact).sum()
    assert np.abs(case.found - exact).max() <= np.abs(case.stored - exact).max()


def lost_in_the_expansion(case: Case) -> None:
    """The answer is that of LogSoftmax. Its expansion takes the log of a sum that has been rounded to 1."""
    (spelled_out,) = ReferenceEvaluator(case.model).run(None, case.feeds)
    np.testing.assert_allclose(case.found, spelled_out, rtol=1e-3)
    assert not np.allclose(spelled_out, case.stored, rtol=1e-3, atol=0)


@pytest.mark.parametrize(("name", "kind"), DISPUTED.items())
def test_a_disputed_case(graft, conformance, name, kind):
    folder = conformance / "node" / name
    data = folder / "test_data_set_0"
    model = onnx.load(folder / "model.onnx")
    feeds = dict(zip((i.name for i in model.graph.input), read_tensors(data, "input"), strict=True))
    (stored,) = read_tensors(data, "output")
    if kind == "cast_out_of_range":  # Neither NumPy's files nor ONNX Runtime's feeds hold 4 bits.
        for port in model.graph.input[1:]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(port.name), port.name))
        del model.graph.input[1:]
        (result,) = model.graph.output
        model.graph.node.append(
            onnx.helper.make_node("Cast", [result.name], ["wide"], to=onnx.TensorProto.INT8)
        )
        result.name, result.type.tensor_type.elem_type = "wide", onnx.TensorProto.INT8
        stored = stored.astype(np.int8)
    np.savez(graft.folder / "in.npz", **feeds)
    graft("compile", graft.model(model), "-o", "m.graft", "--exact", "--device", "reference")
    (found,) = graft.outputs("m.graft", "in.npz").values()
    globals()[kind](Case(model, feeds, stored, found))
