"""How far each quantizer moves a decoder's predictions: the KL divergence from the float model.

Everything is calibrated on 16 windows of 256 tokens of WikiText-2. The second halves of 8 windows of 512 are
scored, of WikiText-2's test text and of film reviews. ONNX files run in ONNX Runtime with its optimizer on.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.models import sst2
from bench.models.data import DATA

from . import llama
from .harness import COMMAND, MODELS, graft, model_path, open_session, print_table
from .process_cost import cost_of

KNOWN = ("smollm2", "gpt2-cache")
WINDOW = 512
TIMED = "quantize --bits 4 --block 32 --no-error-feedback"
"""The file that `decoding` times. It runs here as it does there, in Graft's runtime."""

Windows = NDArray[np.int64]
Predictor = Callable[[Windows], NDArray[np.float32]]
"""From one window to the logits of its second half."""


def source_of(name: str) -> str:
    return str(json.loads((MODELS / name / "origin.json").read_text())["weights"])


def _windows(name: str, text: str, count: int, length: int) -> Windows:
    """Spread evenly over the text."""
    from transformers import AutoTokenizer  # Slow to import.

    tokens = np.array(
        AutoTokenizer.from_pretrained(source_of(name))(text, verbose=False)["input_ids"], np.int64
    )
    windows = tokens[: len(tokens) // length * length].reshape(-1, length)
    return windows[:: max(1, len(windows) // count)][:count]


def _in_onnxruntime(path: Path) -> Predictor:
    session = open_session(path, optimized=True, threads=1)
    fixed = {"attention_mask": np.ones((1, WINDOW), np.int64), "position_ids": np.arange(WINDOW)[None]} | {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_key_values.")
    }
    return lambda window: session.run(["logits"], fixed | {"input_ids": window[None]})[0][0, WINDOW // 2 :]


def _in_graft(path: Path) -> Predictor:
    from graft import DecoderSession

    session = DecoderSession(path, threads=1)

    def predict(window: Windows) -> NDArray[np.float32]:
        session.reset()
        return session.feed(window, all_logits=True)[WINDOW // 2 :]

    return predict


def _log_probabilities(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    shifted = logits - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)), np.float32)


class _Texts:
    def __init__(self, name: str) -> None:
        reviews = " ".join(
            line.split("\t")[1] for line in sst2.sst2_file("validation").read_text().splitlines()[1:]
        )
        self.calibration = _windows(name, (DATA / "text/wikitext2-calibration.txt").read_text(), 16, 256)
        self.scored = [
            _windows(name, text, 8, WINDOW)
            for text in ((DATA / "text/wikitext2-evaluation.txt").read_text(), reviews)
        ]
        exact = _in_onnxruntime(model_path(name))
        self.expected = [[_log_probabilities(exact(window)) for window in text] for text in self.scored]

    def divergences(self, predict: Predictor) -> Iterator[str]:
        for text, expected in zip(self.scored, self.expected, strict=True):
            pairs = zip(expected, (_log_probabilities(predict(window)) for window in text), strict=True)
            yield f"{np.mean([(np.exp(p) * (p - q)).sum(1).mean() for p, q in pairs]):.3f}"


def _ours(name: str, texts: _Texts, scratch: Path) -> Iterator[list[str]]:
    np.savez(samples := scratch / "text.npz", input_ids=texts.calibration)
    standard, program = scratch / "ours.onnx", scratch / "ours.graft"
    for label in (
        "quantize --bits 4 --block 32 --data",
        "quantize --bits 4 --block 32",
        TIMED,
        "quantize --mode dynamic",
        "compress --ratio 10.9 --data",
    ):
        action, *options = label.split()
        written = program if action == "compress" else standard
        given = [samples] if label.endswith("--data") else []
        cost = cost_of(
            [COMMAND, action, model_path(name), "-o", written, "--threads=1", "--quiet", *options, *given]
        )
        if written == program:
            graft("export", program, "-o", standard)
        figures = texts.divergences((_in_graft if label == TIMED else _in_onnxruntime)(standard))
        yield [
            f"`graft {label}`",
            f"{written.stat().st_size / 1e6:.1f}",
            *figures,
            f"{cost.processor_seconds:.0f}",
        ]


def _llama(name: str, texts: _Texts, scratch: Path) -> Iterator[list[str]]:
    floats, target = scratch / "float.gguf", scratch / "peer.gguf"
    llama.write_float(source_of(name), floats)
    importance = llama.importance_on(source_of(name), texts.calibration)
    for kind, given in (("IQ4_NL", importance), ("IQ4_NL", None), ("Q4_0", None)):
        llama.quantize(floats, target, kind, given)
        with closing(llama.Session(target)) as session:
            figures = list(texts.divergences(lambda window: session.feed(window, 0, WINDOW // 2)))
        label = f"llama.cpp {kind}{', importance matrix' if given else ''}"
        yield [label, f"{target.stat().st_size / 1e6:.1f}", *figures, ""]


def _rows(name: str, scratch: Path) -> Iterator[list[str]]:
    from transformers import AutoConfig

    texts = _Texts(name)
    yield from ([name, *row] for row in _ours(name, texts, scratch))
    if AutoConfig.from_pretrained(source_of(name)).model_type == "llama":
        yield from ([name, *row] for row in _llama(name, texts, scratch))


def divergence(names: Sequence[str], scratch: Path) -> None:
    if not (DATA / "text").exists():
        print("Skipped: it needs WikiText-2 and SST-2; set GRAFT_DATA.")
        return
    header = ["Model", "Quantizer", "MB", "KL, WikiText-2", "KL, reviews", "CPU, s"]
    print_table(header, (row for name in names if name in KNOWN for row in _rows(name, scratch)))
