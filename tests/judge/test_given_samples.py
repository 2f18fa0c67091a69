"""All that the samples hold is used, or the command says which part is not."""

import resource

import numpy as np
import onnx
import pytest
from command import Command
from image_files import picture
from judges import run_onnxruntime
from numpy.testing import assert_array_equal
from onnx import numpy_helper

DOUBLING = "g (float[n, 3] x) => (float[n, 3] y) { y = Add(x, x) }"
OVERRIDABLE = "g (float[3] x, float gain) => (float[3] y) <float gain = {1.0}> { y = Mul(x, gain) }"
X = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
FEED = {"x": np.float32([1, 2, 3]), "gain": np.array(10, np.float32)}


@pytest.fixture
def overridable(graft: Command) -> str:
    np.savez(graft.folder / "d.npz", **FEED)
    return graft.model(OVERRIDABLE)


def warnings(graft: Command, model: str, data: str, *options: str) -> list[str]:
    return graft("run", model, "--data", data, "-o", "o.npz", "--quiet", *options).stderr.splitlines()


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_value_for_an_overridable_input_is_used(graft: Command, overridable: str, device: str) -> None:
    (expected,) = run_onnxruntime(graft.folder / overridable, FEED)
    assert_array_equal(graft.outputs(overridable, "d.npz", "--device", device)["y"], expected)

    (graft.folder / "d/3").mkdir(parents=True)
    np.savez(graft.folder / "d/1.npz", x=FEED["x"])
    np.save(graft.folder / "d/2.npy", FEED["x"])
    for i, (name, array) in enumerate(FEED.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), graft.folder / f"d/3/input_{i}.pb")
    assert_array_equal(graft.outputs(overridable, "d")["y"], [FEED["x"], FEED["x"], expected])


def test_compare_and_bench_use_it(graft: Command, overridable: str) -> None:
    graft.model(OVERRIDABLE.replace("Mul", "Div"), "same_by_default.onnx")
    graft("compare", overridable, "same_by_default.onnx", "--data", "d.npz", "--min-sqnr", 20, status=1)
    assert "gain" in str(graft.json("bench", overridable, "--data", "d.npz", "--runs", 1)["shapes"])


@pytest.mark.parametrize("options", [[], ["--strip"]])
def test_a_program_refuses_what_it_froze(graft: Command, overridable: str, options: list[str]) -> None:
    graft("compile", overridable, "-o", "p.graft", *options)
    for command in (
        "run p.graft -o o.npz",
        "bench p.graft",
        "compare m.onnx p.graft",
        "compare p.graft m.onnx",
    ):
        assert "the input 'gain' was frozen" in graft(*command.split(), "--data", "d.npz", status=1).stderr
    graft("compile", overridable, "-o", "p.graft", "--keep-overridable", *options)
    assert_array_equal(graft.outputs("p.graft", "d.npz")["y"], [10, 20, 30])


@pytest.mark.parametrize("command", ["optimize", "quantize", "calibrate", "compress", "compile"])
def test_what_would_freeze_it_refuses_it(graft: Command, command: str) -> None:
    np.savez(graft.folder / "d.npz", x=np.ones((8, 1, 64), np.float32), gain=FEED["gain"])
    model = graft.model(
        f"g (float[1, 64] x, float gain) => (float[1, 64] y) <float gain = {{2}}, float[64, 64] w = "
        f"{{{'1,' * 4095}2}}> {{ i = Identity(x) p = MatMul(i, w) y = Mul(p, gain) }}"
    )
    arguments = [command, model, "-o", "out", "--data", "d.npz"]
    assert "the input 'gain' was frozen" in graft(*arguments, status=1).stderr
    assert not (graft.folder / "out").exists()
    graft(*arguments, "--keep-overridable")


def test_an_array_that_no_input_takes_is_named_once(graft: Command, overridable: str) -> None:
    (graft.folder / "d").mkdir()
    for i in range(3):
        np.savez(graft.folder / f"d/{i}.npz", x=FEED["x"], Gain=10.0)
    assert warnings(graft, overridable, "d") == [
        "graft: warning: reading d/0.npz: not used, since no input takes it: 'Gain'"
    ]
    assert "'gain'" in warnings(graft, overridable, "d.npz", "--set", "gain=2")[0]
    assert_array_equal(np.load(graft.folder / "o.npz")["y"], [2, 4, 6])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_positional_arrays_for_one_input_are_samples(graft: Command, save) -> None:
    many = np.concatenate([X, X + 100, X + 200])
    save(graft.folder / "d.npz", *many)
    model = graft.model(DOUBLING)
    assert_array_equal(graft.outputs(model, "d.npz")["y"], 2 * many, strict=True)
    np.save(graft.folder / "joined.npy", np.concatenate(many))
    for data in ("d.npz", "joined.npy"):
        graft("calibrate", model, "--data", data, "-o", f"{data}.stats")
    assert (graft.folder / "d.npz.stats").read_bytes() == (graft.folder / "joined.npy.stats").read_bytes()

    save(graft.folder / "d.npz", X[0], X[1].T, X[2])
    assert "d.npz, arr_1: the input 'x' must be" in graft.error(
        "run", model, "--data", "d.npz", "-o", "o.npz"
    )
    for labels in (np.arange(2), np.ones(3, np.float32), np.eye(2, dtype=np.float32)):
        save(graft.folder / "d.npz", X[0], labels)
        assert warnings(graft, model, "d.npz")[0].endswith("no input takes it: 'arr_1'")


def test_positional_samples_are_one_stream(graft: Command) -> None:
    np.savez(graft.folder / "d.npz", *X[:, 0])
    model = graft.model("g (float[3] x, float[3] h) => (float[3] y) { y = Add(x, h) }")
    assert_array_equal(graft.outputs(model, "d.npz", "--carry", "y:h")["y"], X[:, 0].cumsum(0))


def test_a_lone_array_may_have_any_name(graft: Command, overridable: str) -> None:
    np.savez(graft.folder / "d.npz", gain=FEED["gain"])
    assert "no array is named after the input 'x'" in graft.error(
        "run", "m.onnx", "--data", "d.npz", "-o", "o.npz"
    )
    np.savez(graft.folder / "d.npz", images=X[0])
    assert_array_equal(graft.outputs(graft.model(DOUBLING), "d.npz")["y"], 2 * X[0])


@pytest.mark.parametrize("top", ["", "a.npy", "input_0.pb"])
def test_arrays_at_every_depth(graft: Command, top: str) -> None:
    folder = graft.folder / "d"
    for i, name in enumerate(["n01/2.npy", "n01/10.npy", "n02/old/1.npy"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, X[i + 1])
    (folder / "n01/loop").symlink_to(folder)
    if top == "a.npy":
        np.save(folder / top, X[0])
    elif top:
        onnx.save_tensor(numpy_helper.from_array(X[0]), folder / top)
    assert_array_equal(graft.outputs(graft.model(DOUBLING), "d")["y"], 2 * X[0 if top else 1 :])


def test_a_gap_among_tensor_files(graft: Command, overridable: str) -> None:
    (graft.folder / "d").mkdir()
    for position, name in ((0, "x"), (2, "gain")):
        onnx.save_tensor(numpy_helper.from_array(FEED[name], name), graft.folder / f"d/input_{position}.pb")
    assert_array_equal(graft.outputs(overridable, "d")["y"], [10, 20, 30])


def test_images_on_top_and_arrays_below(graft: Command) -> None:
    (graft.folder / "d/more").mkdir(parents=True)
    picture().save(graft.folder / "d/1.png")
    np.save(graft.folder / "d/more/labels.npy", [7])
    model = graft.model("g (uint8[n, h, w, 3] x) => (uint8[n, h, w, 3] y) { y = Identity(x) }")
    assert "not 1 array file (d/more/labels.npy)" in warnings(graft, model, "d")[0]


@pytest.mark.parametrize("options", [[], ["--batch", "1"]])
def test_a_sample_with_an_empty_input(graft: Command, options: list[str]) -> None:
    model = graft.model(
        "g (float[1, 2] x, float[r, 2] rois) => (float[?, 2] y) <float[2, 2] w = {1, 2, 3, 1}> "
        "{ all = Concat<axis = 0>(x, rois) y = MatMul(all, w) }"
    )
    feed = {"x": np.ones((1, 2), np.float32), "rois": np.zeros((0, 2), np.float32)}
    np.savez(graft.folder / "d.npz", **feed)
    assert graft.json("calibrate", model, "--data", "d.npz", "-o", "o.stats", *options)["samples"] == 1
    graft("quantize", model, "--data", "d.npz", "-o", "o.onnx", *options)
    np.testing.assert_allclose(run_onnxruntime(graft.folder / "o.onnx", feed)[0], [[4, 3]], rtol=0.01)


def test_time_is_linear_in_the_inputs_and_outputs(graft: Command) -> None:
    def seconds_for_each(count: int) -> float:
        inputs, outputs = (", ".join(f"float[2] {stem}{i}" for i in range(count)) for stem in "xy")
        nodes = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
        model = graft.model(f"g ({inputs}) => ({outputs}) {{ {nodes} }}")
        np.savez(graft.folder / "d.npz", **{f"x{i}": X[0, 0, :2] for i in reversed(range(count))})
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        graft("run", model, "--data", "d.npz", "-o", "out.npz", "--threads", 1)
        return (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) / count

    # It is 16 if the time is quadratic. Larger tables miss the cache more, so it is not 1.
    assert seconds_for_each(48_000) / seconds_for_each(3_000) < 5
