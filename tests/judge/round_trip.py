"""What the tests of loading and saving share."""

import numpy as np
import onnx
from judges import Converter, assert_same_outputs, run_onnxruntime

X = np.array([[1.5, -2, 3], [-4, 5.25, -6]], np.float32)


def survives(
    model: onnx.ModelProto, convert: Converter, *feeds: dict, options: tuple = ()
) -> onnx.ModelProto:
    """The saved model, which is valid, gives the same answers, and does not change again."""
    outcome = convert(model, *options)
    saved = outcome.load()
    onnx.checker.check_model(saved, full_check=True)
    for feed in feeds:
        for optimize in (False, True):
            expected = run_onnxruntime(model, feed, optimize)
            assert_same_outputs(run_onnxruntime(outcome.path, feed, optimize), expected, 1e-6)
    assert convert(outcome.path, *options).load() == saved
    return saved


def op_types(graph: onnx.GraphProto) -> list[str]:
    return [node.op_type for node in graph.node]
