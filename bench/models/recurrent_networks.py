"""Small networks for text and for streams of sound, in the shapes that such models are published in."""

import math

import torch
from torch import Tensor, nn


class Spectrogram(nn.Module):
    """The magnitudes of a short-time Fourier transform, as a convolution, since that exports everywhere."""

    def __init__(self, size: int, hop: int) -> None:
        super().__init__()
        self.hop = hop
        angles = 2 * math.pi / size * torch.outer(torch.arange(size // 2 + 1.0), torch.arange(size)).double()
        basis = torch.cat([angles.cos(), -angles.sin()]) * torch.hann_window(size)
        self.basis = nn.Buffer(basis.float()[:, None])

    def forward(self, sound: Tensor) -> Tensor:
        edge = self.basis.shape[-1] // 2
        padded = nn.functional.pad(sound[:, None], (edge, edge), mode="reflect")
        real, imaginary = nn.functional.conv1d(padded, self.basis, stride=self.hop).chunk(2, 1)
        return (real**2 + imaginary**2).sqrt()


class Tagger(nn.Module):
    """Two bidirectional LSTMs over embedded words."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(1000, 128)
        self.lstm = nn.LSTM(128, 128, 2, batch_first=True, bidirectional=True)
        self.tags = nn.Linear(256, 17)

    def forward(self, words: Tensor) -> Tensor:
        return self.tags(self.lstm(self.embed(words))[0]).log_softmax(-1)


class NoiseSuppressor(nn.Module):
    """Like NSNet2: two GRUs turn one frame of a spectrum into its gains."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(161, 256)
        self.gru = nn.GRU(256, 256, 2)
        self.gains = nn.Sequential(nn.Linear(256, 384), nn.ReLU(), nn.Linear(384, 161), nn.Sigmoid())

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features, state = self.gru(self.enter((frame**2 + 1e-6).log()).relu(), state)
        return frame * self.gains(features), state


class VoiceDetector(nn.Module):
    """Like Silero: a spectrogram, four convolutions and an LSTM, on 32 ms of sound."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = Spectrogram(256, 128)
        layers = [(129, 128, 1), (128, 64, 2), (64, 64, 2), (64, 128, 2)]
        self.encode = nn.Sequential(
            *(nn.Sequential(nn.Conv1d(i, o, 3, stride, 1), nn.ReLU()) for i, o, stride in layers)
        )
        self.lstm = nn.LSTM(128, 128)
        self.decide = nn.Sequential(nn.ReLU(), nn.Linear(128, 1), nn.Sigmoid())

    def forward(self, sound: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, (h, c) = self.lstm(self.encode(self.spectrogram(sound)).permute(2, 0, 1), (h, c))
        return self.decide(features), h, c


class Crnn(nn.Module):
    """Reads a line of text that is 32 pixels high."""

    def __init__(self) -> None:
        super().__init__()
        layers = [(1, 32, (2, 2)), (32, 64, (2, 2)), (64, 128, (2, 1)), (128, 128, (4, 1))]
        self.encode = nn.Sequential(
            *(nn.Sequential(nn.Conv2d(i, o, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(pool)) for i, o, pool in layers)
        )
        self.lstm = nn.LSTM(128, 128, 2, bidirectional=True)
        self.letters = nn.Linear(256, 97)

    def forward(self, line: Tensor) -> Tensor:
        return self.letters(self.lstm(self.encode(line)[:, :, 0].permute(2, 0, 1))[0]).log_softmax(-1)


class KeywordSpotter(nn.Module):
    """A strided convolution, a bidirectional GRU and attention over time."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Conv1d(40, 64, 5, 2), nn.ELU())
        self.gru = nn.GRU(64, 64, 2, batch_first=True, bidirectional=True)
        self.score = nn.Linear(128, 1)
        self.words = nn.Linear(128, 12)

    def forward(self, mels: Tensor) -> Tensor:
        features = self.gru(self.encode(mels).transpose(1, 2))[0]
        return self.words((features * self.score(features).softmax(1)).sum(1))


class Dtln(nn.Module):
    """The second stage of the dual-signal transformation LSTM network, on one frame."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Linear(512, 256, bias=False)
        self.norm = nn.LayerNorm(256)
        self.lstm = nn.LSTM(256, 128, 2)
        self.mask = nn.Sequential(nn.Linear(128, 256), nn.Sigmoid())
        self.decode = nn.Linear(256, 512, bias=False)

    def forward(self, frame: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        encoded = self.encode(frame)
        features, (h, c) = self.lstm(self.norm(encoded), (h, c))
        return self.decode(encoded * self.mask(features)), h, c


class CharacterRnn(nn.Module):
    """A plain RNN that predicts each next letter."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(1000, 64)
        self.rnn = nn.RNN(64, 192, 2, batch_first=True)
        self.letters = nn.Linear(192, 96)

    def forward(self, letters: Tensor) -> Tensor:
        return self.letters(self.rnn(self.embed(letters))[0])
