"""Make a learner by name, and store one as versioned JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from pipeline.errors import InputError, require, require_choice
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.learners.games import Learner, train_learner
from pipeline.players.learners.logistic import LogisticLearner
from pipeline.players.learners.options import LogisticOptions, QOptions, TdOptions
from pipeline.players.learners.q import QLearner
from pipeline.players.learners.td import TdLearner
from pipeline.runtime.files import require_version, write_text
from pipeline.runtime.validation import build

FORMAT = "tictactoe-policy/learner"
VERSION = 1

LEARNERS: dict[str, tuple[Any, Any]] = {
    "td": (TdLearner, TdOptions),
    "q": (QLearner, QOptions),
    "logistic": (LogisticLearner, LogisticOptions),
}

_MAX_BYTES = 1 << 30
_REMEDY = "Give a file that `ttt learn` wrote."


def new_learner(kind: str, game: Game, options: dict[str, Any], rng: Random) -> Learner:
    require_choice("The learner", kind, LEARNERS)
    learner_class, options_class = LEARNERS[kind]
    learner: Learner = learner_class(game, build(options_class, options), rng)
    return learner


def save_learner(learner: Learner, path: Path, training: dict[str, Any]) -> None:
    (kind,) = (name for name, (each, _) in LEARNERS.items() if isinstance(learner, each))
    stored = {
        "format": FORMAT,
        "format_version": VERSION,
        "kind": kind,
        "game": str(learner.game),
        "options": asdict(learner.options),
        "training": training,
        "knowledge": learner.knowledge(),
    }
    write_text(path, json.dumps(stored, separators=(",", ":"), allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    require(path.stat().st_size <= _MAX_BYTES, f"{path} is larger than 1 GB. Give a smaller table.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is truncated or is not JSON. Repair it, or save it again."
        ) from None


def learner_from(stored: dict[str, Any], path: Path) -> Learner:
    require(stored.get("format") == FORMAT, f"{path} is not a saved learner. {_REMEDY}")
    require_version(path, stored.get("format_version"), VERSION)
    try:
        learner = new_learner(
            stored["kind"], Game.parse(stored["game"]), stored["options"], Random(0)
        )
        rows = stored["knowledge"].items()
        learner.restore({name: [_finite(value) for value in row] for name, row in rows})
    except (KeyError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged. {_REMEDY}") from None
    return learner


def load_fresh(given: PlayerArguments) -> Policy:
    """A learner that is trained now, by self-play."""
    rng = Random(given.seed)
    learner = new_learner(given.name, given.game, given.options, rng)
    train_learner(learner, None, learner.options.games, "both", rng)
    return learner.policy()


def _finite(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e30:
        raise ValueError("not a finite number")
    return float(value)
