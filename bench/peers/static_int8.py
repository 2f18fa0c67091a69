"""`graft quantize` against NNCF and the calibrators of ONNX Runtime's `quantize_static`, on the same samples.

ONNX Runtime gets its best settings: its own pre-processing, a scale for each channel, and uint8 activations.
By default it quantizes every operator that it can, which ruins a transformer, so there it also gets a
second try with products and embeddings only. Both peers keep their weights to 7 bits, as they must for their
files not to saturate without VNNI.

For other sample counts: python -m bench.peers.static_int8 --help
"""

import argparse
import contextlib
import io
import json
import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from .contest import TEXT, Contest, Counts, announce
from .harness import (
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
KNOWN = (*CONVOLUTIONAL, "vit", *TEXT)
INTEGER_PRODUCTS = {"QLinearConv", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "MatMulInteger"}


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


def _judge(contest: Contest, path: Path) -> dict[str, float]:
    optimized = contest.folder / "optimized.onnx"
    options = session_options(threads=1)
    options.optimized_model_filepath = str(optimized)
    found = contest.answers(session_with(options, path))
    nodes = onnx.load(optimized).graph.node
    optimized.unlink()
    figures = {
        "sqnr": sqnr(contest.expected, found),
        "megabytes": path.stat().st_size / 1e6,
        "integer_products": sum(node.op_type in INTEGER_PRODUCTS for node in nodes),
    }
    if len(found) == len(labels := np.load(contest.folder / "labels.npy")):
        figures["agreement"] = np.mean(found.argmax(1) == contest.expected.argmax(1))
        figures["accuracy"] = np.mean(found.argmax(1) == labels)
    return {key: float(figure) for key, figure in figures.items()}


def _peers(contest: Contest) -> Iterator[tuple[str, Path, dict[str, float]]]:
    scopes = {"": None} | (
        {} if contest.name in CONVOLUTIONAL else {", products": ["Conv", "MatMul", "Gemm", "Gather"]}
    )
    methods = (CalibrationMethod.MinMax, CalibrationMethod.Percentile, CalibrationMethod.Entropy)
    peers = {
        f"ONNX Runtime, {method.name}{scope}": partial(_with_onnxruntime, method=method, operators=operators)
        for scope, operators in scopes.items()
        for method in methods
    }
    for label, quantize in (peers | {"NNCF": partial(_with_nncf)}).items():
        path = contest.folder / f"{label.replace(', ', '-').replace(' ', '')}.onnx"
        if not (figures := path.with_suffix(".json")).exists():
            try:
                quantize(contest, path)
            except (ValueError, OverflowError):  # Histograms cannot take an attention mask.
                path.unlink(missing_ok=True)
            figures.write_text(json.dumps(_judge(contest, path) if path.exists() else {}))
        yield label, path, json.loads(figures.read_text())


def _prepared(contest: Contest) -> Path:
    if not (prepared := contest.folder / "prepared.onnx").exists():
        model = onnx.load(model_path(contest.name))
        if model.opset_import[0].version < 13:  # Scales for channels need it.
            model = onnx.version_converter.convert_version(model, 13)
        onnx.save(model, prepared)
        quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    return prepared


def _with_nncf(contest: Contest, path: Path) -> None:
    # It starts its telemetry on import, before it looks for an opt-out, unless that package seems absent.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import nncf

    runs = contest.runs("calibration")
    with contextlib.redirect_stdout(io.StringIO()):
        quantized = nncf.quantize(
            onnx.load(_prepared(contest)),
            nncf.Dataset(runs),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(runs),
            model_type=None if contest.name in CONVOLUTIONAL else nncf.ModelType.TRANSFORMER,
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )
    onnx.save(quantized, path)


def _with_onnxruntime(
    contest: Contest, path: Path, method: CalibrationMethod, operators: list[str] | None
) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        quantize_static(
            _prepared(contest),
            path,
            Reader(contest.runs("calibration")),
            op_types_to_quantize=operators,
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            calibrate_method=method,
            extra_options={"CalibStridedMinMax": 1 if contest.name in TEXT else 4},
        )


def _ours(contest: Contest, *options: str) -> tuple[str, Path, dict[str, float]]:
    path = contest.folder / f"graft{''.join(options)}.onnx"
    graft(
        "quantize", model_path(contest.name), "-o", path, "--data", contest.folder / "calibration", *options
    )
    return " ".join(["Graft", *options]), path, _judge(contest, path)


def _milliseconds(contest: Contest, paths: Sequence[Path]) -> list[float]:
    """The median processor time of a run on one thread. The models take turns."""
    sessions = [open_session(path, optimized=True, threads=1) for path in paths]
    times: list[list[float]] = [[] for _ in paths]
    for run in contest.runs("evaluation")[: 60 if contest.name in TEXT else 12]:
        for session, own in zip(sessions, times, strict=True):
            start = time.thread_time()
            session.run(None, run)
            own.append(time.thread_time() - start)
    return [1e3 * statistics.median(own) for own in times]


def _rows(contest: Contest) -> Iterator[Sequence[object]]:
    entries = [*_peers(contest), _ours(contest, "--min-sqnr", "0"), _ours(contest)]
    yield from ([contest.name, label, "fails", *[""] * 5] for label, _, figures in entries if not figures)
    entries = [entry for entry in entries if entry[2]]
    times = _milliseconds(contest, [path for _, path, _ in entries])
    for (label, _, figures), milliseconds in zip(entries, times, strict=True):
        shares = (f"{figures[key]:.1%}" if key in figures else "" for key in ("agreement", "accuracy"))
        sizes = (f"{figures['megabytes']:.1f}", int(figures["integer_products"]), f"{milliseconds:.1f}")
        yield [contest.name, label, f"{figures['sqnr']:.1f}", *shares, *sizes]


def static_int8(names: Sequence[str], scratch: Path, counts: Counts | None = None) -> None:
    counts = counts or Counts()
    if not announce(counts):
        return
    logging.disable(logging.WARNING)
    header = ["Model", "Quantizer", "dB", "Agreement", "Accuracy", "MB", "Integer products", "ms"]
    contests = (Contest(name, counts, scratch) for name in names if name in KNOWN)
    print_table(header, (row for contest in contests for row in _rows(contest)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.static_int8")
    parser.add_argument("--model", action="append", choices=KNOWN, help="only this model; repeats")
    parser.add_argument("--cache", type=Path, help="keep the peer's models and the float answers here")
    Counts.declare(parser)
    arguments = parser.parse_args()
    counts = Counts.given(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        static_int8(arguments.model or KNOWN, arguments.cache or Path(scratch), counts)


if __name__ == "__main__":
    main()
