"""Small networks for the static and dynamic modes, and a view of what Graft makes of them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from command import Command
from judges import parse, run_onnxruntime
from onnx import numpy_helper

Arrays = dict[str, np.ndarray]


def noise(*shape: int, size: float = 1, seed: int = 0) -> np.ndarray:
    return (size * np.random.default_rng([seed, *shape]).normal(size=shape)).astype(np.float32)


def network(graph: str, opset: int = 17, **weights: np.ndarray) -> onnx.ModelProto:
    """Each node is named after its first result."""
    model = parse(opset, graph)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()
    )
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def sqnr(reference: np.ndarray, found: np.ndarray) -> float:
    signal = reference.astype(np.float64)
    return float(10 * (np.log10(np.sum(signal**2)) - np.log10(max(np.sum((signal - found) ** 2), 1e-300))))


def residual_network(opset: int = 17) -> onnx.ModelProto:
    return network(
        """g (float[n, 4, 8, 8] x) => (float[n, 10] y) {
          a = Conv <pads = [1, 1, 1, 1]> (x, wa, ba)
          ar = Relu(a)
          p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (ar)
          b = Conv <pads = [1, 1, 1, 1]> (p, wb, bb)
          br = Relu(b)
          c = Conv <pads = [1, 1, 1, 1]> (br, wc)
          s = Add(p, c)
          sr = Relu(s)
          m = GlobalAveragePool(sr)
          f = Flatten(m)
          y = Gemm <transB = 1> (f, wy, by)
        }""",
        opset,
        wa=noise(16, 4, 3, 3, size=0.2),
        ba=noise(16, size=0.1),
        wb=noise(16, 16, 3, 3, size=0.1),
        bb=noise(16, size=0.1, seed=1),
        wc=noise(16, 16, 3, 3, size=0.1, seed=1),
        wy=noise(10, 16),
        by=noise(10),
    )


@dataclass
class Quantized:
    original: onnx.ModelProto
    model: onnx.ModelProto
    report: dict
    path: Path

    def sqnr(self, feeds: Arrays, output: int = 0) -> float:
        """The worse of ONNX Runtime's float and integer kernels."""
        expected = run_onnxruntime(self.original, feeds)[output]
        return min(
            sqnr(expected, run_onnxruntime(self.model, feeds, fused)[output]) for fused in (False, True)
        )

    def operators(self) -> Counter[str]:
        return Counter(node.op_type for node in self.model.graph.node)

    def kernels(self) -> Counter[str]:
        """What ONNX Runtime fuses the model into."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self.path.with_name("fused.onnx"))
        onnxruntime.InferenceSession(str(self.path), options, providers=["CPUExecutionProvider"])
        return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)

    def nodes(self, operator: str) -> list[onnx.NodeProto]:
        return [node for node in self.model.graph.node if node.op_type == operator]

    def maker(self, value: str) -> onnx.NodeProto | None:
        return next((node for node in self.model.graph.node if value in node.output), None)

    def constant(self, name: str) -> np.ndarray:
        return next(numpy_helper.to_array(t) for t in self.model.graph.initializer if t.name == name)

    def decoded(self, value: str) -> list[np.ndarray]:
        """The constant operands of the DequantizeLinear that makes a value."""
        node = self.maker(value)
        assert node is not None and node.op_type == "DequantizeLinear"
        return [self.constant(name) for name in node.input if self.maker(name) is None]

    def reasons(self, operator: str) -> list[str | None]:
        return [n["reason"] for n in self.report["activations"]["nodes"] if n["operator"] == operator]

    def step(self, name: str) -> dict | None:
        return next((step for step in self.report["activations"]["steps"] if step["name"] == name), None)


def quantize(graft: Command, model: onnx.ModelProto, data: Arrays | None, *options: object) -> Quantized:
    if data is not None:
        np.savez(graft.folder / "data.npz", **data)
        options = ("--data", "data.npz", *options)
    report = graft.json("quantize", graft.model(model), "-o", "q.onnx", "--threads", 1, *options)
    result = onnx.load(graft.folder / "q.onnx")
    onnx.checker.check_model(result, full_check=True)
    return Quantized(model, result, report, graft.folder / "q.onnx")


IMAGES = {"x": noise(48, 4, 8, 8)}
OTHER_IMAGES = {"x": noise(16, 4, 8, 8, seed=1)}
ROWS = {"x": noise(64, 32)}
UNBOUND = ("--min-sqnr", 0)
PLAIN = (
    "--calibrate",
    "minmax",
    "--no-equalization",
    "--no-smoothing",
    "--no-bias-correction",
    "--no-error-feedback",
    *UNBOUND,
)


def dense(attributes: str = "", **weights: np.ndarray) -> onnx.ModelProto:
    operands = ", ".join(weights)
    return network(
        f"g (float[n, 32] x) => (float[n, 16] y) {{ y = Gemm {attributes} (x, {operands}) }}", **weights
    )


def two_convolutions(
    between: str, first: np.ndarray, second: np.ndarray, **more: np.ndarray
) -> onnx.ModelProto:
    body = f"a = Conv(x, wa)\n {between}\n y = Conv(b, wb)"
    return network(
        f"g (float[n, 4, 8, 8] x) => (float[n, k, 8, 8] y) {{ {body} }}", wa=first, wb=second, **more
    )


def fragile_network() -> onnx.ModelProto:
    """The middle layer has to see small differences between large numbers."""
    w = noise(32, 32)
    return network(
        """g (float[n, 32] x) => (float[n, 16] y) {
          a = MatMul(x, wa)
          t = Tanh(a)
          large = Add(t, level)
          b = MatMul(large, wb)
          u = Sin(b)
          y = MatMul(u, wy)
        }""",
        wa=noise(32, 32, size=0.2),
        level=np.float32(100),
        wb=np.sign(w[:1]) * np.where(np.arange(32)[:, None] % 2, 0.1, -0.1).astype(np.float32),
        wy=noise(32, 16),
    )
