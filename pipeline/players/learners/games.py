"""Training games, played one move at a time on integer bitboards.

Learning from games is sequential, and at this grain plain integers beat arrays by far.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random
from typing import Annotated, Any, Protocol

import numpy as np

from pipeline.game.boards import Boards
from pipeline.game.lines import lines_through
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy
from pipeline.game.rules import NO_CELL, Game
from pipeline.players.baselines import baselines
from pipeline.runtime.progress import chunks
from pipeline.runtime.validation import Fraction, between

State = tuple[int, int]  # the marks of the side to move and of its opponent, one bit per cell

SEATS = ("both", "first", "second")
MAX_GAMES = 10_000_000


@dataclass(slots=True)
class Episode:
    """A game so far. `states[i]` is the position before `moves[i]`, and one more follows."""

    free: list[int]  # the cells that can be played
    states: list[State] = field(default_factory=lambda: [(0, 0)])
    moves: list[int] = field(default_factory=list)
    winner: int | None = None  # 0 is the first player


Chooser = Callable[[Episode], int]


class Learner(Protocol):
    game: Game
    options: Any

    def choose(self, episode: Episode) -> int:
        """A move during training, exploration included."""

    def learn(self, episode: Episode, seats: Sequence[int], done: float) -> None:
        """Learn from a finished game. `done` is the fraction of training completed."""

    def policy(self) -> Policy:
        """A frozen copy that neither explores nor learns."""

    def knowledge(self) -> dict[str, list[float]]:
        """What was learned, as named rows of numbers."""

    def restore(self, knowledge: dict[str, list[float]]) -> None: ...


@lru_cache(maxsize=4)
def lines_by_seat(game: Game) -> list[list[list[int]]]:
    """Per seat and cell, the lines through it."""
    return [lines_through(masks, game.cells) for masks in game.masks_by_seat]


def play_episode(game: Game, choosers: Sequence[Chooser]) -> Episode:
    lines, above = lines_by_seat(game), game.above.tolist()
    episode = Episode(game.stacks[:, 0].tolist())
    mine = theirs = seat = 0
    while episode.free:
        cell = choosers[seat](episode)
        mine, theirs = theirs, mine | 1 << cell
        if above[cell] == NO_CELL:
            episode.free.remove(cell)
        else:
            episode.free[episode.free.index(cell)] = above[cell]
        episode.moves.append(cell)
        episode.states.append((mine, theirs))
        for line in lines[seat][cell]:
            if theirs & line == line:
                episode.winner = game.winner(seat)
                return episode
        seat ^= 1
    return episode


def board_of(game: Game, state: State) -> Boards:
    mine, theirs = state
    return np.array([(mine >> c & 1) - (theirs >> c & 1) for c in range(game.cells)], np.int8)


def states_of(boards: Boards) -> list[State]:
    bits = np.uint64(1) << np.arange(boards.shape[1], dtype=np.uint64)
    return list(zip(((boards > 0) @ bits).tolist(), ((boards < 0) @ bits).tolist(), strict=True))


def state_text(game: Game, state: State) -> str:
    """The board as people write it, in a game that X began."""
    x, o = state[::-1] if state[0].bit_count() < state[1].bit_count() else state
    return "".join(".XO"[(x >> c & 1) + 2 * (o >> c & 1)] for c in range(game.cells))


def text_state(game: Game, text: str) -> State:
    x, o = (sum(1 << c for c, mark in enumerate(text) if mark == side) for side in "XO")
    state = (o, x) if x.bit_count() > o.bit_count() else (x, o)
    if state_text(game, state) != text:
        raise ValueError(f"{text!r} is not a board")
    return state


def opponent_chooser(player: PolicyPlayer, rng: Random) -> Chooser:
    """Any player as a training opponent. A deterministic policy's answers are cached."""
    if player.policy == baselines(player.policy.game)["random"]:
        return lambda episode: episode.free[int(rng.random() * len(episode.free))]
    game, known = player.policy.game, dict[State, list[float]]()

    def choose(episode: Episode) -> int:
        state = episode.states[-1]
        if state not in known or player.policy.traits.uses_chance:
            known[state] = player.chances(board_of(game, state)[None])[0].cumsum().tolist()
        return rng.choices(range(game.cells), cum_weights=known[state])[0]

    return choose


def train_learner(
    learner: Learner, opponent: PolicyPlayer | None, games: int, seat: str, rng: Random
) -> list[tuple[int | None, int]]:
    """Train against a player, or against itself. Gives each game's winner and learner's seat."""
    other = opponent_chooser(opponent, rng) if opponent else learner.choose
    orders = ((learner.choose, other), (other, learner.choose))
    record = []
    for part in chunks(games, 100, "learn", "game"):
        for index in range(part.start, part.stop):
            own = index % 2 if seat == "both" else SEATS.index(seat) - 1
            episode = play_episode(learner.game, orders[own])
            learner.learn(episode, (own,) if opponent else (0, 1), (index + 1) / games)
            record.append((episode.winner, own))
    return record


@dataclass(frozen=True)
class LearnerOptions:
    """Each learner's defaults are those of the write-up that it comes from."""

    games: Annotated[int, between(0, MAX_GAMES)] = 10_000
    alpha: Fraction = 0.2  # the learning rate
    epsilon: Fraction = 0.1  # of epsilon-greedy exploration
