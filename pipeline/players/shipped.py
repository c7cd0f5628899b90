"""The shipped nets. A file is named after its game, or after its player if it plays any."""

from pathlib import Path

from pipeline.errors import InputError
from pipeline.game.identity import as_argument
from pipeline.game.rules import Game

SHIPPED = Path(__file__).parent / "pretrained"
_RECIPES = {
    "pretrained": "run",
    "traps": "run experiment=traps",
    "winner": "teach teach.goal=unbeatable",
}


def _files(name: str) -> list[Path]:
    return sorted((SHIPPED if name == "pretrained" else SHIPPED / name).glob("*.safetensors"))


def shipped_file(name: str, game: Game) -> Path | None:
    """By the game's rules, since a user's game may have any name."""
    return next((p for p in _files(name) if p.stem == name or Game.parse(p.stem) == game), None)


def require_shipped(name: str, game: Game) -> Path:
    if path := shipped_file(name, game):
        return path
    raise InputError(
        f"{name} plays {', '.join(path.stem for path in _files(name))}, and is not for this "
        f"game. Train one with `ttt {_RECIPES[name]} game={as_argument(game)}`, or choose mcts."
    )


def default_net(game: Game) -> str:
    return "pretrained" if game.variant or shipped_file("pretrained", game) else "generalist"
