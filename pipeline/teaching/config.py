"""The goal and the limits of teaching. Importing this needs no torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pipeline.dataset.family import FamilyConfig
from pipeline.errors import require
from pipeline.game.definition import SUFFIXES
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.validation import Count, Fraction, between, build, one_of

_Many = Annotated[int, between(1, 10_000_000)]


@dataclass(frozen=True)
class RoundConfig:
    """An entry of `teach.schedule`."""

    lr: Annotated[float, between(0, 10)] | None = None
    steps: Count | None = None
    # For a family of games, in place of its own:
    most_empty: Annotated[int, between(4, 16)] | None = None
    rows_per_game: Annotated[int, between(1, 10_000)] | None = None
    # For a game without a table:
    margin: Annotated[float, between(0, 100)] = 3.5  # the largest that the loss asks for
    delay_penalty: float = 0  # in the walk, a move's score counts this much less per move of delay
    slow_wins: bool = False  # in the walk, a top move is accepted if it wins at all


@dataclass(frozen=True)
class TeachConfig(ConfigWithInputs):
    """The keys of `conf/teach/`, which holds their defaults and meanings."""

    goal: Annotated[str, one_of("perfect", "unbeatable")]
    games: _Many
    steps: Count
    decay: Fraction
    schedule: tuple[dict[str, Any], ...]
    start: _Many
    add: _Many
    growth: Annotated[float, between(0, 10)]
    max_classes: int | None
    rounds: _Many
    prune_rounds: Annotated[int, between(0, 10_000_000)]
    set: str | None
    sample: _Many | None
    net: str | None
    position: str | None
    family: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        for number in range(len(self.schedule)):
            self.round(number + 1)
        require(
            not (self.family_config and (self.set or self.sample or self.goal != "perfect")),
            "teach.family brings its own positions. Leave out teach.set, sample and goal.",
        )
        require(
            self.set is None or self.goal == "perfect",
            "teach.goal=unbeatable learns from its own walks. Leave out teach.set.",
        )
        require(
            self.position is None or self.goal == "unbeatable",
            "teach.position is where the walk starts. Add teach.goal=unbeatable.",
        )
        require(
            self.sample is None or (self.set is None and self.goal == "perfect"),
            "teach.sample goes with neither teach.set nor teach.goal=unbeatable. Drop one.",
        )
        require(
            self.net is None or self.sample is not None,
            "teach.net is a net to go on mining with. Add teach.sample.",
        )
        require(
            self.net is None or Path(self.net).is_file(),
            f"There is no file {self.net}. Give teach.net the file of a net.",
        )
        require(
            self.max_classes is None or self.max_classes >= self.start,
            f"teach.max_classes is below teach.start ({self.start}). Raise it.",
        )
        require(
            self.set is None or Path(self.set).is_file(),
            f"There is no file {self.set}. Give teach.set a file of boards.",
        )

    @cached_property
    def family_config(self) -> FamilyConfig | None:
        return None if self.family is None else build(FamilyConfig, self.family, "teach.family.")

    def round(self, number: int) -> RoundConfig:
        """Rounds count from 1, and the schedule's last entry repeats."""
        entry = self.schedule[:number][-1] if self.schedule else {}
        return build(RoundConfig, entry, "teach.schedule.")

    def inputs(self) -> list[Input]:
        own = self.family_config
        games = (*own.named, *own.unseen_games, *own.unseen_positions) if own else ()
        files = [name for name in games if name.lower().endswith(SUFFIXES)]
        return [Path(name) for name in (self.set, self.net, *files) if name]
