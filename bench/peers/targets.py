"""Float models against the faster of ONNX Runtime and OpenVINO, in turns, on the same files and inputs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openvino

from .harness import (
    Arrays,
    answer,
    answers,
    decibels,
    graft,
    model_path,
    print_table,
    sample_paths,
    seconds,
    worst_sqnr,
)
from .runtime import onnxruntime_peer, start_of_graft, start_of_peer

ROUNDS = 3
SECONDS_PER_TURN = 0.2
LEAST_RUNS = 2
THREADS = (1, 2)
LEAST_SQNR = 80


class Group(NamedTuple):
    title: str
    tuned_on: str
    held_out: str
    """Models that were first run after the kernels had been tuned."""


GROUPS = [
    Group("speech", "piper piper-high kokoro", "hifigan"),
    Group("recurrent", "tagger noise-suppressor voice-detector crnn", "keyword-spotter dtln character-rnn"),
    Group(
        "small convolutional",
        "lraspp unet yolo ssdlite shufflenet espcn audio-tagger deeplab",
        "fcos squeezenet efficientnet style-transfer conv-tasnet",
    ),
    Group("transformers", "whisper-decoder", "wav2vec2 detr"),
]


def folder_of(name: str) -> str | None:
    return next((each for each in (name, f"timing/{name}") if model_path(each).exists()), None)


def _openvino_peer(model: Path, inputs: Arrays, threads: int) -> Callable[[], object] | None:
    """None if it cannot run the model. Left to itself, it would use bfloat16 where it can."""
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    try:
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        request.infer(inputs)
    except RuntimeError:
        return None
    return partial(request.infer, share_outputs=True)  # On the inputs that it holds, and copying nothing.


def race(model: Path, program: Path, data: Path, threads: int) -> list[float]:
    """The fastest run of Graft, ONNX Runtime and OpenVINO, in milliseconds."""
    inputs = dict(np.load(data))
    session = onnxruntime_peer(model, threads)
    peers = [lambda: session.run(None, inputs), _openvino_peer(model, inputs, threads)]
    once = min(seconds(lambda: session.run(None, inputs)) for _ in range(2))
    runs = max(LEAST_RUNS, math.ceil(SECONDS_PER_TURN / once))

    def turn() -> list[float]:
        ours = graft("bench", program, "--data", data, "--threads", str(threads), "--runs", str(runs))
        theirs = (1000 * min(seconds(peer) for _ in range(runs)) if peer else math.inf for peer in peers)
        return [ours["min_ms"], *theirs]

    return list(np.min([turn() for _ in range(ROUNDS)], axis=0))


def _agreement(model: Path, program: Path, data: Path, scratch: Path) -> str:
    """Some models amplify any rounding, so a low figure comes with ONNX Runtime's own, unoptimized."""
    theirs = answer(onnxruntime_peer(model, 1), data)
    graft("run", program, "--data", data, "-o", scratch / "answers.npz")
    ours = {name: a.reshape(theirs[name].shape) for name, a in np.load(scratch / "answers.npz").items()}
    found = worst_sqnr([theirs], [ours])
    if found >= LEAST_SQNR:
        return decibels(found)
    return f"{decibels(found)}; with itself {decibels(worst_sqnr([theirs], answers(model, [data])))}"


def _share_on_reference(program: Path, data: Path) -> float:
    kernels = graft("bench", program, "--data", data, "--threads", "1", "--runs", "3")["kernels"]
    return float(sum(k["ms"] for k in kernels if k["device"] == "reference") / sum(k["ms"] for k in kernels))


def targets(names: Sequence[str], scratch: Path) -> None:
    """Times are Graft's, ONNX Runtime's and OpenVINO's. Without names, it takes every model that is there."""
    ratios: dict[str, list[list[float]]] = defaultdict(list)

    def row(name: str, folder: str, group: str) -> list[str]:
        model, data, program = model_path(folder), sample_paths(folder)[0], scratch / "timed.graft"
        graft("compile", model, "-o", program, "--strip", "--no-check")
        times = [race(model, program, data, threads) for threads in THREADS]
        ratios[group].append([ours / min(theirs) for ours, *theirs in times])
        memory = (start_of_graft(program, data, scratch)[1], start_of_peer(model, data)[1])
        return [
            name,
            group,
            _agreement(model, program, data, scratch),
            *(
                " / ".join(f"{ms:.3g}" for ms in each) + f" ms = {ratio:.2f}"
                for each, ratio in zip(times, ratios[group][-1], strict=True)
            ),
            f"{_share_on_reference(program, data):.1%}",
            " / ".join(f"{size / 1e6:.0f}" for size in memory) + " MB",
        ]

    def rows() -> Iterator[list[str]]:
        for group in GROUPS:
            for title, members in (group.title, group.tuned_on), (f"{group.title}, held out", group.held_out):
                for name in members.split():
                    if (not names or name in names) and (folder := folder_of(name)):
                        yield row(name, folder, title)

    threads = [f"{count} thread{'s' if count > 1 else ''}" for count in THREADS]
    print_table(["Model", "Group", "Agreement", *threads, "On reference", "Peak memory"], rows())
    print()
    print_table(
        ["Geometric mean, and worst", *threads],
        (
            [group, *(f"{statistics.geometric_mean(r):.2f}, {max(r):.2f}" for r in zip(*found, strict=True))]
            for group, found in ratios.items()
        ),
    )
