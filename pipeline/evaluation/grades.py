"""One player's row in `ttt grade`: its metrics against the exact values, and its certificate."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product, starmap
from typing import Any

import numpy as np

from pipeline.errors import InputError
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import Plan
from pipeline.evaluation.exact import exact_metrics_on, sample_of
from pipeline.evaluation.metrics import Metrics
from pipeline.game.batch_policy import ValueConvention
from pipeline.game.boards import Boards
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, is_right, predict
from pipeline.players.external.trial import remarks
from pipeline.players.roster import Entrant
from pipeline.search.oracle import oracle

GRADED = ("optimal", "optimal_decisive", "mistakes", "expected_mistakes", "value_accuracy")
_SAMPLE_PER_LENGTH = 100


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
            **{name: self.metrics.get(name) for name in ("positions", "mistakes", *GRADED)},
            **{key: proof.get(key) for key in ("unbeatable", "failure_chance", "exploitability")},
            "error": self.error,
            "remarks": list(self.remarks),
            "by_length": self.metrics.get("by_length", []),
            "certificate": proof or None,
        }


def grade(entrant: Entrant, player: PolicyPlayer, on: Plan | Boards, try_layouts: bool) -> Grade:
    """Evaluate by a plan, or on some boards. A player's error is recorded, not raised."""
    try:
        if isinstance(on, Plan):
            certificate, metrics, said = certify(player, on, values=True, try_layouts=try_layouts)
        else:
            certificate, metrics = None, exact_metrics_on(player, on)
            said = remarks(player, try_layouts)
    except InputError as error:
        return Grade(entrant, error=str(error))
    net = getattr(player.policy, "guide", player.policy)
    hint = _value_convention_hint(net, None if isinstance(on, Plan) else on)
    if certificate:
        certificate.assumptions.extend(hint)
    metrics |= {"expected_mistakes": round(metrics["positions"] * (1 - metrics["optimal"]), 2)}
    return Grade(entrant, metrics, certificate, remarks=(*said, *hint))


def _value_convention_hint(policy: Policy, boards: Boards | None) -> list[str]:
    """A remark if an external net's values have under half the errors in another convention."""
    if not policy.traits.is_external or policy.traits.is_sequential:
        return []
    if boards is None:
        boards = sample_of(policy.game, _SAMPLE_PER_LENGTH, 0)[0]
    with suppress(InputError):
        if (values := predict(policy, boards)[1]) is not None:
            exact = oracle(policy.game).moves(boards, distances=False).value
            wrong = {
                convention: np.count_nonzero(~is_right(convention.read(boards, values), exact))
                for convention in starmap(ValueConvention, product(("mover", "x"), (-1, 0)))
            }
            if 2 * wrong[best := min(wrong, key=wrong.__getitem__)] < wrong[ValueConvention()]:
                return [
                    f"Its values fit far better with value_for={best.value_for},value_of_loss="
                    f"{best.value_of_loss}. Add those options if that is what they mean."
                ]
    return []
