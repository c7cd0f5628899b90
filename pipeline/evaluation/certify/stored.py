"""Certificates that are shipped beside their nets, since the walk takes too long to repeat."""

import json
from dataclasses import fields, replace

from pipeline.evaluation.certify.certificate import Certificate
from pipeline.game.identity import cache_key
from pipeline.game.policy import PolicyPlayer
from pipeline.players.shipped import PRETRAINED


def weights_hash(player: PolicyPlayer) -> str | None:
    """Only of a built-in net that plays its top move, with nothing around it."""
    return None if player.temperature else getattr(player.policy, "weights_hash", None)


def stored_certificate(player: PolicyPlayer) -> Certificate | None:
    """The proof for these very weights. Its folder has the name of the shipped player."""
    for path in PRETRAINED.glob(f"*/{cache_key(player.policy.game)}.certificate.json"):
        stored = json.loads(path.read_text())
        if stored["unbeatable"] and stored["weights"] == (weights_hash(player) or ""):
            found = Certificate(
                **{f.name: stored[f.name] for f in fields(Certificate) if f.name in stored}
            )
            return replace(found, stored=f"ttt certify {path.parent.name} --prove")
    return None
