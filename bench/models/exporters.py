"""PyTorch's two ONNX exporters behind one call."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .checks import check_outputs
from .recipe import Inputs, Samples

# For each input or output, in order, the names of its dynamic axes.
DynamicAxes = dict[str, dict[int, str]]


class Network(torch.nn.Module):
    """A model as the exporters want it: a list of tensors in, a flat tuple of tensors out."""

    def __init__(
        self,
        model: torch.nn.Module,
        call: Callable[..., tuple[Any, ...]],
        inputs: DynamicAxes,
        outputs: DynamicAxes,
    ) -> None:
        """`call` gets the model, and then each input as a keyword argument."""
        super().__init__()
        self.model = model
        self.call = call
        self.inputs = inputs
        self.outputs = outputs
        self.eval()

    def forward(self, tensors: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        return self.call(self.model, **dict(zip(self.inputs, tensors, strict=True)))

    def arguments(self, sample: Inputs) -> tuple[list[torch.Tensor]]:
        return ([torch.from_numpy(sample[name]) for name in self.inputs],)


@dataclass(frozen=True)
class TorchScript:
    opset: int
    fold_constants: bool = True  # also decides whether batch norms are folded into convolutions

    def __str__(self) -> str:
        return f"TorchScript exporter, opset {self.opset}"

    def options(self, network: Network) -> dict[str, Any]:
        return {
            "dynamo": False,
            "do_constant_folding": self.fold_constants,
            "dynamic_axes": network.inputs | network.outputs,
        }


@dataclass(frozen=True)
class Dynamo:
    opset: int
    external_data: bool

    def __str__(self) -> str:
        return f"dynamo exporter, opset {self.opset}"

    def options(self, network: Network) -> dict[str, Any]:
        return {
            "dynamo": True,
            "external_data": self.external_data,
            "dynamic_shapes": (list(network.inputs.values()),),
            "verbose": False,
        }


Exporter = TorchScript | Dynamo


def export(exporter: Exporter, network: Network, samples: Samples, path: Path) -> None:
    with torch.no_grad(), warnings.catch_warnings():
        # These warn that a trace might not generalize, which check_outputs tests.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        expected = [[output.numpy() for output in network(*network.arguments(inputs))] for inputs in samples]
        torch.onnx.export(
            network,
            network.arguments(samples.b),  # has no dynamic axis of size 1, which would be taken for fixed
            path,
            opset_version=exporter.opset,
            input_names=list(network.inputs),
            output_names=list(network.outputs),
            **exporter.options(network),
        )
    check_outputs(path, samples, expected)
