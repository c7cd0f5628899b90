"""The sources of labels: the solver, MCTS, traps, or a user's file or function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.article_labels import article_labels, is_pickle
from pipeline.dataset.data_file import DataFile
from pipeline.dataset.pooling import checked_labels
from pipeline.dataset.positions import coverage_by_size
from pipeline.dataset.traps import Traps
from pipeline.errors import require, require_choice, require_range
from pipeline.game.boards import Boards, as_array
from pipeline.game.policy import uniform_over
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import CUSTOM, TARGET, Target, calling
from pipeline.runtime.validation import between, build, one_of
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
    moves: Annotated[str, one_of("optimal", "fastest")]
    iterations: int
    playouts: int
    exploration: float
    shards: Annotated[int, between(1, 10_000)]
    shard: int | None
    opponent: str
    values: bool
    file: DataFile | None = None
    target: Target | None = None

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], defaults: Mapping[str, Any]) -> "LabelConfig":
        """Build from a config. With a `_target_`, all keys but the shards' go to that function."""
        if TARGET in keys:
            ours = {key: keys[key] for key in ("shards", "shard") if key in keys}
            target = Target.from_keys({k: v for k, v in keys.items() if k not in ours}, "labels")
            keys = {**ours, "kind": CUSTOM, "target": target}
        file, others = DataFile.split_keys({**defaults, **keys}, "labels")
        return build(cls, others | {"file": file if others["kind"] == "file" else None}, "labels.")

    def __post_init__(self) -> None:
        require_choice("labels.kind", self.kind, LABELLERS)
        require_range("labels.shard", self.shard or 0, 0, self.shards - 1)
        path = self.file.path if self.file else _NO_PATH
        require(
            self.kind != "file" or (Path(path).is_file() and path != _NO_PATH),
            f"labels=file found no labels at {path}. Give labels.path=FILE.",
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

    @property
    def moves_file(self) -> DataFile | None:
        """The file whose boards are the positions. The article's pickle labels them all."""
        return self.file if self.file and not is_pickle(Path(self.file.path)) else None

    def exact_probabilities(self, exact: ExactMoves) -> Probabilities:
        return uniform_over(exact.fastest if self.needs_distances else exact.optimal)

    def gives_values(self, game: Game) -> bool:
        """Whether labels come with exact values: always for minimax, else only if cheap. A file
        can hold far more positions than a search solves in good time."""
        if self.moves_file and not self.values:
            return oracle(game).has_table
        return self.kind == "minimax" or oracle(game).solves_openings

    def inputs(self) -> list[Input]:
        opponent = self.opponent if self.kind == "traps" else None
        return [Path(self.file.path) if self.file else None, opponent, self.target]

    @cached_property
    def solved_traps(self) -> dict[Game, Traps]:
        """Kept with this config and no longer, since the opponent may change."""
        return {}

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
    assert settings.file
    path = Path(settings.file.path)
    if settings.moves_file:
        from pipeline.dataset.file_rows import read_file  # the default run does without it

        return read_file(settings.file, game).table[boards]
    table = article_labels(path, game, file_digest(path))
    return checked_labels(game, table[boards], boards, str(path))


def _file_identity(settings: LabelConfig, seed: int) -> dict[str, Any]:
    assert settings.file
    return settings.file.identity() | ({"observed": True} if settings.moves_file else {})


def _custom(game: Game, boards: Boards, settings: LabelConfig, seed: int, *_: Any) -> Probabilities:
    assert settings.target
    name, function = settings.target.path, settings.target.resolve()
    contract = f"It takes game= and boards=, and returns a weight per move: (n, {game.cells})."
    with seeded(seed), calling(name, contract):
        answer = function(game=game, boards=boards.copy(), **settings.target.options)
        weights = as_array(answer).astype(np.float64)
    require(weights.shape == boards.shape, f"{name} returned the shape {weights.shape}. {contract}")
    return checked_labels(game, weights, boards, name)


def _custom_identity(settings: LabelConfig, seed: int) -> dict[str, Any]:
    assert settings.target
    keys, ours = settings.target.keys(), {"source": settings.input_digest, "seed": seed}
    return keys | ours | {f"own_{key}": keys[key] for key in ours if key in keys}


def _traps(game: Game, boards: Boards, settings: LabelConfig, *_: Any) -> Probabilities:
    require(
        coverage_by_size(game) != "sample",
        f"labels=traps follows every position, and {game} has too many. Use a smaller board.",
    )
    from pipeline.players.spec import load_player  # the default run does without it

    if game not in settings.solved_traps:
        settings.solved_traps[game] = Traps(load_player(settings.opponent, game))
    return uniform_over(settings.solved_traps[game].best_moves(boards))


LABELLERS = {
    "minimax": Labeller(_minimax, lambda settings, seed: {"moves": settings.moves}),
    "mcts": Labeller(
        _mcts,
        _mcts_identity,
        lambda s: _PLAYOUTS_PER_CHUNK // (s.iterations * s.playouts) + thread_count(),
    ),
    "traps": Labeller(_traps, lambda s, seed: {"opponent": s.opponent, "source": s.input_digest}),
    "file": Labeller(_file, _file_identity),
    CUSTOM: Labeller(_custom, _custom_identity),
}
