"""GPT-2 with 4-bit weights in blocks of 32, against ONNX Runtime's MatMulNBits quantizer and kernel.

For less text: python -m bench.peers.four_bits --help
"""

import argparse
import logging
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bench.models.data import DATA

from .harness import Arrays, graft, model_path, open_session, print_table, sample_paths, seconds

BLOCKS = ("--mode", "weights", "--bits", "4", "--block", "32", "--no-check")
WINDOW = 512


def _text_file(split: str) -> Path:
    return DATA / "text" / f"wikitext2-{split}.txt"


def _windows(split: str, count: int | None) -> NDArray[np.int64]:
    """Spread evenly over the text, as [window, 1, token]."""
    from transformers import AutoTokenizer  # Slow to import.

    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokens = np.array(tokenizer(_text_file(split).read_text(), verbose=False)["input_ids"], np.int64)
    windows = tokens[: len(tokens) // WINDOW * WINDOW].reshape(-1, 1, WINDOW)
    return windows[:: max(1, len(windows) // count)][:count] if count else windows


def _perplexity(path: Path, windows: NDArray[np.int64]) -> float:
    session = open_session(path)
    losses = []
    for ids in windows:
        logits = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})[0][0, :-1]
        logits -= logits.max(1, keepdims=True)
        losses.append(np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(WINDOW - 1), ids[0, 1:]]))
    return math.exp(np.mean(losses, dtype=np.float64))


def _peer(name: str, target: Path, level: int | None = None) -> Path:
    """The peer passes over Gemm, so each is first spelled as MatMul and Add."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.load(model_path(name))
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Gemm":
            nodes.append(node)
            continue
        product = f"{node.output[0]}_product"
        nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], node.name))
        nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    quantizer = MatMulNBitsQuantizer(model, block_size=32, accuracy_level=level)
    quantizer.process()
    onnx.save(quantizer.model.model, target)
    return target


def _ours(target: Path, *options: str | Path) -> Path:
    """Like the peer, it leaves the embeddings alone."""
    graph = onnx.load(model_path("gpt2"), load_external_data=False).graph
    matrices = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 2}
    tables = matrices & {node.input[0] for node in graph.node if node.op_type == "Gather"}
    graft(
        "quantize", model_path("gpt2"), "-o", target, *BLOCKS, *options, *(f"--exclude={t}" for t in tables)
    )
    return target


def _perplexity_rows(scratch: Path, calibration: int, evaluation: int | None) -> Iterator[list[object]]:
    seen, windows = _windows("calibration", calibration), _windows("evaluation", evaluation)
    np.savez(samples := scratch / "text.npz", input_ids=seen, attention_mask=np.ones_like(seen))
    exact = _perplexity(model_path("gpt2"), windows)
    yield [f"float, {len(windows)} windows of {WINDOW}", "", f"{exact:.2f}", "", ""]
    target, default_rise = scratch / "int4.onnx", None
    quantizers: dict[str, Callable[[], Path]] = {
        "ONNX Runtime, default": lambda: _peer("gpt2", target),
        f"Graft, {len(seen)} windows of samples": lambda: _ours(target, "--data", samples),
        "Graft, no samples": lambda: _ours(target),
    }
    for label, make in quantizers.items():
        rise = _perplexity(make(), windows) - exact
        default_rise = default_rise or rise
        size = target.stat().st_size / 1e6
        yield [label, f"{size:.1f}", f"{exact + rise:.2f}", f"{rise:.2f}", f"{rise / default_rise:.0%}"]


def four_bit_perplexity(
    _names: Sequence[str], scratch: Path, calibration: int = 32, evaluation: int | None = None
) -> None:
    if not _text_file("evaluation").exists() or not model_path("gpt2").exists():
        print("Skipped: it needs gpt2 and WikiText-2; set GRAFT_DATA.")
        return
    logging.disable(logging.WARNING)
    header = ["Weights", "MB", "Perplexity", "Rise", "Of the default's rise"]
    print_table(header, _perplexity_rows(scratch, calibration, evaluation))


def _step(tokens: int) -> Arrays:
    """So many new tokens after the cache of the model's first sample."""
    feeds = dict(np.load(sample_paths("gpt2-cache")[0]))
    past = feeds["past_key_values.0.key"].shape[2]
    new = np.arange(past, past + tokens)[None]
    return feeds | {
        "input_ids": new,
        "position_ids": new,
        "attention_mask": np.ones((1, past + tokens), np.int64),
    }


def four_bit_speed(_names: Sequence[str], scratch: Path) -> None:
    """Float weights only stream through the multipliers, so for one token they show the speed of memory."""
    if not model_path("gpt2-cache").exists():
        print("Skipped: it needs gpt2-cache.")
        return
    logging.disable(logging.WARNING)
    steps = [(_step(1), 30), (_step(4), 15), (_step(128), 5)]

    def ours(label: str, *options: str) -> list[object]:
        path = scratch / "ours.onnx" if options else model_path("gpt2-cache")
        if options:
            graft("quantize", model_path("gpt2-cache"), "-o", path, *options)
        times = []
        for feeds, runs in steps:
            arrays: dict[str, Any] = feeds
            np.savez(data := scratch / "step.npz", **arrays)
            times.append(
                graft("bench", path, "--data", data, "--runs", str(runs), "--threads", "1")["median_ms"]
            )
        return [f"Graft, {label}", *(f"{each:.1f}" for each in times)]

    def theirs(label: str, level: int) -> list[object]:
        session = open_session(_peer("gpt2-cache", scratch / "peer.onnx", level), optimized=True, threads=1)

        def median(feeds: Arrays, runs: int) -> float:
            return statistics.median(seconds(lambda: session.run(None, feeds)) for _ in range(runs))

        return [f"MatMulNBits, {label}", *(f"{1e3 * median(*step):.1f}" for step in steps)]

    def rows() -> Iterator[list[object]]:
        yield ours("float")
        yield ours("int8", "--no-check")
        yield ours("int4", *BLOCKS)
        yield theirs("default", 0)
        yield theirs("activations rounded to int8", 4)

    print_table(["One thread", "ms for 1 token", "4 tokens", "128 tokens"], rows())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.four_bits")
    parser.add_argument("--calibration-windows", type=int, default=32, metavar="N")
    parser.add_argument("--evaluation-windows", type=int, metavar="N", help="default: all")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        four_bit_perplexity([], Path(scratch), given.calibration_windows, given.evaluation_windows)


if __name__ == "__main__":
    main()
