"""Graft's runtime against ONNX Runtime with all its optimizations, in turns, on the same files and inputs."""

import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import onnxruntime

from .harness import COMMAND, Arrays, answers, decibels, graft, model_path, print_table, seconds, worst_sqnr
from .runtime_cases import Case, cases

ROUNDS = 3
SECONDS_PER_TURN = 0.25
LEAST_RUNS = 3


class Setting(NamedTuple):
    title: str
    threads: int
    isa: str = ""
    """Only Graft can be held to one. ONNX Runtime always uses the processor's best."""


def _settings() -> list[Setting]:
    settings = [Setting("1 thread", 1), Setting("2 threads", 2)]
    if "avx512" in Path("/proc/cpuinfo").read_text():
        settings.append(Setting("1 thread, Graft on AVX2", 1, "avx2"))
    return settings


def _peer(case: Case, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Otherwise its idle threads would spin through Graft's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(case.model), options, providers=["CPUExecutionProvider"])


def _agreement(case: Case, peer: onnxruntime.InferenceSession, scratch: Path) -> float:
    """Rounding to codes magnifies the last bit, so quantized answers get the error of their quantization."""
    names = [output.name for output in peer.get_outputs()]
    theirs: Arrays = dict(zip(names, peer.run(names, dict(np.load(case.data))), strict=True))
    graft("run", case.model, "--data", case.data, "-o", scratch / "answers.npz")
    ours = {name: a.reshape(theirs[name].shape) for name, a in np.load(scratch / "answers.npz").items()}
    found = worst_sqnr([theirs], [ours])
    least = (
        80 if case.form == "float" else worst_sqnr(answers(model_path(case.name), [case.data]), [theirs]) - 3
    )
    if found < least:
        raise RuntimeError(f"{case}: the answers agree to {found:.0f} dB, which is under {least:.0f}")
    return found


def _race(
    case: Case, program: Path, peer: onnxruntime.InferenceSession, setting: Setting
) -> tuple[float, float]:
    """Graft's and ONNX Runtime's milliseconds: the median of each one's medians in its turns."""
    inputs = dict(np.load(case.data))

    def peer_ms() -> float:
        return 1000 * seconds(lambda: peer.run(None, inputs))

    runs = max(LEAST_RUNS, math.ceil(1000 * SECONDS_PER_TURN / min(peer_ms(), peer_ms())))
    options = ["--threads", str(setting.threads), "--runs", str(runs)]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        with mock.patch.dict(os.environ, {"GRAFT_ISA": setting.isa}):
            ours.append(graft("bench", program, "--data", case.data, *options)["median_ms"])
        peer_ms()
        theirs.append(statistics.median(peer_ms() for _ in range(runs)))
    return statistics.median(ours), statistics.median(theirs)


def runtime(names: Sequence[str], scratch: Path) -> None:
    """Each cell is Graft's time over ONNX Runtime's."""
    settings = _settings()
    ratios: dict[Setting, list[float]] = {setting: [] for setting in settings}

    def rows() -> Iterator[list[str]]:
        for case in cases(names, scratch):
            peers = {threads: _peer(case, threads) for threads in {s.threads for s in settings}}
            row = [str(case), decibels(_agreement(case, peers[1], scratch))]
            program = scratch / "timed.graft"
            graft("compile", case.model, "-o", program, "--strip", "--no-check")
            for setting in settings:
                ours, theirs = _race(case, program, peers[setting.threads], setting)
                if case.form != "4-bit":  # ONNX Runtime is so slow on that file that it would sway the mean.
                    ratios[setting].append(ours / theirs)
                row.append(f"{ours:.1f} / {theirs:.1f} ms = {ours / theirs:.2f}")
            yield row
        if ratios[settings[0]]:
            means = (f"{statistics.geometric_mean(r):.2f}" for r in ratios.values())
            yield ["geometric mean of float and int8", "", *means]

    print_table(["Graft / ONNX Runtime", "Agreement", *(setting.title for setting in settings)], rows())


def _cold_start(*arguments: str | Path) -> tuple[float, float]:
    script = Path(__file__).with_name("cold_start.py")
    done = subprocess.run([sys.executable, "-P", script, *arguments], capture_output=True, check=True)
    time, memory = map(float, done.stdout.split())
    return time, memory


def first_answer(names: Sequence[str], scratch: Path) -> None:
    """From opening the file, which is in the page cache, on one thread. Memory counts mapped pages too."""

    def row(case: Case) -> list[str]:
        program = scratch / "timed.graft"
        graft("compile", case.model, "-o", program, "--strip", "--no-check")
        options: list[str | Path] = [
            "--data",
            case.data,
            "-o",
            scratch / "answers.npz",
            "--threads",
            "1",
            "--quiet",
        ]
        starts: list[list[str | Path]] = [
            [COMMAND, "run", case.model, *options],
            [COMMAND, "run", program, *options],
            ["onnxruntime", case.model, case.data],
        ]
        rounds = [[_cold_start(*start) for start in starts] for _ in range(ROUNDS)]
        return [str(case), *(f"{t * 1000:.0f} ms, {m / 1e6:.0f} MB" for t, m in np.median(rounds, axis=0))]

    header = ["Time, peak memory", "Graft from ONNX", "Graft from a program", "ONNX Runtime"]
    print_table(header, map(row, cases(names, scratch)))
