"""The speed of GPT-2 with 4-bit weights in blocks of 32, against ONNX Runtime's MatMulNBits."""

import logging
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .harness import Arrays, graft, model_path, open_session, print_table, sample_paths, seconds

BLOCKS = ("--mode", "weights", "--bits", "4", "--block", "32", "--no-check")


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
