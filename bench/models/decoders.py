"""Language models with their heads, for whole prompts and for steps that continue from a cache."""

from pathlib import Path

import numpy as np
import torch
import transformers

from .exporters import Exporter, Network, export
from .recipe import Inputs, Origin, Samples
from .sentences import tokenized_samples

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PER_TOKEN = {0: "batch", 1: "sequence"}


def without_cache(source: str, exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    samples = tokenized_samples(source)
    network = Network(
        transformers.AutoModelForCausalLM.from_pretrained(source),
        lambda model, **tensors: (model(**tensors, use_cache=False).logits,),
        inputs={"input_ids": PER_TOKEN, "attention_mask": PER_TOKEN},
        outputs={"logits": PER_TOKEN},
    )
    export(exporter, network, samples, path)
    return Origin(source, str(exporter)), samples


def cache_names(prefix: str, model: torch.nn.Module) -> list[str]:
    layers = range(model.config.num_hidden_layers)
    return [f"{prefix}.{layer}.{part}" for layer in layers for part in ("key", "value")]


def flatten(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [tensor for key_and_value in cache.to_legacy_cache() for tensor in key_and_value]


def continuation(model: torch.nn.Module, prompt: Inputs, new_tokens: int) -> Inputs:
    """The inputs of the step that reads a prompt's last tokens, with the true cache of those before."""
    tokens, mask = prompt["input_ids"], prompt["attention_mask"]
    past_length = tokens.shape[1] - new_tokens
    cache = transformers.DynamicCache()
    with torch.no_grad():
        model(
            torch.from_numpy(tokens[:, :past_length]),
            attention_mask=torch.from_numpy(mask[:, :past_length]),
            past_key_values=cache,
        )
    past = zip(cache_names("past_key_values", model), flatten(cache), strict=True)
    return {
        "input_ids": tokens[:, past_length:],
        "attention_mask": mask,
        "position_ids": (np.cumsum(mask, axis=1) - 1)[:, past_length:],
        **{name: tensor.numpy() for name, tensor in past},
    }


def step(model: torch.nn.Module, **tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    past = [tensors.pop(name) for name in cache_names("past_key_values", model)]
    cache = transformers.DynamicCache.from_legacy_cache(tuple(zip(past[::2], past[1::2], strict=True)))
    results = model(**tensors, past_key_values=cache)
    return (results.logits, *flatten(results.past_key_values))


def with_cache(source: str, exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    prompts = tokenized_samples(source)
    samples = Samples(
        continuation(model, prompts.a, new_tokens=1), continuation(model, prompts.b, new_tokens=4)
    )
    network = Network(
        model,
        step,
        inputs={
            "input_ids": PER_TOKEN,
            "attention_mask": {0: "batch", 1: "total_sequence"},
            "position_ids": PER_TOKEN,
            **{name: {0: "batch", 2: "past_sequence"} for name in cache_names("past_key_values", model)},
        },
        outputs={
            "logits": PER_TOKEN,
            **{name: {0: "batch", 2: "total_sequence"} for name in cache_names("present", model)},
        },
    )
    export(exporter, network, samples, path)
    return Origin(source, str(exporter)), samples
