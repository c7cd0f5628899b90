"""The sources of labels: the solver, MCTS, traps, the article's file, or a user's function."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.article_labels import article_labels
from pipeline.dataset.positions import coverage_by_size
from pipeline.dataset.traps import Traps
from pipeline.errors import InputError, require, require_choice, require_range
from pipeline.game.boards import Boards, as_array
from pipeline.game.notation import board_texts
from pipeline.game.policy import normalised, uniform_over
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.runtime.inputs import ConfigWithInputs
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import CUSTOM, TARGET, Target, calling
from pipeline.runtime.validation import build
from pipeline.search.kernels import thread_count
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves

Probabilities = NDArray[np.float64]

_NO_PATH = "conf/labels/file.yaml"  # the default, since DVC needs a path that exists
_PLAYOUTS_PER_CHUNK = 10_000_000
_BOARDS_PER_CHUNK = 1 << 16


@dataclass(frozen=True)
class LabelConfig(ConfigWithInputs):
    """The keys of `conf/labels/`, which holds their defaults and meanings."""

    kind: str
    moves: str
    iterations: int
    playouts: int
    exploration: float
    shards: int
    shard: int | None
    path: str | None
    opponent: str
    target: Target | None = None

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], defaults: Mapping[str, Any]) -> "LabelConfig":
        """Build from a config. With a `_target_`, all keys but the shards' go to that function."""
        if TARGET in keys:
            ours = {key: keys[key] for key in ("shards", "shard") if key in keys}
            target = Target.from_keys({k: v for k, v in keys.items() if k not in ours}, "labels")
            keys = {**ours, "kind": CUSTOM, "target": target}
        return build(cls, {**defaults, **keys}, "labels.")

    def __post_init__(self) -> None:
        require_choice("labels.kind", self.kind, LABELLERS)
        require_choice("labels.moves", self.moves, ("optimal", "fastest"))
        require_range("labels.shards", self.shards, 1, 10_000)
        require_range("labels.shard", self.shard or 0, 0, self.shards - 1)
        require(
            self.kind != "file" or (Path(self.path or "").is_file() and self.path != _NO_PATH),
            f"labels=file found no labels at {self.path}. Give labels.path=FILE.pkl.",
        )
        require(
            (self.kind == CUSTOM) == (self.target is not None),
            f"For your own labeller, write labels=custom labels.{TARGET}=MODULE.FUNCTION.",
        )
        self.search()

    def search(self) -> UctConfig:
        return UctConfig(self.iterations, self.playouts, self.exploration)

    @property
    def needs_distances(self) -> bool:
        return self.kind == "minimax" and self.moves == "fastest"

    def exact_probabilities(self, exact: ExactMoves) -> Probabilities:
        return uniform_over(exact.fastest if self.needs_distances else exact.optimal)

    def gives_values(self, game: Game) -> bool:
        """Whether labels come with exact values: always for minimax, else only if cheap."""
        return self.kind == "minimax" or oracle(game).solves_openings

    def inputs(self) -> list[Any]:
        return [{"file": self.path, "traps": self.opponent, CUSTOM: self.target}.get(self.kind)]

    def identity(self, seed: int) -> dict[str, Any]:
        """The settings that determine the labels, for cache keys and the file's header."""
        return {"kind": self.kind, **LABELLERS[self.kind].identity(self, seed)}


@dataclass(frozen=True)
class Labeller:
    # (game, boards, settings, seed, threads) -> probabilities (n, cells)
    label: Callable[[Game, Boards, LabelConfig, int, int | None], Probabilities]
    identity: Callable[[LabelConfig, int], dict[str, Any]]  # see `LabelConfig.identity`
    chunk_size: Callable[[LabelConfig], int] = lambda settings: _BOARDS_PER_CHUNK


def _minimax(game: Game, boards: Boards, settings: LabelConfig, *_: Any) -> Probabilities:
    return settings.exact_probabilities(oracle(game).moves(boards, settings.needs_distances))


def _mcts(
    game: Game, boards: Boards, settings: LabelConfig, seed: int, threads: int | None
) -> Probabilities:
    return root_visits(game, boards, settings.search(), seed, threads) / settings.iterations


def _mcts_identity(settings: LabelConfig, seed: int) -> dict[str, Any]:
    names = ("iterations", "playouts", "exploration")
    return {name: getattr(settings, name) for name in names} | {"seed": seed}


def _file(game: Game, boards: Boards, settings: LabelConfig, *_: Any) -> Probabilities:
    path = Path(settings.path or "")
    return _checked(game, article_labels(path, game, boards), boards, str(path))


def _custom(game: Game, boards: Boards, settings: LabelConfig, seed: int, *_: Any) -> Probabilities:
    assert settings.target
    name, function = settings.target.path, settings.target.resolve()
    contract = f"It takes game= and boards=, and returns a weight per move: (n, {game.cells})."
    with seeded(seed), calling(name, contract):
        answer = function(game=game, boards=boards.copy(), **settings.target.options)
        weights = as_array(answer).astype(np.float64)
    require(weights.shape == boards.shape, f"{name} returned the shape {weights.shape}. {contract}")
    return _checked(game, weights, boards, name)


def _custom_identity(settings: LabelConfig, seed: int) -> dict[str, Any]:
    assert settings.target
    keys, ours = settings.target.keys(), {"source": settings.input_digest, "seed": seed}
    return keys | ours | {f"own_{key}": keys[key] for key in ours if key in keys}


def _checked(game: Game, weights: Probabilities, boards: Boards, source: str) -> Probabilities:
    """Mask a user's move weights to the legal moves, validate them, and normalise them."""
    legal = np.where(game.legal_moves(boards), weights, 0)
    totals = legal.sum(axis=1)
    faulty = ~((legal >= 0).all(axis=1) & (totals > 0) & np.isfinite(totals))
    if faulty.any():
        raise InputError(
            f"{source} has a label that is negative, not finite or zero on every legal move, on "
            f"{board_texts(boards[faulty][:1])[0]}. Give some legal move a weight above 0."
        )
    return normalised(legal)


@lru_cache(maxsize=1)
def _traps_for(game: Game, opponent: str, source: str) -> Traps:
    """Solve against an opponent. `source`, the hash of its files, is only a cache key."""
    require(
        coverage_by_size(game) != "sample",
        f"labels=traps follows every position, and {game} has too many. Use a smaller board.",
    )
    from pipeline.players.spec import load_player  # the default run does without it

    return Traps(load_player(opponent, game))


def _traps(game: Game, boards: Boards, settings: LabelConfig, *_: Any) -> Probabilities:
    traps = _traps_for(game, settings.opponent, settings.input_digest)
    return uniform_over(traps.best_moves(boards))


LABELLERS = {
    "minimax": Labeller(_minimax, lambda settings, seed: {"moves": settings.moves}),
    "mcts": Labeller(
        _mcts,
        _mcts_identity,
        lambda s: _PLAYOUTS_PER_CHUNK // (s.iterations * s.playouts) + thread_count(),
    ),
    "traps": Labeller(_traps, lambda s, seed: {"opponent": s.opponent, "source": s.input_digest}),
    "file": Labeller(
        _file,
        lambda settings, seed: {"sha256": file_digest(Path(settings.path or ""))},
        lambda settings: sys.maxsize,  # the file is read once
    ),
    CUSTOM: Labeller(_custom, _custom_identity),
}
