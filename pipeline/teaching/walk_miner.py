"""Teaching from the certificate's walk.

To be unbeatable a net need only be right where its own play leads. Each round walks both seats,
carries on past every failure with a right move, and trains on at a falling rate.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.dataset.played import played_positions
from pipeline.evaluation.certify.walk import value_by_seat, walk_seat
from pipeline.game.boards import Boards, Mask, board_keys, class_keys, first_of_each
from pipeline.game.policy import Policy, PolicyPlayer, Scores, margins, top_moves
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.search.tables.solver import solve
from pipeline.teaching.config import TeachConfig
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, fit

_NEAR = 2.0  # a right move that leads the best failing one by less than this is a near miss
_DRAWS = (0.25, 0.5, 0.25)  # the shares of the games, the latest walk, and all near misses so far
_FIRST_RATE = 0.3  # after a walk, as a share of train.lr


@dataclass(frozen=True)
class WalkRound:
    number: int
    walked: int  # positions in which the net was to move
    failures: int  # of those, where a top move gives less than the game's value


@dataclass(frozen=True)
class Coached:
    net: Net
    rounds: list[WalkRound]
    classes: int  # that it could be trained on


class _Corrected:
    """A policy that plays a fastest move in place of a failure, and notes where that was close."""

    def __init__(self, policy: Policy, owed: int) -> None:
        self.policy, self.game, self.traits, self.owed = policy, policy.game, policy.traits, owed
        self.seen: list[tuple[Boards, Mask, Mask]] = []  # with the failures and the near misses

    def scores(self, boards: Boards) -> Scores:
        exact, scores = solve(self.game).moves(boards), self.policy.scores(boards)
        enough, top = exact.values >= self.owed, top_moves(self.game, boards, scores)
        failed = np.asarray((top & ~enough).any(axis=1))
        near = failed | (margins(self.game, boards, scores, enough) < _NEAR)
        self.seen.append((boards, failed, near))
        best = np.where(exact.fastest, scores, -np.inf).argmax(axis=1)
        instead = np.arange(self.game.cells) == best[:, None]
        return np.where(failed[:, None], instead, top).astype(np.float32)


def _walk(net: Net) -> tuple[Boards, Mask, Mask]:
    seen = []
    for seat, owed in value_by_seat(net.game):
        corrected = _Corrected(NetPolicy(net), owed)
        walk_seat(PolicyPlayer(corrected), seat, owed, net.game.cells)
        seen += corrected.seen
    boards, failed, near = map(np.concatenate, zip(*seen, strict=True))
    return boards, failed, near


@dataclass(frozen=True)
class Coach:
    game: Game
    architecture: Architecture
    config: TrainConfig
    label_config: LabelConfig
    teach_config: TeachConfig
    seed: int
    monitoring_of: Callable[[int], Monitoring]  # by round
    on_round: Callable[[WalkRound], None]

    def coach(self) -> Coached:
        """The first net without a failure or, if the rounds run out, the one with the fewest."""
        played = played_positions(self.game, self.teach_config.games, self.seed)
        net, near_misses, taught = None, played[:0], class_keys(self.game, played)
        parts, rounds, best = [(played, 1.0)], list[WalkRound](), None
        for number, config in enumerate(self._recipes(), 1):
            seed, monitoring = (self.seed + number - 1) % 2**32, self.monitoring_of(number)
            examples = self._examples(parts)
            net = fit(self.game, self.architecture, examples, config, seed, monitoring, net).net
            walked, failed, near = _walk(net)
            rounds.append(WalkRound(number, len(walked), int(failed.sum())))
            self.on_round(rounds[-1])
            if rounds[-1] is min(rounds, key=lambda each: each.failures):
                best = Coached(net, rounds, len(taught))
            if not failed.any():
                break
            near_misses = np.concatenate([near_misses, walked[near]])
            near_misses = near_misses[first_of_each(board_keys(near_misses))]
            parts = list(zip((played, walked, near_misses), _DRAWS, strict=True))
            taught = np.union1d(taught, class_keys(self.game, walked))
        assert best is not None
        return best

    def _recipes(self) -> Iterator[TrainConfig]:
        yield self.config
        for later in range(self.teach_config.rounds - 1):
            yield self.teach_config.later(self.config, later, _FIRST_RATE)

    def _examples(self, parts: list[tuple[Boards, float]]) -> Examples:
        boards = np.concatenate([part for part, _ in parts])
        weights: list[NDArray[np.float64]] = [np.full(len(p), share / len(p)) for p, share in parts]
        labels = make_labels(self.game, boards, self.label_config)
        return Examples.of(boards, labels, np.concatenate(weights))
