"""The Python interface: data, training, evaluation, certificates and matches.

A batch of boards has shape (n, cells), row by row from the top: +1 for the side to move, -1 for
its opponent and 0 for empty. Nothing here changes the caller's process. Hydra, torch and Lightning
load only when needed.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pipeline.dataset.dataset import Dataset, exact_dataset, make_dataset
from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.split import split_positions, stored_split
from pipeline.errors import InputError, RunError, require, require_range
from pipeline.evaluation.analysis import Analysis, Solution, analyze_boards, solve_boards
from pipeline.evaluation.certify import certifier
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.evaluation.certify.plan import make_plan
from pipeline.evaluation.config import EvalConfig, Tolerance, require_tolerances
from pipeline.evaluation.matches.match import Match, play_match
from pipeline.evaluation.results import Evaluation, evaluate_boards, evaluate_player
from pipeline.game.boards import Boards, checked_positions
from pipeline.game.identity import GameLike, game_text, standard_game
from pipeline.game.notation import Board, warn_if_transposed
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, provenance_of
from pipeline.game.rules import Game
from pipeline.players.spec import PlayerLike, load_player, load_players
from pipeline.reading.boards import BoardReader, read_side
from pipeline.runtime.inputs import Reuse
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
    "Solution",
    "analyze",
    "certify",
    "dataset",
    "evaluate",
    "load",
    "match",
    "save",
    "solve",
    "train",
]

BoardLike = str | Sequence[Any]
Folder = str | PathLike[str]

_MAKE_DATA = "Make one with `dataset` or `Dataset.from_arrays`."


def load(
    player: PlayerLike, *, game: GameLike | None = None, seed: int = 0, **options: Any
) -> PolicyPlayer:
    """Load a player.

    Args:
        player: A spec such as `"mcts:iterations=1000"`; the path of a net or a learner; an
            `nn.Module` from float boards (n, cells) to scores (n, cells) or (scores, values); a
            function of such a batch; or a function from a board such as `"XO..X...."` to a cell
            from 1, or to a column under gravity.
        game: A `Game`, its name or its file. By default a file's or a module's own, or else 3x3k3.
        seed: For a player that uses chance.
        **options: Those of a spec, such as `temperature=0.5`.

    Returns:
        The player. A module is not copied, so it plays with its current weights.

    Raises:
        InputError: If the player cannot be loaded, plays another game, or lacks an option.
    """
    require_range("seed", seed, 0, 2**63)
    return load_player(player, _rules(game), seed, options)


def save(
    player: PlayerLike, path: Folder, *, game: GameLike | None = None, **arguments: Any
) -> None:
    """Write a net's file, with its weights as they are now.

    Args:
        player: A loaded net, or an `nn.Module` whose class takes `game=`.
        path: Ends in `.safetensors`. `load` reads it, and for your own class also needs
            `target="MODULE.CLASS"`.
        game: As for `load`.
        **arguments: For an `nn.Module`, the other arguments that its class was called with.

    Raises:
        InputError: If the player is no torch net, or cannot be built anew from the file.
        RunError: If the file cannot be written.
    """
    from pipeline.nets.saving import save_policy

    save_policy(load(player, game=game).policy, Path(path).expanduser(), arguments)


def solve(boards: ArrayLike, *, game: GameLike | None = None, distances: bool = False) -> Solution:
    """Give the exact values of a batch of boards, and of their moves.

    Args:
        boards: An array, tensor or nested list (n, cells), with +1 for the side to move.
        game: A `Game`, its name or its file. By default 3x3k3.
        distances: Also find how many moves each game lasts, which makes a search much slower.

    Returns:
        `values` (n,); `move_values`, `optimal` and any `move_distances` (n, cells).

    Raises:
        InputError: If a board is finished, impossible or of another shape, or the game too large.
    """
    rules = _rules(game) or Game()
    return solve_boards(rules, checked_positions(rules, boards), distances)


def dataset(
    *overrides: str,
    game: GameLike | None = None,
    seed: int | None = None,
    config_dir: Folder | None = None,
) -> Dataset:
    """Enumerate, label and split the positions in memory, as `ttt run` would on disk.

    Args:
        *overrides: Hydra overrides, such as `"labels=mcts"`.
        game: A `Game`, its name or its file; short for the override `game=`.
        seed: Short for the override `seed=`.
        config_dir: A folder of your own configs, which is searched first.

    Returns:
        The dataset, with a row per position, class or sampled position.

    Raises:
        InputError: If an override is wrong or makes a sweep, or the game is too large for it.
    """
    named = [] if game is None else [_game_override(standard_game(game))]
    named += [] if seed is None else [f"seed={seed}"]
    config = _settings("dataset", [*overrides, *named], config_dir)
    return make_dataset(config.rules, config.positions, config.labels, config.split, config.seed)


def train(
    *overrides: str,
    data: Dataset | None = None,
    root: Folder = ".",
    config_dir: Folder | None = None,
    resume: bool = False,
) -> PolicyPlayer:
    """Run every stage for one model, as `ttt run` does.

    Args:
        *overrides: Hydra overrides, such as `"model=cnn"`. Of several models the first is trained.
        data: Train on this, in place of the first three stages. An override of `split`, such as
            `"split=holdout"`, replaces its own split.
        root: The folder that gets `data/`, `checkpoints/`, `reports/` and the MLflow store.
        config_dir: A folder of your own configs, which is searched first.
        resume: As `--resume`: also take up stored work in which your own code took part.

    Returns:
        The trained net, loaded from its file.

    Raises:
        InputError: If an override is wrong or makes a sweep. This comes before any work.
        RunError: If the loss diverges, or a file cannot be written.
    """
    from pipeline.stages.run import run_stages
    from pipeline.stages.workspace import Workspace

    require(data is None or isinstance(data, Dataset), f"data must be a Dataset. {_MAKE_DATA}")
    stages = ["run"] if data is None else ["train", "evaluate"]
    game = [] if data is None else [_game_override(data.game)]
    settings = _settings(stages[0], [f"root={fspath(root)}", *game, *overrides], config_dir)
    data = None if data is None else _with_overrides(data, settings, overrides)
    workspace = Workspace.single(settings)
    with workspace.claimed("run", [settings], Reuse(resume=resume)):
        if data is not None:
            workspace.save_dataset(data, settings)
        for stage in stages:
            list(run_stages(stage, [settings], workspace))
        return load(workspace.net(settings.model_name), target=settings.model.class_path)


def evaluate(
    player: PlayerLike,
    data: Dataset | ArrayLike | None = None,
    *,
    tolerances: Sequence[Tolerance | Sequence[float]] | None = None,
    game: GameLike | None = None,
    seed: int | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a player's top moves on a dataset, by part of the split and by game length.

    Args:
        player: Anything that `load` takes. With a `temperature`, its sampled moves are measured.
        data: A `Dataset`; by default `dataset(game=..., seed=seed)` for the player's game, which
            without a `seed` gets the split that a net of the pipeline trained on. Or any boards,
            as a batch (n, cells) or a list of texts, which the solver then labels.
        tolerances: For top-move accuracy. Each is a number, or a list of one per game length.
        game, seed, **options: As for `load`.

    Returns:
        The metrics, and the certificate where the game allows one. Mere boards have the part
        `all` alone, and no certificate.

    Raises:
        InputError: If the player fails, or `data` is of another game.
    """
    from pipeline.config.resolve import packaged_defaults

    if isinstance(data, Dataset):
        require(_rules(game) in (None, data.game), f"The data is not of the game {game}.")
        game = data.game
    loaded = load(player, game=game, seed=seed or 0, **options)
    rules = loaded.policy.game
    chosen = {} if tolerances is None else {"tolerances": _plain(tolerances)}
    settings = build(EvalConfig, packaged_defaults("evaluate") | chosen)
    require_tolerances(rules, settings.tolerances)
    if data is None:
        data = dataset(game=rules, seed=seed) if seed is not None else _own_data(loaded.policy)
    if not isinstance(data, Dataset):
        minimax = LabelConfig.from_keys({}, packaged_defaults("labels"))
        given = exact_dataset(rules, _batch(data, rules), minimax)
        return evaluate_boards(loaded, given, settings.tolerances)
    found = evaluate_player(loaded, data, settings.tolerances)
    if found.held_out is False:
        note("This net may have seen the test, or symmetric positions, so it is not held out.")
    return found


def analyze(
    board: BoardLike,
    *,
    to_move: str | None = None,
    player: PlayerLike | None = None,
    game: GameLike | None = None,
    notation: str | None = None,
) -> Analysis:
    """Give the exact value of every move on one board.

    Args:
        board: Text such as `"XO./.X./..."` or `"5 1 9"`, or a flat or nested list or array. Unlike
            in a batch, 1 is X and -1 is O.
        to_move: `"x"` or `"o"`, for when both have as many marks. By default X.
        player: Anything that `load` takes; its move and probabilities are added.
        game: A `Game`, its name or its file. By default the player's, or else 3x3k3.
        notation: Settles an ambiguous board, as `--notation` does.

    Returns:
        The position's value and each move's, or the result of a finished board.

    Raises:
        InputError: If the board is unreadable, ambiguous or impossible, or the game too large.
    """
    loaded = None if player is None else load(player, game=game)
    rules = loaded.policy.game if loaded else _rules(game or None) or Game()
    return analyze_boards(rules, [_read(board, rules, to_move, notation)], loaded)[0]


def certify(
    player: PlayerLike,
    *,
    game: GameLike | None = None,
    sample: int | None = None,
    exhaustive: bool = False,
    budget: int | None = None,
    prove: bool = False,
    start: BoardLike | None = None,
    resume: bool = False,
    seed: int = 0,
    **options: Any,
) -> Certificate:
    """Prove a player unbeatable or find a shortest game that beats it, and count its mistakes.

    Args:
        player: Anything that `load` takes.
        sample: Count mistakes in this many positions of each length only.
        exhaustive: Count them in every position, even of a large game.
        budget: On a game whose table is not in memory, the positions to ask about in each seat.
            Such a search can find a loss, but seldom makes a proof. By default 10,000.
        prove: On such a game, walk on past the budget to a proof or a lost game.
        start: A board, as `analyze` takes it, to prove it from, with the player to move. It
            implies `prove`, unless there is a `budget`.
        resume: Also go on with the interrupted proof of a player of your own.
        game, seed, **options: As for `load`. The seed also draws the sample.

    Returns:
        The certificate. Its `unbeatable` is None if neither a proof nor a loss was found.

    Raises:
        InputError: If the player fails or plays an illegal move, or the game is too large.
        RunError: If the positions that the player reaches do not fit in memory.
    """
    loaded = load(player, game=game, seed=seed, **options)
    board = None if start is None else _read(start, loaded.policy.game)
    plan = make_plan(loaded.policy.game, sample, exhaustive, budget, prove, board, seed)
    is_named = isinstance(player, str | PathLike)
    checkpoint = WalkCheckpoint(str(player), options, plan, resume) if is_named else None
    return certifier.certify(loaded, plan, checkpoint=checkpoint).certificate


def match(
    a: PlayerLike,
    b: PlayerLike,
    *,
    games: int = 1000,
    first: str = "alternate",
    start: BoardLike | None = None,
    game: GameLike | None = None,
    seed: int = 0,
) -> Match:
    """Play games between two players.

    Args:
        a, b: Anything that `load` takes.
        games: How many to play.
        first: Who moves first: `"a"`, `"b"` or `"alternate"`.
        start: A board to start from, as `analyze` takes it.
        game, seed: As for `load`.

    Returns:
        The wins and draws by seat, with exact probabilities if neither player's scores use chance.

    Raises:
        InputError: If a player fails, the two play different games, or `start` is finished.
    """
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
    from pipeline.config.checks import checked
    from pipeline.config.compose import Request

    require(all(isinstance(o, str) for o in overrides), 'Give each override as text: "KEY=VALUE".')
    request = Request(overrides, folders=[] if config_dir is None else [Path(config_dir)])
    require(not request.declares_sweep, "This experiment is a sweep. Run it with `ttt run`.")
    return checked(command, [replace(request.settings()[0], required=True)], request.keys)[0]


def _game_override(game: Game) -> str:
    return f"game='{game_text(game)}'"


def _own_data(policy: Policy) -> Dataset:
    """The game's positions, split with the settings and the seed that a net's file has."""
    settings = _settings("dataset", [_game_override(policy.game)], None)
    split, seed = stored_split(provenance_of(policy).split, settings.split)
    return make_dataset(settings.rules, settings.positions, settings.labels, split, seed)


def _with_overrides(data: Dataset, settings: "Settings", overrides: Sequence[str]) -> Dataset:
    groups = {re.split(r"[.=]", line.lstrip("+~"))[0] for line in overrides}
    require(
        not groups & {"labels", "positions"} and settings.rules == data.game,
        "data has its own game, positions and labels. Leave out those overrides.",
    )
    if "split" in groups:
        splitting = split_positions(data.positions, settings.split, settings.seed)
        data = replace(data, splitting=splitting)
    require("train" in data.split, "No row of data is in the part `train`. Put some there.")
    return data


def _batch(boards: Any, game: Game) -> Boards:
    if isinstance(boards, list | tuple) and boards and all(isinstance(b, str) for b in boards):
        return np.concatenate([_read(text, game).position() for text in boards])
    return checked_positions(game, boards)


def _rules(game: GameLike | None) -> Game | None:
    rules = None if game is None else standard_game(game)
    warn_if_transposed(rules if isinstance(game, str) else None)
    return rules


def _read(
    board: BoardLike, game: Game, to_move: str | None = None, notation: str | None = None
) -> Board:
    return BoardReader(game, notation).read(str(_plain(board)), read_side(str(to_move or "")))


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own, at any depth."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
