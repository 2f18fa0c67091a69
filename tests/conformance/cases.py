"""Writes out the operator cases of the installed onnx package, which holds them only as code.

Run as a program, it prints their folder. That has in-scope.txt, and for each case that it names node/NAME/
with model.onnx, tolerance.txt and test_data_set_0/.
"""

import fcntl
import hashlib
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_node_model_tests

FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "conformance"
TYPE_NAMES = "FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 BOOL FLOAT16 DOUBLE UINT32 UINT64 BFLOAT16 UINT4 INT4"
TYPES = {getattr(TensorProto, name) for name in TYPE_NAMES.split()}


def nodes_of(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def is_in_scope(model: onnx.ModelProto) -> bool:
    """Standard operators of opset 7 or later, between plain tensors of the types that Graft computes with."""
    return (
        all(node.domain in ("", "ai.onnx") for node in nodes_of(model.graph))
        and all(entry.version >= 7 for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
        and all(
            port.type.tensor_type.elem_type in TYPES for port in [*model.graph.input, *model.graph.output]
        )
    )


def write_case(case: TestCase, model: onnx.ModelProto, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "tolerance.txt").write_text(f"{case.rtol} {case.atol}\n")
    for number, (inputs, outputs) in enumerate(case.data_sets or []):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for stem, values, ports in [
            ("input", inputs, model.graph.input),
            ("output", outputs, model.graph.output),
        ]:
            for i, (value, port) in enumerate(zip(values, ports, strict=False)):
                proto = (
                    value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))
                )
                proto.name = port.name
                (data / f"{stem}_{i}.pb").write_bytes(proto.SerializeToString())


def write_cases(folder: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some cases overflow on purpose.
        cases = load_node_model_tests()
    names = []
    for case in cases:
        if case.model is not None and is_in_scope(case.model):
            write_case(case, case.model, folder / "node" / case.name)
            names.append(case.name)
    (folder / "in-scope.txt").write_text("".join(f"{name}\n" for name in sorted(names)))


def prepared() -> Path:
    """The folder of the cases, which are written anew only if onnx, NumPy or this file has changed."""
    recipe = f"{onnx.__version__} {np.__version__} {hashlib.sha256(Path(__file__).read_bytes()).hexdigest()}"
    stamp = FOLDER / "recipe.txt"
    FOLDER.parent.mkdir(exist_ok=True)
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests run in several processes.
        if not stamp.exists() or stamp.read_text() != recipe:
            shutil.rmtree(FOLDER, ignore_errors=True)
            write_cases(FOLDER)
            stamp.write_text(recipe)
    return FOLDER


if __name__ == "__main__":
    print(prepared())
