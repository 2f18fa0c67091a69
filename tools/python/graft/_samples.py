"""Samples in the forms that Python programs have them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import SamplesError


class DataReader(Protocol):
    """ONNX Runtime's CalibrationDataReader."""

    def get_next(self) -> Mapping[str, Any] | None: ...


Samples = Iterable[Any] | DataReader | str | os.PathLike[str]


def _numbers(value: Any) -> NDArray[Any] | None:  # noqa: ANN401
    """None for text, and for rows of unequal length."""
    if hasattr(value, "detach"):  # PyTorch's tensors may be on another device, or of a type that NumPy lacks.
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        return None
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def as_array(value: object) -> NDArray[Any]:
    """For whatever the native module cannot read in place."""
    array = _numbers(value)
    if array is None:
        raise SamplesError(f"expected an array of numbers, but this {type(value).__name__} is none")
    return array


def _by_name(sample: object) -> Mapping[str, Any]:
    if isinstance(sample, Mapping):
        return sample
    # A DataLoader gives the inputs, and then perhaps the labels.
    if isinstance(sample, list | tuple) and sample and getattr(sample[0], "ndim", 0) > 0:
        return {f"arr_{place}": array for place, array in enumerate(sample)}
    return {"arr_0": sample}


def _arrays_in(sample: Mapping[str, Any]) -> Iterator[dict[str, NDArray[Any]]]:
    """Leaves out text. A batch that was not padded becomes a sample for each row."""
    arrays = {name: _numbers(value) for name, value in sample.items()}
    unread = [sample[name] for name, array in arrays.items() if array is None]
    ragged = [rows for rows in unread if isinstance(rows, list) and rows and _numbers(rows[0]) is not None]
    if ragged:
        count = len(ragged[0])
        columns = {
            name: rows for name, rows in sample.items() if isinstance(rows, Sized) and len(rows) == count
        }
        for row in range(count):
            yield from _arrays_in({name: sample[name][row] for name in columns})
    elif len(unread) == len(arrays):
        raise SamplesError("a sample holds no array of numbers; text has to go through a tokenizer first")
    else:
        yield {name: array for name, array in arrays.items() if array is not None}


def store_of(samples: Iterable[Any] | DataReader) -> _native.Samples:
    """Reads the samples once. Those that the caller does not hold go to a temporary file."""
    if isinstance(samples, Mapping) or hasattr(samples, "ndim"):
        samples = [samples]
    elif hasattr(samples, "get_next"):
        samples = iter(samples.get_next, None)
    if not isinstance(samples, Iterable):
        raise SamplesError(f"samples must be an iterable of dicts of arrays, not a {type(samples).__name__}")
    store = _native.Samples()
    for sample in samples:
        for arrays in _arrays_in(_by_name(sample)):
            store.add(arrays, isinstance(samples, list | tuple))
    return store
