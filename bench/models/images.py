"""Turns the photographs under $GRAFT_DATA/images into the input of an image classifier.

The files are already scaled and cropped to 224 x 224, and each name starts with its ImageNet class index.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .data import DATA

SIDE = 224

Split = Literal["calibration", "evaluation"]


class Normalization(NamedTuple):
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]


IMAGENET = Normalization(mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225))  # ResNet, MobileNet
SYMMETRIC = Normalization(mean=(0.5, 0.5, 0.5), deviation=(0.5, 0.5, 0.5))  # ViT


def image_folder(split: Split) -> Path:
    return DATA / "images" / split


def image_files(split: Split) -> list[Path]:
    """In order of name. Empty when the data is absent."""
    return sorted(image_folder(split).glob("*.jpg"))


def class_indices(files: Sequence[Path]) -> NDArray[np.int64]:
    return np.array([int(file.name.partition("_")[0]) for file in files], np.int64)


def read_pixels(file: Path) -> NDArray[np.uint8]:
    with Image.open(file) as image:
        if image.size != (SIDE, SIDE):
            raise ValueError(f"{file} is {image.width} x {image.height}, not {SIDE} x {SIDE}")
        return np.asarray(image.convert("RGB"), np.uint8)


def normalize(pixels: NDArray[np.uint8], normalization: Normalization) -> NDArray[np.float32]:
    """From bytes [count, height, width, 3] to floats [count, 3, height, width]."""
    mean, deviation = np.array(normalization, np.float32)
    scaled = (pixels.astype(np.float32) / 255 - mean) / deviation
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2), np.float32)


def load_images(files: Sequence[Path], normalization: Normalization = IMAGENET) -> NDArray[np.float32]:
    return normalize(np.stack([read_pixels(file) for file in files]), normalization)


def load_evaluation_set(
    normalization: Normalization = IMAGENET,
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The input array [count, 3, 224, 224], and the class of each image."""
    files = image_files("evaluation")
    if not files:
        raise FileNotFoundError(
            f"no images in {image_folder('evaluation')}; set GRAFT_DATA to the data folder"
        )
    return load_images(files, normalization), class_indices(files)
