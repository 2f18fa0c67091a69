"""Trains a binary Fashion-MNIST network and writes it to binary.onnx beside this file.

Its inner convolutions have weights and inputs of -1 and 1. The first and the last layer have float weights,
as is usual. It needs what train.py needs, and has the same input and output.
"""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from training import load_split, parse_arguments, report, trained

OPENVINO = "org.openvinotoolkit"


def binarized(x: torch.Tensor) -> torch.Tensor:
    """The sign, with the gradient of a clip to [-1, 1]."""
    clipped = nn.functional.hardtanh(x)
    return clipped + ((x > 0) * 2.0 - 1 - clipped).detach()


class Sign(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return binarized(x)


class BinaryConv(nn.Conv2d):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv2d(x, binarized(self.weight), None, self.stride, self.padding)


def build_network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5, stride=2, padding=2, bias=False), nn.BatchNorm2d(32), Sign()),  # to 14 x 14
        *(BinaryConv(32, 64, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(64), Sign()),  # to 7 x 7
        *(BinaryConv(64, 96, 3, padding=1, bias=False), nn.MaxPool2d(3, 2), nn.BatchNorm2d(96), Sign()),
        *(nn.Flatten(), nn.Linear(96 * 3 * 3, 10)),
    )


def export(network: nn.Sequential) -> onnx.ModelProto:
    """A sign becomes a FakeQuantize of two levels, and binary weights become int8 codes."""
    nodes: list[onnx.NodeProto] = []
    stored: list[TensorProto] = []

    def constant(name: str, values: torch.Tensor | float | None, dtype: type = np.float32) -> str:
        numbers = values.detach().numpy() if isinstance(values, torch.Tensor) else values
        stored.append(numpy_helper.from_array(np.array(numbers, dtype), name))
        return name

    zero, minus_one, one = constant("zero", 0), constant("minus_one", -1), constant("one", 1)
    x = "image"
    for index, layer in network.named_children():
        y = "logits" if layer is network[-1] else f"layer{index}"
        if isinstance(layer, nn.Conv2d):
            weights = f"{y}.weight"
            if isinstance(layer, BinaryConv):
                codes = constant(f"{y}.signs", binarized(layer.weight).round(), np.int8)
                nodes.append(helper.make_node("DequantizeLinear", [codes, one], [weights]))
            else:
                constant(weights, layer.weight)
            node = helper.make_node("Conv", [x, weights], [y], strides=layer.stride, pads=layer.padding * 2)
        elif isinstance(layer, nn.BatchNorm2d):
            parts = ("weight", "bias", "running_mean", "running_var")
            operands = [constant(f"{y}.{part}", getattr(layer, part)) for part in parts]
            node = helper.make_node("BatchNormalization", [x, *operands], [y], epsilon=layer.eps)
        elif isinstance(layer, Sign):
            node = helper.make_node(
                "FakeQuantize", [x, zero, zero, minus_one, one], [y], domain=OPENVINO, levels=2
            )
        elif isinstance(layer, nn.MaxPool2d):
            node = helper.make_node(
                "MaxPool", [x], [y], kernel_shape=[layer.kernel_size] * 2, strides=[layer.stride] * 2
            )
        elif isinstance(layer, nn.Linear):
            operands = [constant(f"{y}.weight", layer.weight), constant(f"{y}.bias", layer.bias)]
            node = helper.make_node("Gemm", [x, *operands], [y], transB=1)
        else:
            node = helper.make_node("Flatten", [x], [y])
        nodes.append(node)
        x = y

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 28, 28])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])
    return helper.make_model(
        helper.make_graph(nodes, "binary_fashion_mnist", [image], [logits], stored),
        opset_imports=[helper.make_opsetid("", 13), helper.make_opsetid(OPENVINO, 1)],
        ir_version=7,
    )


def main() -> None:
    arguments = parse_arguments("Trains a binary Fashion-MNIST network.", "binary.onnx", epochs=6)
    network = trained(build_network, arguments)

    model = export(network.eval())
    onnx.checker.check_model(model)
    onnx.save(model, arguments.out)
    images, labels = load_split(arguments.data, "t10k")
    with torch.no_grad():
        choices = torch.cat([network(part).argmax(1) for part in images.split(500)])
    accuracy = float((choices == labels).float().mean())
    report(arguments.out, accuracy)


if __name__ == "__main__":
    main()
