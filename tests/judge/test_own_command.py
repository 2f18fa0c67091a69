"""The command that graft_add_command makes of examples/own_command.cpp."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from onnx import numpy_helper
from optimizing import operators

TAIL = "r = Relu(c)  a = Abs(r)  y = Neg(a)"


def with_weights(nodes: str) -> onnx.ModelProto:
    graph = f"m (float[N,8,5,5] x) => (float[N,8,3,3] y) <float cap = {{2}}> {{ {nodes} }}"
    model = parse(17, graph, imports=', "com.example": 1')
    weights = np.random.default_rng(0).standard_normal((8, 8, 3, 3), np.float32) / 4
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


@pytest.fixture
def own(program: Callable[[str], Path], tmp_path: Path) -> Command:
    command = Command(program("own_command"), tmp_path)
    command.model(
        with_weights(f"s = Conv<pads=[1,1,1,1]>(x, w)  c = com.example.CappedConv<cap=2.0>(s, w)  {TAIL}")
    )
    np.savez(tmp_path / "data.npz", x=np.random.default_rng(1).standard_normal((16, 8, 5, 5), np.float32))
    return command


def test_it_lists_its_rules_and_takes_their_names(own: Command, graft: Command) -> None:
    listed, stock = ([rule["name"] for rule in each.json("rules")["rules"]] for each in (own, graft))
    assert listed == ["abs_of_relu", *stock, "neg_as_product", "relu_as_rectify"]
    optimize = ["optimize", "m.onnx", "-o", "o.onnx"]
    assert own.json(*optimize)["rules"]["abs_of_relu"] == 1
    assert "abs_of_relu" not in own.json(*optimize, "--disable", "abs_of_relu")["rules"]
    assert "only where a model is compiled" in own.error(*optimize, "--enable", "neg_as_product", status=2)
    assert "no rule is named" in graft.error(*optimize, "--disable", "abs_of_relu", status=2)
    missed = own.model("m (float[3] x) => (float[3] y) { n = Neg(x)  y = Abs(n) }", "missed.onnx")
    for subcommand, target in (("optimize", "o.onnx"), ("compile", "o.graft")):
        assert (
            "abs_of_relu at Abs" in own(subcommand, missed, "-o", target, "--explain", "abs_of_relu").stderr
        )


def test_it_runs_its_operators(own: Command, graft: Command) -> None:
    plain = with_weights(f"s = Conv<pads=[1,1,1,1]>(x, w)  u = Conv(s, w)  c = Min(u, cap)  {TAIL}")
    (wanted,) = run_onnxruntime(plain, dict(np.load(own.folder / "data.npz")))
    assert own.json("compile", "m.onnx", "-o", "m.graft")["check"]["status"] == "passed"
    own("export", "m.graft", "-o", "exported.onnx")
    for model in ("m.onnx", "m.graft", "exported.onnx"):
        np.testing.assert_allclose(own.outputs(model, "data.npz")["y"], wanted, atol=1e-4)
    own("compare", "m.onnx", "m.graft", "--data", "data.npz", "--min-sqnr", 90, "--report", "r.html")
    assert "CappedConv" in own("inspect", "m.graft").stdout
    assert "CappedConv" in graft.error("run", "m.onnx", "--data", "data.npz", "-o", "y.npz")


def test_it_places_nodes_on_its_device(own: Command) -> None:
    def kernels(*options: str) -> str:
        own("compile", "m.onnx", "-o", "m.graft", *options)
        return own("bench", "m.graft", "--runs", 1, "--json").stdout

    assert "rectify_floats" in own("bench", "m.onnx", "--runs", 1, "--json").stdout
    assert "rectify_floats" in kernels()
    assert "rectify_floats" not in kernels("--disable", "relu_as_rectify")
    assert "rectify_floats" not in kernels("--device", "reference")
    assert "Neg" in kernels()
    assert "Neg" not in kernels("--enable", "neg_as_product")


def test_its_rules_apply_before_rounding(own: Command) -> None:
    own("calibrate", "m.onnx", "-o", "m.stats", "--data", "data.npz")
    for source in ([], ["--data", "data.npz"], ["--stats", "m.stats"]):
        own("quantize", "m.onnx", "-o", "q.onnx", *source)
        assert "Abs" not in operators(onnx.load(own.folder / "q.onnx"))
    own("compress", "m.onnx", "-o", "small.graft", "--enable", "neg_as_product")
    kernels = own("bench", "small.graft", "--runs", 1, "--json").stdout
    assert "rectify_floats" in kernels
    assert "Abs" not in kernels
