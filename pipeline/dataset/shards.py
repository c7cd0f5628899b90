"""Labelling in pieces that separate jobs can make, and that join into the unsharded labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.dataset.labellers import Labelling
from pipeline.dataset.labels import Labels, label_boards, load_labels, save_labels
from pipeline.dataset.positions import Positions
from pipeline.errors import InputError, require
from pipeline.files import value_digest


@dataclass(frozen=True)
class Shards:
    folder: Path
    positions: Positions
    settings: Labelling
    seed: int

    def __post_init__(self) -> None:
        require(
            self.settings.shards <= len(self.positions),
            f"labels.shards is more than the {len(self.positions):,} positions. Lower it.",
        )

    def path(self, shard: int) -> Path:
        name = value_digest([self.positions.digest, self.settings.identity(self.seed)])
        return self.folder / name / f"{shard}-of-{self.settings.shards}.parquet"

    def missing(self) -> list[int]:
        """The shards that are absent or damaged."""
        return [shard for shard in range(self.settings.shards) if self._load(shard) is None]

    def make(self, shard: int) -> Labels:
        """One shard's labels, computed only if they are not stored yet."""
        labels = self._load(shard)
        if labels is None:
            boards = self.positions.boards[self._rows(shard)]
            labels = label_boards(self.positions.game, boards, self.settings, self.seed)
            save_labels(labels, self.path(shard), self.positions, self._rows(shard))
        return labels

    def join(self) -> Labels:
        probabilities = np.empty(self.positions.boards.shape, dtype=np.float32)
        for shard in range(self.settings.shards):
            probabilities[self._rows(shard)] = self.make(shard).probabilities
        return Labels(probabilities, self.settings.identity(self.seed))

    def _rows(self, shard: int) -> slice:
        # Interleaved, since early positions cost far more than late ones.
        return slice(shard, None, self.settings.shards)

    def _load(self, shard: int) -> Labels | None:
        try:
            return load_labels(self.path(shard), self.positions, self._rows(shard))
        except InputError:
            return None
