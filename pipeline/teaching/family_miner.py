"""Mining in a family of games: each round brings new games, and keeps their hard positions."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.dataset.family import Family, FamilyConfig
from pipeline.dataset.family_rows import Rows, family_rows, joined
from pipeline.game.live_lines import rows_by_size
from pipeline.game.policy import TIE
from pipeline.nets.net import scores_and_values
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import in_parallel
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.mining import LEAST_LR_FACTOR, Round, TrainingSet

_NEW_FRACTION = 0.4  # of the draws; the rest are hard examples
_MARGIN = 3.5  # a position is hard if its margin is below this
_KEPT_MARGIN = 5.5  # and stays among the hard examples until its margin reaches this
_TEMPERATURE = 2.5
_MOST_HARD = 200_000
_BATCH = {"cpu": 256, "cuda": 16_384}


class FamilyMiner:
    """Only the family's validation games choose among the rounds."""

    def __init__(self, family: Family, config: TeachConfig) -> None:
        self.family, self.config = family, config
        self._validation: dict[FamilyConfig, Rows] = {}
        self._last_sample: tuple[int, Rows] | None = None
        self.state: dict[str, NDArray[Any]] = {
            "lines": np.empty((0, 0), np.int32),
            "move_values": np.empty((0, family.config.most_empty), np.int8),
            "margins": np.empty(0, np.float32),
        }

    def games_seen(self, number: int) -> int:
        """By the net of this round, at most."""
        own = self.family.config
        return min(number * own.games_per_round, len(own.named) or own.games)

    def training_set(self, number: int) -> TrainingSet:
        new = self._sample(number - 1)
        hardness = 1 / (1 + np.exp(self.state["margins"].clip(0).astype(np.float64) / _TEMPERATURE))
        weights = np.append(
            np.full(len(new.lines), _NEW_FRACTION / len(new.lines)),
            hardness * (1 - _NEW_FRACTION) / (hardness.sum() or 1),
        )
        lines, values = joined([new, self._hard])
        labels = values == values.max(axis=1, keepdims=True)
        boards = (values < -1).astype(np.int8)
        return TrainingSet(
            boards, weights, labels / labels.sum(axis=1, keepdims=True), values, lines
        )

    def lr_factor(self, number: int) -> float:
        return max(self.config.decay ** (number - 1), LEAST_LR_FACTOR)

    def mine(self, policy: NetPolicy, number: int) -> Round:
        new, hard = self._sample(number), self._hard
        of_new, of_hard, held_out = (
            _margins(policy, rows) for rows in (new, hard, self._validation_rows(number))
        )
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
            "games": self.games_seen(number),
        }

    def is_solved(self, last: Round) -> bool:
        return False

    def best_round(self, rounds: list[Round]) -> Round:
        """Of those that were validated on the same rows as the last."""
        alike = [each for each in rounds if each["validation"] == rounds[-1]["validation"]]
        return min(reversed(alike), key=lambda each: each["validation_mistakes"])

    @property
    def _hard(self) -> Rows:
        return Rows(self.state["lines"], self.state["move_values"])

    def _config_of(self, number: int) -> FamilyConfig:
        own, usual = self.config.round(max(number, 1)), self.family.config
        most_empty = min(own.most_empty or usual.most_empty, usual.most_empty)
        return replace(
            usual, most_empty=most_empty, rows_per_game=own.rows_per_game or usual.rows_per_game
        )

    def _validation_rows(self, number: int) -> Rows:
        """As the family draws them, and as this round does."""
        games, configs = self.family.validation_games, (self.family.config, self._config_of(number))
        for config in set(configs) - self._validation.keys():
            self._validation[config] = family_rows(games.__getitem__, range(len(games)), config, 0)
        return joined([self._validation[config] for config in dict.fromkeys(configs)])

    def _sample(self, number: int) -> Rows:
        """It is mined in one round, and trained on in the next."""
        if self._last_sample is None or self._last_sample[0] != number:
            family, size = self.family, self.family.config.games_per_round
            draws = range(number * size, (number + 1) * size)
            rows = family_rows(family.training_game, draws, self._config_of(number), family.seed)
            self._last_sample = number, rows
        return self._last_sample[1]


def _margins(policy: NetPolicy, rows: Rows) -> NDArray[np.float32]:
    """How far the best optimal move's score is above that of the best other move."""
    module, device = deepcopy(policy.module).to(policy.device).eval(), policy.device
    boards = (rows.move_values < -1).astype(np.float32)
    order, scores = rows_by_size(boards, rows.lines), np.empty(boards.shape, np.float32)
    batches = [order[part] for part in chunks(len(order), _BATCH[device])]

    @torch.no_grad()
    def work(first: int, stop: int) -> None:
        for batch in batches[first:stop]:
            inputs = (torch.from_numpy(each[batch]).to(device) for each in (boards, rows.lines))
            scores[batch] = scores_and_values(module(*inputs), len(batch))[0].cpu().numpy()

    in_parallel(work, len(batches), grain=1, threads=None if device == "cpu" else 1)
    is_optimal = rows.move_values == rows.move_values.max(axis=1, keepdims=True)
    right, wrong = (np.where(m, scores, -np.inf) for m in (is_optimal, ~is_optimal & (boards == 0)))
    return np.asarray(right.max(axis=1) - wrong.max(axis=1), dtype=np.float32)
