"""`graft quantize` against the calibrators of ONNX Runtime's `quantize_static`, on the same samples.

ONNX Runtime gets its best settings: its own pre-processing, a scale for each channel, and uint8 activations.
By default it quantizes every operator that it can, which ruins a transformer, so there it also gets a
second try with products and embeddings only.

For other sample counts: python -m bench.peers.static_int8 --help
"""

import argparse
import contextlib
import io
import json
import logging
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from bench.models import images, sst2

from .harness import (
    MODELS,
    Arrays,
    graft,
    model_path,
    open_session,
    print_table,
    session_options,
    session_with,
    sqnr,
)

CONVOLUTIONAL = ("resnet18", "resnet50", "mobilenetv2")
TEXT = ("minilm", "distilbert")
KNOWN = (*CONVOLUTIONAL, "vit", *TEXT)
INTEGER_PRODUCTS = {"QLinearConv", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "MatMulInteger"}


@dataclass(frozen=True)
class Counts:
    calibration_images: int = 64
    evaluation_images: int = 500
    calibration_sentences: int = 256
    evaluation_sentences: int = 872


class Reader(CalibrationDataReader):
    """ONNX Runtime keeps every activation of the samples that it is handed at once, so it gets a few."""

    def __init__(self, runs: Sequence[Arrays]) -> None:
        self.runs = runs
        self.set_range(0, len(runs))

    def __len__(self) -> int:
        return len(self.runs)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.rest = iter(self.runs[start_index:end_index])

    def get_next(self) -> Arrays | None:
        return next(self.rest, None)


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

    def judge(self, path: Path) -> dict[str, float]:
        optimized = self.folder / "optimized.onnx"
        options = session_options(threads=1)
        options.optimized_model_filepath = str(optimized)
        found = self.answers(session_with(options, path))
        nodes = onnx.load(optimized).graph.node
        optimized.unlink()
        figures = {
            "sqnr": sqnr(self.expected, found),
            "megabytes": path.stat().st_size / 1e6,
            "integer_products": sum(node.op_type in INTEGER_PRODUCTS for node in nodes),
        }
        if len(found) == len(labels := np.load(self.folder / "labels.npy")):
            figures["agreement"] = np.mean(found.argmax(1) == self.expected.argmax(1))
            figures["accuracy"] = np.mean(found.argmax(1) == labels)
        return {key: float(figure) for key, figure in figures.items()}

    def peers(self) -> Iterator[tuple[str, Path, dict[str, float]]]:
        scopes = {"": None} | (
            {} if self.name in CONVOLUTIONAL else {", products": ["Conv", "MatMul", "Gemm", "Gather"]}
        )
        for scope, operators in scopes.items():
            for method in (CalibrationMethod.MinMax, CalibrationMethod.Percentile, CalibrationMethod.Entropy):
                path = self.folder / f"{method.name}{scope.replace(', ', '-')}.onnx"
                if not (figures := path.with_suffix(".json")).exists():
                    try:
                        self._quantize_with_peer(path, method, operators)
                    except (ValueError, OverflowError):  # Its histograms cannot take an attention mask.
                        path.unlink(missing_ok=True)
                    figures.write_text(json.dumps(self.judge(path) if path.exists() else {}))
                yield f"ONNX Runtime, {method.name}{scope}", path, json.loads(figures.read_text())

    def _quantize_with_peer(self, path: Path, method: CalibrationMethod, operators: list[str] | None) -> None:
        if not (prepared := self.folder / "prepared.onnx").exists():
            model = onnx.load(model_path(self.name))
            if model.opset_import[0].version < 13:  # Scales for channels need it.
                model = onnx.version_converter.convert_version(model, 13)
            onnx.save(model, prepared)
            quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        with contextlib.redirect_stdout(io.StringIO()):
            quantize_static(
                prepared,
                path,
                Reader(self.runs("calibration")),
                op_types_to_quantize=operators,
                per_channel=True,
                activation_type=QuantType.QUInt8,
                calibrate_method=method,
                extra_options={"CalibStridedMinMax": 1 if self.name in TEXT else 4},
            )

    def ours(self, *options: str) -> tuple[str, Path, dict[str, float]]:
        path = self.folder / f"graft{''.join(options)}.onnx"
        graft("quantize", model_path(self.name), "-o", path, "--data", self.folder / "calibration", *options)
        return " ".join(["Graft", *options]), path, self.judge(path)

    def milliseconds(self, paths: Sequence[Path]) -> list[float]:
        """The median processor time of a run on one thread. The models take turns."""
        sessions = [open_session(path, optimized=True, threads=1) for path in paths]
        times: list[list[float]] = [[] for _ in paths]
        for run in self.runs("evaluation")[: 60 if self.name in TEXT else 12]:
            for session, own in zip(sessions, times, strict=True):
                start = time.thread_time()
                session.run(None, run)
                own.append(time.thread_time() - start)
        return [1e3 * statistics.median(own) for own in times]


def _rows(contest: Contest) -> Iterator[Sequence[object]]:
    entries = [*contest.peers(), contest.ours("--min-sqnr", "0"), contest.ours()]
    yield from ([contest.name, label, "fails", *[""] * 5] for label, _, figures in entries if not figures)
    entries = [entry for entry in entries if entry[2]]
    times = contest.milliseconds([path for _, path, _ in entries])
    for (label, _, figures), milliseconds in zip(entries, times, strict=True):
        shares = (f"{figures[key]:.1%}" if key in figures else "" for key in ("agreement", "accuracy"))
        sizes = (f"{figures['megabytes']:.1f}", int(figures["integer_products"]), f"{milliseconds:.1f}")
        yield [contest.name, label, f"{figures['sqnr']:.1f}", *shares, *sizes]


def static_int8(names: Sequence[str], scratch: Path, counts: Counts | None = None) -> None:
    if not images.image_files("evaluation") or not sst2.sst2_file("validation").exists():
        print("Skipped: the images or the sentences are missing; set GRAFT_DATA.")
        return
    logging.disable(logging.WARNING)
    counts = counts or Counts()
    print(", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in vars(counts).items()) + ".\n")
    header = ["Model", "Quantizer", "dB", "Agreement", "Accuracy", "MB", "Integer products", "ms"]
    contests = (Contest(name, counts, scratch) for name in names if name in KNOWN)
    print_table(header, (row for contest in contests for row in _rows(contest)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.static_int8")
    parser.add_argument("--model", action="append", choices=KNOWN, help="only this model; repeats")
    parser.add_argument("--cache", type=Path, help="keep the peer's models and the float answers here")
    for kind, count in vars(Counts()).items():
        parser.add_argument(f"--{kind.replace('_', '-')}", type=int, default=count, metavar="N")
    arguments = parser.parse_args()
    counts = Counts(**{kind: getattr(arguments, kind) for kind in vars(Counts())})
    with tempfile.TemporaryDirectory() as scratch:
        static_int8(arguments.model or KNOWN, arguments.cache or Path(scratch), counts)


if __name__ == "__main__":
    main()
