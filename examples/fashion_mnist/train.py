"""Trains the demo's Fashion-MNIST network and writes it to model.onnx beside this file.

Needs the packages of bench/requirements.txt and Debian's dataset-fashion-mnist. The run is seeded, but
the exact weights depend on the processor.

The model takes `image`, float32 [batch, 1, 28, 28] with each pixel divided by 255, and gives `logits`,
float32 [batch, 10].
"""

import argparse
import gzip
import math
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import nn

SEED = 0
BATCH_SIZE = 128
PEAK_LEARNING_RATE = 6e-3


def read_idx(path: Path) -> NDArray[np.uint8]:
    """Reads a gzipped IDX file of bytes, whose fourth byte is the rank and whose sizes are big-endian."""
    content = gzip.decompress(path.read_bytes())
    rank = content[3]
    shape = np.frombuffer(content, ">u4", count=rank, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape.tolist())


def load_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder / f"{split}-images-idx3-ubyte.gz")[:, None].astype(np.float32) / 255
    labels = read_idx(folder / f"{split}-labels-idx1-ubyte.gz").astype(np.int64)
    return torch.from_numpy(images), torch.from_numpy(labels)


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


def mirror_at_random(images: torch.Tensor) -> torch.Tensor:
    return torch.where(torch.rand(len(images), 1, 1, 1) < 0.5, images.flip(3), images)


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    steps = math.ceil(len(images) / BATCH_SIZE)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_LEARNING_RATE, total_steps=epochs * steps)
    network.train()
    for epoch in range(1, epochs + 1):
        start = time.monotonic()
        total_loss = 0.0
        for batch in torch.randperm(len(images)).split(BATCH_SIZE):
            logits = network(mirror_at_random(images[batch]))
            loss = nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.05)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch}: loss {total_loss / steps:.4f}, {time.monotonic() - start:.0f} s", flush=True)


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
    parser = argparse.ArgumentParser(description="Trains the demo's Fashion-MNIST network.")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("model.onnx"))
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(
            f"{arguments.data} does not exist; install Debian's dataset-fashion-mnist or pass --data"
        )

    torch.manual_seed(SEED)
    # A second thread gains little on layers this small, and one keeps the result independent of core count.
    torch.set_num_threads(1)
    network = build_network().to(memory_format=torch.channels_last)
    train(network, *load_split(arguments.data, "train"), arguments.epochs)

    unfinished = arguments.out.with_suffix(".partial")
    export(network.to(memory_format=torch.contiguous_format), unfinished)
    accuracy = accuracy_of(unfinished, *load_split(arguments.data, "t10k"))
    unfinished.replace(arguments.out)
    print(f"{arguments.out}: {arguments.out.stat().st_size:,} bytes, test accuracy {accuracy:.2%}")


if __name__ == "__main__":
    main()
