"""The goal and the limits of teaching. Importing this needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import require, require_choice, require_range
from pipeline.runtime.inputs import ConfigWithInputs


@dataclass(frozen=True)
class TeachConfig(ConfigWithInputs):
    """The keys of `conf/teach/`, which holds their defaults and meanings."""

    goal: str
    games: int
    steps: int
    decay: float
    start: int
    add: int
    growth: float
    max_classes: int | None
    rounds: int
    prune_rounds: int
    set: str | None
    sample: int | None
    net: str | None
    position: str | None

    def __post_init__(self) -> None:
        for name in ("start", "add", "rounds", "games"):
            require_range(f"teach.{name}", getattr(self, name), 1, 10_000_000)
        require_choice("teach.goal", self.goal, ("perfect", "unbeatable"))
        require_range("teach.steps", self.steps, 1, 1_000_000)
        require_range("teach.decay", self.decay, 0, 1)
        require(
            self.set is None or self.goal == "perfect",
            "teach.goal=unbeatable learns from its own walks. Leave out teach.set.",
        )
        require(
            self.position is None or self.goal == "unbeatable",
            "teach.position is where the walk starts. Add teach.goal=unbeatable.",
        )
        if self.sample is not None:
            require_range("teach.sample", self.sample, 1, 10_000_000)
            require(
                self.set is None and self.goal == "perfect",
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
        require_range("teach.prune_rounds", self.prune_rounds, 0, 10_000_000)
        require_range("teach.growth", self.growth, 0, 10)
        require(
            self.max_classes is None or self.max_classes >= self.start,
            f"teach.max_classes is below teach.start ({self.start}). Raise it.",
        )
        require(
            self.set is None or Path(self.set).is_file(),
            f"There is no file {self.set}. Give teach.set a file of boards.",
        )

    def inputs(self) -> list[Any]:
        return [self.set, self.net]
