"""A long walk's progress on disk, from which the same command goes on after a kill."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pipeline.evaluation.certify.walk import Walk
from pipeline.runtime.caches import load_arrays, store_arrays
from pipeline.runtime.files import remove
from pipeline.runtime.progress import note
from pipeline.search.tables.cache import cache_folder

_SECONDS_BETWEEN_SAVES = 2


@dataclass
class WalkCheckpoint:
    identity: str  # a hash of the player, the start and this code
    saved_at: float = field(default_factory=time.monotonic)

    def _path(self, seat: int) -> Path:
        return cache_folder() / "walks" / f"{self.identity}-{seat}.npz"

    def load(self, seat: int) -> Walk | None:
        if not (stored := load_arrays(self._path(seat))):
            return None
        steps = range(int(stored["steps"]))
        trail = [(stored[f"parents{step}"], stored[f"cells{step}"]) for step in steps]
        note(
            f"Resuming the walk after {len(trail)} moves. To start anew, delete {self._path(seat)}"
        )
        return Walk(None, int(stored["queries"]), True, float(stored["lead"]), trail)

    def save(self, seat: int, walk: Walk) -> None:
        if time.monotonic() < self.saved_at + _SECONDS_BETWEEN_SAVES:
            return
        arrays = {"steps": len(walk.trail), "queries": walk.queries, "lead": walk.lead}
        stored = {name: np.array(value) for name, value in arrays.items()}
        for step, (parents, cells) in enumerate(walk.trail):
            stored |= {f"parents{step}": parents, f"cells{step}": cells}
        store_arrays(self._path(seat), stored)
        self.saved_at, width = time.monotonic(), len(walk.trail[-1][0])
        note(f"Move {len(walk.trail)}: {walk.queries:,} positions walked, and {width:,} are next.")

    def remove(self) -> None:
        remove(self._path(0), self._path(1))
