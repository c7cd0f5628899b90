"""The registry of players, which drives the parsing of specs and the help text."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players import baselines, files, mlflow_run, puct, searchers
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external import bot
from pipeline.players.learners import file as learners
from pipeline.search.oracle import oracle


@dataclass(frozen=True)
class Entry:
    summary: str
    load: Callable[[PlayerArguments], Policy]
    plays: Callable[[Game], bool] = lambda game: True  # whether it is offered for this game
    has_own_game: bool = False  # as every file has
    moves_first: bool = False  # it is made for that seat, so it starts unless the user says not


# A name; or a prefix and the rest after a colon; or FILE and a suffix. The best opponent is first.
PLAYERS = {
    "pretrained": Entry("the shipped net", files.load_pretrained, files.has_pretrained),
    "traps": Entry("a perfect net that sets traps", files.load_traps, files.has_traps),
    "winner": Entry(
        "a net that is proved to win connect4 when it moves first",
        files.load_winner,
        files.has_winner,
        has_own_game=True,
        moves_first=True,
    ),
    "generalist": Entry(
        "a net for games that it never saw", files.load_generalist, files.offers_generalist
    ),
    "minimax": Entry(
        "perfect play; with depth=N, a shallow search",
        searchers.load_minimax,
        lambda game: oracle(game).solves_openings,
    ),
    "mcts": Entry("Monte Carlo tree search", searchers.load_mcts),
    "puct": Entry(
        "AlphaZero's search: puct:net=PLAYER,simulations=N", puct.load_puct, lambda game: False
    ),
    "td": Entry("TD(0), trained when it is loaded", learners.load_fresh),
    "q": Entry("Q-learning, likewise", learners.load_fresh),
    "logistic": Entry("logistic regression, likewise", learners.load_fresh),
    "random": Entry("any legal move", baselines.load_baseline),
    "win-or-block": Entry(
        "a win, else a block, else any; under misère, the reverse", baselines.load_baseline
    ),
    "py:MODULE:FUNCTION": Entry(
        "your bot; or py:FILE.py:FUNCTION, or py:MODULE:CLASS.METHOD", bot.load_bot
    ),
    "runs:/RUN_ID": Entry("the net of an MLflow run", mlflow_run.load_run, has_own_game=True),
    "FILE.py": Entry(
        "your bot, if that file has one function of the usual names", bot.load_bot_file
    ),
    "FILE.safetensors": Entry("a net from the pipeline", files.load_safetensors),
    "FILE.json": Entry("a saved learner, or a table of move values", files.load_json),
    "FILE.onnx": Entry("an ONNX model", files.load_onnx),
    "FILE.pth": Entry("a torch state dict of dense layers", files.load_state_dict),
    "FILE.pt": Entry("the same", files.load_state_dict),
    "FILE.ckpt": Entry("the same", files.load_state_dict),
    "FILE.zip": Entry("the same, as stable-baselines3 saves it", files.load_state_dict),
}

FILES = {key.removeprefix("FILE"): entry for key, entry in PLAYERS.items() if key[:5] == "FILE."}
PREFIXED = {key.partition(":")[0]: key for key in PLAYERS if ":" in key}
NAMED = [key for key in PLAYERS if ":" not in key and "." not in key]


def built_in_players(game: Game) -> list[str]:
    """The names that can play this game, with the best opponent first."""
    return [name for name in NAMED if PLAYERS[name].plays(game)]


def players_help() -> str:
    rows = "".join(f"  {key:<20}{entry.summary}\n" for key, entry in PLAYERS.items())
    return f"PLAYER is one of:\n{rows}Options follow a colon: mcts:iterations=1000,playouts=1."
