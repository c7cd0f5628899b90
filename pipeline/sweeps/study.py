"""The results of a sweep's jobs, and their statistics over the seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from pipeline.dataset.labels import are_optimal_moves
from pipeline.evaluation.intervals import interval_of_mean, wilson
from pipeline.reporting import glossary
from pipeline.reporting.text import NO_FRACTIONS

FOLD = "split.fold"
OPENINGS = "openings"  # a group of metrics: those of `all`, over the shortest positions
LONGEST_OPENING = 2


@dataclass(frozen=True)
class Outcome:
    choices: dict[str, str]
    seed: int
    written: dict[str, Any]  # the job's results, as it wrote them in JSON
    folder: str
    folds: int | None = None  # of the cross-validation that it is one fold of

    def metric(self, name: str, player: str | None = None) -> Any:
        """The net's metric, or a baseline's; None if this job has none."""
        source = self.written.get("baselines", {}).get(player, {}) if player else self.written
        group, _, key = name.partition(".")
        if group == OPENINGS:
            return _over_openings(source.get("all", {}).get("by_length", []), key)
        found = source.get(group)
        if group == "games" and key:  # games.GAME.NAME
            game, _, key = key.rpartition(".")
            found = (found or {}).get(game)
        return found if not key else found.get(key) if isinstance(found, dict) else None

    @property
    def test_hash(self) -> Any:
        return self.written.get("test_hash")

    @property
    def has_exact_labels(self) -> bool:
        return are_optimal_moves(self.written.get("labels") or {})

    def by_length(self, name: str) -> dict[int, Any]:
        group, _, key = name.partition(".")
        return {row["length"]: row.get(key) for row in self.metric(f"{group}.by_length") or []}


def _over_openings(by_length: list[dict[str, Any]], name: str) -> float | None:
    rows = [r for r in by_length if r["length"] <= LONGEST_OPENING and r.get(name) is not None]
    if not rows or type(rows[0][name]) is int:
        return sum(row[name] for row in rows) if rows else None
    return fmean([row[name] for row in rows], [row["positions"] for row in rows])


@dataclass(frozen=True)
class SeedStats:
    """One metric over the seeds of one setting."""

    values: tuple[Any, ...]
    name: str = ""

    @classmethod
    def of(cls, values: Iterable[Any], name: str) -> "SeedStats | None":
        known = tuple(value for value in values if isinstance(value, int | float))
        return cls(known, name) if known else None

    @property
    def is_count(self) -> bool:
        return type(self.values[0]) is int

    @property
    def is_fraction(self) -> bool:
        return not (self.is_count or self.name.endswith((*NO_FRACTIONS, "expected_mistakes")))

    @property
    def is_boolean(self) -> bool:
        return type(self.values[0]) is bool

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def deviation(self) -> float:
        return stdev(map(float, self.values)) if len(self.values) > 1 else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        if self.is_boolean:
            return wilson(self.mean, len(self.values))
        low, high = interval_of_mean(self.values)
        return max(low, 0), min(high, 1) if self.is_fraction else high


def by_setting(
    outcomes: Iterable[Outcome], ignored: Sequence[str] = ("seed", FOLD)
) -> list[tuple[dict[str, str], list[Outcome]]]:
    """Group the outcomes that differ in `ignored` keys alone, under the choices that they share."""
    groups: dict[tuple[tuple[str, str], ...], list[Outcome]] = {}
    for outcome in outcomes:
        shared = tuple(item for item in outcome.choices.items() if item[0] not in ignored)
        groups.setdefault(shared, []).append(outcome)
    return [(dict(shared), group) for shared, group in groups.items()]


def is_held_out(outcomes: Iterable[Outcome]) -> bool:
    return all(outcome.metric("held_out") is not False for outcome in outcomes)


def metric_title(name: str) -> str:
    if name.startswith("games."):
        game, _, key = name.removeprefix("games.").rpartition(".")
        return f"{glossary.title(key)} on {game}"
    group, _, key = name.removeprefix("certificate.").partition(".")
    return f"{group.replace('_', ' ')} {glossary.title(key)}".strip()
