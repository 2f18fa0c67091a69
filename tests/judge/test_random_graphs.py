"""Random graphs through the whole catalogue. To see one: onnx.printer.to_text(random_case(NUMBER).model)."""

import re
from collections import Counter

import numpy as np
import onnx
import pytest
from judges import open_session, run_onnxruntime
from onnx.reference import ReferenceEvaluator
from optimizing import ROUNDING, Optimizer, assert_close, assert_valid
from random_graphs import Case, random_case

# Exact rules after which other code does the arithmetic: Graft's, or another of ONNX Runtime's kernels.
CHANGE_THE_KERNEL = {
    "fold_constants",
    "fold_pad_into_conv",
    "fold_pad_into_average_pool",
    "fold_transpose_into_gemm_a",
    "fold_transpose_into_gemm_b",
}
# ONNX Runtime cannot run FakeQuantize or QONNX, and these graphs have no functions. Other tests have them.
OUT_OF_REACH = re.compile(
    "fake_quantize|binary_(threshold|midpoint)|^read_(bipolar_)?quant$|^inline_functions$"
)


def reach_of_rounding(case: Case, run: int, output: int) -> float:
    """How far an output moves when each operand on the way to it is off by a step or two."""
    models = (case.noisy_model(draw) for draw in range(8))
    wanted = case.answers[run][output].astype(np.float64)
    with np.errstate(invalid="ignore"):
        moves = np.abs([run_onnxruntime(model, case.samples[run])[output] - wanted for model in models])
    return float(moves[np.isfinite(moves)].max(initial=0))


def assert_kept(case: Case, run: int, output: int, found: np.ndarray, tolerance: float) -> None:
    name, wanted = case.model.graph.output[output].name, case.answers[run][output]
    try:
        assert_close(found, wanted, tolerance, name)
    except AssertionError:
        if not tolerance or (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
            raise
        # Terms may have cancelled, which leaves their rounding errors large beside the result.
        reach = reach_of_rounding(case, run, output)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2 * reach, err_msg=name)


def by_reference(model: onnx.ModelProto, case: Case, run: int, output: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(ReferenceEvaluator(model).run(None, dict(case.samples[run]))[output])


def judge(optimize: Optimizer, case: Case) -> dict[str, int]:
    result = optimize(case.model, *case.options, check=True)  # Which must not refuse a right result.
    model = result.model
    assert_valid(model, case.model)
    exact = optimize.is_exact(result)
    assert exact or "--exact" not in case.options
    may_round = not exact or case.has_halves or CHANGE_THE_KERNEL & result.fired.keys()
    # ONNX Runtime shares buffers by the names of axes, and here axes of one name may differ in size.
    session = open_session(model, reuse_memory=False)
    for run, feeds in enumerate(case.samples):
        for index, found in enumerate(session.run(None, feeds)):
            name = model.graph.output[index].name
            tolerance = ROUNDING if may_round and name in case.rounded else 0
            try:
                assert_kept(case, run, index, found, tolerance)
            except AssertionError:
                if not case.has_halves:
                    raise
                # ONNX Runtime skips some casts to float16, and which ones depends on the nodes around them.
                after, before = (by_reference(each, case, run, index) for each in (model, case.model))
                assert_close(after, before, tolerance, name)
    optimize.assert_settled(result, *case.options)
    return result.fired


def judge_all(optimize: Optimizer, numbers: range) -> set[str]:
    """Returns the rules that never fired."""
    fired: Counter[str] = Counter()
    failures = []
    for number in numbers:
        try:
            fired.update(judge(optimize, random_case(number)))
        except Exception as error:
            failures.append(f"graph {number}: {error}")
    assert not failures, "\n".join(failures)
    return {rule for rule in optimize.catalogue.keys() - fired.keys() if not OUT_OF_REACH.search(rule)}


def test_random_graphs_keep_their_answers(optimize: Optimizer) -> None:
    idle = judge_all(optimize, range(300))
    assert len(idle) <= len(optimize.catalogue) // 10, idle


@pytest.mark.slow
def test_ten_thousand_random_graphs_keep_their_answers(optimize: Optimizer) -> None:
    assert not judge_all(optimize, range(10_000))
