"""A decoder's session against ONNX Runtime, which is handed the whole cache on each run."""

import graft
import numpy as np
import onnx
import pytest
import tiny_models
from judges import open_session

STYLES = list(tiny_models.ATTENTION)


class Judge:
    def __init__(self, model, batch, **constant):
        self.session = open_session(model)
        self.ports = {port.name: port.shape for port in self.session.get_inputs()}
        self.mask = np.zeros((batch, 0), np.int64)
        self.feeds = constant | {
            name: np.zeros((batch, shape[1], 0, shape[3]), np.float32)
            for name, shape in self.ports.items()
            if name.startswith("past")
        }

    def feed(self, ids, mask=None):
        self.feeds["use_cache_branch"] = np.array([self.mask.size > 0])
        self.mask = np.concatenate([self.mask, np.ones_like(ids) if mask is None else mask], axis=1)
        positions = np.maximum(self.mask.cumsum(axis=1) - 1, 0)[:, -ids.shape[1] :]
        self.feeds |= {"input_ids": ids, "attention_mask": self.mask, "position_ids": positions}
        logits, *cache = self.session.run(None, {name: self.feeds[name] for name in self.ports})
        for port, part in zip(self.session.get_outputs()[1:], cache, strict=True):
            self.feeds[port.name.replace("present", "past_key_values")] = part
        return logits


def tokens(*shape):
    return np.random.default_rng(shape).integers(0, tiny_models.WORDS, shape)


def assert_close(found, wanted, least=100):
    assert found.shape == wanted.shape
    assert np.square(found - wanted).sum() < 10 ** (-least / 10) * np.square(wanted).sum()


@pytest.mark.parametrize("half_cache", [False, True])
@pytest.mark.parametrize("style", STYLES)
def test_each_spelling_of_attention_decodes(style, half_cache):
    model = tiny_models.decoder(style)
    decoder, judge = graft.DecoderSession(model, half_cache=half_cache), Judge(model, 2)
    for ids in (tokens(2, 63), tokens(2, 1), tokens(2, 1) // 2, tokens(2, 1) // 3):
        assert_close(decoder.feed(ids, all_logits=True), judge.feed(ids), 60 if half_cache else 100)
    assert len(decoder) == 66


@pytest.mark.parametrize("style", STYLES)
def test_each_spelling_keeps_its_cache_in_place(command, style):
    command.model(tiny_models.decoder(style))
    timed = command.json("bench", "m.onnx", "--past", 200, "--tokens", 2, "--runs", 2)
    assert timed["median_ms"] > 0
    kernels = {each["kernel"] for each in timed["kernels"]}
    assert {"cache_append", "cache_attention", "rotation"} <= kernels
    assert not {"attention", "softmax", "batched_matmul"} & kernels


@pytest.mark.parametrize("style", STYLES)
def test_a_padded_batch_decodes(style):
    model = tiny_models.decoder(style)
    decoder, judge = graft.DecoderSession(model), Judge(model, 2)
    mask = np.array([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0] if style == "grouped" else [0, 0, 0, 1, 1]])
    for ids, shown in [(tokens(2, 5), mask), *((tokens(2, 1) // n, np.ones((2, 1), int)) for n in (1, 2, 3))]:
        wanted = judge.feed(ids, shown)
        decoder.set_inputs({"attention_mask": judge.mask})
        assert_close(decoder.feed(ids, all_logits=True)[shown == 1], wanted[shown == 1])


@pytest.mark.parametrize("style", STYLES)
def test_a_long_prompt_rewinds_and_resets(style):
    model, ids = tiny_models.decoder(style), tokens(1, 300)
    wanted = Judge(model, 1).feed(ids)[0]
    decoder = graft.DecoderSession(model, max_length=300)
    assert_close(decoder.feed(ids[0].tolist()), wanted[-1])
    with pytest.raises(graft.Error, match="300 tokens and 1 more are too many"):
        decoder.feed(1)
    decoder.rewind(70)
    assert_close(decoder.feed(ids[0, 70]), wanted[70])
    with pytest.raises(graft.Error, match="cannot rewind to 72"):
        decoder.rewind(72)
    decoder.reset()
    assert_close(decoder.feed(ids[0, :3], all_logits=True), wanted[:3])


def test_an_encoders_states_are_cached_by_the_first_run():
    model, heard = tiny_models.transcriber(), tiny_models.normal(1, 40, tiny_models.WIDTH)
    decoder, judge = graft.DecoderSession(model), Judge(model, 1, encoder_hidden_states=heard)
    decoder.set_inputs({"encoder_hidden_states": heard})
    for ids in (tokens(1, 3), tokens(1, 1), tokens(1, 1) // 2):
        assert_close(decoder.feed(ids), judge.feed(ids)[:, -1])


def test_four_bits_round_the_activations_unless_exact(command):
    model = graft.quantize(tiny_models.decoder("sdpa"), bits=4, block=32, min_sqnr=0).model
    ids = tokens(1, 20)
    wanted = Judge(model.to_proto(), 1).feed(ids)
    assert_close(graft.DecoderSession(model, exact=True).feed(ids, all_logits=True), wanted)
    assert_close(graft.DecoderSession(model).feed(ids, all_logits=True), wanted, 30)

    model.save(command.folder / "q.onnx")
    for options, rounds in [((), True), (("--exact",), False)]:
        kernels = command.json("bench", "q.onnx", "--past", 3, "--runs", 1, *options)["kernels"]
        assert any(each["kernel"] == "rounded_matmul" for each in kernels) == rounds
        checked = command.json("compile", "q.onnx", "-o", "q.graft", *options)["check"]
        assert (checked["worst_sqnr"] < 80) == rounds

    foreign = model.to_proto()
    del foreign.metadata_props[:]
    assert_close(graft.DecoderSession(foreign).feed(ids, all_logits=True), wanted)


def test_another_model_is_no_decoder(command):
    with pytest.raises(graft.Error, match="no decoder"):
        graft.DecoderSession(tiny_models.perceptron())
    onnx.save(tiny_models.perceptron(), command.folder / "m.onnx")
    assert "no decoder" in command.error("bench", "m.onnx", "--past", 3)
