"""Mining in samples, for a game that is too large to evaluate in full after every round."""

from functools import cached_property

import numpy as np

from pipeline.evaluation.exact import exact_metrics
from pipeline.evaluation.metrics import Metrics
from pipeline.game.boards import Boards, board_keys, first_of_each, has_threat
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, PolicyWrapper, Scores, margins, top_moves
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import class_blocks, position_counts, require_room_for_classes
from pipeline.teaching.mining import Miner, Round, sampling_weights
from pipeline.training.data import Examples

_STREAM = 7  # keeps these draws apart from others that use the same seed
_SAMPLE_FRACTION = 0.15  # of the draws; the rest are hard examples
_EASY_FRACTION, _LEAST_EASY = 0.06, 1000  # of a block's classes with a threat, the pool keeps these
_MARGIN = 12.0  # a position is hard if a right move leads the best wrong one by less
_MOST_HARD = 1_000_000
_CHUNK = 1 << 16


def shuffled_pool(game: Game, seed: int) -> Boards:
    """The decisive classes, but few of those with a line to complete or block: they are most of a
    game, and the first thing that a net learns. The empty board keeps the pool from being empty."""
    require_room_for_classes(game)
    rng, parts = np.random.default_rng([seed, _STREAM]), [np.zeros((1, game.cells), np.int8)]
    with bar(sum(position_counts(game).classes), "list classes", "class") as progress:
        for boards, _ in class_blocks(game):
            fraction = max(_EASY_FRACTION, _LEAST_EASY / len(boards))
            kept = boards[~has_threat(game, boards) | (rng.random(len(boards)) < fraction)]
            parts.append(kept[oracle(game).moves(kept).decisive])
            progress.update(len(boards))
    pool = np.concatenate(parts)
    return pool[rng.permutation(len(pool))]


class SampleMiner(Miner):
    """Checks the hard examples and a new sample in each round. Once those show no mistake it
    checks the whole pool, and once that shows none, every position of the game."""

    metrics: Metrics | None = None  # in all positions, if the last round counted them

    def training_set(self, number: int) -> Examples:
        sample = self._sample(number - 1)
        hard_margins = self.state.get("margins", np.empty(0))
        weights = sampling_weights(len(sample), _SAMPLE_FRACTION, hard_margins)
        boards = np.concatenate([sample, self.state.get("boards", sample[:0])])
        return self.examples(boards, weights)

    def mine(self, policy: Policy, number: int) -> Round:
        sample = self._sample(number)
        hard = self.state.get("boards", sample[:0])
        recorder, self.metrics = _RecordingPolicy(policy, hard), None
        hard_mistakes = recorder.mistakes
        sample_mistakes, pool_mistakes = recorder.mistakes_in(sample), None
        is_given_net = number == 1 and self.config.net is not None  # which gets a full pass at once
        samples_are_spent = not sample_mistakes or number * len(sample) >= len(self._pool)
        if samples_are_spent and not (hard_mistakes or is_given_net):
            pool_mistakes = recorder.mistakes_in(self._pool)
        if pool_mistakes == 0 or is_given_net:
            self.metrics = exact_metrics(PolicyPlayer(recorder), None, self.seed)
        self.state = dict(zip(("boards", "margins"), recorder.hardest(), strict=True))
        return {
            "sample_mistakes": sample_mistakes,
            "watched": len(hard),
            "watched_mistakes": hard_mistakes,
            "deck_mistakes": pool_mistakes,
            "full_mistakes": self.metrics and self.metrics["mistakes"],
        }

    def best_round(self, rounds: list[Round]) -> Round:
        return rounds[-1]

    @cached_property
    def _pool(self) -> Boards:
        return shuffled_pool(self.game, self.seed)

    def _sample(self, number: int) -> Boards:
        """Without replacement until the pool is used up."""
        size = min(self.config.sample or 0, len(self._pool))
        return self._pool[(number * size + np.arange(size)) % len(self._pool)]


class _RecordingPolicy(PolicyWrapper):
    """Wraps a policy, and keeps the earlier hard examples and each new one that it is shown."""

    def __init__(self, policy: Policy, earlier: Boards) -> None:
        super().__init__(policy)
        self.found = [(earlier, self._margins(earlier, policy.scores(earlier)))]
        self.size, self.mistakes = len(earlier), int((self.found[0][1] <= 0).sum())

    def scores(self, boards: Boards) -> Scores:
        scores = self.policy.scores(boards)
        found = self._margins(boards, scores)
        self.found.append((boards[found < _MARGIN], found[found < _MARGIN]))
        self.size += len(self.found[-1][0])
        self.mistakes += int((found <= 0).sum())
        if self.size > 3 * _MOST_HARD:
            self.found, self.size = [self.hardest()], _MOST_HARD
        return scores

    def mistakes_in(self, boards: Boards) -> int:
        before = self.mistakes
        for rows in chunks(len(boards), _CHUNK):
            self.scores(boards[rows])
        return self.mistakes - before

    def hardest(self) -> tuple[Boards, Scores]:
        """Each board once with its margin, and of too many those with the smallest."""
        boards, found = map(np.concatenate, zip(*self.found, strict=True))
        rows = first_of_each(board_keys(boards))
        rows = rows[np.argsort(found[rows], kind="stable")[:_MOST_HARD]]
        return boards[rows], found[rows]

    def _margins(self, boards: Boards, scores: Scores) -> Scores:
        """Of the best optimal move over the best other; 0 or less for a mistake, ties included."""
        optimal = oracle(self.game).moves(boards).optimal
        found = margins(self.game, boards, scores, optimal)
        close = np.flatnonzero((found > 0) & (found < _MARGIN))
        tied = (top_moves(self.game, boards[close], scores[close]) & ~optimal[close]).any(axis=1)
        found[close[tied]] = 0
        return found
