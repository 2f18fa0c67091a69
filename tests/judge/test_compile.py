"""graft compile, export and bench, and the other subcommands on programs."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import assert_same_outputs, parse, run_onnxruntime
from optimizing import ROUNDING, assert_close
from random_graphs import Case, random_case
from test_random_graphs import reach_of_rounding

LAYER = """g (float[n, 3] x) => (float[n, 2] y) <float[3, 2] w = {1, 2, 3, 4, 5, -6}> {
    p = MatMul(x, w)
    y = Tanh(p)
}"""
X = np.linspace(-0.2, 0.3, 12, dtype=np.float32).reshape(4, 3)


def outputs(graft: Command, model: str, feeds: dict[str, np.ndarray], *options: object) -> list[np.ndarray]:
    np.savez(graft.folder / "in.npz", **feeds)
    return list(graft.outputs(model, "in.npz", *options).values())


def test_a_program_runs_compares_and_exports(graft: Command) -> None:
    report = graft.json("compile", graft.model(LAYER), "-o", "m.graft")
    assert report["check"]["status"] == "passed"
    assert report["bytes_after"] == (graft.folder / "m.graft").stat().st_size
    expected = run_onnxruntime(graft.folder / "m.onnx", {"x": X})
    assert_same_outputs(outputs(graft, "m.graft", {"x": X}), expected, atol=1e-6)
    for pair in (["m.onnx", "m.graft"], ["m.graft", "m.onnx"], ["m.graft", "m.graft"]):
        assert float(graft.json("compare", *pair)["worst_sqnr"]) > 100

    graft("export", "m.graft", "-o", "back.onnx")
    onnx.checker.check_model(graft.folder / "back.onnx", full_check=True)
    assert [entry.domain for entry in onnx.load(graft.folder / "back.onnx").opset_import] == [""]
    assert_same_outputs(run_onnxruntime(graft.folder / "back.onnx", {"x": X}), expected)


def test_a_stripped_program_runs_but_does_not_export(graft: Command) -> None:
    graft("compile", graft.model(LAYER), "-o", "unnamed", "--strip")
    described = graft.json("inspect", "unnamed", "--graph")
    assert described["stripped"]
    assert described["inputs"] == [{"name": "x", "type": "float32", "shape": ["n", 3]}]
    assert "stream 0" in described["graph"]
    assert outputs(graft, "unnamed", {"x": X})[0].shape == (4, 2)
    assert "exporting unnamed: the program was stripped" in graft.error(
        "export", "unnamed", "-o", "back.onnx"
    )
    assert not (graft.folder / "back.onnx").exists()


def test_options_for_onnx_are_refused_on_a_program(graft: Command) -> None:
    graft("compile", graft.model(LAYER), "-o", "m.graft")
    for options in (["--device", "reference"], ["--input-shape", "x:1x3"]):
        assert "only for ONNX" in graft.error("bench", "m.graft", *options, status=2)
    assert "it is a program" in graft.error("compile", "m.graft", "-o", "again.graft")


def test_an_output_does_not_replace_an_input_of_another_kind(graft: Command) -> None:
    graft("compile", graft.model(LAYER), "-o", "m.graft")
    np.savez(graft.folder / "in.npz", x=X)
    for command in (
        "compile m.onnx -o ./m.onnx",
        "export m.graft -o m.graft",
        "run m.onnx --data in.npz -o in.npz",
        "calibrate m.onnx --data in.npz -o m.onnx",
        "inspect m.onnx --dot m.onnx",
        "optimize m.onnx --data in.npz -o in.npz",
        "quantize m.onnx --data in.npz -o in.npz",
    ):
        assert "would destroy the input" in graft.error(*command.split(), status=2)


def test_a_bad_output_is_found_before_the_model_is_read(graft: Command) -> None:
    for subcommand, own, other in (
        ("optimize", ".onnx", ".graft"),
        ("quantize", ".onnx", ".graft"),
        ("export", ".onnx", ".graft"),
        ("compile", ".graft", ".onnx"),
        ("compress", ".graft", ".onnx"),
        ("run", ".npz", ".npy"),
    ):
        assert f"is a {own} file" in graft.error(subcommand, "absent", "-o", "o" + other, status=2)
        assert f"cannot write 'nowhere/o{own}'" in graft.error(subcommand, "absent", "-o", "nowhere/o" + own)
    assert not list(graft.folder.iterdir())


def test_bench_lists_the_kernels(graft: Command) -> None:
    report = graft.json("bench", graft.model(LAYER), "--runs", 3, "--device", "reference")
    assert report["runs"] == 3
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["load_ms"] > 0
    assert report["isa"] in graft("--version").stdout
    assert {(k["operator"], k["device"], k["calls"]) for k in report["kernels"]} == {
        ("MatMul", "reference", 1),
        ("Tanh", "reference", 1),
    }


def test_graphs_are_saved_and_passes_timed(graft: Command) -> None:
    report = graft.json("compile", graft.model(LAYER), "-o", "m.graft", "--save-graphs", "g", "--time-passes")
    assert "plan_memory" in [each["name"] for each in report["passes"]]
    assert "MatMul" in (graft.folder / "g" / "00_original.txt").read_text()
    assert len(list((graft.folder / "g").iterdir())) == 1 + len(report["passes"])


def test_a_failure_names_the_stage_and_the_node(graft: Command) -> None:
    model = parse(17, "g (float[2] x) => (float[2] y) { [odd] y = my.Odd(x) }", imports=', "my": 1')
    message = graft.error("compile", graft.model(model), "-o", "m.graft")
    assert "compiling m.onnx: translate: Odd 'odd': Graft has no kernel" in message
    assert not (graft.folder / "m.graft").exists()


def test_a_branch_that_never_ran_is_not_checked(graft: Command) -> None:
    graft.model("""g (float[2] x, int64 k) => (float[2] y) {
        square = Mul(k, k)
        never = Less(square, k)
        y = If(never) <then_branch = t () => (float[2] a) { a = Exp(x) },
                       else_branch = e () => (float[2] b) { b = Neg(x) }>
    }""")
    check = graft.json("compile", "m.onnx", "-o", "m.graft")["check"]
    assert check["status"] == "not checked"
    assert "never ran" in check["not_checked"][0]


def test_a_local_function_compiles_alone(graft: Command) -> None:
    model = parse(
        17,
        """g (float[n, 3] x) => (float[n, 3] y) { e = Exp(x)  y = local.Leak<slope = 0.5>(e) }
        <domain: "local", opset_import: ["": 17]>
        Leak <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""",
        imports=', "local": 1',
    )
    report = graft.json("compile", graft.model(model), "-o", "f.graft", "--function", "Leak")
    assert report["check"]["status"] == "passed"
    np.testing.assert_array_equal(outputs(graft, "f.graft", {"a": X})[0], np.maximum(X, X / 2))
    assert "no local function named 'F'" in graft.error(
        "compile", "m.onnx", "-o", "f.graft", "--function", "F"
    )


@pytest.mark.parametrize(
    ("options", "left_alone"),
    [
        ([], set()),
        (["--min-cluster-size", 4], {"Exp", "Neg", "Tanh"}),
        (["--fuse", "Neg", "--fuse", "Tanh"], {"Exp"}),
    ],
)
def test_clusters_heed_the_allow_list_and_the_least_size(
    graft: Command, options: list, left_alone: set
) -> None:
    graft.model("g (float[8] x) => (float[8] y) { e = Exp(x)  n = Neg(e)  y = Tanh(n) }")
    assert graft.json("compile", "m.onnx", "-o", "m.graft", *options)["check"]["status"] == "passed"
    assert graft.json("inspect", "m.graft")["operators"].keys() - {"ElementwiseCluster"} == left_alone


def test_half_precision_is_in_the_program_and_in_its_export(graft: Command) -> None:
    model = parse(17, "g (float[n, 256] x) => (float[n, 256] y) { y = MatMul(x, w) }")
    weight = np.random.default_rng(0).standard_normal((256, 256), dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    report = graft.json("compile", graft.model(model), "-o", "m.graft", "--precision", "fp16")
    assert report["bytes_after"] < 0.7 * report["bytes_before"]
    assert 50 < report["check"]["worst_sqnr"] < 100
    assert graft.json("export", "m.graft", "-o", "back.onnx")["bytes"] < 0.6 * report["bytes_before"]
    onnx.checker.check_model(graft.folder / "back.onnx", full_check=True)


def test_a_model_in_half_precision_may_round_otherwise(graft: Command) -> None:
    graft.model("g (float16[99] x) => (float16[99] y) { e = Exp(x)  s = Mul(e, x)  y = Sub(s, e) }")
    check = graft.json("compile", "m.onnx", "-o", "m.graft")["check"]
    assert check["status"] == "passed"
    assert 40 < check["worst_sqnr"] < 80


LOOP = """g (float[4, 3] x, int64 n) => (float[m, 4, 3] y) {
    y = Loop(n, "") <body = b (int64 i, bool on) => (bool still, float[4, 3] row) {
        still = Identity(on)
        f = Cast<to = 1>(i)
        row = Mul(x, f)
    }>
}"""
SCAN = """g (float[4, n] x) => (float[4, n] y) {
    y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
                 body = b (float[4] column) => (float[4] e) { e = Neg(column) }>
}"""
STATEFUL = """g (float[3] s, float[4, 3] x) => (float[3] y) {
    y = Scan(s, x) <num_scan_inputs = 1, body = b (float[3] t, float[3] r) => (float[3] u) { u = Add(t, r) }>
}"""


@pytest.mark.parametrize(
    ("graph", "samples", "loops"),
    [
        (LOOP, [{"x": X, "n": np.array(n)} for n in (1, 2, 7)], 3),
        (SCAN, [{"x": X}, {"x": X[:, :1]}], 3),
        (STATEFUL, [{"s": X[0], "x": X}], 1),
    ],
    ids=["loop", "scan", "stateful"],
)
def test_iterations_run_together_without_state(graft: Command, graph: str, samples: list, loops: int) -> None:
    for wanted, expected in ((1, 1), (3, loops)):
        options = ["--parallel-iterations", wanted, "--cost-threshold", 30]
        graft("compile", graft.model(graph), "-o", "m.graft", *options)
        lines = graft.json("inspect", "m.graft", "--graph")["graph"].splitlines()
        streams = [line.split()[-1] for line in lines if "= Loop(" in line or "= Scan(" in line]
        assert len(streams) == len(set(streams)) == expected
        for feeds in samples:
            found = outputs(graft, "m.graft", feeds, "--threads", 4)
            assert_same_outputs(found, run_onnxruntime(graft.folder / "m.onnx", feeds))


def overflows_in_halves(plain: np.ndarray, wide: np.ndarray) -> bool:
    """`reference` keeps each result in 16 bits, where it may overflow. ONNX Runtime and `cpu` do not."""
    return plain.shape == wide.shape and bool(
        np.any((np.isnan(plain) | (plain == 0)) & np.isfinite(wide) & (plain != wide))
    )


def judge(graft: Command, case: Case, number: int) -> None:
    graft.model(case.model)
    options = ["--cost-threshold", [1, 1, 200, 10**9][number % 4], "--parallel-iterations", 1 + number % 3]
    graft("compile", "m.onnx", "-o", "m.graft", "--no-check", *options, *case.options)
    run = number % len(case.samples)
    feeds = case.samples[run]
    tuned = outputs(graft, "m.graft", feeds, "--threads", 1)
    for threads in (2, 8):
        again = outputs(graft, "m.graft", feeds, "--threads", threads)
        assert [each.tobytes() for each in again] == [each.tobytes() for each in tuned], f"{threads} threads"

    plain = outputs(graft, "m.onnx", feeds, "--device", "reference", "--threads", 1)
    for index, (found, wanted) in enumerate(zip(tuned, plain, strict=True)):
        name = case.model.graph.output[index].name
        if case.has_halves and overflows_in_halves(wanted, case.answers[run][index]):
            wanted = case.answers[run][index]
        try:
            assert_close(found, wanted, ROUNDING if name in case.rounded else 0, name)
        except AssertionError:
            if name not in case.rounded or (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
                raise
            reach = reach_of_rounding(case, run, index)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=2 * reach, err_msg=name)


def judge_all(graft: Command, numbers: range) -> None:
    failures = []
    for number in numbers:
        try:
            judge(graft, random_case(number), number)
        except AssertionError as error:
            failures.append(f"graph {number}: {error}")
    assert not failures, "\n".join(failures)


def test_random_graphs_agree_on_both_devices_and_at_any_thread_count(graft: Command) -> None:
    judge_all(graft, range(100))


@pytest.mark.slow
def test_many_random_graphs_agree_on_both_devices_and_at_any_thread_count(graft: Command) -> None:
    judge_all(graft, range(100, 2000))
