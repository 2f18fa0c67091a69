"""Models that are only timed. All but the published voices have random weights and fixed shapes."""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision.models as vision
import transformers
from huggingface_hub import hf_hub_download
from torchvision.models import detection, segmentation

from . import convolutional_networks as convolutional
from . import piper
from . import recurrent_networks as recurrent
from .exporters import Network, TorchScript, export
from .recipe import Inputs, Origin, Recipe, Samples

Shape = tuple[int, ...]
EXPORTER = TorchScript(opset=17)
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def _tensors_of(
    result: torch.Tensor | tuple[torch.Tensor, ...] | Mapping[str, torch.Tensor],
) -> tuple[torch.Tensor, ...]:
    if isinstance(result, torch.Tensor):
        return (result,)
    return tuple(result) if isinstance(result, tuple) else (next(iter(result.values())),)


def _keep_activations_alive(model: torch.nn.Module, inputs: Inputs) -> None:
    """New batch norms do nothing, so activations would fade with depth until all answers are their biases."""
    for module in model.eval().modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(module.bias, 0.5, 0.3)
            module.train().momentum = 1.0
    if any(module.training for module in model.modules()):
        with torch.no_grad():
            model(*(torch.randn(8, *array.shape[1:]) for array in inputs.values()))
    model.eval()


def untrained(build: Callable[[], torch.nn.Module], **shapes: Shape) -> Recipe:
    """An input called `tokens` holds integers."""

    def recipe(path: Path) -> tuple[Origin, Samples]:
        torch.manual_seed(0)
        random = np.random.default_rng(0)

        def draw() -> Inputs:
            return {
                name: random.integers(1000, size=shape)
                if name == "tokens"
                else random.standard_normal(shape, np.float32)
                for name, shape in shapes.items()
            }

        def call(model: torch.nn.Module, **inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return _tensors_of(model(*inputs.values()))

        model, samples = build(), Samples(draw(), draw())
        _keep_activations_alive(model, samples.a)
        results = call(model, **{name: torch.from_numpy(array) for name, array in samples.a.items()})
        outputs: dict[str, dict[int, str]] = {f"output{i}": {} for i in range(len(results))}
        export(EXPORTER, Network(model, call, {name: {} for name in shapes}, outputs), samples, path)
        return Origin("random", str(EXPORTER), pretrained=False), samples

    return recipe


def kokoro(path: Path) -> tuple[Origin, Samples]:
    """The style is random, in place of a voice's."""
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model.onnx"), path)
    style = np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10
    hello, world = [50, 83, 54, 156, 57, 135], [65, 156, 87, 158, 54, 46]

    def saying(*phonemes: int) -> Inputs:
        return {
            "input_ids": np.array([[0, *phonemes, 4, 0]]),
            "style": style,
            "speed": np.ones(1, np.float32),
        }

    return Origin(KOKORO, "as published"), Samples(saying(*hello, 16, *world), saying(*hello))


def _hifigan() -> torch.nn.Module:
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=256, initializer_range=0.03)
    return transformers.SpeechT5HifiGan(config)


def _ssdlite() -> torch.nn.Module:
    return convolutional.DetectorHeads(detection.ssdlite320_mobilenet_v3_large(weights_backbone=None))


def _fcos() -> torch.nn.Module:
    levels = {f"layer{i}": str(i) for i in (2, 3, 4)}
    pyramid = detection.backbone_utils.BackboneWithFPN(vision.resnet18(), levels, [128, 256, 512], 64)
    detector = torch.nn.ModuleDict({"backbone": pyramid, "head": detection.fcos.FCOSHead(64, 1, 20)})
    return convolutional.DetectorHeads(detector)


def _wav2vec2() -> torch.nn.Module:
    return transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())


def _detr() -> torch.nn.Module:
    return transformers.DetrForObjectDetection(transformers.DetrConfig(use_pretrained_backbone=False))


def _square(side: int) -> Shape:
    return (1, 3, side, side)


TIMING: dict[str, Recipe] = {
    "piper-high": partial(piper.copy_voice, voice="en/en_GB/cori/high/en_GB-cori-high.onnx"),
    "kokoro": kokoro,
    "hifigan": untrained(_hifigan, mels=(1, 64, 80)),
    "tagger": untrained(recurrent.Tagger, tokens=(1, 40)),
    "noise-suppressor": untrained(recurrent.NoiseSuppressor, frame=(1, 1, 161), state=(2, 1, 256)),
    "voice-detector": untrained(recurrent.VoiceDetector, sound=(1, 512), h=(1, 1, 128), c=(1, 1, 128)),
    "crnn": untrained(recurrent.Crnn, line=(1, 1, 32, 128)),
    "keyword-spotter": untrained(recurrent.KeywordSpotter, mels=(1, 40, 101)),
    "dtln": untrained(recurrent.Dtln, frame=(1, 1, 512), h=(2, 1, 128), c=(2, 1, 128)),
    "character-rnn": untrained(recurrent.CharacterRnn, tokens=(1, 64)),
    "lraspp": untrained(
        partial(segmentation.lraspp_mobilenet_v3_large, weights_backbone=None), image=_square(320)
    ),
    "unet": untrained(convolutional.UNet, image=_square(128)),
    "yolo": untrained(convolutional.Yolo, image=_square(320)),
    "ssdlite": untrained(_ssdlite, image=_square(320)),
    "shufflenet": untrained(vision.shufflenet_v2_x1_0, image=_square(224)),
    "espcn": untrained(convolutional.espcn, image=(1, 1, 128, 128)),
    "audio-tagger": untrained(convolutional.AudioTagger, sound=(1, 64000)),
    "deeplab": untrained(
        partial(segmentation.deeplabv3_mobilenet_v3_large, weights_backbone=None), image=_square(256)
    ),
    "fcos": untrained(_fcos, image=_square(256)),
    "squeezenet": untrained(vision.squeezenet1_1, image=_square(224)),
    "efficientnet": untrained(vision.efficientnet_b0, image=_square(224)),
    "style-transfer": untrained(convolutional.style_transfer, image=_square(128)),
    "conv-tasnet": untrained(convolutional.ConvTasNet, sound=(1, 1, 8000)),
    "wav2vec2": untrained(_wav2vec2, sound=(1, 32000)),
    "detr": untrained(_detr, image=_square(320)),
}
