"""What `graft optimize` and `graft rules` print, and what their options do."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from optimizing import Optimizer, operators
from traps import Trap

MODEL = Trap(
    "float[N,3] x",
    """i = Identity(x)  a = Mul(i, 3.0)  b = Mul(a, 5.0)  half = Cast<to=10>(b)  full = Cast<to=1>(half)
    p = MatMul(x, float[3,3])  q = MatMul(x, float[3,3])  y = Max(full, p, q)""",
    outputs="float[N,3] y",
).model()


@pytest.fixture
def source(optimize: Optimizer) -> Path:
    return optimize.stored(MODEL)


@pytest.fixture
def target(tmp_path: Path) -> Path:
    return tmp_path / "out.onnx"


def test_the_report(optimize: Optimizer, source: Path, target: Path) -> None:
    done = optimize.graft("optimize", source, "-o", target, "--exact")
    assert not done.stderr
    lines = done.stdout.splitlines()
    assert lines[:2] == ["Nodes: 8 -> 7", "  remove_identity: 1"]
    assert "Check: passed" in lines
    assert f"Bytes: {source.stat().st_size} -> {target.stat().st_size}" in lines
    assert "made up" in done.stdout


def test_the_report_as_json(optimize: Optimizer, source: Path) -> None:
    result = optimize(source, "--exact", check=True)
    check = result.report.pop("check")
    assert result.report == {
        "nodes_before": 8,
        "nodes_after": len(result.model.graph.node),
        "rules": {"remove_identity": 1},
        "output": str(result.path),
        "bytes_before": source.stat().st_size,
        "bytes_after": result.path.stat().st_size,
    }
    assert check["status"] == "passed"
    assert check["runs"] >= 8
    assert [output["name"] for output in check["outputs"]] == ["y"]


def test_no_check_is_not_a_pass(optimize: Optimizer, source: Path, target: Path) -> None:
    assert "not checked" in optimize.graft("optimize", source, "-o", target, "--no-check").stdout
    assert optimize(source, check=False).report["check"]["status"] == "not checked"


def test_quiet(optimize: Optimizer, source: Path, target: Path) -> None:
    done = optimize.graft("optimize", source, "-o", target, "--exact", "--quiet")
    assert (done.stdout, done.stderr) == ("", "")
    assert target.exists()


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("", "Mul MatMul MatMul"),
        ("--exact", "Mul Mul MatMul MatMul"),
        ("--disable merge_scales", "Mul Mul MatMul MatMul"),
        ("--disable merge_scales --disable remove_identity", "Identity Mul Mul MatMul MatMul"),
        ("--enable merge_two_matmuls", "Mul MatMul Split"),
        ("--enable merge_two_matmuls --exact", "Mul Mul MatMul MatMul"),
    ],
)
def test_switching_rules(optimize: Optimizer, options: str, left: str) -> None:
    assert operators(optimize(MODEL, *options.split()).model) == sorted(f"{left} Cast Cast Max".split())


@pytest.mark.parametrize("option", ["--enable", "--disable", "--explain"])
def test_an_unknown_rule_is_wrong_usage(optimize: Optimizer, source: Path, target: Path, option: str) -> None:
    done = optimize.graft("optimize", source, "-o", target, option, "merge_everything", status=2)
    assert "merge_everything" in done.stderr
    assert "graft rules" in done.stderr
    assert not target.exists()


def test_explain(optimize: Optimizer, source: Path, target: Path) -> None:
    done = optimize.graft("optimize", source, "-o", target, "--no-check", "--explain", "merge_casts")
    no_match, declined = done.stderr.splitlines()
    assert re.search("merge_casts.*'half'.*does not come from Cast", no_match)
    assert re.search("merge_casts.*'full'.*guard .* declined", declined)
    assert target.read_bytes() == optimize(source).path.read_bytes()


def test_explain_names_a_second_reader(optimize: Optimizer, target: Path) -> None:
    model = Trap("float[3] x", "a = Mul(x, 3.0) b = Mul(a, 5.0) y = Max(a, b)").model()
    done = optimize.graft("optimize", optimize.stored(model), "-o", target, "--explain", "merge_scales")
    assert "'a' is also read by Max" in done.stderr


def test_a_guilty_rule_is_named_and_nothing_is_written(optimize: Optimizer, target: Path) -> None:
    """The midpoint rule assumes limits in order, and these are not."""
    nodes = """i = Identity(x)  low = Abs(limit)  high = Neg(low)
        q = org.openvinotoolkit.FakeQuantize<levels=2>(i, low, high, -1.0, 1.0)  y = Mul(q, 1.0)"""
    model = Trap("float[N,8] x, float[8] limit", nodes, outputs="float[N,8] y").model()
    model.opset_import.add(domain="org.openvinotoolkit", version=1)
    target.write_bytes(b"earlier")
    rule = "normalize_binary_midpoint"
    done = optimize.graft("optimize", optimize.stored(model), "-o", target, "--enable", rule, status=1)
    assert f"the rule {rule} changes the answers" in done.stderr
    assert target.read_bytes() == b"earlier"


@pytest.mark.parametrize("external", [False, True])
def test_the_output_may_be_the_input(optimize: Optimizer, tmp_path: Path, external: bool) -> None:
    trap = Trap("float[N,64] x", "m = MatMul(x, float[64,64]) a = Mul(m, 3.0) y = MatMul(a, float[64,32])")
    expected = optimize(trap.model()).model
    path = tmp_path / "own" / "model.onnx"
    path.parent.mkdir()
    onnx.save(trap.model(), path, save_as_external_data=external, location="model.onnx.data")
    files = sorted(path.parent.iterdir())
    optimize.graft("optimize", path, "-o", path, *(["--external-data"] if external else []))
    assert sorted(path.parent.iterdir()) == files
    graph = onnx.load(path).graph
    assert graph.node == expected.graph.node
    assert [t.raw_data for t in graph.initializer] == [t.raw_data for t in expected.graph.initializer]


def test_rules_lists_the_catalogue(optimize: Optimizer) -> None:
    rules = optimize.graft.json("rules")["rules"]
    text = optimize.graft("rules").stdout
    assert re.findall(r"^\w+", text, re.MULTILINE) == [rule["name"] for rule in rules]
    assert len(optimize.catalogue) == len(rules)
    for rule in rules:
        heading = rule["definition"].splitlines()[0]
        assert rule["definition"] in text
        assert ("[approximate]" in heading, "[opt-in]" in heading) == (rule["approximate"], rule["opt_in"])
    assert "(x + a) + b\n  -> x + (a + b)" in optimize.catalogue["merge_shifts"]["definition"]


def test_a_padding_mask_does_not_swallow_the_small_entries_of_a_bias(graft):
    source = graft.model(
        """g (float[N,2] mask) => (float[N,2] y)
        <float one = {-1}, float big = {1e9}, float[2] bias = {0.5, -1e9}>
        { a = Add(mask, one) b = Mul(a, big) y = Add(b, bias) }"""
    )
    graft("optimize", source, "-o", "out.onnx")
    np.save(graft.folder / "mask.npy", np.ones((1, 2), np.float32))
    assert graft.outputs("out.onnx", "mask.npy")["y"].tolist() == [[0.5, -1e9]]


def test_two_sizes_named_none_are_not_one_size(graft):
    source = graft.model(
        """g (float[None,None] x) => (float[?,?] y) <int64[2] swap = {1, 0}>
        { s = Shape(x) t = Gather(s, swap) y = Reshape(x, t) }"""
    )
    graft("optimize", source, "-o", "out.onnx")
    np.save(graft.folder / "x.npy", np.ones((2, 3), np.float32))
    assert graft.outputs("out.onnx", "x.npy")["y"].shape == (3, 2)


def test_a_computed_target_may_be_minus_one(graft):
    source = graft.model(
        """g (float[4] x, float[N] z) => (int64[1] y) <int64[1] one = {1}>
        { s = Shape(z) t = Sub(s, one) r = Reshape(x, t) n = Shape(r) y = Add(n, one) }"""
    )
    graft("optimize", source, "-o", "out.onnx", "--no-check")
    np.savez(graft.folder / "in.npz", x=np.ones(4, np.float32), z=np.ones(0, np.float32))
    assert graft.outputs("out.onnx", "in.npz")["y"].tolist() == [5]
