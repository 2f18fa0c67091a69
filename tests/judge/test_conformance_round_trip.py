"""ONNX's conformance cases through load and save, at their own opset and at others."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from judges import Converter, assert_same_outputs, read_tensors, run_onnxruntime, standard_opset


@dataclass
class Case:
    path: Path
    model: onnx.ModelProto
    opset: int

    def is_right(self, model: Path) -> bool:
        """Whether ONNX Runtime gives the expected outputs, at ONNX's own tolerance."""
        data = self.path.parent / "test_data_set_0"
        feeds = dict(zip((i.name for i in self.model.graph.input), read_tensors(data, "input"), strict=True))
        try:
            assert_same_outputs(run_onnxruntime(model, feeds), read_tensors(data, "output"), 1e-3, 1e-7)
        except AssertionError:
            return False
        return True


def check(model: onnx.ModelProto) -> None:
    """Leaves out ONNX's shape inference where that is at fault."""

    def misleads(node: onnx.NodeProto) -> bool:
        # Before opset 22 it counts a last window that starts in the padding, which no runtime does.
        rounds_up = any(attribute.name == "ceil_mode" and attribute.i for attribute in node.attribute)
        return node.op_type == "MeanVarianceNormalization" or (rounds_up and standard_opset(model) < 22)

    onnx.checker.check_model(model, full_check=not any(map(misleads, model.graph.node)))


def lacks_kernel(problem: Exception) -> bool:
    return "NOT_IMPLEMENTED" in str(problem)


@pytest.fixture(scope="module")
def cases(in_scope: list[Path]) -> list[Case]:
    models = {folder / "model.onnx": onnx.load(folder / "model.onnx") for folder in in_scope}
    return [Case(path, model, standard_opset(model)) for path, model in models.items()]


@pytest.fixture(scope="module")
def runnable(cases: list[Case]) -> list[Case]:
    """The cases that ONNX Runtime gets right as they are."""

    def passes(case: Case) -> bool:
        try:
            return case.is_right(case.path)
        except Exception:  # It lacks the operator, the type or the opset.
            return False

    found = [case for case in cases if passes(case)]
    assert len(found) > 1200
    return found


def meaning(node: onnx.NodeProto, opset: int) -> tuple:
    """A node with its default attributes left out, and without the names inside its subgraphs."""
    defaults = onnx.defs.get_schema(node.op_type, opset, node.domain).attributes
    attributes = {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        default = defaults[attribute.name].default_value
        if attribute.type == attribute.GRAPH:
            attributes[attribute.name] = [inner.op_type for inner in value.node]
        elif attribute.type == attribute.TENSOR:
            array = onnx.numpy_helper.to_array(value)
            attributes[attribute.name] = (array.dtype, array.shape, np.ascontiguousarray(array).tobytes())
        elif not default.name or value != onnx.helper.get_attribute_value(default):
            attributes[attribute.name] = value
    return node.op_type, " ".join(node.input).rstrip(), " ".join(node.output).rstrip(), attributes


def test_nodes_and_opset_are_kept(cases: list[Case], convert: Converter) -> None:
    saved = convert.many((case.path, ["infer"]) for case in cases)
    again = convert.many((outcome.path, []) for outcome in saved)
    for case, outcome, second in zip(cases, saved, again, strict=True):
        model = outcome.load()
        assert standard_opset(model) == case.opset, case.path
        expected = [meaning(node, case.opset) for node in case.model.graph.node]
        if not expected[0][0].startswith("Optional"):  # Those on tensors are gone.
            assert [meaning(node, case.opset) for node in model.graph.node] == expected, case.path
        assert (model.graph.input, model.graph.output) == (case.model.graph.input, case.model.graph.output)
        check(model)
        assert second.path.read_bytes() == outcome.path.read_bytes(), case.path


def test_right_answers_survive(runnable: list[Case], convert: Converter) -> None:
    saved = convert.many((case.path, []) for case in runnable)
    assert [c.path for c, outcome in zip(runnable, saved, strict=True) if not c.is_right(outcome.path)] == []


@pytest.mark.parametrize(("opset", "least"), [(9, 300), (12, 400), (17, 600), (21, 800), (26, 1000)])
def test_right_answers_survive_conversion(
    runnable: list[Case], convert: Converter, opset: int, least: int
) -> None:
    """Raising always works, unless a node is foreign. Lowering may be refused, but is never wrong."""
    chosen = [case for case in runnable if case.opset != opset]
    wrong, judged = [], 0
    for case, outcome in zip(chosen, convert.many((c.path, [f"opset={opset}"]) for c in chosen), strict=True):
        if outcome.error is not None:
            if case.opset < opset and "does not know this form" not in outcome.error:
                wrong.append((case.path.parent.name, outcome.error))
            continue
        try:
            check(outcome.load())
            if not case.is_right(outcome.path):
                wrong.append((case.path.parent.name, "wrong values"))
            judged += 1
        except Exception as problem:
            if not lacks_kernel(problem):
                wrong.append((case.path.parent.name, str(problem)[:200]))
    assert not wrong, "\n".join(map(str, wrong))
    assert judged >= least
