"""Tabular Q-learning (Watkins, 1989), and the backward sweep of kaneelgit's Tick-Tack-Toe-RL."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated

from pipeline.game.notation import cells_played
from pipeline.game.policy import PlainPolicy, Policy
from pipeline.game.rules import Game
from pipeline.players.learners.games import (
    Episode,
    LearnerOptions,
    State,
    state_text,
    states_of,
    text_state,
)
from pipeline.runtime.validation import Fraction, between, one_of

Key = tuple[int, ...]  # a State, or the moves so far


@dataclass(frozen=True)
class QOptions(LearnerOptions):
    gamma: Fraction = 0.9
    draw: Annotated[float, between(-1, 1)] = 0.5  # its reward; a win gives 1 and a loss -1
    rule: Annotated[str, one_of("textbook", "sweep")] = "textbook"
    states: Annotated[str, one_of("boards", "moves")] = "boards"


class QLearner:
    def __init__(self, game: Game, options: QOptions, rng: Random) -> None:
        self.game, self.options, self.rng = game, options, rng
        self.by_board = options.states == "boards"
        self.table: dict[Key, list[float]] = {}
        self.seen: tuple[list[tuple[list[float], int, float]], ...] = ([], [])

    def choose(self, episode: Episode) -> int:
        key = episode.states[-1] if self.by_board else tuple(episode.moves)
        row = self.table.get(key)
        if row is None:
            row = self.table[key] = [0.0] * self.game.cells
        cell = best = max(episode.free, key=row.__getitem__)  # ties go to the lowest cell
        if self.rng.random() < self.options.epsilon:
            cell = self.rng.choice(episode.free)
        self.seen[len(episode.moves) & 1].append((row, cell, row[best]))
        return cell

    def learn(self, episode: Episode, seats: Sequence[int], done: float) -> None:
        # No state recurs within a game, so updating afterwards equals updating after each move.
        alpha, gamma, sweep = self.options.alpha, self.options.gamma, self.options.rule == "sweep"
        for seat in seats:
            won = episode.winner == seat
            reward = self.options.draw if episode.winner is None else 1.0 if won else -1.0
            target = gamma * reward if sweep else reward
            for row, cell, best_before in reversed(self.seen[seat]):
                row[cell] += alpha * (target - row[cell])
                target = gamma * (row[cell] if sweep else best_before)
            self.seen[seat].clear()

    def policy(self) -> Policy:
        """A policy sees boards alone, so the move orders that reach a board are averaged."""
        orders: defaultdict[State, list[list[float]]] = defaultdict(list)
        for key, row in self.table.items():
            orders[(key[0], key[1]) if self.by_board else _state_after(key)].append(row)
        table = {
            state: [sum(tried) / max(sum(map(bool, tried)), 1) for tried in zip(*rows, strict=True)]
            for state, rows in orders.items()
        }
        unseen = [0.0] * self.game.cells
        return PlainPolicy(self.game, lambda b: [table.get(each, unseen) for each in states_of(b)])

    def knowledge(self) -> dict[str, list[float]]:
        if self.by_board:
            return {state_text(self.game, (k[0], k[1])): row for k, row in self.table.items()}
        names = self.game.move_names
        return {" ".join(str(names[cell]) for cell in key): row for key, row in self.table.items()}

    def restore(self, knowledge: dict[str, list[float]]) -> None:
        for text, row in knowledge.items():
            if self.by_board:
                key: Key = text_state(self.game, text)
            else:
                key = tuple(cells_played(self.game, list(map(int, text.split()))))
            if len(row) != self.game.cells:
                raise ValueError("a row needs one value per cell")
            self.table[key] = row


def _state_after(moves: Key) -> State:
    mine = theirs = 0
    for cell in moves:
        mine, theirs = theirs, mine | 1 << cell
    return mine, theirs
