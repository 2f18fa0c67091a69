"""Each subcommand gives the same bytes and figures for every way of saving the same samples."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from command import Command
from judges import parse
from onnx import numpy_helper
from PIL import Image

COUNT = 16
PIXELS = np.random.default_rng(0).integers(0, 256, (COUNT, 3, 6, 6), dtype=np.uint8)
X = PIXELS.astype(np.float32)
MODEL = "ein modèle.onnx"


def save_model(graft: Command, name: str, seed: int) -> None:
    model = parse(
        17,
        "g (float[1, 3, 6, 6] x) => (float[1, 32] y) "
        "{ c = Conv(x, k) r = Relu(c) f = Flatten(r) y = MatMul(f, w) }",
    )
    random = np.random.default_rng(seed)
    for weight, shape in {"k": (16, 3, 3, 3), "w": (256, 32)}.items():
        model.graph.initializer.append(
            numpy_helper.from_array(random.standard_normal(shape, np.float32), weight)
        )
    graft.model(model, name)


def save_forms(folder: Path) -> list[list[str]]:
    """Returns the arguments that name each form of X."""
    np.savez(folder / "clean.npz", x=X)
    np.savez_compressed(folder / "compressed.npz", x=X)
    np.savez(folder / "positional.npz", X, np.arange(COUNT))
    with (folder / "mes données 1.NPZ").open("wb") as file:
        np.savez(file, labels=np.array(["cat"] * COUNT), x=X.astype(np.float64))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 0)
        np.savez_compressed(folder / "zip64.npz", labels=np.arange(COUNT), x=X)
    assert b"PK\6\6" in (folder / "zip64.npz").read_bytes()
    for version, array in {
        1: np.asfortranarray(X),
        2: X.astype(">f4"),
        3: X.astype(">f8", order="F"),
    }.items():
        with (folder / f"version{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(version, 0))
    for name in ("unbatched", "图片 folder"):
        (folder / name).mkdir()
    for i in range(COUNT):
        np.save(folder / "unbatched" / f"{i}.npy", X[i])
        Image.fromarray(PIXELS[i].transpose(1, 2, 0)).save(folder / "图片 folder" / f"{i}.png")
    arrays = ["compressed.npz", "positional.npz", "mes données 1.NPZ", "zip64.npz", "unbatched"]
    arrays += [f"version{version}.npy" for version in (1, 2, 3)]
    return [*([name] for name in arrays), ["图片 folder", "--image-range", "255"]]


@pytest.mark.parametrize(
    "command",
    [
        "optimize",
        "quantize",
        "quantize --mode weights --bits 4 --block 32",
        "calibrate",
        "calibrate --shard 1/3",
        "compress --min-sqnr 25",
        "compile",
        "run",
        "compare",
        "bench --runs 1",
    ],
)
def test_every_form_gives_the_same(graft: Command, command: str) -> None:
    save_model(graft, MODEL, 1)
    save_model(graft, "other.onnx", 2)
    name, *options = command.split()
    output = graft.folder / "the résult"
    options += {"compare": ["other.onnx"], "bench": []}.get(name, ["-o", output.name])

    def result(*data: str) -> object:
        output.unlink(missing_ok=True)
        report = graft.json(name, MODEL, *options, "--threads", 1, "--data", *data)
        if name == "bench":
            return report["shapes"]
        if name == "run":  # Outputs of separate files are stacked, and those of one array joined.
            return report["shapes"], np.load(output)["y"].tobytes()
        return report, output.read_bytes() if name != "compare" else None

    forms = save_forms(graft.folder)
    clean = result("clean.npz")
    for form in forms:
        assert result(*form) == clean, form
