"""The programs in examples/ that take a language model or are written in Python."""

import subprocess
import sys
from pathlib import Path

import graft
import numpy as np
import onnx
import pytest
import tiny_models
from test_decoders import Judge
from tokenizers import Tokenizer, models, pre_tokenizers

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "python"


@pytest.fixture
def example(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(tiny_models.WORDS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def run(name, model, *arguments):
        onnx.save(model, tmp_path / "m.onnx")
        return subprocess.check_output(
            [sys.executable, EXAMPLES / name, "m.onnx", *arguments], cwd=tmp_path, text=True
        )

    return run


def likeliest(model, prompt, count):
    judge, tokens = Judge(model, 1), list(prompt)
    for _ in range(count):
        tokens.append(int(judge.feed(np.array([tokens[judge.mask.size :]]))[0, -1].argmax()))
    return tokens


def test_an_encoder_is_quantized_from_text(example, tmp_path):
    lines = [" ".join(f"w{i * k % 999}" for k in range(3 + i % 7)) for i in range(40)]
    (tmp_path / "text.txt").write_text("\n\n".join(lines))
    said = example("quantize_encoder.py", tiny_models.encoder(), "tokenizer.json", "text.txt", "int8.onnx")
    assert "Check: passed" in said
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node}


def test_text_is_generated_from_four_bits(example, tmp_path):
    words = example("generate_text.py", tiny_models.decoder("sdpa"), "tokenizer.json", "w5 w9").split()
    assert len(words) == 34
    tokens = np.array([[int(word[1:]) for word in words]])
    logits = Judge(onnx.load(tmp_path / "m.int4.onnx"), 1).feed(tokens)[0, 1:-1]
    # Rounded activations may tip a near tie.
    assert (logits.max(axis=1) - logits[np.arange(32), tokens[0, 2:]]).max() < 0.1


def test_tokens_are_generated_in_cpp(command):
    model = tiny_models.decoder("eager")
    said = subprocess.check_output(
        [command.program.with_name("generate"), command.folder / command.model(model), "8", "5", "9"]
    )
    assert list(map(int, said.split())) == likeliest(model, [5, 9], 8)[2:]


def test_a_cluster_gives_the_bytes_of_one_process(example, tmp_path):
    x = tiny_models.normal(60, 64)
    (tmp_path / "shards").mkdir()
    for i, shard in enumerate(np.split(x, [7, 30])):
        np.savez(tmp_path / "shards" / f"{i}.npz", x=shard)
    example("calibrate_on_dask.py", tiny_models.perceptron(), "shards", "int8.onnx")
    alone = graft.quantize(tmp_path / "m.onnx", stats=graft.calibrate(tmp_path / "m.onnx", x))
    assert (tmp_path / "int8.onnx").read_bytes() == alone.model.to_bytes()
