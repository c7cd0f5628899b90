"""The sources of labels: the solver, MCTS, traps, or a user's file or function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.article_labels import article_labels, is_pickle
from pipeline.dataset.pooling import LabelTable, checked_labels
from pipeline.dataset.traps import Traps
from pipeline.errors import require, require_range
from pipeline.game.boards import Boards, as_array
from pipeline.game.data_file import DataFile
from pipeline.game.rules import Game
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import CUSTOM, TARGET, Target, calling
from pipeline.runtime.validation import Count, between, build, one_of
from pipeline.search.kernels import thread_count
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.oracle import oracle

Probabilities = NDArray[np.float64]

_NO_PATH = "conf/labels/file.yaml"  # the default, since DVC needs a path that exists
_PLAYOUTS_PER_CHUNK = 10_000_000
_BOARDS_PER_CHUNK = 1 << 16


@dataclass(frozen=True)
class LabelConfig(ConfigWithInputs):
    """The keys of `conf/labels/`, which holds their defaults and meanings."""

    kind: Annotated[str, one_of("minimax", "mcts", "traps", "file", CUSTOM)]
    moves: Annotated[str, one_of("optimal", "fastest")]
    iterations: Count
    playouts: Count
    exploration: Annotated[float, between(0, 1000)]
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

    @property
    def chunk_size(self) -> int:
        if self.kind == "mcts":
            return _PLAYOUTS_PER_CHUNK // (self.iterations * self.playouts) + thread_count()
        return _BOARDS_PER_CHUNK

    @property
    def needs_distances(self) -> bool:
        return self.kind == "minimax" and self.moves == "fastest"

    @property
    def moves_file(self) -> DataFile | None:
        """The file whose boards are the positions. The article's pickle labels them all."""
        return self.file if self.file and not is_pickle(Path(self.file.path)) else None

    def gives_values(self, game: Game) -> bool:
        """Whether labels come with exact values: always for minimax, else only if cheap. A file
        can hold far more positions than a search solves in good time."""
        if self.moves_file and not self.values:
            return oracle(game).has_table
        return self.kind == "minimax" or oracle(game).solves_openings

    def inputs(self) -> list[Input]:
        opponent = self.opponent if self.kind == "traps" else None
        return [Path(self.file.path) if self.file else None, opponent, self.target]

    def identity(self, seed: int) -> dict[str, Any]:
        """The settings that determine the labels, for cache keys and the file's header."""
        own: dict[str, Any] = {"moves": self.moves}
        if self.file:
            own = self.file.identity() | ({"observed": True} if self.moves_file else {})
        elif self.target:
            keys, ours = self.target.keys(), {"source": self.input_digest, "seed": seed}
            own = keys | ours | {f"own_{key}": keys[key] for key in ours if key in keys}
        elif self.kind == "mcts":
            own = {key: getattr(self, key) for key in ("iterations", "playouts", "exploration")}
            own["seed"] = seed
        elif self.kind == "traps":
            own = {"opponent": self.opponent, "source": self.input_digest}
        return {"kind": self.kind, **own}


def labeller(
    game: Game, config: LabelConfig, seed: int
) -> Callable[[Boards], Probabilities] | None:
    """From boards to move probabilities. None for minimax, whose labels come with the values."""
    if config.kind == "mcts":
        search = UctConfig(config.iterations, config.playouts, config.exploration)
        return lambda boards: root_visits(game, boards, search, seed) / search.iterations
    if config.kind == "traps":
        from pipeline.players.spec import load_player  # the default run does without it

        return Traps(load_player(config.opponent, game)).labels
    if file := config.moves_file:
        from pipeline.dataset.file_rows import read_file  # likewise

        rows = read_file(file, game)
        return LabelTable(rows.boards, rows.labels, file.path).__getitem__
    if config.file:
        table = article_labels(Path(config.file.path), game)
        return lambda boards: checked_labels(game, table[boards], boards, table.source)
    return partial(_custom, config.target, game, seed) if config.target else None


def _custom(target: Target, game: Game, seed: int, boards: Boards) -> Probabilities:
    name, function = target.path, target.resolve()
    contract = f"It takes game= and boards=, and returns a weight per move: (n, {game.cells})."
    with seeded(seed), calling(name, contract):
        returned = function(game=game, boards=boards.copy(), **target.options)
        weights = as_array(returned).astype(float)
    require(weights.shape == boards.shape, f"{name} returned the shape {weights.shape}. {contract}")
    return checked_labels(game, weights, boards, name)
