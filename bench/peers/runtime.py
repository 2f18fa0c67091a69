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

from .harness import (
    COMMAND,
    answer,
    answers,
    decibels,
    graft,
    model_path,
    print_table,
    seconds,
    session_options,
    session_with,
    worst_sqnr,
)
from .process_cost import cost_of
from .runtime_cases import Case, cases

ROUNDS = 3
COLD_ROUNDS = 5  # The cost of fresh pages varies far more than that of a warm run.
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


def onnxruntime_peer(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = session_options(threads)
    # Otherwise its idle threads would spin through Graft's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return session_with(options, model)


def _agreement(case: Case, peer: onnxruntime.InferenceSession, scratch: Path) -> float:
    """Rounding to codes magnifies the last bit, so quantized answers get the error of their quantization."""
    theirs = answer(peer, case.data)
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
            peers = {
                threads: onnxruntime_peer(case.model, threads) for threads in {s.threads for s in settings}
            }
            row = [str(case), decibels(_agreement(case, peers[1], scratch))]
            program = scratch / "timed.graft"
            graft("compile", case.model, "-o", program, "--strip", "--no-check")
            for setting in settings:
                ours, theirs = _race(case, program, peers[setting.threads], setting)
                ratios[setting].append(ours / theirs)
                row.append(f"{ours:.1f} / {theirs:.1f} ms = {ours / theirs:.2f}")
            yield row
        if ratios[settings[0]]:
            means = (f"{statistics.geometric_mean(r):.2f}" for r in ratios.values())
            yield ["geometric mean", "", *means]

    print_table(["Graft / ONNX Runtime", "Agreement", *(setting.title for setting in settings)], rows())


def roofline(names: Sequence[str], scratch: Path) -> None:
    """On one thread, the kernels that take a twentieth of a run or more, against the peaks."""

    def rows() -> Iterator[list[str]]:
        for case in cases(names, scratch):
            report = graft("bench", case.model, "--data", case.data, "--threads", "1", "--roofline")
            peaks, total = report["peaks"], sum(kernel["ms"] for kernel in report["kernels"])
            rates = [peaks[f"{kind}_multiply_adds_per_second"] for kind in ("float", "int8")]
            rates.append(peaks["reads"][-1]["bytes_per_second"])
            limits = "{:.0f} G float or {:.0f} G int8 multiply-adds, {:.0f} GB".format(*np.divide(rates, 1e9))
            yield [str(case), "all", f"{total:.1f}", f"{report['share_of_limit']:.0%}", f"{limits} a second"]
            for k in report["kernels"]:
                if k["ms"] >= total / 20:
                    yield ["", k["kernel"], f"{k['ms']:.1f}", f"{k['share_of_limit']:.0%}", k["limited_by"]]

    print_table(["Case", "Kernel", "ms", "Share of its limit", "Limit"], rows())


def start_of_graft(model: Path, data: Path, scratch: Path) -> tuple[float, float]:
    output = scratch / "answers.npz"
    cost = cost_of([COMMAND, "run", model, "--data", data, "-o", output, "--threads", "1", "--quiet"])
    return cost.seconds, cost.peak_bytes


def start_of_peer(model: Path, data: Path) -> tuple[float, float]:
    script = Path(__file__).with_name("cold_start.py")
    time, memory = map(float, subprocess.check_output([sys.executable, "-P", script, model, data]).split())
    return time, memory


def first_answer(names: Sequence[str], scratch: Path) -> None:
    """From opening the file, which is in the page cache, on one thread. Memory counts mapped pages too."""

    def row(case: Case) -> list[str]:
        program = scratch / "timed.graft"
        graft("compile", case.model, "-o", program, "--strip", "--no-check")
        rounds = [
            [
                start_of_graft(case.model, case.data, scratch),
                start_of_graft(program, case.data, scratch),
                start_of_peer(case.model, case.data),
            ]
            for _ in range(COLD_ROUNDS)
        ]
        return [str(case), *(f"{t * 1000:.0f} ms, {m / 1e6:.0f} MB" for t, m in np.median(rounds, axis=0))]

    header = ["Time, peak memory", "Graft from ONNX", "Graft from a program", "ONNX Runtime"]
    print_table(header, map(row, cases(names, scratch)))
