"""Graft's operator signatures against onnx.defs, at every opset. Conversion is driven by them."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto
from onnx.defs import OpSchema

OPSETS = range(7, onnx.defs.onnx_opset_version() + 1)
OPTIONAL, VARIADIC, MIXED = 1, 2, 3
KINDS = {
    AttributeProto.INT: 1,
    AttributeProto.FLOAT: 2,
    AttributeProto.STRING: 3,
    AttributeProto.INTS: 4,
    AttributeProto.FLOATS: 5,
    AttributeProto.STRINGS: 6,
    AttributeProto.TENSOR: 7,
    AttributeProto.GRAPH: 8,
}
TYPE_NAMES = "float uint8 int8 uint16 int16 int32 int64 bool float16 double uint32 uint64 bfloat16 uint4 int4"
TYPE_BITS = {f"tensor({name})": 1 << getattr(TensorProto, name.upper()) for name in TYPE_NAMES.split()}

# Forms that the converter handles by code of its own, which test_opsets.py judges: the last opset of each.
OTHER_FORM_UNTIL = {"GroupNormalization": 20, "Resize": 10, "Scan": 8}
# Parts of a signature in which Graft means to differ from ONNX, and the last opset at which it does.
DIFFERENT_UNTIL = {
    ("BatchNormalization", "spatial"): 8,
    ("BatchNormalization", "outputs"): 13,
    ("Constant", "sparse_value"): OPSETS[-1],
    ("Constant", "value_string"): OPSETS[-1],
    ("Constant", "value_strings"): OPSETS[-1],
    ("Constant", "value"): 10,
    ("Dropout", "outputs"): 9,
    ("GridSample", "mode"): 19,
    ("HammingWindow", "alpha"): OPSETS[-1],  # Its default changed, so a node gets it as it is read.
    ("HammingWindow", "beta"): OPSETS[-1],
    **{(name, "axis"): 12 for name in ("Softmax", "LogSoftmax", "Hardmax")},
    **{(name, "flatten"): OPSETS[-1] for name in ("Softmax", "LogSoftmax", "Hardmax")},
}


def schema_at(name: str, opset: int) -> OpSchema | None:
    return onnx.defs.get_schema(name, opset) if onnx.defs.has(name, opset) else None


def type_names(mask: int) -> list[str]:
    return [name[7:-1] for name, bit in TYPE_BITS.items() if mask & bit]


def port_problems(ours: list[dict], theirs: list, opset: int) -> Iterator[str]:
    ours = [port for port in ours if max(port["since"], port["input_since"]) <= opset]
    if len(ours) != len(theirs):
        yield f"has {[port['name'] for port in ours]}, not {[port.name for port in theirs]}"
        return
    for port, formal in zip(ours, theirs, strict=True):
        optional = port["arity"] == OPTIONAL and port["optional_since"] <= opset
        option = "Variadic" if port["arity"] in (VARIADIC, MIXED) else "Optional" if optional else "Single"
        if option != formal.option.name:
            yield f"{formal.name} is {option}, not {formal.option.name}"
        expected, found = sum(TYPE_BITS.get(name, 0) for name in formal.types), port["types"][opset]
        if expected & ~found:
            yield f"{formal.name} lacks {type_names(expected & ~found)}"
        if found & ~expected:
            yield f"{formal.name} should not take {type_names(found & ~expected)}"


def attribute_problem(ours: dict | None, theirs: OpSchema.Attribute | None) -> str | None:
    if ours is None or theirs is None:
        return "is missing" if ours is None else "does not exist"
    if ours["kind"] != KINDS.get(theirs.type.value):
        return f"is not {theirs.type.name}"
    if ours["required"] != theirs.required:
        return "should be required" if theirs.required else "should not be required"
    default = onnx.helper.get_attribute_value(theirs.default_value) if theirs.default_value.name else None
    if isinstance(default, list) or default is None:  # Graft's kernels know the defaults that are lists.
        return None
    found = np.float32(ours["default"]) if isinstance(default, float) else ours["default"]
    return (
        None
        if found == (default.decode() if isinstance(default, bytes) else default)
        else f"defaults to {default}"
    )


def problems(op: dict, opset: int) -> Iterator[tuple[str, str]]:
    schema = schema_at(op["name"], opset)
    if (schema is not None) != (op["since"] <= opset):
        yield "since", "exists" if schema else "does not exist"
    if schema is None or op["since"] > opset:
        return
    yield from (("inputs", problem) for problem in port_problems(op["inputs"], schema.inputs, opset))
    yield from (("outputs", problem) for problem in port_problems(op["outputs"], schema.outputs, opset))
    ours = {attribute["name"]: attribute for attribute in op["attributes"] if attribute["since"] <= opset}
    former = {port["attribute"] for port in op["inputs"] if port["input_since"] > opset}
    yield from ((name, "was no attribute") for name in former - schema.attributes.keys())
    for name in (ours.keys() | schema.attributes.keys()) - former:
        if problem := attribute_problem(ours.get(name), schema.attributes.get(name)):
            yield name, problem


@pytest.fixture(scope="module")
def operators(program: Callable[[str], Path]) -> list[dict]:
    listing = subprocess.run([program("convert_tool"), "signatures"], capture_output=True, check=True)
    return [op for op in json.loads(listing.stdout) if op["domain"] == ""]


def test_signatures_match_onnx(operators: list[dict]) -> None:
    found: dict[str, list[int]] = {}
    for op in operators:
        for opset in OPSETS:
            if opset <= OTHER_FORM_UNTIL.get(op["name"], 0):
                continue
            for part, problem in problems(op, opset):
                if opset > DIFFERENT_UNTIL.get((op["name"], part), 0):
                    found.setdefault(f"{op['name']} {part}: {problem}", []).append(opset)
    assert not found, "\n".join(
        f"{problem} at {opsets[0]}..{opsets[-1]}" for problem, opsets in found.items()
    )


def test_the_operators_that_graft_lacks(operators: list[dict]) -> None:
    """All of them work on sequences, optionals, strings or image files."""
    current = (onnx.defs.get_schema(s.name) for s in onnx.defs.get_all_schemas() if s.domain == "")
    lacking = {s.name for s in current if not s.deprecated} - {op["name"] for op in operators}
    assert {name for name in lacking if not re.search("Sequence|Optional|String", name)} == {
        "ImageDecoder",
        "RegexFullMatch",
    }
