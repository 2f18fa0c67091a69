"""`graft run` on files that NumPy and onnx wrote, with outputs that NumPy reads back."""

import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import Command
from judges import parse, run_onnxruntime
from numpy.testing import assert_array_equal
from onnx import numpy_helper

DOUBLING = "g (float[n, 3] x) => (float[n, 3] y) { y = Add(x, x) }"
SUBTRACTING = "g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
X = np.arange(15, dtype=np.float32).reshape(5, 3)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<f2"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_npy_layout(graft: Command, version: tuple[int, int], dtype: str, order: str) -> None:
    x = np.arange(24).reshape(2, 4, 3)
    with (graft.folder / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.array(x, dtype=dtype, order=order), version=version)
    assert_array_equal(graft.outputs(graft.model(DOUBLING), "x.npy")["y"], np.float32(2 * x), strict=True)


@pytest.mark.parametrize("name", ["bool", "float16", "double", *INTEGERS])
def test_every_element_type(graft: Command, name: str) -> None:
    x = np.array([0, 1, 100]).astype(name)
    np.save(graft.folder / "x.npy", x)
    model = graft.model(f"g ({name}[3] x) => ({name}[3] y) {{ y = Identity(x) }}")
    assert_array_equal(graft.outputs(model, "x.npy")["y"], x, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_by_name_or_position(graft: Command, save: type) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 300_000), dtype=np.float32)
    save(graft.folder / "named.npz", b=b, labels=np.array(["cat", None], dtype=object), a=a)
    save(graft.folder / "positional.npz", a, b)
    for data in ("named.npz", "positional.npz"):
        assert_array_equal(graft.outputs(graft.model(SUBTRACTING), data)["y"], a - b)
    assert zipfile.ZipFile(graft.folder / "out.npz").testzip() is None


@pytest.mark.parametrize("dtype", ["int32", "uint8", ">i8", "bool"])
def test_other_integers_for_int64(graft: Command, dtype: str) -> None:
    np.save(graft.folder / "x.npy", np.array([[1, 0, 1]], dtype))
    model = graft.model("g (int64[n, length] x) => (int64[n, length] y) { y = Neg(x) }")
    assert_array_equal(graft.outputs(model, "x.npy")["y"], np.int64([[-1, 0, -1]]), strict=True)


def test_a_missing_batch_axis(graft: Command) -> None:
    model = graft.model("g (float[n, k] a, float[m, k] b) => (float[n, k] y) { y = Sub(a, b) }")
    np.savez(graft.folder / "one.npz", a=X[0], b=X[2:3])
    assert_array_equal(graft.outputs(model, "one.npz")["y"], X[:1] - X[2], strict=True)
    np.savez(graft.folder / "row_or_column.npz", a=X[:3], b=X[0])
    message = graft.error("run", model, "--data", "row_or_column.npz", "-o", "o.npz")
    assert "'b' must be float32[m, k], but the array is float32[3]" in message


def test_a_scalar_saved_with_an_axis(graft: Command) -> None:
    model = graft.model("g (float[1, 3] x, float gain) => (float[1, 3] y) { y = Mul(x, gain) }")
    gains = np.arange(5, dtype=np.float32)[:, None]
    for x, gain in [(X[:1], [2.0]), (X, [2.0]), (X[:, None], [2.0]), (X[:, None], gains)]:
        np.savez(graft.folder / "d.npz", x=x, gain=gain)
        expected = (x.reshape(-1, 3) * np.float32(gain)).reshape(x.shape)
        assert_array_equal(graft.outputs(model, "d.npz")["y"], expected, strict=True)


def test_outputs_are_laid_out_like_the_inputs(graft: Command) -> None:
    model = graft.model(
        "g (float[n, 3] x) => (float[n, 3] y, float s) { y = Add(x, x) s = ReduceSum<keepdims=0>(x) }"
    )
    np.save(graft.folder / "x.npy", X)
    np.save(graft.folder / "one.npy", X[None])
    assert graft.outputs(model, "x.npy")["s"].shape == ()
    assert graft.outputs(model, "one.npy")["y"].shape == (1, 5, 3)
    cut = graft.outputs(model, "x.npy", "--batch", 2)
    assert_array_equal(cut["y"], 2 * X)
    assert_array_equal(cut["s"], [X[:2].sum(), X[2:4].sum(), X[4:].sum()])
    assert graft.json("run", model, "--data", "x.npy", "-o", "o.npz", "--input-shape", "x:1x3")["runs"] == 5


def test_samples_of_different_lengths(graft: Command) -> None:
    (graft.folder / "d").mkdir()
    for name, rows in (("s10.npy", 1), ("s9.npy", 4)):
        np.save(graft.folder / "d" / name, X[:rows])
    found = graft.outputs(graft.model(DOUBLING), "d")
    assert {name: array.shape for name, array in found.items()} == {"y/0": (4, 3), "y/1": (1, 3)}
    assert "1 of x: float32[4, 3]" in graft("run", "m.onnx", "--data", "d", "-o", "o.npz").stdout


def test_onnx_layout(graft: Command) -> None:
    for run in range(2):
        folder = graft.folder / "d" / f"test_data_set_{run}"
        folder.mkdir(parents=True)
        names = ("b", "a") if run == 0 else ("", "")
        for i, name in enumerate(names):
            onnx.save_tensor(numpy_helper.from_array(X[i], name), folder / f"input_{i}.pb")
    model = graft.model(SUBTRACTING)
    assert_array_equal(graft.outputs(model, "d/test_data_set_0")["y"], X[1] - X[0])
    assert_array_equal(graft.outputs(model, "d")["y"], [X[1] - X[0], X[0] - X[1]])


def test_carried_state_starts_afresh_in_each_file(graft: Command) -> None:
    model = parse(17, "g (float[3] x, float[3] h) => (float[3] y) { y = Add(x, h) }")
    model.graph.input[1].name = model.graph.node[0].input[1] = "state:0"
    (graft.folder / "d").mkdir()
    np.savez(graft.folder / "d" / "1.npz", x=X, **{"state:0": np.full(3, 100, np.float32)})
    np.save(graft.folder / "d" / "2.npy", X)
    found = graft.outputs(graft.model(model), "d", "--carry", "y:state:0")["y"]
    assert_array_equal(found, np.concatenate([100 + X.cumsum(0), X.cumsum(0)]))
    assert "'z'" in graft.error("run", "m.onnx", "--data", "d", "-o", "o.npz", "--carry", "z:state:0")


def test_local_functions_run(graft: Command) -> None:
    model = parse(
        17,
        "g (float[n, 3] x) => (float[n, 3] y) { t = local.square(x) y = local.square(t) }"
        '<domain: "local", opset_import: ["": 17]> square (a) => (b) { b = Mul(a, a) }',
        imports=', "local": 1',
    )
    np.save(graft.folder / "x.npy", X)
    assert_array_equal(graft.outputs(graft.model(model), "x.npy")["y"], run_onnxruntime(model, {"x": X})[0])


@pytest.mark.parametrize(
    ("arrays", "fragment"),
    [
        ({"a": X, "b": X}, "no array is named after the input 'x' (float32[n, 3]); found 'a', 'b'"),
        ({"X": X, "labels": X}, "did you mean 'X'?"),
        ({"x": X.T}, "must be float32[n, 3], but the array is float32[3, 5]"),
        ({"x": X.astype(np.uint8)}, "must be float32[n, 3], but the array is uint8[5, 3]"),
        ({"x": X.astype(np.float64) * 1e300}, "does not fit float32"),
        ({"x": np.array([X, X[:2]], dtype=object)}, "different files"),
        ({"x": X.astype(np.complex64)}, "'<c8' is not supported"),
    ],
)
def test_wrong_arrays(graft: Command, arrays: dict[str, np.ndarray], fragment: str) -> None:
    np.savez(graft.folder / "d.npz", **arrays)
    (graft.folder / "o.npz").write_text("earlier")
    message = graft.error("run", graft.model(DOUBLING), "--data", "d.npz", "-o", "o.npz")
    assert "d.npz" in message
    assert fragment in message
    assert (graft.folder / "o.npz").read_text() == "earlier"
    assert sorted(path.name for path in graft.folder.iterdir()) == ["d.npz", "m.onnx", "o.npz"]


def test_wrong_files(graft: Command, tmp_path: Path) -> None:
    np.savez_compressed(tmp_path / "whole.npz", x=X)
    whole = (tmp_path / "whole.npz").read_bytes()
    (tmp_path / "short.npz").write_bytes(whole[:-30])
    (tmp_path / "damaged.npz").write_bytes(whole[:80] + bytes(8) + whole[88:])
    (tmp_path / "empty.npy").touch()
    (tmp_path / "table.csv").write_text("1,2,3")
    (tmp_path / "nothing").mkdir()
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "")
    with zipfile.ZipFile(tmp_path / "swollen.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("x.npy", bytes(6 << 20))
        archive.getinfo("x.npy").file_size = 5 << 30
    for data, fragment in {
        "short.npz": "truncated",
        "damaged.npz": "it is damaged",
        "empty.npy": "the file is empty",
        "table.csv": "not a NumPy",
        "absent.npz": "No such file",
        "nothing": "holds no .npy",
        "photos.zip": "no NumPy arrays; unpack it",
        "swollen.npz": "the limit is 100 times",
    }.items():
        message = graft.error("run", graft.model(DOUBLING), "--data", data, "-o", "o.npz")
        assert data in message
        assert fragment in message
