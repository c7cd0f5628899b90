"""Players from net files. torch is imported late, so that other players start without it."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import require
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.options import build
from pipeline.players.arguments import PlayerArguments

PRETRAINED = Path(__file__).parent / "pretrained"


@dataclass(frozen=True)
class NetOptions:
    target: str | None = None  # MODULE.CLASS, for a net of a user's class


def net_policy(path: Path, game: Game | None, target: str | None = None) -> Policy:
    from pipeline.nets.file import load_net, read_metadata
    from pipeline.nets.policy import NetPolicy

    return NetPolicy(load_net(path, game, target), read_metadata(path).get("data_hash"))


def load_own(given: PlayerArguments) -> Policy:
    return net_policy(given.path, given.chosen_game, build(NetOptions, given.options).target)


def load_article(given: PlayerArguments) -> Policy:
    from pipeline.nets.article_file import load_article_net
    from pipeline.nets.policy import NetPolicy

    given.require_no_options()
    return NetPolicy(load_article_net(given.path, given.game))


def has_pretrained(game: Game) -> bool:
    return (PRETRAINED / f"{game}.safetensors").exists()


def load_pretrained(given: PlayerArguments) -> Policy:
    given.require_no_options()
    game, shipped = given.game, sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
    require(
        has_pretrained(game),
        f"There is a pretrained net for {' and '.join(shipped)}, not for {game}. "
        f"Train one with `ttt run game={game}`, or choose another player, such as mcts.",
    )
    return net_policy(PRETRAINED / f"{game}.safetensors", game)
