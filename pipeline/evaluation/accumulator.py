"""Running sums of per-position values, by split and game length, so evaluation can stream."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.intervals import wilson
from pipeline.evaluation.metrics import Measure

Metrics = dict[str, Any]


class MetricAccumulator:
    """For a sample, counts are of the rows drawn, and weighted means estimate the whole game's."""

    def __init__(self, cells: int, parts: int = 1, sampled: bool = False) -> None:
        self.shape, self.sampled = (parts, cells), sampled
        self.counts: dict[str, NDArray[np.float64]] = {}
        # Per mean: the weighted sum, the sum of weights, and the sum of their squares.
        self.means: dict[str, NDArray[np.float64]] = {}
        self.most: dict[str, float] = {}  # for every metric, in order

    def add(
        self,
        measures: dict[str, Measure],
        lengths: NDArray[Any],
        weights: NDArray[Any] | None = None,
        parts: NDArray[Any] | int = 0,
    ) -> None:
        bins = np.asarray(parts, dtype=np.int64) * self.shape[1] + lengths
        weights = np.ones(len(lengths)) if weights is None else weights

        def binned(values: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(bins, values, self.shape[0] * self.shape[1]).reshape(self.shape)

        everything = [binned(weights), binned(weights**2)]
        measures = {"positions": Measure(np.ones(len(bins)), is_count=True), **measures}
        self.most |= {name: measure.most for name, measure in measures.items()}
        for name, measure in measures.items():
            if measure.is_count:
                added = binned(measure.values if self.sampled else measure.values * weights)
                self.counts[name] = self.counts.get(name, 0) + added
                continue
            used = weights if measure.mask is None else weights * measure.mask
            base = everything if measure.mask is None else [binned(used), binned(used**2)]
            added = np.stack([binned(measure.values * used), *base])
            self.means[name] = self.means.get(name, 0) + added

    def metrics(self, part: int | None = None) -> Metrics | None:
        """The metrics of one part of the split, or of all, with `by_length`; None if empty."""
        rows = slice(None) if part is None else slice(part, part + 1)
        if not self.counts or not self.counts["positions"][rows].any():
            return None
        present = np.flatnonzero(self.counts["positions"][rows].sum(axis=0)).tolist()
        by_length = [{"length": n, **self._reduce(rows, slice(n, n + 1))} for n in present]
        return {**self._reduce(rows, slice(None)), "by_length": by_length}

    def _reduce(self, parts: slice, lengths: slice) -> Metrics:
        metrics: Metrics = {}
        for name, most in self.most.items():
            if name in self.counts:
                metrics[name] = round(self.counts[name][parts, lengths].sum())
                continue
            total, weight, squares = self.means[name][:, parts, lengths].sum(axis=(1, 2)).tolist()
            metrics[name] = min(round(total / weight, 10), float(most)) if weight else None
            if self.sampled and weight:
                # Kish's effective sample size, since lengths carry unequal weights.
                ends = wilson(metrics[name] / most, weight**2 / squares)
                metrics[f"{name}_interval"] = [most * end for end in ends]
        return metrics
