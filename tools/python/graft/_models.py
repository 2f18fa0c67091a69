"""Models and programs."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from . import _native
from ._calls import calling
from ._samples import as_array

if TYPE_CHECKING:
    import onnx
    from numpy.typing import ArrayLike

    from ._reports import Report


class Proto(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


FilePath = str | os.PathLike[str]
Stored = FilePath | bytes | bytearray | memoryview | Proto


class Port(NamedTuple):
    """An input or an output. A size is a number, a name, or None if nothing is known of it."""

    name: str
    type: str
    shape: tuple[int | str | None, ...] | None
    has_default: bool


class HasPorts:
    _core: _native.Model | _native.Program | _native.Decoder

    @property
    def inputs(self) -> list[Port]:
        return [Port(*port) for port in self._core.ports()[0]]

    @property
    def outputs(self) -> list[Port]:
        return [Port(*port) for port in self._core.ports()[1]]

    def __repr__(self) -> str:
        def listed(ports: list[Port]) -> str:
            return ", ".join([repr(port.name) for port in ports[:4]] + ["..."] * (len(ports) > 4))

        return f"<graft.{type(self).__name__} ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


class Model(HasPorts):
    """An ONNX model, from `load`. `optimize` and `quantize` change it in place."""

    _core: _native.Model

    def __init__(self, native: _native.Model, name: str) -> None:
        self._core = native
        self._name = name

    def copy(self) -> Model:
        """Costs nothing, as the two share their weights."""
        return Model(self._core, self._name)

    def save(self, path: FilePath, *, external_data: bool = False) -> int:
        """Writes it whole or not at all, and returns its size. Over 2 GB, the weights get their own file."""
        with calling() as call:
            return self._core.save(path, call, external_data)

    def to_bytes(self) -> bytes:
        return self._core.to_bytes()

    def to_proto(self) -> onnx.ModelProto:
        """Needs the package `onnx`."""
        import onnx

        return onnx.load_from_string(self.to_bytes())

    def __deepcopy__(self, memo: object) -> Model:
        return self.copy()

    def __reduce__(self) -> tuple[Callable[[bytes], Model], tuple[bytes]]:
        return _unpickled, (self.to_bytes(),)


class Program(HasPorts):
    """A model that is compiled for Graft's runtime: what a .graft file holds."""

    _core: _native.Program

    def __init__(self, native: _native.Program, name: str, report: Report | None = None) -> None:
        self._core = native
        self._name = name
        self.report = report
        """What `compile` or `compress` found, if one of them made it."""

    @staticmethod
    def load(source: FilePath | bytes, *, mmap: bool = False) -> Program:
        """Reads a .graft file, or its bytes. `mmap` is as for `graft.load`."""
        with calling() as call:
            return Program(_native.Program.load(_readable(source), call, mmap), name_of(source))

    def save(self, path: FilePath) -> int:
        """Writes it whole or not at all, and returns its size."""
        return self._core.save(path)

    def to_bytes(self) -> bytes:
        return self._core.to_bytes()

    def export(self) -> Model:
        """The model that it stands for, with compressed weights decoded."""
        with calling(None) as call:
            return Model(self._core.export(call), self._name)

    def __reduce__(self) -> tuple[Callable[[bytes], Program], tuple[bytes]]:
        return Program.load, (self.to_bytes(),)


def name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source).decode(errors="replace")
    return "the model"


def _readable(source: Stored) -> Path | bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return source.SerializeToString()
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not a {type(source).__name__}")


def load(
    source: Stored,
    *,
    input_shape: Mapping[str, Sequence[int]] | None = None,
    set: Mapping[str, ArrayLike] | None = None,
    keep_overridable: bool = False,
    trust_axis_names: bool = False,
    mmap: bool = False,
) -> Model:
    """Reads an ONNX model from a path, bytes or an onnx.ModelProto.

    `input_shape` fixes the shapes of inputs, and `set` turns inputs into constants. With `mmap` the weights
    stay in the file and take no memory; nothing but `Model.save` may then write to that file.
    """
    shapes = {name: [int(size) for size in shape] for name, shape in (input_shape or {}).items()}
    constants = {name: as_array(value).copy() for name, value in (set or {}).items()}
    with calling() as call:
        native = _native.Model.load(
            _readable(source), call, mmap, shapes, constants, keep_overridable, trust_axis_names
        )
    return Model(native, name_of(source))


def _unpickled(contents: bytes) -> Model:
    return load(contents, keep_overridable=True)


def as_model(source: Model | Stored) -> Model:
    return source if isinstance(source, Model) else load(source)


def holds_program(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return _native.is_program(source)
    return isinstance(source, bytes) and source.startswith(_native.program_magic)


def as_runnable(source: Model | Program | Stored, *, mmap: bool = False) -> Model | Program:
    if isinstance(source, Model | Program):
        return source
    if isinstance(source, str | os.PathLike | bytes) and holds_program(source):
        return Program.load(source, mmap=mmap)
    return load(source, mmap=mmap)
