"""Make a learner by name, and store one as versioned JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from pipeline.errors import InputError, require, require_choice
from pipeline.game.identity import game_text, stored_game
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external.move_table import is_finite
from pipeline.players.learners.games import Learner, train_learner
from pipeline.players.learners.logistic import LogisticLearner, LogisticOptions
from pipeline.players.learners.q import QLearner, QOptions
from pipeline.players.learners.td import TdLearner, TdOptions
from pipeline.runtime.files import require_version, write_text
from pipeline.runtime.validation import build

FORMAT = "tictactoe-policy/learner"
VERSION = 2

LEARNERS: dict[str, tuple[Any, Any]] = {
    "td": (TdLearner, TdOptions),
    "q": (QLearner, QOptions),
    "logistic": (LogisticLearner, LogisticOptions),
}

_REMEDY = "Give a file that `ttt learn` wrote."
_MAX_BYTES, _MAX_VALUES = 1 << 28, 12_000_000  # which take under 2 GB once parsed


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
        "game": game_text(learner.game),
        "options": asdict(learner.options),
        "training": training,
        "knowledge": learner.knowledge(),
    }
    write_text(path, json.dumps(stored, separators=(",", ":"), allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    require(path.stat().st_size <= _MAX_BYTES, f"{path} is larger than 256 MB. Give a smaller one.")
    content = path.read_bytes()
    require(
        sum(map(content.count, b",[{")) <= _MAX_VALUES,
        f"{path} holds over {_MAX_VALUES:,} values, which is past the limit. Give a smaller table.",
    )
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        remedy = "Repair it, or save it again."
        raise InputError(f"{path} is truncated or is not JSON. {remedy}") from None


def learner_from(stored: dict[str, Any], path: Path) -> Learner:
    require(stored.get("format") == FORMAT, f"{path} is not a saved learner. {_REMEDY}")
    require_version(path, stored.get("format_version"), VERSION)
    try:
        game = stored_game(stored["game"])
        learner = new_learner(stored["kind"], game, stored["options"], Random(0))
        rows = stored["knowledge"]
        if not all(is_finite(value) for row in rows.values() for value in row):
            raise ValueError("not a finite number")
        learner.restore({name: list(map(float, row)) for name, row in rows.items()})
    except (KeyError, ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged. {_REMEDY}") from None
    return learner


def load_fresh(given: PlayerArguments) -> Policy:
    """A learner that is trained now, by self-play."""
    rng = Random(given.seed)
    learner = new_learner(given.name, given.game, given.options, rng)
    train_learner(learner, None, learner.options.games, "both", rng)
    return learner.policy()
