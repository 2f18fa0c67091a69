"""What train.py and train_binary.py share: the options, the data and the training itself."""

import argparse
import gzip
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

SEED = 0
BATCH_SIZE = 128
PEAK_LEARNING_RATE = 6e-3

Network = TypeVar("Network", bound=nn.Module)


def parse_arguments(description: str, model_name: str, epochs: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name(model_name))
    parser.add_argument("--epochs", type=int, default=epochs)
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(
            f"{arguments.data} does not exist; install Debian's dataset-fashion-mnist or pass --data"
        )
    return arguments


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


def trained(build_network: Callable[[], Network], arguments: argparse.Namespace) -> Network:
    torch.manual_seed(SEED)
    # A second thread gains little on layers this small, and one keeps the result independent of core count.
    torch.set_num_threads(1)
    network: Network = build_network().to(memory_format=torch.channels_last)
    train(network, *load_split(arguments.data, "train"), arguments.epochs)
    return network


def report(path: Path, accuracy: float) -> None:
    print(f"{path}: {path.stat().st_size:,} bytes, test accuracy {accuracy:.2%}")
