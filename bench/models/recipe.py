"""What every model's recipe takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]


class Samples(NamedTuple):
    """The inputs of two runs, which differ in the size of every dynamic axis."""

    a: Inputs
    b: Inputs


@dataclass(frozen=True)
class Origin:
    weights: str
    exporter: str
    pretrained: bool = True


# Writes a model to the given path.
Recipe = Callable[[Path], tuple[Origin, Samples]]
