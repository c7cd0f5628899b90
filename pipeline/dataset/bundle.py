"""Positions with their labels and split: all that training and evaluation read."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from pipeline.dataset.labels import Labels
from pipeline.dataset.positions import Positions
from pipeline.dataset.split import Split


@dataclass(frozen=True)
class Dataset:
    positions: Positions
    labels: Labels
    split: Split

    @cached_property
    def digest(self) -> str:
        """A hash of the contents, whichever library version wrote the files."""
        digest = hashlib.sha256(self.positions.digest.encode())
        for values in (self.labels.probabilities, self.split.parts, self.split.sampling):
            digest.update(values.data)
        return digest.hexdigest()
