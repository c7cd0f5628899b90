"""TD(0) state values (Sutton, 1988), as in Rohit Agrawal's "Playing Games with Python"."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from pipeline.game.boards import Boards, completing_moves
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.learners.games import (
    Episode,
    State,
    lines_by_seat,
    state_text,
    states_of,
    text_state,
)
from pipeline.players.learners.options import TdOptions


@dataclass(frozen=True)
class ValuePolicy:
    """Scores a move by the value of its afterstate."""

    game: Game
    values: dict[State, float]
    traits: Traits = Traits()

    def scores(self, boards: Boards) -> Scores:
        cells, value = range(self.game.cells), self.values.get
        rows = [
            [value((theirs, mine | 1 << c), 0.0) for c in cells]
            for mine, theirs in states_of(boards)
        ]
        scores = np.array(rows, dtype=np.float32).reshape(boards.shape)
        ends = completing_moves(self.game, boards)
        return np.where(ends, np.float32(self.game.line_result), scores)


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
        return ValuePolicy(self.game, dict(self.values))

    def knowledge(self) -> dict[str, list[float]]:
        return {state_text(self.game, state): [value] for state, value in self.values.items()}

    def restore(self, knowledge: dict[str, list[float]]) -> None:
        self.values = {text_state(self.game, text): value for text, (value,) in knowledge.items()}
