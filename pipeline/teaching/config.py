"""The goal and the limits of teaching. Importing this needs no torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pipeline.dataset.family import FamilyConfig
from pipeline.errors import require, require_range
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
    max_classes: _Many | None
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
        ways = {"family": self.family_config, "set": self.set, "sample": self.sample}
        ways["goal=unbeatable"] = self.goal == "unbeatable"
        chosen = [f"teach.{name}" for name, value in ways.items() if value]
        require(not chosen[1:], f"{' and '.join(chosen)} each choose the positions. Keep one.")
        require(
            self.position is None or self.goal == "unbeatable",
            "teach.position is where the walk starts. Add teach.goal=unbeatable.",
        )
        require(bool(self.sample) or not self.net, "teach.net is for mining. Add teach.sample.")
        require_range("teach.max_classes", self.max_classes or self.start, self.start, 10_000_000)
        for key, path in (("net", self.net), ("set", self.set)):
            require(
                not path or Path(path).is_file(), f"There is no file {path}. Check teach.{key}."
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
