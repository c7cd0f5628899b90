"""Where a run reads and writes, under its root."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.labels import load_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import load_split
from pipeline.files import file_digest, value_digest
from pipeline.game.rules import Game
from pipeline.stages.settings import Settings

_DATA = ("positions", "labels", "split")


@dataclass(frozen=True)
class Workspace:
    positions: Path
    labels: Path
    split: Path
    shards: Path
    checkpoints: Path
    reports: Path

    @classmethod
    def single(cls, settings: Settings) -> "Workspace":
        """The fixed places of a lone run. Without a name, these are DVC's outputs."""
        data, checkpoints, reports = (
            Path(settings.root, top, settings.name or "")
            for top in ("data", "checkpoints", "reports")
        )
        positions, labels, split = (data / f"{kind}.parquet" for kind in _DATA)
        return cls(positions, labels, split, data / "shards" / code_digest(), checkpoints, reports)

    @classmethod
    def job(cls, settings: Settings, command: str) -> "Workspace":
        """A sweep job's places, named by all that decides their contents, so that equal work
        is shared and found again."""
        root, identity = Path(settings.root), settings.data_identity()
        positions, labels, split = (
            root
            / "data"
            / "shared"
            / f"{kind}-{value_digest([identity[kind], code_digest()])}.parquet"
            for kind in _DATA
        )
        last = settings.teach if command == "teach" else settings.evaluate
        made_by: list[Any] = [
            identity,
            settings.model.identity(),
            settings.extra,
            *map(asdict, (settings.train, last)),
            code_digest(),
        ]
        made_by += [settings.tracking, settings.teach.set and file_digest(Path(settings.teach.set))]
        name = f"{command}-{settings.model_name}-seed{settings.seed}-{value_digest(made_by)[:10]}"
        checkpoints, reports = (root / top / "jobs" / name for top in ("checkpoints", "reports"))
        return cls(
            positions, labels, split, root / "data" / "shards" / code_digest(), checkpoints, reports
        )

    def net(self, model_name: str) -> Path:
        return self.checkpoints / f"{model_name}.safetensors"

    def curves(self, model_name: str) -> Path:
        return self.reports / "curves" / f"{model_name}.csv"

    def load_dataset(self, game: Game) -> Dataset:
        positions = load_positions(self.positions, game)
        labels, split = load_labels(self.labels, positions), load_split(self.split, positions)
        return Dataset(positions, labels, split)


def shown(path: Path) -> str:
    """A path as a person would type it here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@cache
def code_digest() -> str:
    """Changes with the source, so that nothing made by older code is taken up again."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".html"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
