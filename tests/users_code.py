"""Nets and labellers as a researcher writes them. Tests copy this file to `mine.py`."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

Path("imported").touch()


class Residual(nn.Module):
    """Batch norm, dropout, buffers, frozen layers, strided weights and an unread value head."""

    def __init__(self, game, channels=6, drop=0.2):
        super().__init__()
        self.game = game
        self.stem = nn.Conv2d(2, channels, 3, padding=1)
        self.block = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()
        )
        self.wide = nn.Sequential(nn.Linear(channels * game.cells, 70), nn.BatchNorm1d(70))
        self.frozen = nn.Linear(70, 70).requires_grad_(False)
        self.value = nn.Linear(70, 1)
        self.fixed = nn.BatchNorm1d(70).eval()
        self.block.to(memory_format=torch.channels_last)
        self.policy = nn.Sequential(nn.Dropout(drop), nn.LazyLinear(game.cells))
        self.register_buffer("lines", torch.tensor(game.lines))
        self.register_buffer("offset", torch.randn(game.cells), persistent=False)

    def forward(self, boards):
        planes = torch.stack([boards > 0, boards < 0], 1).float()
        state = self.stem(planes.view(-1, 2, self.game.rows, self.game.columns))
        state = self.frozen(self.wide((state + self.block(state)).flatten(1)).relu())
        return self.policy(self.fixed(state)) + self.offset, self.value(state).tanh()


class Plain(nn.Sequential):
    def __init__(self, game, width=32):
        super().__init__(nn.Linear(game.cells, width), nn.ReLU(), nn.Linear(width, game.cells))


class Awkward(nn.Module):
    """Tied weights, a write to its input, a squeeze, a print, and a false claim of symmetry."""

    symmetric = True

    def __init__(self, game):
        super().__init__()
        print("building")
        self.layers = nn.ModuleList(nn.Linear(game.cells, game.cells) for _ in range(4))
        self.layers[2].weight = self.layers[1].weight

    def forward(self, boards):
        state = boards.add_(2)
        for layer in self.layers:
            state = layer(state).tanh()
        return state.squeeze()


class Normalised(Plain):
    def forward(self, boards):
        return super().forward(boards).softmax(1)


class Transposed(Plain):
    def forward(self, boards):
        return super().forward(boards).T


class Crashing(Plain):
    def forward(self, boards):
        return boards @ torch.ones(3, 3)


class Detached(Plain):
    def forward(self, boards):
        return super().forward(boards).detach()


class Branching(Plain):
    def forward(self, boards):
        return super().forward(boards) if boards.sum() < 0 else boards


class FailsLater(Plain):
    def forward(self, boards):
        assert len(boards) < 100, "too many"
        return super().forward(boards)


def lowest_cells(game, boards, count=1):
    return np.cumsum(boards == 0, axis=1) <= count


def noise(game, boards):
    return np.random.rand(*boards.shape)


def nothing(game, boards):
    return boards * 0


def smoothed(scores, illegal, labels, amount=0.0):
    even = (~illegal) / (~illegal).sum(1, keepdim=True)
    targets = (1 - amount) * labels + amount * even if amount else labels
    return -(targets * scores.masked_fill(illegal, -1e9).log_softmax(1)).sum(1)


class Scaled(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, scores, illegal, labels):
        return self.factor * smoothed(scores, illegal, labels)


def averaged(scores, illegal, labels):
    return smoothed(scores, illegal, labels).mean()


def masked_badly(scores, illegal, labels):
    return -(labels * scores.masked_fill(illegal, -torch.inf).log_softmax(1)).sum(1)
