"""What calibration has seen."""

from __future__ import annotations

from collections.abc import Callable

from . import _native
from ._models import FilePath


class Statistics:
    """The activations' ranges on some samples, from `calibrate`.

    They pickle, and merge exactly: however the samples were sharded, the sum has the same bytes.
    """

    def __init__(self, native: _native.Statistics) -> None:
        self._core = native

    @staticmethod
    def load(source: FilePath | bytes) -> Statistics:
        """Reads a file of `save` or of `graft calibrate`, or its bytes."""
        if isinstance(source, bytes):
            return Statistics(_native.Statistics.from_bytes(source))
        return Statistics(_native.Statistics.load(source))

    @property
    def samples(self) -> int:
        return self._core.samples

    def merge(self, *others: Statistics) -> Statistics:
        """The statistics of all their samples together. None of them changes."""
        merged = self._core
        for other in others:
            merged = merged.merged(other._core)
        return Statistics(merged)

    def save(self, path: FilePath) -> int:
        return self._core.save(path)

    def to_bytes(self) -> bytes:
        return self._core.to_bytes()

    def __reduce__(self) -> tuple[Callable[[bytes], Statistics], tuple[bytes]]:
        return Statistics.load, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<graft.Statistics of {self.samples} samples>"
