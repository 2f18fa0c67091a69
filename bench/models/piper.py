"""A Piper text-to-speech voice, which is published as ONNX."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from .recipe import Inputs, Origin, Samples

SOURCE = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLE_RATE = 22050


class Utterance(NamedTuple):
    text: str
    phonemes: str  # spelled out, so that eSpeak need not be installed


ONE_UTTERANCE = [Utterance("Hello world.", "həlˈoʊ wˈɜːld.")]
TWO_UTTERANCES = [
    Utterance("The train leaves at noon.", "ðə tɹˈeɪn lˈiːvz æt nˈuːn."),
    Utterance("Thank you very much.", "θˈæŋk juː vˈɛɹi mˈʌtʃ."),
]


def voice_inputs(utterances: list[Utterance]) -> Inputs:
    settings = Path(hf_hub_download(SOURCE, f"{VOICE}.json")).read_text(encoding="utf-8")
    ids = json.loads(settings)["phoneme_id_map"]
    # Piper starts with ^, ends with $, and puts its padding symbol _ between all symbols.
    rows = [[ids[symbol][0] for symbol in "_".join(f"^{each.phonemes}$")] for each in utterances]
    longest = max(map(len, rows))
    return {
        "input": np.array([row + ids["_"] * (longest - len(row)) for row in rows], np.int64),
        "input_lengths": np.array([len(row) for row in rows], np.int64),
        # Noise of the sound, length, noise of the durations. Without noise, every run gives the same audio.
        "scales": np.array([0, 1, 0], np.float32),
    }


def speak(utterance: Utterance) -> NDArray[np.float32]:
    session = onnxruntime.InferenceSession(hf_hub_download(SOURCE, VOICE))
    return np.asarray(session.run(None, voice_inputs([utterance]))[0], np.float32).ravel()


def copy_voice(path: Path, voice: str = VOICE) -> tuple[Origin, Samples]:
    shutil.copyfile(hf_hub_download(SOURCE, voice), path)
    samples = Samples(voice_inputs(ONE_UTTERANCE), voice_inputs(TWO_UTTERANCES))
    return Origin(f"{SOURCE}/{voice}", "as published"), samples
