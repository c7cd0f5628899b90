"""The limits of a search for a teaching set. Importing this needs no torch."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import require, require_range


@dataclass(frozen=True)
class Syllabus:
    start: int = 4  # classes drawn at random to begin with
    add: int = 1  # counterexamples added per round, at least
    growth: float = 0.1  # and at least this share of the set
    max_classes: int | None = None
    rounds: int = 200  # trainings that growing may use
    prune_rounds: int = 400  # trainings that shrinking may use
    set: str | None = None  # skip the search and train on this file's boards

    def __post_init__(self) -> None:
        for name in ("start", "add", "rounds"):
            require_range(f"teach.{name}", getattr(self, name), 1, 10_000_000)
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
