"""Label in shards, which separate jobs can make, and which join into the unsharded labels."""

from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import Labels, load_labels, make_labels, save_labels
from pipeline.dataset.positions import Positions
from pipeline.errors import InputError, require
from pipeline.runtime.files import remove, value_digest
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle

_SHARDS_FOR_SEARCH = 32


@dataclass(frozen=True)
class Shards:
    folder: Path  # of these labels alone; it holds a subfolder per set of positions
    positions: Positions
    settings: LabelConfig
    seed: int

    def __post_init__(self) -> None:
        require(
            self.settings.shards <= len(self.positions),
            f"labels.shards is more than the {len(self.positions):,} positions. Lower it.",
        )

    def path(self, shard: int) -> Path:
        with_values = self.settings.gives_values(self.positions.game)
        name = value_digest([self.positions.digest, with_values])
        return self.folder / name / f"{shard}-of-{self.settings.shards}.parquet"

    def missing(self) -> list[int]:
        """The shards that are absent or damaged."""
        return [shard for shard in range(self.settings.shards) if self._load(shard) is None]

    def make(self, shard: int) -> Labels:
        """One shard's labels, computed only if they are not stored yet."""
        labels = self._load(shard)
        if labels is None:
            boards = self.positions.boards[self._rows(shard)]
            labels = make_labels(self.positions.game, boards, self.settings, self.seed)
            save_labels(labels, self.path(shard), self.positions, self._rows(shard))
        return labels

    def join(self) -> Labels:
        """All the labels, making the shards that are missing."""
        shards = (part.start for part in chunks(self.settings.shards, 1, "label", "shard"))
        return Labels.assemble(len(self.positions), ((self._rows(i), self.make(i)) for i in shards))

    def resumable(self) -> "Shards":
        """Shard even if not asked to, where values need a slow search, so a run can resume."""
        game = self.positions.game
        needs_search = self.settings.gives_values(game) and not oracle(game).has_table
        if self.settings.shards > 1 or not needs_search:
            return self
        count = min(len(self.positions), _SHARDS_FOR_SEARCH)
        return replace(self, settings=replace(self.settings, shards=count))

    def remove(self) -> None:
        remove(*map(self.path, range(self.settings.shards)))

    def _rows(self, shard: int) -> slice:
        # Interleaved, since early positions cost far more than late ones.
        return slice(shard, None, self.settings.shards)

    def _load(self, shard: int) -> Labels | None:
        try:
            return load_labels(self.path(shard), self.positions, self._rows(shard))
        except InputError:
            return None
