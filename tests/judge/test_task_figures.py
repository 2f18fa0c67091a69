"""Language models, classifiers and embeddings: their samples, their figures, and rounding that suits them."""

import numpy as np
import onnx
import pytest
from command import Command
from judges import run_onnxruntime
from test_quantize import Arrays, model_of, normal

WORDS, WIDTH = 300, 64
BLOCKS = ("--bits", 4, "--block", 32)


def decoder(noise: float = 0) -> onnx.ModelProto:
    """One head of causal attention, and an output layer that is tied to the embedding."""
    text = f"""g (int64[b, s] input_ids, int64[b, t] attention_mask, int64[b, s] position_ids,
                  float[b, 1, p, {WIDTH}] "past_key_values.0.key")
              => (float[b, s, {WORDS}] logits, float[b, 1, t, {WIDTH}] "present.0.key")
      <int64[1] one = {{1}}, int64[1] last = {{-1}}, int64 along = {{1}}, float hidden = {{-1000}}> {{
      words = Gather(table, input_ids)  places = Gather(positions, position_ids)  x = Add(words, places)
      k = MatMul(x, wk)  head = Unsqueeze(k, one)
      "present.0.key" = Concat<axis = 2>("past_key_values.0.key", head)
      keys = Squeeze("present.0.key", one)  columns = Transpose<perm = [0, 2, 1]>(keys)
      scores = MatMul(x, columns)
      order = CumSum<exclusive = 1>(attention_mask, along)
      key_places = Unsqueeze(order, one)  query_places = Unsqueeze(position_ids, last)
      seen = LessOrEqual(key_places, query_places)  causal = Where(seen, scores, hidden)
      shares = Softmax(causal)  mixed = MatMul(shares, keys)  h = Add(x, mixed)
      up = MatMul(h, wu)  bent = Relu(up)  down = MatMul(bent, wd)  y = Add(h, down)
      unembedding = Transpose(table)  logits = MatMul(y, unembedding) }}"""
    loudness = np.geomspace(0.05, 1, WIDTH, dtype=np.float32)
    return model_of(
        text,
        {
            "table": normal(WORDS, WIDTH) * loudness,
            "positions": normal(128, WIDTH) * loudness / 4,
            "wk": normal(WIDTH, WIDTH) / 16,
            "wu": (normal(WIDTH, 256) + noise * normal(WIDTH, 256, seed=1)) / 8,
            "wd": normal(256, WIDTH) / 8,
        },
    )


def tokens(rows: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(WORDS, size=(rows, 24))


def completed(ids: np.ndarray) -> Arrays:
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.tile(np.arange(ids.shape[1]), (len(ids), 1)),
        "past_key_values.0.key": np.zeros((len(ids), 1, 0, WIDTH), np.float32),
    }


def predictions(model: onnx.ModelProto, ids: np.ndarray) -> np.ndarray:
    logits = run_onnxruntime(model, completed(ids))[0].astype(np.float64)
    return logits - np.logaddexp.reduce(logits, -1, keepdims=True)


def divergence(model: onnx.ModelProto, ids: np.ndarray) -> float:
    p, q = predictions(decoder(), ids), predictions(model, ids)
    return float((np.exp(p) * (p - q)).sum(-1).mean())


def test_a_decoder_needs_only_its_tokens(graft: Command) -> None:
    np.savez(graft.folder / "d.npz", input_ids=tokens(3))
    expected = run_onnxruntime(decoder(), completed(tokens(3)))[0]
    np.testing.assert_allclose(graft.outputs(graft.model(decoder()), "d.npz")["logits"], expected, atol=1e-3)


def test_a_decoder_is_measured_by_its_predictions(graft: Command) -> None:
    ids = tokens(4)
    np.savez(graft.folder / "d.npz", input_ids=ids)
    arguments = ("compare", graft.model(decoder()), graft.model(decoder(0.1), "b.onnx"), "--data", "d.npz")
    found = graft.json(*arguments)["outputs"][0]
    p, q = predictions(decoder(), ids), predictions(decoder(0.1), ids)
    assert found["kl_divergence"] == pytest.approx(divergence(decoder(0.1), ids), rel=0.01)
    assert found["top1_agreement"] == pytest.approx(np.mean(p.argmax(-1) == q.argmax(-1)))
    for name, guesses in ("perplexity_before", p), ("perplexity_after", q):
        loss = -np.take_along_axis(guesses[:, :-1], ids[:, 1:, None], -1).mean()
        assert found[name] == pytest.approx(np.exp(loss), rel=0.001)
    assert "KL divergence" in graft(*arguments, "--report", "r.html").stdout
    assert "KL divergence" in (graft.folder / "r.html").read_text()


@pytest.mark.parametrize(("output", "figure"), [("scores", "top1_agreement"), ("embedding", "cosine")])
def test_classifiers_and_embeddings_get_their_own_figure(graft: Command, output: str, figure: str) -> None:
    text = f"g (float[n, 20] x) => (float[n, 10] {output}) {{ {output} = MatMul(x, w) }}"
    x, exact = normal(200, 20), normal(20, 10)
    moved = exact + normal(20, 10, seed=1) / 5
    np.save(graft.folder / "x.npy", x)
    models = (
        graft.model(model_of(text, {"w": w}), name) for w, name in ((exact, "a.onnx"), (moved, "b.onnx"))
    )
    (found,) = graft.json("compare", *models, "--data", "x.npy")["outputs"]
    a, b = x @ exact, x @ moved
    expected = {
        "top1_agreement": np.mean(a.argmax(1) == b.argmax(1)),
        "cosine": np.mean((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)),
    }
    assert {name: found[name] for name in expected} == dict.fromkeys(expected) | {
        figure: pytest.approx(expected[figure], abs=1e-5)
    }


def test_fitting_lowers_the_divergence_with_samples_and_without(graft: Command) -> None:
    np.savez(graft.folder / "d.npz", input_ids=tokens(64))

    def rounded(*options: str) -> float:
        graft("quantize", graft.model(decoder()), "-o", "q.onnx", *BLOCKS, "--bits-for", "*=4", *options)
        onnx.checker.check_model(graft.folder / "q.onnx", full_check=True)
        return divergence(onnx.load(graft.folder / "q.onnx"), tokens(16, seed=1))

    nearest = rounded("--no-error-feedback")
    assert rounded("--data", "d.npz") < 0.8 * nearest
    assert rounded() < nearest  # What this model writes is nothing like the random tokens that judge it.


def test_a_decoders_verdict_goes_by_its_divergence(graft: Command) -> None:
    np.savez(graft.folder / "d.npz", input_ids=tokens(16))
    arguments = ("quantize", graft.model(decoder()), "-o", "q.onnx", "--data", "d.npz", "--block", 32)
    assert graft.json(*arguments, "--bits", 5)["check"]["status"] == "passed"
    (warning,) = graft.json(*arguments, "--bits", 2, "--bits-for", "*=2")["check"]["warnings"]
    assert "KL divergence" in warning
