"""What several test files share."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.labels import Labelling, label_boards
from pipeline.dataset.positions import Enumeration, enumerate_positions
from pipeline.dataset.split import Splitting, split_positions
from pipeline.game.notation import board_texts
from pipeline.game.policy import Traits
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture

REPO = Path(__file__).parents[1]
FIXTURES = REPO / "tests" / "fixtures"
INPUTS = REPO.parent / "shared" / "inputs"
TTT = [sys.executable, "-m", "pipeline"]

TOY = ["train.epochs=2", "train.steps_per_epoch=5"]
QUIET = ["tracking=false", "evaluate.report=false"]
ARCHITECTURES = [
    Architecture("logistic"),
    Architecture("mlp", 12, 2, "signed"),
    Architecture("cnn", 4, 2),
    Architecture("line", 5, 2),
    Architecture("line", 4, 3, "signed", shared=True),
]


def make_dataset(game=Game(), store="auto", labelling=Labelling(), splitting=Splitting(), seed=0):
    positions = enumerate_positions(game, Enumeration(store, per_length=150), seed)
    labels = label_boards(game, positions.boards, labelling, seed)
    return Dataset(positions, labels, split_positions(positions, splitting, seed))


def child(*arguments, **options):
    """`ttt` in a process of its own."""
    return subprocess.run([*TTT, *map(str, arguments)], capture_output=True, text=True, **options)


class Scripted:
    """A policy whose top moves are the cells, from 0, that `choose` gives for a board's text."""

    traits = Traits()

    def __init__(self, game, choose):
        self.game, self.choose = game, choose

    def scores(self, boards):
        scores = np.zeros(boards.shape, dtype=np.float32)
        for row, text in zip(scores, board_texts(boards), strict=True):
            row[self.choose(text)] = 1
        return scores


class Planted:
    """Unpickling this would create the file `planted`."""

    def __reduce__(self):
        return open, ("planted", "w")
