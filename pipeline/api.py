"""The Python interface: data, training, evaluation, certificates and matches.

Nothing here changes the caller's process. Hydra, torch and Lightning load only when needed.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.dataset.dataset import Dataset, make_dataset
from pipeline.errors import InputError, RunError, require, require_range
from pipeline.evaluation.analysis import Analysis, analyze_boards
from pipeline.evaluation.certify import certificate
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.config import EvalConfig, Tolerance, require_tolerances
from pipeline.evaluation.matches.match import Match, play_match
from pipeline.evaluation.results import Evaluation, evaluate_policy
from pipeline.game.notation import note_turned_board
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game, standard_game
from pipeline.players.spec import PlayerLike, load_player, load_players
from pipeline.reading.boards import BoardReader, read_side
from pipeline.reading.legality import Board
from pipeline.runtime.progress import note
from pipeline.runtime.validation import build

if TYPE_CHECKING:
    from pipeline.config.settings import Settings
    from pipeline.training.certify_callback import CertifyCallback

__all__ = [
    "Analysis",
    "Certificate",
    "CertifyCallback",
    "Dataset",
    "Evaluation",
    "Game",
    "InputError",
    "Match",
    "PolicyPlayer",
    "RunError",
    "analyze",
    "certify",
    "dataset",
    "evaluate",
    "load",
    "match",
    "train",
]

BoardLike = str | Sequence[Any]
Folder = str | PathLike[str]


def load(
    player: PlayerLike, *, game: str | Game | None = None, seed: int = 0, **options: Any
) -> PolicyPlayer:
    """A player from a spec such as `"mcts:iterations=1000"`, a file, a module or a function.

    A torch module maps float boards (n, cells) to scores. A function maps a batch of boards to
    scores, or a board such as `"XO..X...."` to a cell from 1, or to a column under
    gravity. `options` are those of a spec.
    """
    require_range("seed", seed, 0, 2**63)
    return load_player(player, _rules(game), seed, options)


def dataset(
    *overrides: str,
    game: str | Game | None = None,
    seed: int | None = None,
    config_dir: Folder | None = None,
) -> Dataset:
    """The positions, labels and split that `ttt run` makes from these overrides, in memory."""
    game = standard_game(game) if isinstance(game, Game) else game
    named = [f"{k}={value}" for k, value in (("game", game), ("seed", seed)) if value is not None]
    settings = _settings("dataset", [*overrides, *named], config_dir)
    return make_dataset(
        settings.rules, settings.positions, settings.labels, settings.split, settings.seed
    )


def train(*overrides: str, root: Folder = ".", config_dir: Folder | None = None) -> PolicyPlayer:
    """Do what `ttt run` does with these overrides for one model, and return its net."""
    from pipeline.stages.run import run_stages
    from pipeline.stages.workspace import Workspace

    settings = _settings("run", [f"root={fspath(root)}", *overrides], config_dir)
    workspace = Workspace.single(settings)
    with workspace.claimed(settings):
        list(run_stages("run", [settings], workspace))
        return load(workspace.net(settings.model_name), target=settings.model.class_path)


def evaluate(
    player: PlayerLike,
    data: Dataset | None = None,
    *,
    tolerances: Sequence[Tolerance | Sequence[float]] | None = None,
    game: str | Game | None = None,
    seed: int = 0,
    **options: Any,
) -> Evaluation:
    """The pipeline's figures for the player's top moves, by part of the split and by game length.

    Without `data`, it is `dataset()` for the player's game and this seed.
    """
    from pipeline.config.resolve import packaged_defaults

    require(data is None or isinstance(data, Dataset), "data must come from api.dataset().")
    require(
        data is None or _rules(game) in (None, data.game), f"The data is not of the game {game}."
    )
    loaded = load(player, game=game if data is None else data.game, seed=seed, **options)
    require(
        not loaded.temperature,
        "These figures are of top moves. Leave out the temperature, or use certify.",
    )
    data = dataset(game=loaded.policy.game, seed=seed) if data is None else data
    chosen = {} if tolerances is None else {"tolerances": _plain(tolerances)}
    settings = build(EvalConfig, packaged_defaults("evaluate") | chosen)
    require_tolerances(data.game, settings.tolerances)
    found = evaluate_policy(loaded.policy, data, settings.tolerances)
    if found.held_out is False:
        note("This net was trained on other data, so it may have seen these test positions.")
    return found


def analyze(
    board: BoardLike,
    *,
    to_move: str | None = None,
    player: PlayerLike | None = None,
    game: str | Game | None = None,
    notation: str | None = None,
) -> Analysis:
    """Every move's exact value on a board in any notation, and `player`'s choice if given."""
    loaded = None if player is None else load(player, game=game)
    rules = loaded.policy.game if loaded else _rules(game or None) or Game()
    return analyze_boards(rules, [_read(board, rules, to_move, notation)], loaded)[0]


def certify(
    player: PlayerLike,
    *,
    game: str | Game | None = None,
    sample: int | None = None,
    exhaustive: bool = False,
    budget: int = certificate.BUDGET,
    seed: int = 0,
    **options: Any,
) -> Certificate:
    """A proof that the player is unbeatable, or its shortest losing line, and its mistakes.

    On a game too large for memory it asks about `budget` positions in each seat, which seldom
    makes a proof.
    """
    require_range("budget", budget, 1, 10**9)
    require(sample is None or sample > 0, f"sample is {sample}; give 1 or more.")
    require(not (sample and exhaustive), "Give sample or exhaustive, not both.")
    loaded = load(player, game=game, seed=seed, **options)
    return certificate.certify(loaded, sample, seed=seed, exhaustive=exhaustive, budget=budget)


def match(
    a: PlayerLike,
    b: PlayerLike,
    *,
    games: int = 1000,
    first: str = "alternate",
    start: BoardLike | None = None,
    game: str | Game | None = None,
    seed: int = 0,
) -> Match:
    """Play A against B. `first` is `"a"`, `"b"` or `"alternate"`."""
    require(isinstance(games, Integral), f"games is {games!r}; give a whole number.")
    require_range("seed", seed, 0, 2**63)
    player_a, player_b = load_players([a, b], _rules(game), seed)
    position = None if start is None else _read(start, player_a.policy.game).position()
    return play_match(player_a, player_b, games, first, position, seed)


def __getattr__(name: str) -> Any:
    if name != "CertifyCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pipeline.training.certify_callback import CertifyCallback

    return CertifyCallback


def _settings(command: str, overrides: Sequence[str], config_dir: Folder | None) -> "Settings":
    from pipeline.config.checks import require_runnable
    from pipeline.config.compose import Request

    require(all(isinstance(o, str) for o in overrides), 'Give each override as text: "KEY=VALUE".')
    request = Request(overrides, folders=[] if config_dir is None else [Path(config_dir)])
    require(not request.declares_sweep, "This experiment is a sweep. Run it with `ttt run`.")
    settings = replace(request.settings()[0], required=True)
    require_runnable(command, settings)
    return settings


def _rules(game: str | Game | None) -> Game | None:
    rules = None if game is None else standard_game(game)
    note_turned_board(rules if isinstance(game, str) else None)
    return rules


def _read(
    board: BoardLike, game: Game, to_move: str | None = None, notation: str | None = None
) -> Board:
    return BoardReader(game, notation).read(str(_plain(board)), read_side(str(to_move or "")))


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own, at any depth."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
