"""BERT and its smaller relatives: the tokenizer's arrays [batch, sequence] in."""

from pathlib import Path

import torch
import transformers

from .exporters import DynamicAxes, Exporter, Network, export
from .recipe import Origin, Samples
from .sentences import tokenized_samples

PER_TOKEN = {0: "batch", 1: "sequence"}
PER_SENTENCE = {0: "batch"}


def export_encoder(
    exporter: Exporter, source: str, model: torch.nn.Module, outputs: DynamicAxes, path: Path
) -> tuple[Origin, Samples]:
    samples = tokenized_samples(source)

    def call(model: torch.nn.Module, **tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = model(**tensors)
        return tuple(results[name] for name in outputs)

    export(exporter, Network(model, call, dict.fromkeys(samples.a, PER_TOKEN), outputs), samples, path)
    return Origin(source, str(exporter)), samples


def minilm(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    source = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.BertModel.from_pretrained(source)
    return export_encoder(exporter, source, model, {"last_hidden_state": PER_TOKEN}, path)


def bert(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    source = "google-bert/bert-base-uncased"
    model = transformers.BertModel.from_pretrained(source)
    outputs = {"last_hidden_state": PER_TOKEN, "pooler_output": PER_SENTENCE}
    return export_encoder(exporter, source, model, outputs, path)


def distilbert(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    source = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    # The default, scaled_dot_product_attention, cannot be exported below opset 14.
    model = transformers.DistilBertForSequenceClassification.from_pretrained(
        source, attn_implementation="eager"
    )
    return export_encoder(exporter, source, model, {"logits": PER_SENTENCE}, path)
