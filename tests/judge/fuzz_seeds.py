"""Writes files for the fuzzers to start from: fuzz_seeds.py GRAFT FOLDER.

Each target gets a subfolder. One of each kind of ONNX's operator cases joins the models.
"""

import io
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from command import Command
from judges import conformance_cases, parse
from onnx import helper, numpy_helper
from programs import fields, sections_of
from random_graphs import random_case

ROOT = Path(__file__).resolve().parents[2]
LARGEST = 16_000

CONVOLUTIONS = (
    """g (float[n, 4, 6, 6] x) => (float[n, 4] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w, b)  r = Relu(a)
    d = Conv<group = 8, pads = [1, 1, 1, 1]>(r, depthwise)
    s = Add(r, d)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(s)  m = GlobalAveragePool(p)
    f = Flatten(m)  y = Gemm(f, last)
}""",
    {"w": [8, 4, 3, 3], "b": [8], "depthwise": [8, 1, 3, 3], "last": [8, 4]},
)
ATTENTION = (
    """g (float[1, n, 32] x) => (float[1, n, 32] y)
    <int64[4] heads = {1, -1, 2, 16}, int64[3] flat = {1, -1, 32}> {
    l = LayerNormalization(x, scale)  p = MatMul(l, w)  h = Reshape(p, heads)
    q = Transpose<perm = [0, 2, 1, 3]>(h)  k = Transpose<perm = [0, 2, 3, 1]>(h)
    s = MatMul(q, k)  t = Softmax(s)  v = MatMul(t, q)  u = Transpose<perm = [0, 2, 1, 3]>(v)
    f = Reshape(u, flat)  y = Add(f, x)
}""",
    {"scale": [32], "w": [32, 32]},
)
SIGNS = (
    """g (float[1, 8, 4, 4] x) => (float[1, 4, 2, 2] y)
    <float zero = {0}, float one = {1}, float minus = {-1}> {
    c = GreaterOrEqual(x, zero)  s = Where(c, one, minus)  v = Sign(w)  y = Conv(s, v)
}""",
    {"w": [4, 8, 3, 3]},
)
FUNCTIONS = """g (float[2] x) => (float[2] y) { t = local.f<slope = 0.5>(x)  y = local.f(t) }
    <domain: "local", opset_import: ["": 17]> f <slope> (a) => (b) { b = Elu<alpha: float = @slope>(a) }"""


def with_weights(graph: str, weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    model = parse(17, graph)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(w), name) for name, w in weights.items()
    )
    return model


def largest_constant(program: bytes) -> bytes:
    sections = sections_of(program)
    tensors = [tensor for value in fields(sections[b"CODE"], 3) for tensor in fields(value, 3)]
    size, offset = max((sum(fields(tensor, 4)), sum(fields(tensor, 3))) for tensor in tensors)
    return sections[b"DATA"][offset : offset + size]


def operator_cases() -> Iterator[onnx.ModelProto]:
    """One for each operator and set of attributes. Its inputs after the first become constants."""
    seen = set()
    for path in sorted(conformance_cases().glob("node/*/model.onnx")):
        model = onnx.load(path)
        node, *others = model.graph.node
        kind = (node.op_type, len(node.input), *sorted(attribute.name for attribute in node.attribute))
        if others or kind in seen:
            continue
        seen.add(kind)
        for index, port in reversed(list(enumerate(model.graph.input))):
            if index > 0:
                given = onnx.load_tensor(path.parent / f"test_data_set_0/input_{index}.pb")
                given.name = port.name
                model.graph.initializer.append(given)
                del model.graph.input[index]
        yield model


class Seeds:
    def __init__(self, graft: Command) -> None:
        self.graft = graft
        self.random = np.random.default_rng(0)

    def made_by(self, *arguments: object, suffix: str) -> bytes:
        self.graft(*arguments, "-o", f"made{suffix}", "--threads", 1)
        return (self.graft.folder / f"made{suffix}").read_bytes()

    def samples(self, *shape: int, scale: float = 1) -> str:
        np.save(self.graft.folder / "x.npy", np.float32(scale * self.random.normal(size=shape)))
        return "x.npy"

    def networks(self) -> Iterator[onnx.ModelProto]:
        """Those from which the fused and the integer operators come."""
        for (graph, shapes), sample in [
            (CONVOLUTIONS, (2, 4, 6, 6)),
            (ATTENTION, (1, 5, 32)),
            (SIGNS, (1, 8, 4, 4)),
        ]:
            model = with_weights(
                graph, {name: self.random.normal(size=shape) for name, shape in shapes.items()}
            )
            yield model
            for options in [
                ["--mode", "weights"],
                ["--mode", "dynamic"],
                ["--bits", 4],
                ["--mode", "static", "--data", self.samples(*sample)],
            ]:
                yield onnx.load_from_string(
                    self.made_by("quantize", self.graft.model(model), *options, "--no-check", suffix=".onnx")
                )

    def models(self, random_models: int) -> Iterator[onnx.ModelProto]:
        yield parse(17, FUNCTIONS, imports=', "local": 1')
        sparse = parse(17, "g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
        values, places = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([3]))
        sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
        yield sparse
        yield from (random_case(number).model for number in range(random_models))

    def program(self, model: onnx.ModelProto) -> bytes | None:
        """Nothing if Graft cannot run the model."""
        command = [
            self.graft.program,
            "compile",
            self.graft.model(model),
            "-o",
            "made.graft",
            "--no-check",
            "--threads",
            "1",
        ]
        done = subprocess.run(command, cwd=self.graft.folder, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        return (self.graft.folder / "made.graft").read_bytes() if done.returncode == 0 else None

    def product(self, weight: np.ndarray, transposed: bool = False) -> str:
        node = "Gemm<transB = 1>" if transposed else "MatMul"
        graph = f"g (float[n, {len(weight)}] x) => (float[n, m] y) {{ y = {node}(x, w) }}"
        return self.graft.model(with_weights(graph, {"w": weight.T if transposed else weight}))

    def compressed(self) -> Iterator[tuple[int, bytes]]:
        """Programs of one weight, each with the size of that."""
        normal = self.random.normal(size=(48, 64))
        uneven = normal * np.logspace(-2, 0, 48)[:, None] * np.logspace(-1, 1, 64)
        rare = self.random.normal(size=(600, 500)) * (self.random.random((600, 500)) < 0.001)
        for weight, error in [(normal, 0.2), (uneven, 0.05), (uneven, 0.0005), (rare, 0.1)]:
            yield (
                weight.size,
                self.made_by(
                    "compress", self.product(weight), "--error", error, "--no-check", suffix=".graft"
                ),
            )
        # Samples put the codes on the trellis. A thin product is split off only from sides of 128 or more.
        thin = self.random.normal(size=(128, 3)) @ self.random.normal(size=(3, 136))
        thin += 0.05 * self.random.normal(size=thin.shape)
        for weight, transposed in [(uneven, False), (thin, False), (thin, True)]:
            goal = ["--data", self.samples(256, len(weight)), "--ratio", 8, "--no-check"]
            yield (
                weight.size,
                self.made_by("compress", self.product(weight, transposed), *goal, suffix=".graft"),
            )

    def statistics(self) -> Iterator[bytes]:
        for scale in [1, 1e-38, 1e30]:
            model = self.product(self.random.normal(size=(3, 2)))
            yield self.made_by("calibrate", model, "--data", self.samples(4, 3, scale=scale), suffix=".stats")

    def arrays(self) -> Iterator[bytes]:
        x = self.random.normal(size=(4, 2, 3))
        for number, code in enumerate(["<f4", ">f8", "<f2", "|b1", "|i1", ">i4", "<u8"]):
            file = io.BytesIO()
            np.lib.format.write_array(file, x.astype(code, order="CF"[number % 2]), (number % 3 + 1, 0))
            yield file.getvalue()

    def archives(self) -> Iterator[bytes]:
        x, n = np.float32(self.random.normal(size=(4, 2, 3))), np.arange(4)
        for save in (np.savez, np.savez_compressed):
            for unnamed, named in [([x], {}), ([], {"x": np.float64(x), "n": n})]:
                file = io.BytesIO()
                save(file, *unnamed, **named)
                yield file.getvalue()
        copy = self.graft.model("g (float[4, 2, 3] y) => (float[4, 2, 3] x) { x = Neg(y) }")
        yield self.made_by("run", copy, "--data", self.samples(4, 2, 3), suffix=".npz")  # ZIP64

    def all(self, models: list[onnx.ModelProto]) -> dict[str, list[bytes]]:
        models = [model for model in models if model.ByteSize() <= LARGEST]
        compressed = list(self.compressed())
        programs = [*filter(None, map(self.program, models)), *(program for _, program in compressed)]
        return {
            "onnx": [model.SerializeToString() for model in models],
            "graft": [*programs, (ROOT / "tests/judge/version1/program.graft").read_bytes()],
            "statistics": list(self.statistics()),
            "entropy": [struct.pack("<I", size) + largest_constant(program) for size, program in compressed],
            "npy": list(self.arrays()),
            "npz": list(self.archives()),
        }


def write(files: dict[str, list[bytes]], folder: Path) -> None:
    for target, contents in files.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(contents):
            (folder / target / f"seed-{number}").write_bytes(content)


def main(program: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        seeds = Seeds(Command(program.resolve(), Path(work)))
        write(seeds.all([*seeds.models(100), *seeds.networks(), *operator_cases()]), folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
