"""The one rule by which reports, grades and sweeps say who is best."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.metrics import Metrics

CRITERIA = ("unbeatable", "exploitability", "mistakes")  # of the certificate, in this order
RULE = "the certificate, then exploitability, then mistakes"


class Standing(NamedTuple):
    """Lower is better."""

    verdict: int  # 0 for a proof, 1 for neither, 2 for a losing line
    exploitability: float | None
    error_rate: float  # expected, so that a little noise ranks above a lot
    mistakes: int

    @classmethod
    def of(
        cls, certificate: Certificate | None, metrics: Metrics, metric: str = "optimal"
    ) -> "Standing":
        """Without a certificate, `metric` decides."""
        if certificate is None:
            return cls(1, None, 1 - metrics[metric], metrics.get("mistakes", 0))
        verdict = [True, None, False].index(certificate.unbeatable)
        error_rate = 1 - certificate.optimal
        return cls(verdict, certificate.exploitability, error_rate, certificate.mistakes)


def ranks(standings: Sequence[Standing]) -> list[int]:
    """From 1, shared by equals. Exploitability counts if all with that verdict have one."""
    unknown = {each.verdict for each in standings if each.exploitability is None}
    gains = [0 if s.verdict in unknown else round(s.exploitability or 0, 12) for s in standings]
    keys = [s._replace(exploitability=gain) for s, gain in zip(standings, gains, strict=True)]
    return [1 + sum(other < key for other in keys) for key in keys]
