"""Partitioned models, held to the ONNX checker and to ONNX Runtime."""

import random

import numpy as np
import onnx
import pytest
from judges import Converter, assert_same_outputs, open_session, parse, run_onnxruntime
from optimizing import ROUNDING, assert_close, graphs_in, operators
from random_graphs import REFUSALS, Case, random_case

DOMAIN = "graft.partition"


def optimized_answers(case: Case) -> list[list[np.ndarray]] | None:
    """None where ONNX Runtime's optimizer spoils even the original."""
    try:
        session = open_session(case.model, optimize=True)
        answers = [session.run(None, feeds) for feeds in case.samples]
        for found, wanted in zip(answers, case.answers, strict=True):
            assert_same_outputs(found, wanted, rtol=ROUNDING)
    except (AssertionError, *REFUSALS):
        return None
    return answers


def judge(case: Case, host: list[str], model: onnx.ModelProto) -> None:
    # The checker wants nodes in an order in which they can run, which only convex regions allow.
    onnx.checker.check_model(model, full_check=True)
    assert not {node.op_type for function in model.functions for node in function.node} & set(host)
    session = open_session(model)
    for feeds, wanted in zip(case.samples, case.answers, strict=True):
        assert_same_outputs(session.run(None, feeds), wanted)
    if answers := optimized_answers(case):
        session = open_session(model, optimize=True)
        for feeds, outputs in zip(case.samples, answers, strict=True):
            for found, expected in zip(session.run(None, feeds), outputs, strict=True):
                assert_close(found, expected, ROUNDING, "an output")


def test_random_graphs_keep_their_answers(convert: Converter) -> None:
    cases = [random_case(number) for number in range(300)]
    hosts = []
    for case in cases:
        draw = random.Random(case.seed)
        kinds = sorted(set(operators(case.model)) - {"Constant"})
        hosts.append([kind for kind in kinds if draw.random() < 0.25])
    jobs = [(case.model, [f"host={','.join(host)}"]) for case, host in zip(cases, hosts, strict=True)]
    models = [outcome.load() for outcome in convert.many(jobs)]
    failures = []
    for case, host, model in zip(cases, hosts, models, strict=True):
        try:
            judge(case, host, model)
        except Exception as error:
            failures.append(f"graph {case.seed}: {error}")
    assert not failures, "\n".join(failures)
    assert sum(len(model.functions) > 1 for model in models) > 100
    inner = (graph for model in models for graph in list(graphs_in(model.graph))[1:])
    assert any(node.domain == DOMAIN for graph in inner for node in graph.node)


@pytest.mark.parametrize(("opset", "later"), [(8, 9), (11, 11), (11, 21)])
def test_a_region_follows_the_opset_of_its_model(convert: Converter, opset: int, later: int) -> None:
    original = parse(
        opset,
        """m (float[N,2,3] x) => (float[N,6] y) <int64[2] shape = {-1, 6}> {
            u = Unsqueeze<axes=[1]>(x)  s = Softmax<axis=2>(u)  t = Tanh(s)  y = Reshape(t, shape) }""",
    )
    model = convert(convert(original, "host=Tanh").path, f"opset={later}").load()
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == ["region_1", "Tanh", "region_2"]
    assert not model.graph.initializer
    feeds = {"x": np.arange(12, dtype=np.float32).reshape(2, 2, 3)}
    assert_same_outputs(run_onnxruntime(model, feeds), run_onnxruntime(original, feeds), rtol=1e-6)


def test_a_region_may_call_a_function_and_another_domain(convert: Converter) -> None:
    original = parse(
        17,
        """m (float[3] x) => (float[3] y) { d = local.Double(x)  g = com.microsoft.Gelu(d)  y = Neg(g) }
        <domain: "local", opset_import: ["": 17]> Double (a) => (b) { b = Add(a, a) }""",
        imports=', "local": 1, "com.microsoft": 1',
    )
    model = convert(original, "host=").load()
    onnx.checker.check_model(model, full_check=True)
    assert [node.domain for node in model.graph.node] == [DOMAIN]
    feeds = {"x": np.array([-1, 0, 2], np.float32)}
    assert_same_outputs(run_onnxruntime(model, feeds), run_onnxruntime(original, feeds))


def test_a_region_with_an_attribute_is_refused(convert: Converter) -> None:
    model = parse(
        17,
        f"""m (float[3] x) => (float[3] y) {{ y = {DOMAIN}.Leak<slope=0.5>(x) }}
        <domain: "{DOMAIN}", opset_import: ["": 17]>
        Leak <slope> (a) => (b) {{ b = LeakyRelu<alpha: float = @slope>(a) }}""",
        imports=f', "{DOMAIN}": 1',
    )
    assert "takes no attribute" in (convert(model).error or "")
