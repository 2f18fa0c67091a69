"""How the time and the memory of each command grow at ten times the nodes, the weights or the samples."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from .harness import COMMAND, print_table
from .process_cost import Cost, cost_of


class Size(NamedTuple):
    layers: int
    width: int
    samples: int


ROWS = 16
# Each pair is as large as a usual model in the one respect that grows, so that this decides the cost.
GROWTH = {
    "600 to 6,000 nodes": (Size(150, 64, 16), Size(1500, 64, 16)),
    "34 to 336 MB of weights": (Size(8, 1024, 16), Size(8, 3240, 16)),
    "200 to 2,000 samples": (Size(8, 256, 200), Size(8, 256, 2000)),
}
COMMANDS = [
    "optimize -o OUT --data D",
    "quantize -o OUT --mode weights --data D",
    "quantize -o OUT --mode static --data D",
    "compress -o OUT --data D",
    "compress -o OUT --ratio 5 --data D",
    "compile -o OUT --data D",
    "run -o OUT --data D",
]


def _write_case(folder: Path, size: Size) -> Path:
    """A residual chain of dense layers, whose values keep their scale at any depth."""
    folder.mkdir()
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(size.layers):
        matrix = random.standard_normal((size.width, size.width), np.float32) / math.sqrt(
            size.width * size.layers
        )
        bias = random.standard_normal(size.width, np.float32) / size.layers
        weights += [
            onnx.numpy_helper.from_array(matrix, f"w{i}"),
            onnx.numpy_helper.from_array(bias, f"b{i}"),
        ]
        nodes += [
            onnx.helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
            onnx.helper.make_node("Add", [f"product{i}", f"b{i}"], [f"shifted{i}"]),
            onnx.helper.make_node("Tanh", [f"shifted{i}"], [f"change{i}"]),
            onnx.helper.make_node("Add", [f"x{i}", f"change{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [ROWS, size.width])
        for i in (0, size.layers)
    )
    graph = onnx.helper.make_graph(nodes, "chain", [first], [last], weights)
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), folder / "model.onnx"
    )
    np.save(folder / "samples.npy", random.standard_normal((size.samples, ROWS, size.width), np.float32))
    return folder


def _cost(command: str, folder: Path) -> Cost:
    name, *options = command.split()
    files = {"OUT": folder / "out", "D": folder / "samples.npy"}
    arguments = [files.get(word, word) for word in options]
    return cost_of([COMMAND, name, folder / "model.onnx", *arguments, "--threads", "1", "--quiet"])


def growth(_names: Sequence[str], scratch: Path) -> None:
    cases = [
        [_write_case(scratch / f"{index}-{which}", size) for which, size in enumerate(sizes)]
        for index, sizes in enumerate(GROWTH.values())
    ]

    def cells(command: str) -> Iterator[str]:
        yield f"`{command.replace(' -o OUT', '').replace(' --data D', '')}`"
        for folders in cases:
            small, large = (_cost(command, folder) for folder in folders)
            time, memory = (
                large.processor_seconds / small.processor_seconds,
                large.peak_bytes / small.peak_bytes,
            )
            yield f"{time:.1f} / {memory:.1f} ({large.processor_seconds:.1f} s)"

    print_table(["Times the time / the memory", *GROWTH], ([*cells(command)] for command in COMMANDS))
