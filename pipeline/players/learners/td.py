"""TD(0) state values (Sutton, 1988), as in Rohit Agrawal's "Playing Games with Python"."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

import numpy as np

from pipeline.game.boards import Boards, completing_moves
from pipeline.game.policy import PlainPolicy, Policy
from pipeline.game.rules import Game
from pipeline.players.learners.games import (
    Episode,
    LearnerOptions,
    State,
    lines_by_seat,
    state_text,
    states_of,
    text_state,
)
from pipeline.runtime.validation import Fraction


@dataclass(frozen=True)
class TdOptions(LearnerOptions):
    epsilon: Fraction = 0.3  # at the first game; it decays linearly to `final_epsilon`
    final_epsilon: Fraction = 0.0


class TdLearner:
    """A value is that of the side that has just moved, so one table serves both symbols."""

    def __init__(self, game: Game, options: TdOptions, rng: Random) -> None:
        self.game, self.options, self.rng = game, options, rng
        self.values: dict[State, float] = {}
        self.epsilon = options.epsilon
        self.lines = lines_by_seat(game)
        self.explored: set[int] = set()

    def choose(self, episode: Episode) -> int:
        if self.rng.random() < self.epsilon:
            self.explored.add(len(episode.moves))
            return self.rng.choice(episode.free)
        mine, theirs = episode.states[-1]
        best, choices = -2.0, []
        for cell in episode.free:
            marks = mine | 1 << cell
            value = self.values.get((theirs, marks), 0.0)
            for line in self.lines[len(episode.moves) % 2][cell]:
                if marks & line == line:
                    if self.game.line_result > 0:
                        return cell
                    value = -1.0
            if value > best:
                best, choices = value, [cell]
            elif value == best:
                choices.append(cell)
        return self.rng.choice(choices)

    def learn(self, episode: Episode, seats: Sequence[int], done: float) -> None:
        # No state recurs within a game, so updating afterwards equals updating after each move.
        values, states, last = self.values, episode.states, len(episode.moves) - 1
        for turn in range(1, last + 1):
            if turn not in self.explored:  # an exploring move says nothing about best play
                has_line = turn == last and episode.winner is not None
                target = -self.game.line_result if has_line else -values.get(states[turn + 1], 0.0)
                old = values.get(states[turn], 0.0)
                values[states[turn]] = old + self.options.alpha * (target - old)
        self.explored.clear()
        self.epsilon = self.options.epsilon * (1 - done) + self.options.final_epsilon * done

    def policy(self) -> Policy:
        """It scores a move by the value of its afterstate."""
        game, value = self.game, dict(self.values).get

        def scores(boards: Boards) -> Any:
            moves = product(states_of(boards), range(game.cells))
            values = [value((theirs, mine | 1 << cell), 0.0) for (mine, theirs), cell in moves]
            return np.where(completing_moves(game, boards).ravel(), game.line_result, values)

        return PlainPolicy(game, scores)

    def knowledge(self) -> dict[str, list[float]]:
        return {state_text(self.game, state): [value] for state, value in self.values.items()}

    def restore(self, knowledge: dict[str, list[float]]) -> None:
        self.values = {text_state(self.game, text): value for text, (value,) in knowledge.items()}
