"""Small detectors, segmenters and networks for sound, which no installed library has ready."""

import torch
import torchvision
from torch import Tensor, nn

from .recurrent_networks import Spectrogram


def layer(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    return torchvision.ops.Conv2dNormActivation(inputs, outputs, side, stride, activation_layer=nn.SiLU)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class CrossStage(nn.Module):
    """Half of the channels pass a bottleneck, and all that was seen is joined."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = layer(inputs, outputs, 1)
        self.bottleneck = Residual(layer(half, half), layer(half, half))
        self.leave = layer(3 * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        kept, passed = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([kept, passed, self.bottleneck(passed)], 1))


class Yolo(nn.Module):
    """A nano-sized detector with a feature pyramid, up to its raw predictions."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(layer(3, 16, 3, 2), layer(16, 32, 3, 2), CrossStage(32, 32))
        self.down = nn.ModuleList(
            nn.Sequential(layer(n, 2 * n, 3, 2), CrossStage(2 * n, 2 * n)) for n in (32, 64, 128)
        )
        self.pooled = layer(768, 256, 1)
        self.up = nn.ModuleList(CrossStage(3 * n, n) for n in (128, 64))
        self.heads = nn.ModuleList(nn.Sequential(layer(n, 64), nn.Conv2d(64, 84, 1)) for n in (256, 128, 64))

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.stem(image)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        pools = [levels.pop()]
        for _ in range(2):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        pyramid = [self.pooled(torch.cat(pools, 1))]
        for stage in self.up:
            doubled = nn.functional.interpolate(pyramid[-1], scale_factor=2)
            pyramid.append(stage(torch.cat([doubled, levels.pop()], 1)))
        return torch.cat([head(x).flatten(2) for head, x in zip(self.heads, pyramid, strict=True)], 2)


class DetectorHeads(nn.Module):
    """One of torchvision's detectors, without the resizing before it and the decoding after."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.detector.head(list(self.detector.backbone(image).values())).values())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            steps = (torchvision.ops.Conv2dNormActivation(n, outputs) for n in (inputs, outputs))
            return nn.Sequential(*steps)

        self.enter = pair(3, 16)
        self.down = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), pair(n, 2 * n)) for n in (16, 32, 64))
        self.double_size = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in (64, 32, 16))
        self.up = nn.ModuleList(pair(2 * n, n) for n in (64, 32, 16))
        self.classes = nn.Conv2d(16, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.enter(image)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        x = levels.pop()
        for double_size, stage in zip(self.double_size, self.up, strict=True):
            x = stage(torch.cat([levels.pop(), double_size(x)], 1))
        return self.classes(x)


def espcn() -> nn.Module:
    """Super-resolution by a sub-pixel convolution."""
    layers = [(1, 64, 5), (64, 64, 3), (64, 32, 3)]
    hidden = (nn.Sequential(nn.Conv2d(i, o, side, 1, side // 2), nn.ReLU()) for i, o, side in layers)
    return nn.Sequential(*hidden, nn.Conv2d(32, 9, 3, 1, 1), nn.PixelShuffle(3))


def style_transfer() -> nn.Module:
    """Johnson's network at half its width: mirrored edges and instance norms throughout."""

    def step(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, padding_mode="reflect")
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    return nn.Sequential(
        *(step(3, 16, 9), step(16, 32, 3, 2), step(32, 64, 3, 2)),
        *(Residual(step(64, 64), step(64, 64)) for _ in range(3)),
        *(nn.Sequential(nn.Upsample(scale_factor=2), step(2 * n, n)) for n in (32, 16)),
        nn.Conv2d(16, 3, 9, 1, 4, padding_mode="reflect"),
    )


class AudioTagger(nn.Module):
    """Like PANNs: a log-mel spectrogram inside the model, and then a small image classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = Spectrogram(1024, 320)
        self.mels = nn.Parameter(torch.rand(513, 64) / 64)
        self.classify = torchvision.models.mobilenet_v2(width_mult=0.5, num_classes=527)
        self.classify.features[0][0] = nn.Conv2d(1, 16, 3, 2, 1, bias=False)

    def forward(self, sound: Tensor) -> Tensor:
        power = self.spectrogram(sound).transpose(1, 2) ** 2
        return self.classify((power @ self.mels).clamp(min=1e-10).log()[:, None])


class ConvTasNet(nn.Module):
    """Separates speech with dilated depthwise convolutions between global norms."""

    def __init__(self) -> None:
        super().__init__()

        def block(dilation: int) -> nn.Module:
            spread = nn.Conv1d(256, 256, 3, 1, dilation, dilation, groups=256)
            steps = (
                nn.Sequential(c, nn.PReLU(), nn.GroupNorm(1, 256)) for c in (nn.Conv1d(64, 256, 1), spread)
            )
            return Residual(*steps, nn.Conv1d(256, 64, 1))

        self.encode = nn.Conv1d(1, 128, 16, 8)
        blocks = (block(2**i) for i in range(6))
        self.mask = nn.Sequential(nn.Conv1d(128, 64, 1), *blocks, nn.Conv1d(64, 128, 1), nn.Sigmoid())
        self.decode = nn.ConvTranspose1d(128, 1, 16, 8)

    def forward(self, sound: Tensor) -> Tensor:
        encoded = self.encode(sound).relu()
        return self.decode(encoded * self.mask(encoded))
