"""ResNet, MobileNetV2 and ViT: `pixel_values` [batch, 3, 224, 224] in, `logits` [batch, 1000] out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from numpy.typing import NDArray

from . import images
from .exporters import Exporter, Network, export
from .recipe import Origin, Samples


def example_images(count: int, normalization: images.Normalization) -> NDArray[np.float32]:
    if files := images.image_files("calibration"):
        return images.load_images(files[:: max(1, len(files) // count)][:count], normalization)
    print(f"no photographs in {images.image_folder('calibration')}; using random patches of colour instead")
    patch = 16
    colours = np.random.default_rng(0).integers(
        256, size=(count, images.SIDE // patch, images.SIDE // patch, 3)
    )
    return images.normalize(colours.astype(np.uint8).repeat(patch, 1).repeat(patch, 2), normalization)


def export_classifier(
    exporter: Exporter,
    model: torch.nn.Module,
    path: Path,
    normalization: images.Normalization = images.IMAGENET,
    logits_of: Callable[..., torch.Tensor] = lambda output: output,
) -> Samples:
    pixels = example_images(3, normalization)
    samples = Samples({"pixel_values": pixels[:1]}, {"pixel_values": pixels[1:]})
    network = Network(
        model,
        lambda model, pixel_values: (logits_of(model(pixel_values)),),
        inputs={"pixel_values": {0: "batch"}},
        outputs={"logits": {0: "batch"}},
    )
    export(exporter, network, samples, path)
    return samples


def export_from_timm(name: str, exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    model = timm.create_model(name, pretrained=True)
    return Origin(f"timm/{name}", str(exporter)), export_classifier(exporter, model, path)


def resnet18(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    return export_from_timm("resnet18.a1_in1k", exporter, path)


def resnet50(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    return export_from_timm("resnet50.a1_in1k", exporter, path)


def give_batch_norms_realistic_statistics(model: torch.nn.Module) -> None:
    """A new batch norm is the identity: folding it tests nothing, and activations drift with depth."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, 0.5, 0.3)
            module.momentum = 1.0  # adopts the mean and variance of the one batch below
    with torch.no_grad():
        model.train()(torch.from_numpy(example_images(32, images.IMAGENET)))


def mobilenetv2(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    name = "mobilenetv2_100.ra_in1k"
    try:
        model = timm.create_model(name, pretrained=True)
        origin = Origin(f"timm/{name}", str(exporter))
    except OSError as error:
        print(f"timm/{name} could not be downloaded ({type(error).__name__}); using RANDOM weights")
        torch.manual_seed(0)
        model = timm.create_model(name, pretrained=False)
        give_batch_norms_realistic_statistics(model)
        origin = Origin("random", str(exporter), pretrained=False)
    return origin, export_classifier(exporter, model, path)


def vit(exporter: Exporter, path: Path) -> tuple[Origin, Samples]:
    source = "google/vit-base-patch16-224"
    model = transformers.ViTForImageClassification.from_pretrained(source)
    samples = export_classifier(exporter, model, path, images.SYMMETRIC, lambda output: output.logits)
    return Origin(source, str(exporter)), samples
