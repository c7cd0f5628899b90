"""Cross-validation: the test figures of all folds, pooled into one held-out figure per length."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.evaluation.accumulator import Metrics
from pipeline.sweeps.study import FOLD, Outcome


def pool_folds(outcomes: Sequence[Outcome]) -> tuple[list[Outcome], bool]:
    """An outcome per setting and seed that has every fold, and whether any other was left out."""
    runs: dict[tuple[Any, ...], list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.folds:
            shared = tuple(item for item in outcome.choices.items() if item[0] != FOLD)
            runs.setdefault(shared, []).append(outcome)
    whole = {shared: folds for shared, folds in runs.items() if len(folds) == folds[0].folds}
    pooled = [
        replace(folds[0], choices=dict(shared), written=_pooled_players(folds))
        for shared, folds in whole.items()
    ]
    return pooled, len(whole) < len(runs)


def _pooled_players(folds: list[Outcome]) -> dict[str, Any]:
    baselines = {
        name: {"test": _pooled([fold.metric("test", name) for fold in folds])}
        for name in folds[0].written["baselines"]
    }
    test, exhaustive = (
        _pooled([f.metric("test") for f in folds]),
        folds[0].written.get("exhaustive"),
    )
    return {"test": test, "baselines": baselines, "exhaustive": exhaustive}


def _pooled(tests: list[Metrics]) -> Metrics:
    rows = [row for test in tests for row in test["by_length"]]
    by_length = [
        {"length": length, **_merged([row for row in rows if row["length"] == length])}
        for length in sorted({row["length"] for row in rows})
    ]
    return {**_merged(rows), "by_length": by_length}


def _merged(rows: list[Metrics]) -> Metrics:
    """Each position counts once. Shares that are not over all positions are left out."""
    total = sum(row["positions"] for row in rows)
    shares = [
        name
        for name in rows[0]
        if name.startswith("accuracy_") or name in ("optimal", "fastest", "value_accuracy")
        if not name.endswith("_interval")
    ]
    counts = [name for name in ("positions", "mistakes") if name in rows[0]]
    return {name: sum(row[name] for row in rows) for name in counts} | {
        name: round(sum(row[name] * row["positions"] for row in rows) / total, 10)
        for name in shares
    }
