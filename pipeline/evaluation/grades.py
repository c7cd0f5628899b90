"""Many players, each judged on its own against the exact values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from pipeline.errors import InputError
from pipeline.evaluation.accumulator import Metrics
from pipeline.evaluation.certify.certificate import Certificate, Scope, certify_with_metrics
from pipeline.evaluation.exact import exact_metrics_on, sample_of
from pipeline.game.boards import Boards
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.game.values import ValueConvention, is_right, predict
from pipeline.players.puct import NO_VALUES, PuctPolicy
from pipeline.players.roster import Entrant
from pipeline.search.oracle import oracle

_METRICS = ("positions", "mistakes", "optimal", "optimal_decisive", "value_accuracy")
_SAMPLE_PER_READING = 100


@dataclass(frozen=True)
class Grade:
    entrant: Entrant
    metrics: Metrics = field(default_factory=dict)
    certificate: Certificate | None = None  # not on a user's own positions
    error: str | None = None
    remarks: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        proof = self.certificate.as_json() if self.certificate else {}
        return {
            "player": self.entrant.name,
            **{name: self.metrics.get(name) for name in _METRICS},
            **{key: proof.get(key) for key in ("unbeatable", "failure_chance", "exploitability")},
            "error": self.error,
            "remarks": list(self.remarks),
            "by_length": self.metrics.get("by_length", []),
            "certificate": proof or None,
        }


def grade(entrant: Entrant, player: PolicyPlayer, scope: Scope, boards: Boards | None) -> Grade:
    """On `boards`, or else on the whole game. A player's fault is its grade."""
    try:
        if boards is None:
            certificate, metrics = certify_with_metrics(player, replace(scope, values=True))
        else:
            certificate, metrics = None, exact_metrics_on(player, boards)
    except InputError as error:
        return Grade(entrant, error=str(error))
    net = player.policy.net if isinstance(player.policy, PuctPolicy) else player.policy
    assumed = certificate.assumptions if certificate else player.policy.traits.assumptions
    remarks = [each for each in assumed if each == NO_VALUES or "far better" in each]
    return Grade(entrant, metrics, certificate, remarks=(*remarks, *_on_values(net, boards)))


def _on_values(policy: Policy, boards: Boards | None) -> list[str]:
    """A hint if a stranger's values make under half as many errors when read another way."""
    if not policy.traits.is_external or policy.traits.is_sequential:
        return []
    if boards is None:
        boards = sample_of(policy.game, _SAMPLE_PER_READING, 0)[0]
    with suppress(InputError):
        if (values := predict(policy, boards)[1]) is not None:
            exact = oracle(policy.game).moves(boards, distances=False).value
            wrong = {
                reading: int(np.count_nonzero(~is_right(reading.read(boards, values), exact)))
                for reading in (ValueConvention(*each) for each in product(("mover", "x"), (-1, 0)))
            }
            if 2 * wrong[best := min(wrong, key=wrong.__getitem__)] < wrong[ValueConvention()]:
                return [
                    f"Its values fit far better with value_for={best.value_for},value_of_loss="
                    f"{best.value_of_loss}. Add those options if that is what they mean."
                ]
    return []


@dataclass(frozen=True)
class Series:
    """The grades of one folder of checkpoints, in order."""

    folder: str
    grades: list[Grade]

    @property
    def certified(self) -> list[Grade]:
        return [each for each in self.grades if each.certificate]

    @property
    def first_unbeatable(self) -> Grade | None:
        return next(filter(_is_unbeatable, self.certified), None)

    @property
    def relapses(self) -> list[Grade]:
        """Those that come after an unbeatable one, and are not."""
        proved = list(map(_is_unbeatable, self.certified))
        return [each for i, each in enumerate(self.certified) if not proved[i] and any(proved[:i])]

    @property
    def unbeatable_from(self) -> Grade | None:
        """The first after which every one is unbeatable."""
        proved = list(map(_is_unbeatable, self.certified))
        return next((each for i, each in enumerate(self.certified) if all(proved[i:])), None)


def _is_unbeatable(graded: Grade) -> bool:
    return bool(graded.certificate and graded.certificate.unbeatable)


def series_among(grades: Sequence[Grade]) -> list[Series]:
    folders = dict.fromkeys(each.entrant.series for each in grades if each.entrant.series)
    found = [Series(f, [each for each in grades if each.entrant.series == f]) for f in folders]
    return [series for series in found if len(series.grades) > 1]
