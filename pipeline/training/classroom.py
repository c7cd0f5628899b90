"""Train a fresh net on some classes, then examine it on every class of the game."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.game.boards import Mask, symmetric_copies
from pipeline.game.policy import margins, top_moves
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import bar
from pipeline.search.tables.counts import all_classes
from pipeline.search.tables.solver import solve
from pipeline.training.attempts import best_attempt
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples

_CHUNK = 1 << 14


@dataclass(frozen=True)
class Lesson:
    classes: NDArray[np.int64]  # the teaching set, sorted
    net: Net
    wrong: NDArray[np.int64]  # the classes with a mistake in some position
    margins: NDArray[np.float32]  # (all classes,): best right score less best wrong score


class Classroom:
    def __init__(
        self,
        game: Game,
        architecture: Architecture,
        config: TrainConfig,
        label_config: LabelConfig,
        seed: int,
    ) -> None:
        self.game, self.architecture, self.config = game, architecture, config
        self.label_config, self.seed = label_config, seed
        self.boards = all_classes(game)[0]
        exact = solve(game).moves(self.boards)
        self.right: Mask = exact.fastest if label_config.moves == "fastest" else exact.optimal
        self.decisive = np.flatnonzero((self.right != exact.legal).any(axis=1))

    def teach(self, classes: NDArray[np.int64]) -> Lesson:
        """The same set gives the same net, in whatever order it was put together."""
        classes = np.unique(classes)
        boards = self.boards[classes]
        labels = make_labels(self.game, boards, self.label_config)
        examples = Examples.of(boards, labels, np.ones(len(boards)))
        net = best_attempt(self.game, self.architecture, examples, self.config, self.seed)[0].net
        return Lesson(classes, net, *self._examine(NetPolicy(net)))

    def _examine(self, policy: NetPolicy) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        wrong = np.zeros(len(self.boards), dtype=bool)
        least = np.full(len(self.boards), np.inf, dtype=np.float32)
        with bar(len(self.decisive), "examine", "class") as progress:
            for start in range(0, len(self.decisive), _CHUNK):
                rows = self.decisive[start : start + _CHUNK]
                boards, right = self.boards[rows], self.right[rows]
                if not policy.traits.symmetric:
                    boards, right = (
                        symmetric_copies(self.game, boards),
                        symmetric_copies(self.game, right),
                    )
                scores = policy.scores(boards)
                lead = margins(self.game, boards, scores, right)
                errs = top_moves(self.game, boards, scores) & ~right
                wrong[rows] = errs.reshape(len(rows), -1).any(axis=1)
                least[rows] = lead.reshape(len(rows), -1).min(axis=1)
                progress.update(len(rows))
        return np.flatnonzero(wrong), least
