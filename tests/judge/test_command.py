"""The command's options, statuses and messages, and `inspect` and `compare`."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from numpy.testing import assert_array_equal

FOREIGN = parse(17, "g (float[2] x) => (float[2] y) { y = acme.Mystery(x) }", imports=', "acme": 3')


def scaling(gain: str) -> str:
    return f"g (float[n, 4] x) => (float[n, 4] y) <float[4] w = {{{gain}, 1, 1, 1}}> {{ y = Mul(x, w) }}"


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "polish m.onnx",
        "inspect",
        "inspect m.onnx extra",
        "inspect m.onnx --colour",
        "inspect m.onnx --threads 0",
        "inspect m.onnx --threads -1",
        "inspect m.onnx --input-shape x",
        "inspect m.onnx --input-shape x:1x-4",
        "inspect m.onnx --set x=maybe",
        "inspect m.onnx --set x=1 --set x=2",
        "run m.onnx --data d.npz",
        "run m.onnx -o o.npz",
        "compare m.onnx",
        "compare m.onnx m.onnx --carry y",
        "compare m.onnx m.onnx --batch 2",
        "compare m.onnx m.onnx --min-sqnr 30",
    ],
)
def test_wrong_usage_is_status_2(graft: Command, arguments: str) -> None:
    graft.model(scaling("1"))
    assert "--help" in graft.error(*arguments.split(), status=2)


def test_help_and_version(graft: Command) -> None:
    assert "compare" in graft("--help").stdout
    assert "--carry" in graft("run", "--help").stdout
    assert graft("--version").stdout.startswith("graft 0.")


def test_bad_input_is_status_1_and_still_one_json_object(graft: Command) -> None:
    assert "absent.onnx" in graft.error("inspect", "absent.onnx")
    assert "absent.onnx" in graft.json("inspect", "absent.onnx", status=1)["error"]


def test_inspect(graft: Command) -> None:
    found = graft.json("inspect", graft.model(scaling("2")), "--dot", "g.dot", "--graph")
    assert found["inputs"] == [{"name": "x", "type": "float32", "shape": ["n", 4]}]
    assert (found["nodes"], found["operators"], found["weight_bytes"]) == (1, {"Mul": 1}, 16)
    assert found["bytes"] == (graft.folder / "m.onnx").stat().st_size
    assert "%y: float32[n, 4] = Mul(%x, %w)" in found["graph"]
    assert (graft.folder / "g.dot").read_text().startswith("digraph")

    foreign = graft.json("inspect", graft.model(FOREIGN))
    assert (foreign["opsets"], foreign["foreign_operators"]) == (
        {"ai.onnx": 17, "acme": 3},
        {"acme.Mystery": 1},
    )


def test_names_cannot_control_the_terminal(graft: Command) -> None:
    model = parse(17, scaling("1"))
    name = "é\x1b[2J\x9b\r"
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    graft.model(model)
    for shown in (
        graft("inspect", "m.onnx", "--graph").stdout,
        graft("compare", "m.onnx", "m.onnx").stdout,
        graft.error("inspect", "m.onnx", "--set", "z=1"),
    ):
        assert r"é\x1b[2J\xc2\x9b\x0d" in shown
        assert "\x1b" not in shown
    assert graft.json("inspect", "m.onnx")["inputs"][0]["name"] == name


def test_set_and_keep_overridable(graft: Command) -> None:
    model = graft.model(
        "g (float[2] x, float[2] k, float[2] w) => (float[2] y) <float[2] w = {1, 1}> { y = Sum(x, k, w) }"
    )
    np.savez(graft.folder / "d.npz", x=np.float32([10, 20]), w=np.float32([100, 100]))
    np.save(graft.folder / "k.npy", np.float32([5, 6]))
    assert_array_equal(graft.outputs(model, "d.npz", "--set", "k=2")["y"], [112, 122])
    assert_array_equal(graft.outputs(model, "d.npz", "--set", "k=0.5,-1")["y"], [110.5, 119])
    assert_array_equal(
        graft.outputs(model, "d.npz", "--set", "k=k.npy", "--keep-overridable")["y"], [115, 126]
    )
    assert graft("run", "--set", "x=1", "--set", "k=2", model, "-o", "o.npz", "--quiet").stdout == ""


def test_a_fixed_size_reaches_the_inputs_that_share_its_name(graft: Command) -> None:
    model = graft.model(
        "g (float[n, k] a, float[n, k] b, float[n, m] c) => (float[n, ?] y) { y = Concat<axis = 1>(a, b, c) }"
    )

    def shapes(*options: str) -> list[list[int | str]]:
        graft("optimize", model, "-o", "o.onnx", "--input-shape", "a:2x3", *options)
        saved = onnx.load(graft.folder / "o.onnx")
        onnx.checker.check_model(saved, full_check=True)
        return [[d.dim_param or d.dim_value for d in i.type.tensor_type.shape.dim] for i in saved.graph.input]

    assert shapes() == [[2, 3], [2, 3], [2, "m"]]
    assert shapes("--input-shape", "b:2x5") == [[2, 3], [2, 5], [2, "m"]]
    np.savez(graft.folder / "d.npz", a=np.zeros((2, 3), np.float32), c=np.zeros((2, 0), np.float32))
    filled = graft.outputs(model, "d.npz", "--input-shape", "a:2x3", "--set", "b=7")["y"]
    assert_array_equal(filled, [[0, 0, 0, 7, 7, 7]] * 2)


def test_a_failing_node_is_named_with_the_files(graft: Command) -> None:
    model = parse(17, "g (int64[1] i) => (float[1] y) <float[2] w = {1, 2}> { y = Gather(w, i) }")
    model.graph.node[0].name = "lookup"
    np.save(graft.folder / "i.npy", np.int32([[0], [7]]))
    message = graft.error("run", graft.model(model), "--data", "i.npy", "-o", "o.npz")
    assert "running m.onnx on i.npy, run 1: Gather 'lookup': " in message
    assert not (graft.folder / "o.npz").exists()


def test_compare_agrees_with_numpy(graft: Command) -> None:
    x = np.random.default_rng(0).standard_normal((3, 5, 4), dtype=np.float32)
    np.save(graft.folder / "x.npy", x)
    a, b = graft.model(scaling("1"), "a.onnx"), graft.model(scaling("1.01"), "b.onnx")
    reference, moved = (
        np.float64(run_onnxruntime(graft.folder / m, {"x": x.reshape(-1, 4)})[0]) for m in (a, b)
    )
    sqnr = 10 * np.log10((reference**2).sum() / ((reference - moved) ** 2).sum())

    found = graft.json("compare", a, b, "--data", "x.npy")
    assert (found["runs"], found["made_up_runs"], found["not_checked"]) == (3, 0, [])
    assert found["outputs"][0]["sqnr"] == pytest.approx(sqnr)
    assert found["outputs"][0]["worst_channel"] == {
        "axis": 1,
        "index": 0,
        "sqnr": pytest.approx(40, abs=0.01),
    }
    assert "under 60 dB" in graft.error("compare", a, b, "--data", "x.npy", "--min-sqnr", 60)
    assert graft.json("compare", a, a)["worst_sqnr"] == "inf"
    assert "no measure of accuracy" in graft("compare", a, b).stdout
    assert graft.json("compare", a, b, "--threads", 1) == graft.json("compare", a, b, "--threads", 3)


def test_no_minimum_is_met_by_measuring_nothing(graft: Command) -> None:
    model = graft.model("g (float[n, 4] x) => (float[n, 4] y) { y = Relu(x) }")
    np.save(graft.folder / "x.npy", np.zeros((0, 4), np.float32))
    for command in (["compare", model], ["quantize", "-o", "q.onnx", "--mode", "weights", "--quiet"]):
        done = graft(*command, model, "--data", "x.npy", "--min-sqnr", 20, status=1)
        assert "cannot be checked" in done.stderr


def test_json_names_the_output(graft: Command) -> None:
    model = graft.model(scaling("2"))
    for command, given, written in [
        ("optimize", model, "o.onnx"),
        ("quantize", model, "q.onnx"),
        ("compress", model, "s.graft"),
        ("compile", model, "c.graft"),
        ("export", "c.graft", "e.onnx"),
    ]:
        assert graft.json(command, given, "-o", written)["output"] == written


def test_compare_applies_set_to_the_model_that_has_the_input(graft: Command) -> None:
    general = graft.model("g (float[n, 4] x, float[4] w) => (float[n, 4] y) { y = Mul(x, w) }", "a.onnx")
    assert (
        graft.json("compare", general, graft.model(scaling("2")), "--set", "w=2,1,1,1")["worst_sqnr"] == "inf"
    )


def test_compare_fails_when_it_has_no_answer(graft: Command) -> None:
    foreign, plain = graft.model(FOREIGN, "f.onnx"), graft.model(scaling("1"))
    assert "acme.Mystery" in graft.error("compare", foreign, foreign)
    renamed = graft.model("g (float[n, 4] x) => (float[n, 4] z) { z = Relu(x) }", "r.onnx")
    assert "the output 'y' is missing; found 'z'" in graft.error("compare", plain, renamed)
    transposed = graft.model("g (float[n, 4] x) => (float[4, n] y) { y = Transpose(x) }", "t.onnx")
    assert "float32[2, 4] became float32[4, 2]" in graft.error("compare", plain, transposed)
