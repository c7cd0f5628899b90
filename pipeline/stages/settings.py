"""One job's whole configuration, as checked plain values."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.labels import Labelling
from pipeline.dataset.positions import Enumeration
from pipeline.dataset.split import Splitting
from pipeline.errors import require, require_range
from pipeline.evaluation.settings import Evaluating, require_tolerances
from pipeline.evaluation.study import Study
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.training.recipe import Recipe
from pipeline.training.syllabus import Syllabus


@dataclass(frozen=True)
class Settings:
    root: str
    name: str | None
    seed: int
    game: str
    models: tuple[str, ...]
    tracking: bool
    positions: Enumeration
    labels: Labelling
    split: Splitting
    model: Architecture
    train: Recipe
    evaluate: Evaluating
    teach: Syllabus
    study: Study = Study()

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**32 - 1)
        require(
            self.name is None or re.fullmatch(r"\w[\w.-]*", self.name) is not None,
            f"name is {self.name!r}; use letters, digits, dots, dashes and underscores.",
        )
        require(
            not Path(self.root).is_file(), f"root is the file {self.root}; give a folder instead."
        )
        require_tolerances(self.rules, self.evaluate.tolerances)

    @property
    def rules(self) -> Game:
        return Game.parse(self.game)

    def data_identity(self) -> dict[str, Any]:
        """Per data file, all that decides its contents."""
        sampled = self.positions.coverage(self.rules) == "sample"
        positions = [str(self.rules), asdict(self.positions), self.seed if sampled else None]
        return {
            "positions": positions,
            "labels": [positions, self.labels.identity(self.seed)],
            "split": [positions, asdict(self.split), self.seed],
        }

    @property
    def tracking_root(self) -> Path | None:
        return Path(self.root) if self.tracking else None

    def title(self, net: str) -> str:
        return "-".join(filter(None, [self.name, net, f"seed{self.seed}"]))

    def parameters(self, dataset: Dataset | None = None) -> dict[str, Any]:
        """The config to log, with data described by its files rather than by the command line."""
        config = asdict(self)
        unused = ("teach",) if dataset else ("positions", "split", "evaluate")
        for key in ("root", "models", "tracking", "study", *unused):
            del config[key]
        if dataset is None:
            return config | {"labels": self.labels.identity(self.seed)}
        made_with = {"labels": dataset.labels.settings, "split": dataset.split.settings}
        return (
            config
            | made_with
            | {"data_hash": dataset.digest, "coverage": dataset.positions.coverage}
        )
