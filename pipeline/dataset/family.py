"""A family of games: random ones of given sizes, or a list of named ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from random import Random
from typing import Annotated, Any

from pipeline.errors import InputError, require
from pipeline.game.lines import cells_of, owned
from pipeline.game.live_lines import game_of_masks
from pipeline.game.rules import Game
from pipeline.game.symmetries import isomorphism_key
from pipeline.runtime.validation import Count, Fraction, Several, between

MOST_RANDOM_LINES = 40
_TRIES = 60  # at a new line, or a new orbit of lines
_MORE_LINES = 1.4  # in a symmetric game, and again in one with lines for one side


@dataclass(frozen=True)
class FamilyConfig:
    """The keys of `teach.family`. `conf/teach/family.yaml` holds their defaults and meanings."""

    named: Several[str]
    games: Annotated[int, between(1, 10**9)]
    cells: tuple[Annotated[int, between(5, 64)], Annotated[int, between(5, 64)]]
    lines_per_cell: tuple[Annotated[float, between(0.1, 8)], Annotated[float, between(0.1, 8)]]
    length_weights: tuple[Annotated[float, between(0, 1000)], ...]
    mixed: Fraction
    linear: Fraction
    symmetric: Fraction
    sided: Fraction
    most_empty: Annotated[int, between(4, 16)]
    games_per_round: Count
    rows_per_game: Annotated[int, between(1, 10_000)]
    validation_games: Count
    unseen_games: Several[str]
    unseen_positions: Several[str]

    def __post_init__(self) -> None:
        require(
            self.cells[0] <= self.cells[1] and self.lines_per_cell[0] <= self.lines_per_cell[1],
            "teach.family.cells and lines_per_cell are ranges. Write [LEAST, MOST].",
        )
        require(
            any(self.length_weights) and len(self.length_weights) <= self.cells[0],
            "teach.family.length_weights needs a weight above 0, and no line longer than a board.",
        )
        for game in (*self.named_games, *map(Game.parse, self.unseen_positions)):
            require(not game.variant, f"A family has no gravity or misère. Leave out {game}.")
        for game in map(Game.parse, self.unseen_positions):
            require(game.cells <= 12, f"{game} is too large for unseen_positions. Leave it out.")

    @cached_property
    def named_games(self) -> list[Game]:
        return [Game.parse(text) for text in self.named]


class Family:
    """No game is in two of its parts, nor in one and in `unseen_games`, even with its cells
    renumbered. The test and the validation games do not depend on the seed."""

    def __init__(self, config: FamilyConfig, seed: int) -> None:
        self.config, self.seed = config, seed
        unseen = map(Game.parse, (*config.unseen_games, *config.unseen_positions))
        self._taken: dict[int, set[int]] = {}  # by the number of lines, which spares most hashing
        for game in (*unseen, *config.named_games):
            self._take(game)
        # The same for every family, so that nets can be compared on them.
        sizes: dict[str, Any] = {"cells": (9, 13), "lines_per_cell": (0.5, 1.5)}
        test = replace(config, length_weights=(0, 0, 1, 1), **sizes)
        kinds = [replace(test, mixed=1, linear=0.5, symmetric=share, sided=0) for share in (0, 1)]
        self.test_games = [g for n in (0, 1) for g in self._new(kinds[n], f"test{n}", 50)]
        self.validation_games = self._new(config, "validation", config.validation_games)

    def training_game(self, draw: int) -> Game:
        if named := self.config.named_games:
            return named[draw % len(named)]
        games = _random_games(self.config, f"{self.seed}-{draw % self.config.games}")
        return self._first_free(games)

    def _new(self, config: FamilyConfig, part: str, number: int) -> list[Game]:
        games = _random_games(config, part)
        return [self._take(self._first_free(games)) for _ in range(number)]

    def _first_free(self, games: Iterator[Game]) -> Game:
        for game in islice(games, 1000):
            same_size = self._taken.get(len(game.line_masks))
            if not same_size or isomorphism_key(game.incidence, game.owners) not in same_size:
                return game
        raise InputError("This family has too few games. Widen it, or lower validation_games.")

    def _take(self, game: Game) -> Game:
        key = isomorphism_key(game.incidence, game.owners)
        self._taken.setdefault(len(game.line_masks), set()).add(key)
        return game


def _random_games(config: FamilyConfig, name: str) -> Iterator[Game]:
    rng = Random(name)
    for number in count():
        cells = rng.randint(*config.cells)
        if listed := owned(*_random_lines(config, cells, rng)):
            yield game_of_masks(listed, cells, f"{name}-{number}")


def _random_lines(config: FamilyConfig, cells: int, rng: Random) -> list[list[int]]:
    """The masks for both sides, for X and for O."""
    shares = (config.mixed, config.linear, config.symmetric, config.sided)
    is_mixed, is_linear, is_symmetric, is_sided = (rng.random() < share for share in shares)
    lengths, weights = range(1, len(config.length_weights) + 1), config.length_weights
    if not is_mixed:
        lengths, weights = range(one := rng.choices(lengths, weights)[0], one + 1), (1,)
    order = rng.choice([2, 3, 4, cells // 2, cells]) if is_symmetric else 1
    image = _permutation(cells, order, rng)
    wanted = cells * rng.uniform(*config.lines_per_cell) * _MORE_LINES ** (is_symmetric + is_sided)
    owners = (rng.choice([0, 1]), 1, 1) if is_sided else (1, 0, 0)
    by_owner: list[list[int]] = [[], [], []]
    for _ in range(_TRIES):
        (length,) = rng.choices(lengths, weights)
        orbit = [sum(1 << cell for cell in rng.sample(range(cells), length))]
        while (mask := sum(1 << image[cell] for cell in cells_of(orbit[-1]))) != orbit[0]:
            orbit.append(mask)
        own, total = rng.choices(by_owner, owners)[0], sum(map(len, by_owner)) + len(orbit)
        overlaps = is_linear and any((orbit[0] & m).bit_count() > 1 for m in own + orbit[1:])
        if total <= MOST_RANDOM_LINES and not overlaps:
            own += orbit
            if total >= wanted:
                break
    return by_owner


def _permutation(cells: int, order: int, rng: Random) -> list[int]:
    """Cycles of that length, and now and then some more fixed cells."""
    moved = order * max(cells // order - (rng.random() < 0.25), 1)
    return [c - c % order + (c + 1) % order if c < moved else c for c in range(cells)]
