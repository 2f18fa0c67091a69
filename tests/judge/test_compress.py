"""`graft compress`, judged by ONNX Runtime on what `graft export` gives back."""

import math
import re

import numpy as np
import onnx
import pytest
from command import Command
from judges import run_onnxruntime
from onnx import numpy_helper
from static_quantization import UNBOUND
from test_quantize import Arrays, large_tensors, model_of, normal, sqnr


def exported(graft: Command, *options: object) -> tuple[onnx.ModelProto, dict]:
    report = graft.json("compress", "m.onnx", "-o", "m.graft", *options)
    assert report["bytes_after"] == (graft.folder / "m.graft").stat().st_size
    graft("export", "m.graft", "-o", "back.onnx")
    onnx.checker.check_model(graft.folder / "back.onnx", full_check=True)
    return onnx.load(graft.folder / "back.onnx"), report


def weight_of(model: onnx.ModelProto, name: str) -> np.ndarray:
    return next(numpy_helper.to_array(t) for t in model.graph.initializer if t.name == name)


def one_layer(weight: np.ndarray) -> onnx.ModelProto:
    kind = {"float32": "float", "float16": "float16"}[weight.dtype.name]
    shape = ", ".join(map(str, [*weight.shape[:-2], 1, weight.shape[-1]]))
    return model_of(
        f"g ({kind}[1, {weight.shape[-2]}] x) => ({kind}[{shape}] y) {{ y = MatMul(x, w) }}", {"w": weight}
    )


def channel_error(exact: np.ndarray, found: np.ndarray) -> float:
    exact, found = (a.astype(np.float64).reshape(-1, exact.shape[-1]) for a in (exact, found))
    return float(np.mean(np.linalg.norm(exact - found, axis=0) / np.linalg.norm(exact, axis=0)))


PRUNED = normal(256, 96) * (np.abs(normal(256, 96, seed=1)) > 1.2)


@pytest.mark.parametrize(
    ("weight", "error"),
    [
        (normal(200, 150), 0.02),
        (normal(200, 150), 0.3),
        (normal(200, 150), 1e-5),
        (normal(2, 3, 2, 2, 40, 30), 0.02),
        (PRUNED, 0.05),
        (normal(64, 64) * np.float32(1e-25), 0.02),
        (normal(64, 64).astype(np.float16), 0.02),
    ],
    ids=["dense", "coarse", "codes past 16 bits", "rank 6", "pruned", "tiny values", "float16"],
)
def test_each_weight_gets_the_error(graft: Command, weight: np.ndarray, error: float) -> None:
    graft.model(one_layer(weight))
    back, report = exported(graft, "--error", error)
    found = weight_of(back, "w")
    (tensor,) = report["tensors"]
    assert (found.dtype, found.shape) == (weight.dtype, weight.shape)
    assert channel_error(weight, found) == pytest.approx(error, rel=0.011)
    assert tensor["error"] == pytest.approx(channel_error(weight, found), rel=1e-3)
    assert tensor["bits_per_weight"] < math.log2(1 / error) + 1
    assert not found[weight == 0].any()
    kept = found != 0
    for moment in (np.mean, np.std):
        wanted = moment(weight[kept], dtype=np.float64)
        assert moment(found[kept], dtype=np.float64) == pytest.approx(wanted, abs=1e-4 * float(weight.max()))


@pytest.mark.parametrize(
    ("options", "tolerance", "bits"),
    [("", 1e-6, 1), ("--closed-form 10000", 0.03, 1), ("--min-sqnr 60 --data x.npy", 0.02, 10)],
)
@pytest.mark.parametrize("value", [0, -0.37])
def test_a_constant_weight_survives(
    graft: Command, value: float, options: str, tolerance: float, bits: int
) -> None:
    graft.model(one_layer(np.full((64, 64), value, np.float32)))
    np.save(graft.folder / "x.npy", normal(4, 1, 64))
    back, report = exported(graft, *options.split())
    np.testing.assert_allclose(weight_of(back, "w"), value, rtol=tolerance)
    assert report["tensors"][0]["bits_per_weight"] < bits


def test_the_closed_form_has_its_step(graft: Command) -> None:
    weight = normal(100, 80)
    graft.model(one_layer(weight))
    back, report = exported(graft, "--closed-form", 500)
    step = np.linalg.norm(weight) * (1 / 500 + 0.01 * math.sqrt(24 / weight.size))
    assert report["tensors"][0]["step"] == pytest.approx(step, rel=1e-5)
    codes = weight_of(back, "w") / step
    np.testing.assert_allclose(codes, np.rint(codes), atol=1e-3)
    assert np.abs(codes - weight / step).max() < 0.501


def network() -> onnx.ModelProto:
    """One branch adds a thousandth of what the other does."""
    weights: Arrays = {
        "c": normal(32, 8, 3, 3) / 8,
        "loud": normal(128, 200) / 11,
        "quiet": normal(200, 128, seed=1) / 11,
        "small": np.array(1e-3, np.float32),
    }
    return model_of(
        """g (float[n, 8, 4, 4] x) => (float[n, 200] y) {
          a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, c)
          b = Relu(a)
          f = Flatten(b)
          p = MatMul(f, loud)
          q = Gemm<transB = 1>(f, quiet)
          t = Tanh(q)
          s = Mul(t, small)
          y = Add(p, s)
        }""",
        weights,
    )


def images(count: int, seed: int) -> np.ndarray:
    """Their channels are mixtures of three, and one never varies."""
    mixed = np.einsum("nkhw,kc->nchw", normal(count, 3, 4, 4, seed=seed), normal(3, 8))
    mixed[:, 5] = 0
    return np.ascontiguousarray(mixed + 0.05 * normal(count, 8, 4, 4, seed=seed) * (mixed != 0))


@pytest.fixture
def sampled(graft: Command) -> Command:
    graft.model(network())
    np.save(graft.folder / "x.npy", images(400, seed=1))
    return graft


def fresh_sqnr(back: onnx.ModelProto) -> float:
    feeds = {"x": images(200, seed=2)}
    return sqnr(run_onnxruntime(network(), feeds)[0], run_onnxruntime(back, feeds)[0])


@pytest.mark.parametrize("ratio", [2, 7, 15])
@pytest.mark.parametrize("data", [(), ("--data", "x.npy")])
def test_the_ratio_is_met(sampled: Command, ratio: float, data: tuple) -> None:
    sampled("compress", "m.onnx", "-o", "m.graft", "--ratio", ratio, *data)
    sizes = [(sampled.folder / name).stat().st_size for name in ("m.onnx", "m.graft")]
    assert sizes[0] / sizes[1] == pytest.approx(ratio, rel=0.01)


def test_external_data_counts_towards_the_ratio(graft: Command) -> None:
    onnx.save(network(), graft.folder / "m.onnx", save_as_external_data=True, location="m.data")
    graft("compress", "m.onnx", "-o", "m.graft", "--ratio", 8)
    before = sum((graft.folder / name).stat().st_size for name in ("m.onnx", "m.data"))
    assert before / (graft.folder / "m.graft").stat().st_size == pytest.approx(8, rel=0.01)


def test_bits_go_where_the_outputs_need_them(sampled: Command) -> None:
    even, even_report = exported(sampled, "--error", 0.05)
    back, report = exported(sampled, "--ratio", even_report["ratio"], "--data", "x.npy")
    bits = {t["name"]: t["bits_per_weight"] for t in report["tensors"]}
    assert bits["quiet"] < bits["loud"] - 5
    assert fresh_sqnr(back) > fresh_sqnr(even) + 20


def test_errors_are_fed_back(graft: Command) -> None:
    """With one weight, there is nothing else that samples could improve."""
    graft.model(one_layer(PRUNED + normal(256, 96, seed=2) * (np.arange(96) > 0).astype(np.float32)))
    weight = weight_of(onnx.load(graft.folder / "m.onnx"), "w")
    x = normal(1200, 16) @ normal(16, 256) + 0.05 * normal(1200, 256)
    np.save(graft.folder / "x.npy", x[:1000, None])
    blind, _ = exported(graft, "--ratio", 8)
    informed, _ = exported(graft, "--ratio", 8, "--data", "x.npy", "--no-check")
    figures = [sqnr(x[1000:] @ weight, x[1000:] @ weight_of(m, "w")) for m in (blind, informed)]
    assert figures[1] > figures[0] + 6
    assert not weight_of(informed, "w")[weight == 0].any()


@pytest.mark.parametrize("layer", ["MatMul(x, w)", "Gemm<transB = 1>(x, w)"])
def test_bits_go_to_the_channels_that_the_outputs_feel(graft: Command, layer: str) -> None:
    """The inputs are white, so error feedback has nothing to gain."""
    gains = np.where(np.arange(128) % 4 == 0, 1, 0.01).astype(np.float32)
    text = f"g (float[n, 128] x) => (float[n, 128] y) {{ h = {layer}  t = Tanh(h)  y = Mul(t, gains) }}"
    model = model_of(text, {"w": normal(128, 128) / 12, "gains": gains})
    graft.model(model)
    np.save(graft.folder / "x.npy", normal(600, 128, seed=1))
    blind, _ = exported(graft, "--ratio", 6)
    informed, _ = exported(graft, "--ratio", 6, "--data", "x.npy", "--no-check")
    feeds = {"x": normal(200, 128, seed=2)}
    exact, *found = (run_onnxruntime(m, feeds)[0] for m in (model, blind, informed))
    assert sqnr(exact, found[1]) > sqnr(exact, found[0]) + 10


@pytest.mark.parametrize("rank", [1, 6])
@pytest.mark.parametrize("layer", ["MatMul(x, w)", "Gemm<transB = 1>(x, w)"])
def test_a_few_large_directions_cost_little(graft: Command, layer: str, rank: int) -> None:
    """Pruned, the same weight has to do without that, and keeps its zeros."""
    rest = normal(200, 200, seed=2) / 30
    dense = (normal(200, rank) @ normal(rank, 200, seed=1) + rest) * np.geomspace(1, 4, 200, dtype=np.float32)
    np.save(graft.folder / "x.npy", normal(64, 200, seed=3))
    figures = []
    for weight in (dense, dense * (np.abs(rest) > 0.002)):
        graft.model(model_of(f"g (float[n, 200] x) => (float[n, 200] y) {{ y = {layer} }}", {"w": weight}))
        found = weight_of(exported(graft, "--ratio", 8, "--data", "x.npy")[0], "w")
        assert not found[weight == 0].any()
        figures.append(sqnr(weight, found))
    assert figures[0] > figures[1] + 6


def test_the_minimum_sqnr_is_met_with_little_to_spare(sampled: Command) -> None:
    back, report = exported(sampled, "--min-sqnr", 35, "--data", "x.npy")
    assert 35.2 <= report["held_out_sqnr"] < 35.7  # With the margin for about 50 samples.
    assert report["check"]["worst_sqnr"] >= 35
    assert fresh_sqnr(back) == pytest.approx(35, abs=1)


@pytest.mark.parametrize(("option", "target"), [("--ratio", 5000), ("--ratio", 0.5), ("--min-sqnr", 200)])
def test_a_target_out_of_reach_is_refused_with_one_within(
    sampled: Command, option: str, target: float
) -> None:
    command = ["compress", "m.onnx", "-o", "m.graft", "--data", "x.npy", "--quiet", option]
    nearest = re.search(r"the nearest that can is ([\d.]+)", sampled.error(*command, target))
    assert nearest
    assert not (sampled.folder / "m.graft").exists()
    sampled(*command, nearest[1], *(UNBOUND if option == "--ratio" else ()))  # The smallest file is ruined.


def test_the_notes_of_nodes_take_no_room(graft: Command) -> None:
    model = network()
    for node in model.graph.node:
        node.doc_string = "a stack trace " * 1000
    graft.model(model)
    back, _ = exported(graft)
    assert not any(node.doc_string for node in back.graph.node)


def test_the_bytes_do_not_depend_on_the_threads(sampled: Command) -> None:
    for threads in (1, 3):
        sampled(
            "compress",
            "m.onnx",
            "-o",
            f"{threads}.graft",
            "--ratio",
            9,
            "--data",
            "x.npy",
            "--threads",
            threads,
        )
    assert (sampled.folder / "1.graft").read_bytes() == (sampled.folder / "3.graft").read_bytes()


def test_the_program_decodes_at_load_what_export_writes(sampled: Command) -> None:
    back, _ = exported(sampled)
    x = images(3, seed=3)
    np.save(sampled.folder / "few.npy", x)
    assert sqnr(run_onnxruntime(back, {"x": x})[0], sampled.outputs("m.graft", "few.npy")["y"]) > 100
    assert "DecodeWeight" not in str(sampled.json("bench", "m.graft", "--runs", 1, "--steps"))


def test_a_branch_that_no_sample_takes_keeps_its_weights(graft: Command) -> None:
    weights = {"a": normal(64, 64), "b": normal(64, 64, seed=1)}
    text = """g (float[1, 64] x, bool first) => (float[1, 64] y) {
      y = If(first) <then_branch = t () => (float[1, 64] p) { p = MatMul(x, a) },
                     else_branch = e () => (float[1, 64] q) { q = MatMul(x, b) }>
    }"""
    graft.model(model_of(text, weights))
    np.savez(graft.folder / "x.npz", x=normal(16, 1, 64), first=np.array(True))
    back, report = exported(graft, "--min-sqnr", 30, "--data", "x.npz")
    assert sqnr(weights["b"], weight_of(back, "b")) > 25
    assert report["check"]["status"] == "not checked"


def test_a_tied_embedding_is_stored_once_and_keeps_unseen_rows(graft: Command) -> None:
    table = normal(300, 64)
    text = "g (int64[n] i) => (float[n, 300] y) { e = Gather(table, i)  h = Tanh(e)  y = MatMul(h, head) }"
    graft.model(model_of(text, {"table": table, "head": np.ascontiguousarray(table.T)}))
    np.save(graft.folder / "ids.npy", np.arange(40))
    back, report = exported(graft, "--min-sqnr", 30, "--data", "ids.npy")
    assert [t["outcome"] for t in report["tensors"]] == ["quantized", "tied"]
    (stored,) = large_tensors(back)
    assert sqnr(table[40:], stored[40:]) > 25


def test_excluded_weights_stay_and_bad_ones_are_named(graft: Command) -> None:
    weight = normal(64, 64)
    weight[3, 4] = np.inf
    graft.model(one_layer(weight))
    assert "its weight 'w' has NaN or infinite" in graft.error("compress", "m.onnx", "-o", "m.graft")
    back, _ = exported(graft, "--exclude", "w")
    np.testing.assert_array_equal(weight_of(back, "w"), weight)


@pytest.mark.parametrize(
    "options",
    [
        "--error 0",
        "--error 1",
        "--ratio 0",
        "--ratio 4 --error 0.1",
        "--min-sqnr 30",
        "--ratio 4 --tolerance 0.1",
        "--min-sqnr 30 --data x.npy --no-check",
    ],
)
def test_wrong_usage(graft: Command, options: str) -> None:
    graft("compress", graft.model(network()), "-o", "m.graft", *options.split(), status=2)
