"""The images and sentences on which a model is calibrated and evaluated, and its float answers."""

import argparse
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from bench.models import images, sst2

from .harness import MODELS, Arrays, model_path, open_session

TEXT = ("minilm", "distilbert")


@dataclass(frozen=True)
class Counts:
    calibration_images: int = 64
    evaluation_images: int = 500
    calibration_sentences: int = 256
    evaluation_sentences: int = 872

    @classmethod
    def declare(cls, parser: argparse.ArgumentParser) -> None:
        for kind, count in vars(cls()).items():
            parser.add_argument(f"--{kind.replace('_', '-')}", type=int, default=count, metavar="N")

    @classmethod
    def given(cls, arguments: argparse.Namespace) -> Self:
        return cls(**{kind: getattr(arguments, kind) for kind in vars(cls())})


def announce(counts: Counts) -> bool:
    """Prints the counts, or that the data is missing. Returns whether it is there."""
    if not images.image_files("evaluation") or not sst2.sst2_file("validation").exists():
        print("Skipped: the images or the sentences are missing; set GRAFT_DATA.")
        return False
    print(", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in vars(counts).items()) + ".\n")
    return True


class Contest:
    """One model and its samples. Whatever does not depend on Graft is kept in `folder`, and used again."""

    def __init__(self, name: str, counts: Counts, scratch: Path) -> None:
        self.name = name
        self.sizes = (
            (counts.calibration_sentences, counts.evaluation_sentences)
            if name in TEXT
            else (counts.calibration_images, counts.evaluation_images)
        )
        self.folder = scratch / f"{name}-{self.sizes[0]}-{self.sizes[1]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "labels.npy").exists():
            self._save("calibration", self.sizes[0])
            np.save(self.folder / "labels.npy", self._save("evaluation", self.sizes[1]))

    def _save(self, split: images.Split, count: int) -> NDArray[np.int64]:
        if self.name in TEXT:
            source = json.loads((MODELS / self.name / "origin.json").read_text())["weights"]
            runs, labels = sst2.load_sst2("calibration" if split == "calibration" else "validation", source)
        else:
            files = images.image_files(split)
            files = files[:: max(1, len(files) // count)][:count]
            pixels = images.load_images(files, images.SYMMETRIC if self.name == "vit" else images.IMAGENET)
            runs, labels = [{"pixel_values": image[None]} for image in pixels], images.class_indices(files)
        inputs = [
            port.name for port in onnx.load(model_path(self.name), load_external_data=False).graph.input
        ]
        (self.folder / split).mkdir(exist_ok=True)
        for index, run in enumerate(runs[:count]):
            arrays: dict[str, Any] = {name: run[name] for name in inputs}
            np.savez(self.folder / split / f"{index:04}.npz", **arrays)
        return labels[:count]

    def runs(self, split: images.Split) -> list[Arrays]:
        return [dict(np.load(file)) for file in sorted((self.folder / split).glob("*.npz"))]

    def answers(self, session: onnxruntime.InferenceSession) -> NDArray[np.float32]:
        """The first output, as a row for each image, sentence or token."""
        outputs = [session.run(None, run)[0] for run in self.runs("evaluation")]
        return np.concatenate([output.reshape(-1, output.shape[-1]) for output in outputs])

    @cached_property
    def expected(self) -> NDArray[np.float64]:
        if not (path := self.folder / "float.npy").exists():
            np.save(path, self.answers(open_session(model_path(self.name), optimized=True, threads=1)))
        return np.array(np.load(path), np.float64)
