"""The evaluate stage's config, in a module that is quick to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pipeline.errors import require
from pipeline.game.definition import SUFFIXES
from pipeline.game.rules import Game
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.validation import Several, between

Tolerance = float | tuple[float, ...]  # one threshold, or one per game length


@dataclass(frozen=True)
class EvalConfig(ConfigWithInputs):
    """The keys of `conf/evaluate/`, which holds their defaults and meanings."""

    tolerances: Several[Tolerance]
    max_drawn: Annotated[int, between(0, 10_000)]
    report: bool
    training_rows: Annotated[int, between(1, 10**9)] | None
    per_position: bool
    games: Several[str] = ()

    @cached_property
    def other_games(self) -> list[Game]:
        games = [Game.parse(text) for text in self.games]
        require(
            len(set(map(str, games))) == len(games),
            "Two of evaluate.games have the same name. Rename one.",
        )
        return games

    def inputs(self) -> list[Input]:
        return [Path(text).expanduser() for text in self.games if text.lower().endswith(SUFFIXES)]


def tolerance_name(tolerance: Tolerance) -> str:
    return "by_length" if isinstance(tolerance, tuple) else f"{tolerance:g}"


def require_tolerances(game: Game, tolerances: Sequence[Tolerance]) -> None:
    names = [tolerance_name(tolerance) for tolerance in tolerances]
    require(
        len(set(names)) == len(names) > 0,
        "evaluate.tolerances needs one entry or more, all different, and at most one inner list.",
    )
    for tolerance in tolerances:
        limits = tolerance if isinstance(tolerance, tuple) else (tolerance,) * game.cells
        require(
            len(limits) == game.cells,
            f"A tolerance per length needs {game.cells} numbers on {game}, not {len(limits)}.",
        )
        require(
            all(0 <= limit <= 1 for limit in limits),
            f"evaluate.tolerances holds {tolerance}; give numbers from 0 to 1.",
        )
