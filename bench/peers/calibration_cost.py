"""The time and the memory that entropy calibration of ResNet-50 takes, against ONNX Runtime's calibrator."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.models import images

from .harness import COMMAND, model_path, print_table
from .process_cost import Command, cost_of

SAMPLES = 64


def _cost(*commands: Command) -> list[str]:
    cost = cost_of(*commands)
    return [f"{cost.seconds:.1f}", f"{cost.processor_seconds:.1f}", f"{cost.peak_bytes / 1e6:.0f}"]


def _save_images(folder: Path, count: int) -> Path:
    """Past the last photograph they repeat, a little shifted."""
    folder.mkdir()
    files = images.image_files("calibration")
    for index in range(count):
        pixels = np.roll(images.load_images([files[index % len(files)]]), index // len(files), axis=-1)
        np.save(folder / f"{index:04}.npy", pixels)
    return folder


def _graft(samples: Path, scratch: Path) -> list[Command]:
    """It also rounds the weights and writes the model, which the peer is spared."""
    model, statistics = model_path("resnet50"), scratch / "resnet50.stats"
    choices = ["--stats", str(statistics), "--calibrate", "entropy", "--no-check"]
    return [
        [COMMAND, "calibrate", model, "-o", statistics, "--data", samples],
        [COMMAND, "quantize", model, "-o", scratch / "int8.onnx", *choices],
    ]


def _peer(samples: Path) -> None:
    from onnxruntime.quantization import CalibrationMethod, create_calibrator

    from .static_int8 import Reader

    calibrator = create_calibrator(
        model_path("resnet50"),
        augmented_model_path=str(samples.with_suffix(".onnx")),
        calibrate_method=CalibrationMethod.Entropy,
    )
    calibrator.collect_data(Reader([{"pixel_values": np.load(file)} for file in sorted(samples.iterdir())]))
    calibrator.compute_data()


def calibration_cost(_names: Sequence[str], scratch: Path) -> None:
    if not images.image_files("calibration"):
        print(f"Skipped: there are no images in {images.image_folder('calibration')}.")
        return
    few, many = (_save_images(scratch / str(count), count) for count in (SAMPLES, 10 * SAMPLES))
    entries: list[tuple[str, int, list[Command]]] = [
        ("Graft", SAMPLES, _graft(few, scratch)),
        ("Graft", 10 * SAMPLES, _graft(many, scratch)),
        ("ONNX Runtime", SAMPLES, [[sys.executable, "-m", __name__, few]]),
    ]
    print_table(
        ["Calibrator", "Images", "Seconds", "Processor seconds", "Peak MB"],
        ([name, count, *_cost(*commands)] for name, count, commands in entries),
    )


if __name__ == "__main__":
    _peer(Path(sys.argv[1]))
