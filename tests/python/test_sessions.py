"""Session.run."""

import os
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import graft
import numpy as np
import onnx
import pytest
from judges import run_onnxruntime
from tiny_models import built, encoder, normal, perceptron

X = normal(5, 64)


def test_inputs_come_in_any_layout():
    session = graft.Session(graft.compile(perceptron()))
    (wanted,) = run_onnxruntime(perceptron(), {"x": X})
    found = session.run({"x": X})["y"]
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    frozen = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        X.astype(">f4"),
        X.astype(np.float64),
        X.tolist(),
        frozen,
    ):
        np.testing.assert_array_equal(session.run(MappingProxyType({"x": x}))["y"], found)
    assert session.run({"x": X[:0]})["y"].shape == (0, 32)


@pytest.mark.parametrize("name", ["bool", "int8", "uint16", "int32", "uint64", "float16", "float64"])
def test_every_type_crosses(name):
    kind = {"float64": "double"}.get(name, name)
    session = graft.Session(built(f"g ({kind}[] x) => ({kind}[] y) {{ y = Transpose(x) }}", {}))
    for x in (np.arange(6).reshape(2, 3).astype(name), np.dtype(name).type(1)):
        np.testing.assert_array_equal(session.run({"x": x})["y"], x.T, strict=True)


def test_wrong_inputs_are_named():
    session = graft.Session(encoder())
    ids = np.ones((1, 2), np.int64)
    good = {port.name: ids for port in session.inputs}
    for words, inputs in [
        ("attention_mask", {"input_ids": ids}),
        ("'extra'", good | {"extra": ids}),
        ("input_ids", good | {"input_ids": ids[0]}),
        ("input_ids", good | {"input_ids": ids / 2}),
        ("array of numbers", good | {"input_ids": "text"}),
        ("dict", ids),
    ]:
        with pytest.raises(graft.SamplesError, match=words):
            session.run(inputs)
    with pytest.raises(graft.Error, match="out of"):
        session.run(good | {"input_ids": ids * 9999})


def test_an_output_is_the_callers_own():
    graph = """g (float[64] x, float[64] state)
        => (float[64] same, float[64] fixed, float[64] sum, float[64] again) {
        same = Identity(x)  fixed = Identity(stored)  sum = Add(x, state)  again = Identity(sum) }"""
    session = graft.Session(built(graph, {"stored": X[1]}), carry={"sum": "state"})
    x = X[0].copy()
    for runs in (1, 2, 3, 1):
        outputs = session.run({"x": x})
        for found, wanted in zip(outputs.values(), [X[0], X[1], runs * X[0], runs * X[0]], strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-6)
            found[:] = -1
        if runs == 3:
            session.reset()


@pytest.mark.parametrize("name", ["m.onnx", "m.graft"])
def test_a_session_outlives_its_file(tmp_path, name):
    """A lookup reads its table on each run, this convolution its filters, and a fill its attribute."""
    graph = """g (int64[1, n] ids) => (float[1, 96, m] y, float[1, n] sevens) {
        shape = Shape(ids)  sevens = ConstantOfShape<value = float[1] {7}>(shape)
        e = Gather(table, ids)  x = Transpose<perm = [0, 2, 1]>(e)  y = Conv(x, filters) }"""
    model, path = built(graph, {"table": normal(999, 64), "filters": normal(96, 64, 7)}), tmp_path / name
    model.graph.node[1].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.float32([7])))
    onnx.save(model, path) if name == "m.onnx" else graft.compile(model).save(path)
    session = graft.Session(path)
    path.write_bytes(b"")
    inputs = {"ids": np.arange(90)[None] * 11}
    for found, wanted in zip(session.run(inputs).values(), run_onnxruntime(model, inputs), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_threads_take_turns():
    session = graft.Session(perceptron(), threads=2)
    batches = [normal(1 + 37 * i % 300, 64) for i in range(300)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: session.run({"x": x})["y"], batches))
    for x, y in zip(batches, found, strict=True):
        np.testing.assert_array_equal(y, session.run({"x": x})["y"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_makes_its_own_threads():
    shared, alone = (graft.Session(perceptron(), threads=count) for count in (2, 1))
    x = {"x": normal(2000, 64)}
    wanted = shared.run(x)["y"]
    if (child := os.fork()) == 0:
        status = 1
        try:
            with pytest.raises(graft.Error, match="fork"):
                shared.run(x)
            del shared
            status = sum(
                (s.run(x)["y"] != wanted).any() for s in (alone, graft.Session(perceptron(), threads=2))
            )
        finally:
            os._exit(int(status))
    assert os.waitpid(child, 0)[1] == 0
