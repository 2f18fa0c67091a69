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
