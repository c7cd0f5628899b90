"""Mining in a family of games: each round brings new games, and keeps their hard positions."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from pipeline.dataset.family import Family, FamilyConfig
from pipeline.dataset.family_rows import Rows, family_rows, joined
from pipeline.dataset.labellers import LabelConfig
from pipeline.game.live_lines import rows_by_size
from pipeline.game.policy import TIE, Scores, margins, normalised
from pipeline.game.rules import Game
from pipeline.nets.policy import NetPolicy
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.mining import Miner, Round, sampling_weights
from pipeline.training.data import Examples
from pipeline.training.fit import Recipe

_NEW_FRACTION = 0.4  # of the draws; the rest are hard examples
_MARGIN = 3.5  # a position is hard if its margin is below this
_KEPT_MARGIN = 5.5  # and stays among the hard examples until its margin reaches this
_MOST_HARD = 200_000


class FamilyMiner(Miner):
    """Only the family's validation games choose among the rounds."""

    def __init__(
        self, recipe: Recipe, config: TeachConfig, labels: LabelConfig, keys: FamilyConfig
    ) -> None:
        """The rows bring their own lines, so the net's board only gives their width."""
        board = Game.from_lines([[0]], cells=keys.most_empty)
        super().__init__(replace(recipe, game=board), config, labels)
        self.family, self._validation = Family(keys, self.seed), dict[FamilyConfig, Rows]()
        # A sample is mined in one round, and trained on in the next.
        self._sample = lru_cache(1)(self._draw)
        none = Rows(np.empty((0, 0), np.int32), np.empty((0, keys.most_empty), np.int8))
        self.state = none._asdict() | {"margins": np.empty(0, np.float32)}

    def training_set(self, number: int) -> Examples:
        new = self._sample(number - 1)
        weights = sampling_weights(len(new.lines), _NEW_FRACTION, self.state["margins"])
        lines, values = joined([new, self._hard])
        labels = normalised(values == values.max(axis=1, keepdims=True)).astype(np.float32)
        return Examples((values < -1).astype(np.int8), labels, weights, values, lines)

    def mine(self, policy: NetPolicy, number: int) -> Round:
        new, hard = self._sample(number), self._hard
        of_new, of_hard = _margins(policy, new), _margins(policy, hard)
        held_out, keys = _margins(policy, self._validation_rows(number)), self.family.config
        found = np.append(of_new, of_hard)
        kept = np.flatnonzero(np.append(of_new < _MARGIN, of_hard < _KEPT_MARGIN))
        kept = kept[np.argsort(found[kept], kind="stable")[:_MOST_HARD]]
        self.state = joined([new, hard]).take(kept)._asdict() | {"margins": found[kept]}
        return {
            "sample_mistakes": int((of_new <= TIE).sum()),
            "sample": len(of_new),
            "watched": len(of_hard),
            "watched_mistakes": int((of_hard <= TIE).sum()),
            "validation": len(held_out),
            "validation_mistakes": int((held_out <= TIE).sum()),
            "games": min(number * keys.games_per_round, len(keys.named) or keys.games),  # at most
        }

    def best_round(self, rounds: list[Round]) -> Round:
        """Of those that were validated on the same rows as the last."""
        alike = [each for each in rounds if each["validation"] == rounds[-1]["validation"]]
        return min(reversed(alike), key=lambda each: each["validation_mistakes"])

    def counts(self, best: Round) -> dict[str, int]:
        return {"games_seen": best["games"], "validation_mistakes": best["validation_mistakes"]}

    @property
    def _hard(self) -> Rows:
        return Rows(self.state["lines"], self.state["move_values"])

    def _config_of(self, number: int) -> FamilyConfig:
        own, usual = self.config.round(max(number, 1)), self.family.config
        most_empty = min(own.most_empty or usual.most_empty, usual.most_empty)
        rows = own.rows_per_game or usual.rows_per_game
        return replace(usual, most_empty=most_empty, rows_per_game=rows)

    def _validation_rows(self, number: int) -> Rows:
        """As the family draws them, and as this round does."""
        games, configs = self.family.validation_games, (self.family.config, self._config_of(number))
        for config in set(configs) - self._validation.keys():
            self._validation[config] = family_rows(games.__getitem__, range(len(games)), config, 0)
        return joined([self._validation[config] for config in dict.fromkeys(configs)])

    def _draw(self, number: int) -> Rows:
        size = self.family.config.games_per_round
        draws = range(number * size, (number + 1) * size)
        return family_rows(self.family.training_game, draws, self._config_of(number), self.seed)


def _margins(policy: NetPolicy, rows: Rows) -> Scores:
    boards, values = (rows.move_values < -1).astype(np.int8), rows.move_values
    order, scores = rows_by_size(boards, rows.lines), np.empty(boards.shape, np.float32)
    on_gpu = policy.device != "cpu"
    scores[order] = policy.forward(boards[order], rows.lines[order], on_gpu=on_gpu)[0]
    return margins(policy.game, boards, scores, values == values.max(axis=1, keepdims=True))
