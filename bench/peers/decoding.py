"""Decoders against llama.cpp and ONNX Runtime, in turns, with the logits of the last token.

Under GRAFT_ISA=avx2, ./run holds llama.cpp to AVX2 as well. ONNX Runtime cannot be held.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import llama
from .divergence import source_of
from .harness import COMMAND, Arrays, graft, model_path, print_table, sample_paths, seconds
from .process_cost import cost_of
from .runtime import onnxruntime_peer

ROUNDS = 3
THREADS = (1, 2)
FOUR_BITS = ("--bits", "4", "--block", "32")


class Work(NamedTuple):
    title: str
    past: int
    tokens: int
    runs: int


PROMPT, EARLY, LATE = (
    Work("a prompt of 128", 0, 128, 5),
    Work("a token after 32", 32, 1, 40),
    Work("a token after 512", 512, 1, 40),
)
Step = Callable[[], object]


def _llama_steps(path: Path, work: Work) -> Iterator[Step]:
    for threads in THREADS:
        with closing(llama.Session(path, threads)) as session:
            tokens = np.arange(work.past + work.tokens) * 7 % 16
            session.feed(tokens, 0, 1)
            yield partial(session.feed, tokens[work.past :], work.past, 1)


def _inputs(name: str, work: Work) -> Arrays:
    positions = np.arange(work.past, work.past + work.tokens)
    known = {
        "input_ids": positions[None] * 7 % 16,
        "attention_mask": np.ones((1, work.past + work.tokens), np.int64),
        "position_ids": positions[None],
        "cache_position": positions,
    }
    return {
        key: known[key]
        if key in known
        else array
        if ".encoder." in key
        else np.take(array, [0] * work.past, axis=2)
        for key, array in np.load(sample_paths(name)[0]).items()
    }


def _onnxruntime_steps(name: str, path: Path, work: Work) -> Iterator[Step]:
    return (partial(onnxruntime_peer(path, threads).run, None, _inputs(name, work)) for threads in THREADS)


def _row(title: str, program: Path, work: Work, steps: Iterator[Step]) -> list[str]:
    command: list[str | Path] = [
        "bench",
        program,
        f"--past={work.past}",
        f"--tokens={work.tokens}",
        f"--runs={work.runs}",
    ]
    cells = []
    for threads, step in zip(THREADS, steps, strict=True):
        turns = [
            (
                graft(*command, f"--threads={threads}")["median_ms"],
                1000 * statistics.median(seconds(step) for _ in range(work.runs)),
            )
            for _ in range(ROUNDS)
        ]
        ours, theirs = np.median(turns, axis=0)
        cells.append(f"{ours:.3g} / {theirs:.3g} ms = {ours / theirs:.2f}")
    peak = cost_of([COMMAND, *command, "--threads=1"]).peak_bytes
    return [title, work.title, *cells, f"{peak / 1e6:.0f} / {program.stat().st_size / 1e6:.0f} MB"]


def _rows(names: Sequence[str], scratch: Path) -> Iterator[list[str]]:
    def made(name: str, *options: str) -> tuple[Path, Path]:
        """The fitting of the codes changes no time, so it is left out."""
        model, program = scratch / "timed.onnx" if options else model_path(name), scratch / "timed.graft"
        if options:
            graft("quantize", model_path(name), "-o", model, "--no-check", "--no-error-feedback", *options)
        graft("compile", model, "-o", program, "--strip", "--no-check")
        return model, program

    if "smollm2" in names:
        llama.write_float(source_of("smollm2"), floats := scratch / "float.gguf")
        llama.quantize(floats, peer := scratch / "peer.gguf", "Q4_0")
        _, program = made("smollm2", *FOUR_BITS)
        for work in PROMPT, EARLY, LATE:
            yield _row("smollm2, 4 bits / llama.cpp Q4_0", program, work, _llama_steps(peer, work))
    for name, form, options, works in [
        ("gpt2-cache", "4 bits", FOUR_BITS, [EARLY, LATE]),
        ("whisper-cache", "float", (), [EARLY]),
        ("whisper-cache", "int8", ("--mode", "dynamic"), [EARLY]),
    ]:
        if name in names:
            model, program = made(name, *options)
            for work in works:
                yield _row(
                    f"{name}, {form} / ONNX Runtime", program, work, _onnxruntime_steps(name, model, work)
                )


def decoding(names: Sequence[str], scratch: Path) -> None:
    print_table(
        ["Graft / peer", "Work", "1 thread", "2 threads", "Peak memory / file"], _rows(names, scratch)
    )
