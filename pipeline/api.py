"""The Python interface: load or train a player, analyse a board, certify, match."""

from collections.abc import Callable, Sequence
from numbers import Integral
from os import PathLike, fspath
from typing import Any

from pipeline.errors import InputError, RunError, require, require_range
from pipeline.evaluation import certificate
from pipeline.evaluation.analysis import Analysis, analyze_boards
from pipeline.evaluation.arena import Match, play_match
from pipeline.evaluation.certificate import Certificate
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.players.function import FunctionPolicy
from pipeline.players.spec import Spec, load_player
from pipeline.reading.boards import BoardReader, read_side
from pipeline.reading.legality import Board

__all__ = [
    "Analysis",
    "Certificate",
    "InputError",
    "Match",
    "PolicyPlayer",
    "RunError",
    "analyze",
    "certify",
    "load",
    "match",
    "train",
]

PlayerLike = PolicyPlayer | str | PathLike[str] | Callable[[str], int]
BoardLike = str | Sequence[Any]


def load(player: PlayerLike, *, game: str | None = None, seed: int = 0) -> PolicyPlayer:
    """A player from a spec such as `"mcts:iterations=1000"`, a file, or a function.

    A function gets a board such as `"XO..X...."` and returns a cell, counted from 1.
    """
    require_range("seed", seed, 0, 2**63)
    rules = None if game is None else Game.parse(game)
    if isinstance(player, PolicyPlayer):
        own = player.policy.game
        require(rules in (None, own), f"This player plays {own}, not {rules}. Load it for {rules}.")
        return player
    if callable(player):
        return PolicyPlayer(FunctionPolicy(rules or Game(), player))
    return load_player(fspath(player), rules, seed)


def train(*overrides: str, root: str | PathLike[str] = ".") -> PolicyPlayer:
    """Do what `ttt run` does with these overrides for one model, and return its net."""
    # Imported here, so that the rest of this module needs neither Hydra nor torch.
    from pipeline.stages.checks import require_runnable
    from pipeline.stages.compose import Request
    from pipeline.stages.run import run_stages
    from pipeline.stages.workspace import Workspace

    request = Request([f"root={fspath(root)}", *overrides])
    require(not request.declares_sweep, "This experiment is a sweep. Run it with `ttt run`.")
    settings = request.settings()[0]
    require_runnable("run", settings)
    workspace = Workspace.single(settings)
    list(run_stages("run", [settings], workspace))
    return load(workspace.net(settings.model.kind))


def analyze(
    board: BoardLike,
    *,
    to_move: str | None = None,
    player: PlayerLike | None = None,
    game: str | None = None,
    notation: str | None = None,
) -> Analysis:
    """Every move's exact value on a board in any notation, and `player`'s choice if given."""
    loaded = None if player is None else load(player, game=game)
    rules = loaded.policy.game if loaded else Game.parse(game or str(Game()))
    return analyze_boards(rules, [_read(board, rules, to_move, notation)], loaded)[0]


def certify(
    player: PlayerLike, *, game: str | None = None, sample: int | None = None, seed: int = 0
) -> Certificate:
    """A proof that the player is unbeatable, or its shortest losing line, and its mistakes."""
    require(sample is None or sample > 0, f"sample is {sample}; give 1 or more.")
    return certificate.certify(load(player, game=game, seed=seed), sample)


def match(
    a: PlayerLike,
    b: PlayerLike,
    *,
    games: int = 1000,
    first: str = "alternate",
    start: BoardLike | None = None,
    game: str | None = None,
    seed: int = 0,
) -> Match:
    """Play A against B. `first` is `"a"`, `"b"` or `"alternate"`."""
    require(isinstance(games, Integral), f"games is {games!r}; give a whole number.")
    players: dict[int, PolicyPlayer] = {}
    for index, player in sorted(enumerate((a, b)), key=lambda pair: not _knows_its_game(pair[1])):
        players[index] = load(player, game=game, seed=2 * seed + index)
        game = str(players[index].policy.game)
    position = None if start is None else _read(start, players[0].policy.game).position()
    return play_match(players[0], players[1], games, first, position, seed)


def _knows_its_game(player: PlayerLike) -> bool:
    return Spec.parse(player).is_file if isinstance(player, str) else not callable(player)


def _read(
    board: BoardLike, game: Game, to_move: str | None = None, notation: str | None = None
) -> Board:
    return BoardReader(game, notation).read(str(_plain(board)), read_side(str(to_move or "")))


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own, at any depth."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
