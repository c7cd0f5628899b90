"""The registry of players, which drives the parsing of specs and the help text."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.baselines import load_baseline
from pipeline.players.external.bot import load_bot, load_bot_file
from pipeline.players.files import (
    load_json,
    load_onnx,
    load_run,
    load_safetensors,
    load_shipped,
    load_state_dict,
)
from pipeline.players.learners.file import load_fresh
from pipeline.players.searchers import load_mcts, load_minimax, load_puct
from pipeline.players.shipped import default_net, shipped_file
from pipeline.search.oracle import oracle


@dataclass(frozen=True)
class Entry:
    summary: str
    load: Callable[[PlayerArguments], Policy]
    plays: Callable[[Game], bool] = lambda game: True  # whether it is offered for this game


def _shipped(name: str, summary: str) -> Entry:
    return Entry(summary, load_shipped, lambda game: bool(shipped_file(name, game)))


# A name; or a prefix and the rest after a colon; or FILE and a suffix. The best opponent is first.
PLAYERS = {
    "pretrained": _shipped("pretrained", "the shipped net"),
    "traps": _shipped("traps", "a perfect net that sets traps"),
    "winner": _shipped("winner", "a net that is proved to win connect4 when it moves first"),
    "generalist": Entry(
        "a net for games that it never saw", load_shipped, lambda g: default_net(g) == "generalist"
    ),
    "minimax": Entry(
        "perfect play, or to depth=N",
        load_minimax,
        lambda game: oracle(game).solves_openings,
    ),
    "mcts": Entry("Monte Carlo tree search", load_mcts),
    "puct": Entry("AlphaZero's search: puct:net=PLAYER", load_puct, lambda game: False),
    "td": Entry("TD(0), trained when it is loaded", load_fresh),
    "q": Entry("Q-learning, likewise", load_fresh),
    "logistic": Entry("logistic regression, likewise", load_fresh),
    "random": Entry("any legal move", load_baseline),
    "win-or-block": Entry("a win, else a block, else any", load_baseline),
    "py:MODULE:FUNCTION": Entry("your bot; FILE.py and CLASS.METHOD work too", load_bot),
    "runs:/RUN_ID": Entry("the net of an MLflow run", load_run),
    "FILE.py": Entry("your bot, if it has one function of the usual names", load_bot_file),
    "FILE.safetensors": Entry("a net from the pipeline", load_safetensors),
    "FILE.json": Entry("a saved learner, or a table of move values", load_json),
    "FILE.onnx": Entry("an ONNX model", load_onnx),
    "FILE.pth": Entry("a torch state dict of dense layers", load_state_dict),
    "FILE.pt": Entry("the same", load_state_dict),
    "FILE.ckpt": Entry("the same", load_state_dict),
    "FILE.zip": Entry("the same, as stable-baselines3 saves it", load_state_dict),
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
