"""The two halves of whisper-tiny. The speech in their samples is spoken by the Piper voice."""

from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from . import piper
from .exporters import Exporter, Network, export
from .recipe import Inputs, Origin, Samples

SOURCE = "openai/whisper-tiny"
SAMPLE_RATE = 16000
BOTH_SIDES = ("decoder", "encoder")


def resample(audio: NDArray[np.float32]) -> NDArray[np.float32]:
    """From Piper's rate to Whisper's, by dropping the frequencies that the lower rate cannot hold."""
    length = len(audio) * SAMPLE_RATE // piper.SAMPLE_RATE
    return np.asarray(np.fft.irfft(np.fft.rfft(audio, norm="forward"), length, norm="forward"), np.float32)


def spectrograms(utterances: list[piper.Utterance]) -> NDArray[np.float32]:
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(SOURCE)
    audio = [resample(piper.speak(utterance)) for utterance in utterances]
    return np.asarray(extractor(audio, sampling_rate=SAMPLE_RATE).input_features, np.float32)


def encoder(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    samples = Samples(
        {"input_features": spectrograms(piper.ONE_UTTERANCE)},
        {"input_features": spectrograms(piper.TWO_UTTERANCES)},
    )
    network = Network(
        transformers.WhisperModel.from_pretrained(SOURCE).encoder,
        lambda model, input_features: (model(input_features).last_hidden_state,),
        inputs={"input_features": {0: "batch"}},  # Whisper always reads 30 seconds
        outputs={"last_hidden_state": {0: "batch"}},
    )
    export(exporter, network, samples, path)
    return Origin(SOURCE, str(exporter)), samples


def decoder_inputs(model: torch.nn.Module, utterances: list[piper.Utterance]) -> Inputs:
    """The encoded speech and its transcript, as in the last step of decoding."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SOURCE)
    tokenizer.set_prefix_tokens(language="english", task="transcribe")
    tokens = tokenizer([f" {utterance.text}" for utterance in utterances], padding=True).input_ids
    with torch.no_grad():
        encoded = model.get_encoder()(torch.from_numpy(spectrograms(utterances))).last_hidden_state
    return {"input_ids": np.array(tokens, np.int64)[:, :-1], "encoder_hidden_states": encoded.numpy()}


def decode(
    model: torch.nn.Module, input_ids: torch.Tensor, encoder_hidden_states: torch.Tensor
) -> tuple[torch.Tensor]:
    return (
        model(decoder_input_ids=input_ids, encoder_outputs=(encoder_hidden_states,), use_cache=False).logits,
    )


def decoder(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(SOURCE)
    samples = Samples(decoder_inputs(model, piper.ONE_UTTERANCE), decoder_inputs(model, piper.TWO_UTTERANCES))
    network = Network(
        model,
        decode,
        inputs={"input_ids": {0: "batch", 1: "sequence"}, "encoder_hidden_states": {0: "batch"}},
        outputs={"logits": {0: "batch", 1: "sequence"}},
    )
    export(exporter, network, samples, path)
    return Origin(SOURCE, str(exporter)), samples


def cache_names(prefix: str, model: torch.nn.Module, sides: tuple[str, ...]) -> list[str]:
    layers = range(model.config.decoder_layers)
    return [f"{prefix}.{i}.{side}.{part}" for i in layers for side in sides for part in ("key", "value")]


def continuation(model: torch.nn.Module, utterances: list[piper.Utterance], new_tokens: int) -> Inputs:
    """The inputs of the step that reads a transcript's last tokens, with the true caches."""
    whole = decoder_inputs(model, utterances)
    tokens = whole["input_ids"]
    past_length = tokens.shape[1] - new_tokens
    with torch.no_grad():
        cache = model(
            decoder_input_ids=torch.from_numpy(tokens[:, :past_length]),
            encoder_outputs=(torch.from_numpy(whole["encoder_hidden_states"]),),
            past_key_values=transformers.EncoderDecoderCache.from_legacy_cache(),
        ).past_key_values
    past = [tensor.numpy() for layer in cache.to_legacy_cache() for tensor in layer]
    return {
        "input_ids": tokens[:, past_length:],
        **dict(zip(cache_names("past_key_values", model, BOTH_SIDES), past, strict=True)),
        "cache_position": np.arange(past_length, tokens.shape[1]),
    }


def step(model: torch.nn.Module, **tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    past = [tensors[name] for name in cache_names("past_key_values", model, BOTH_SIDES)]
    layers = tuple(tuple(past[i : i + 4]) for i in range(0, len(past), 4))
    results = model(
        decoder_input_ids=tensors["input_ids"],
        encoder_outputs=(torch.zeros(1, 1, model.config.d_model),),  # Unread, as its keys are cached.
        past_key_values=transformers.EncoderDecoderCache.from_legacy_cache(layers),
        cache_position=tensors["cache_position"],
    )
    grown = [tensor for layer in results.past_key_values.to_legacy_cache() for tensor in layer[:2]]
    return (results.logits, *grown)


def decoder_with_cache(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    """With the inputs and outputs of Optimum's decoder_with_past_model.onnx."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(SOURCE)
    samples = Samples(
        continuation(model, piper.ONE_UTTERANCE, 1), continuation(model, piper.TWO_UTTERANCES, 3)
    )
    network = Network(
        model,
        step,
        inputs={
            "input_ids": {0: "batch", 1: "sequence"},
            **{
                name: {0: "batch"} if ".encoder." in name else {0: "batch", 2: "past_sequence"}
                for name in cache_names("past_key_values", model, BOTH_SIDES)
            },
            "cache_position": {0: "sequence"},
        },
        outputs={
            "logits": {0: "batch", 1: "sequence"},
            **{
                name: {0: "batch", 2: "total_sequence"}
                for name in cache_names("present", model, ("decoder",))
            },
        },
    )
    export(exporter, network, samples, path)
    return Origin(SOURCE, str(exporter)), samples
