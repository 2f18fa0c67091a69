"""The benchmark models. Exporters and opsets differ on purpose: each spells the same layers its own way."""

from functools import partial

from . import decoders, image_classifiers, piper, text_encoders, whisper
from .exporters import Dynamo, TorchScript
from .recipe import Recipe

CATALOG: dict[str, Recipe] = {
    "resnet18": partial(image_classifiers.resnet18, TorchScript(opset=11, fold_constants=False)),
    "resnet50": partial(image_classifiers.resnet50, Dynamo(opset=18, external_data=False)),
    "mobilenetv2": partial(image_classifiers.mobilenetv2, TorchScript(opset=13)),
    "vit": partial(image_classifiers.vit, Dynamo(opset=20, external_data=True)),
    "minilm": partial(text_encoders.minilm, TorchScript(opset=14)),
    "bert": partial(text_encoders.bert, TorchScript(opset=17)),
    "distilbert": partial(text_encoders.distilbert, TorchScript(opset=11)),
    "gpt2": partial(decoders.without_cache, decoders.GPT2, Dynamo(opset=18, external_data=True)),
    "gpt2-cache": partial(decoders.with_cache, decoders.GPT2, TorchScript(opset=14)),
    "smollm2": partial(decoders.with_cache, decoders.SMOLLM2, TorchScript(opset=17)),
    "whisper-encoder": partial(whisper.encoder, Dynamo(opset=18, external_data=False)),
    "whisper-decoder": partial(whisper.decoder, TorchScript(opset=17)),
    "whisper-cache": partial(whisper.decoder_with_cache, TorchScript(opset=17)),
    "piper": piper.copy_voice,
}
