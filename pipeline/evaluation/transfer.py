"""`evaluate.games`: a net's certificates on games that it was not trained for."""

from collections.abc import Mapping, Sequence

from pipeline.errors import InputError
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import moved_to
from pipeline.nets.net import Net, build_net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle


def require_transfer(models: Mapping[str, tuple[Game, Architecture]], game: Game) -> None:
    """The game must have exact values, and one of these models must be able to play it."""
    if not oracle(game).solves_openings:
        oracle(game).require_table()
    for name, model in models.items():
        try:
            moved_to(build_net(*model), game, name)
            return
        except InputError as error:
            problem = error
    raise InputError(f"evaluate.games: {problem}")


def certify_elsewhere(name: str, net: Net, games: Sequence[Game]) -> dict[str, Certificate]:
    found = {}
    for game in games:
        try:
            policy = NetPolicy(moved_to(net, game, name))
        except InputError:
            note(f"{name} cannot play {game}, so it is not graded there.")
        else:
            found[str(game)] = certify(PolicyPlayer(policy)).certificate
    return found


def game_metrics(found: dict[str, Certificate]) -> dict[str, float]:
    """For MLflow."""
    keys = ("optimal", "mistakes", "unbeatable")
    return {f"games/{game}/{k}": getattr(found[game], k) or 0 for game in found for k in keys}
