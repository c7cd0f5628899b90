"""`evaluate.games`: a net's certificates on games that it was not trained for."""

from collections.abc import Iterator, Sequence

from pipeline.errors import InputError, require
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.nets.file import moved_to
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle


def require_transfer(nets: dict[str, Net], games: Sequence[Game]) -> None:
    """Each game must have exact values, and some net that can play it."""
    for game in games:
        if not oracle(game).solves_openings:
            oracle(game).require_table()
        problems = []
        for name, net in nets.items():
            try:
                moved_to(net, game, name)
            except InputError as error:
                problems.append(f"evaluate.games: {error}")
        require(len(problems) < len(nets), "".join(problems[:1]))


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


def game_metrics(certificates: dict[str, Certificate]) -> Iterator[tuple[str, float, int]]:
    """For MLflow."""
    for game, found in certificates.items():
        for key in ("optimal", "mistakes", "unbeatable"):
            yield f"games/{game}/{key}", getattr(found, key) or 0, 0
