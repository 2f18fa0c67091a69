"""The time and the memory that `graft compress` takes. Times are processor seconds on one thread.

For a smaller generated model: python -m bench.peers.compression_cost --help
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from bench.models import images

from .harness import COMMAND, graft, model_path
from .process_cost import cost_of, peak_anonymous_bytes

ALONE = ("--threads", "1", "--quiet")


def _processor_seconds(*command: str | Path) -> float:
    return cost_of(command).processor_seconds


def _best_of_three(target: Path, *command: str | Path) -> float:
    """Neither side pays for removing an earlier output."""
    times = []
    for _ in range(3):
        times.append(_processor_seconds(*command, "-o", target))
        if target.is_file():
            target.unlink()
    return min(times)


def against_zstd(_names: Sequence[str], scratch: Path) -> None:
    """zstd gets 32 MB from the middle of the file, as all of it would take minutes.

    It decodes copies of that, so that both sides yield as many bytes, to the same place.
    """
    if not shutil.which("zstd") or not model_path("bert").exists():
        print("Skipped: it needs bert and zstd.")
        return
    source, program, part, packed = (
        model_path("bert"),
        scratch / "bert.graft",
        scratch / "part",
        scratch / "part.zst",
    )
    size, part_size = source.stat().st_size / 1e6, 32
    repeats = round(size / part_size)
    np.fromfile(source, np.uint8, part_size * 10**6, offset=source.stat().st_size // 2).tofile(part)

    theirs = part_size / _processor_seconds("zstd", "-19", "-q", part, "-o", packed)
    ours = size / _processor_seconds(COMMAND, "compress", source, "-o", program, "--no-check", *ALONE)
    print(
        f"Compressing: Graft {ours:.0f} MB/s, zstd -19 {theirs:.1f} MB/s: {ours / theirs:.0f} times faster."
    )

    packed.write_bytes(packed.read_bytes() * repeats)
    for label, target in (("and discarding the floats", Path(os.devnull)), ("to a file", scratch / "back")):
        theirs = repeats * part_size / _best_of_three(target, "zstd", "-d", "-q", "-f", packed)
        ours = size / _best_of_three(target, COMMAND, "export", program, *ALONE)
        speeds = f"graft export {ours:.0f} MB/s, zstd -d {theirs:.0f} MB/s"
        print(f"Decoding {label}: {speeds}: {ours / theirs:.2f} times as fast.")


def ratio_cost(_names: Sequence[str], scratch: Path) -> None:
    if not images.image_files("calibration") or not model_path("resnet50").exists():
        print("Skipped: it needs resnet50 and the images; set GRAFT_DATA.")
        return
    source, samples = model_path("resnet50"), scratch / "images.npy"
    np.save(samples, images.load_images(images.image_files("calibration")[::2])[:, None])
    run = graft("bench", source, "--data", samples, "--threads", "1")["cpu_ms"] / 1e3
    spent = _processor_seconds(
        COMMAND, "compress", source, "-o", scratch / "r.graft", "--ratio", "10", "--data", samples, *ALONE
    )
    print(f"--ratio 10 on ResNet-50, 64 samples, with its check: {spent:.0f} s, or {spent / run:.0f} runs.")


def _generate(path: Path, gigabytes: float) -> None:
    """A chain of products with matrices of 256 MiB."""
    side = 8192
    matrix = np.random.default_rng(0).standard_normal((side, side), np.float32) / np.float32(side**0.5)
    count = max(1, round(gigabytes * 2**30 / matrix.nbytes))
    weights = [
        onnx.TensorProto(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=matrix.shape)
        for i in range(count)
    ]
    with path.with_suffix(".data").open("wb") as data:
        for index, weight in enumerate(weights):
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {
                "location": Path(data.name).name,
                "offset": data.tell(),
                "length": matrix.nbytes,
            }.items():
                weight.external_data.add(key=key, value=str(value))
            data.write(np.roll(matrix, index, axis=0).data)
    nodes = [onnx.helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(count)]
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, side]) for i in (0, count)
    )
    graph = onnx.helper.make_graph(nodes, "chain", [first], [last], weights)
    path.write_bytes(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]).SerializeToString()
    )


def compression_memory(_names: Sequence[str], scratch: Path, gigabytes: float = 8) -> None:
    _generate(source := scratch / "large.onnx", gigabytes)
    peak = peak_anonymous_bytes(
        [COMMAND, "compress", source, "-o", scratch / "large.graft", "--no-check", "--quiet"]
    )
    before, after = (
        path.stat().st_size / 1e9 for path in (source.with_suffix(".data"), scratch / "large.graft")
    )
    print(f"{before:.1f} GB became {after:.2f} GB, with at most {peak / 1e6:.0f} MB of anonymous memory.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.compression_cost")
    parser.add_argument("--gigabytes", type=float, default=8)
    with tempfile.TemporaryDirectory() as scratch:
        compression_memory([], Path(scratch), parser.parse_args().gigabytes)


if __name__ == "__main__":
    main()
