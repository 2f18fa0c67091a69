"""Trains the demo's Fashion-MNIST network and writes it to model.onnx beside this file.

Needs the packages of bench/requirements.txt and Debian's dataset-fashion-mnist. The run is seeded, but
the exact weights depend on the processor.

The model takes `image`, float32 [batch, 1, 28, 28] with each pixel divided by 255, and gives `logits`,
float32 [batch, 10].
"""

import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn
from training import load_split, parse_arguments, report, trained


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def depthwise_separable(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [*conv_norm(inputs, inputs, 3, stride, groups=inputs), nn.ReLU(), *conv_norm(inputs, outputs, 1)]


class Residual(nn.Module):
    def __init__(self, branch: list[nn.Module]) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu(features + self.branch(features))


def build_network() -> nn.Module:
    """Keeps most weights where the feature map is small, so that one image takes few multiply-adds."""
    layers = {
        "stem": [*conv_norm(1, 16, 5, stride=2), nn.ReLU()],  # to 14 x 14
        "reduce1": [*conv_norm(16, 48, 3, stride=2), nn.ReLU()],  # to 7 x 7
        "block1": [Residual(depthwise_separable(48, 48))],
        "reduce2": [*depthwise_separable(48, 64, stride=2), nn.ReLU()],  # to 4 x 4
        "block2": [Residual(depthwise_separable(64, 64))],
        "hidden": [nn.Flatten(), nn.Dropout(0.15), nn.Linear(64 * 4 * 4, 80), nn.BatchNorm1d(80), nn.ReLU()],
        "classifier": [nn.Linear(80, 10)],
    }
    network = nn.Sequential()
    for name, modules in layers.items():
        network.add_module(name, modules[0] if len(modules) == 1 else nn.Sequential(*modules))
    return network


def export(network: nn.Module, path: Path) -> None:
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 1, 28, 28),),
        path,
        dynamo=False,
        opset_version=13,
        do_constant_folding=False,  # leaves the batch norms for Graft to fold
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
    )
    onnx.checker.check_model(path, full_check=True)


def accuracy_of(path: Path, images: torch.Tensor, labels: torch.Tensor) -> float:
    session = onnxruntime.InferenceSession(path)
    logits = np.concatenate([session.run(None, {"image": part.numpy()})[0] for part in images.split(500)])
    return float(np.mean(logits.argmax(axis=1) == labels.numpy()))


def main() -> None:
    arguments = parse_arguments("Trains the demo's Fashion-MNIST network.", "model.onnx", epochs=12)
    network = trained(build_network, arguments)

    unfinished = arguments.out.with_suffix(".partial")
    export(network.to(memory_format=torch.contiguous_format), unfinished)
    accuracy = accuracy_of(unfinished, *load_split(arguments.data, "t10k"))
    unfinished.replace(arguments.out)
    report(arguments.out, accuracy)


if __name__ == "__main__":
    main()
