"""Players from files. torch is imported late, so that other players start without it."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.identity import as_argument, told_apart
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.external.move_table import TablePolicy
from pipeline.players.external.onnx_model import OnnxPolicy
from pipeline.players.learners.file import learner_from, read_json
from pipeline.players.shipped import PRETRAINED
from pipeline.runtime.progress import note
from pipeline.runtime.validation import build

_CONNECT_FOUR = Game.parse("connect4")


@dataclass(frozen=True)
class NetOptions:
    target: str | None = None  # MODULE.CLASS, for a net of a user's class


@dataclass(frozen=True)
class PretrainedOptions:
    trained_on: str | None = None  # another game, whose net is to play this one


def net_policy(path: Path, game: Game | None, target: str | None = None) -> Policy:
    from pipeline.nets.file import load_policy

    return load_policy(path, game, target)


def load_safetensors(given: PlayerArguments) -> Policy:
    return net_policy(given.path, given.chosen_game, build(NetOptions, given.options).target)


def load_state_dict(given: PlayerArguments) -> Policy:
    from pipeline.players.external.dense_file import load_dense

    return _note_assumptions(load_dense(given.path, given.game, given.options))


def load_json(given: PlayerArguments) -> Policy:
    stored = read_json(given.path)
    if not (isinstance(stored, dict) and stored.keys() & {"knowledge", "format_version"}):
        return _note_assumptions(TablePolicy(given.path, given.game, stored, given.options))
    given.require_no_options()
    learner = learner_from(stored, given.path)
    require(
        given.chosen_game in (None, learner.game),
        f"{given.path} plays {told_apart(learner.game, given.game)}, not {given.game}. "
        "Choose that game.",
    )
    return learner.policy()


def load_onnx(given: PlayerArguments) -> Policy:
    return _note_assumptions(OnnxPolicy(given.path, given.chosen_game, given.options))


def _note_assumptions(policy: Policy) -> Policy:
    if policy.traits.assumptions:
        note(" ".join(policy.traits.assumptions))
    return policy


def _shipped_file(game: Game, folder: Path = PRETRAINED) -> Path | None:
    """By the game's rules, since a user's game may have any name."""
    return next((p for p in folder.glob("*.safetensors") if Game.parse(p.stem) == game), None)


def has_pretrained(game: Game) -> bool:
    return _shipped_file(game) is not None


def load_pretrained(given: PlayerArguments) -> Policy:
    trained_on = build(PretrainedOptions, given.options).trained_on
    game = Game.parse(trained_on) if trained_on else given.game
    if path := _shipped_file(game):
        return net_policy(path, given.game)
    shipped = sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
    raise InputError(
        f"There is a pretrained net for each of {', '.join(shipped)}, but not for {game}. Train "
        f"one with `ttt run game={as_argument(game)}`, or choose another player, such as mcts."
    )


def has_traps(game: Game) -> bool:
    return _shipped_file(game, PRETRAINED / "traps") is not None


def load_traps(given: PlayerArguments) -> Policy:
    given.require_no_options()
    if path := _shipped_file(given.game, PRETRAINED / "traps"):
        return net_policy(path, given.game)
    raise InputError(
        f"No net that sets traps is shipped for {given.game}. Train one with "
        f"`ttt run experiment=traps game={as_argument(given.game)}`."
    )


def has_winner(game: Game) -> bool:
    return game == _CONNECT_FOUR


def load_winner(given: PlayerArguments) -> Policy:
    given.require_no_options()
    require(
        has_winner(given.chosen_game or _CONNECT_FOUR),
        f"winner plays connect4, not {given.game}. Train one for that game with "
        f"`ttt teach teach.goal=unbeatable game={as_argument(given.game)}`.",
    )
    return net_policy(PRETRAINED / "winner" / f"{_CONNECT_FOUR}.safetensors", _CONNECT_FOUR)


def offers_generalist(game: Game) -> bool:
    return not (game.variant or has_pretrained(game))


def load_generalist(given: PlayerArguments) -> Policy:
    given.require_no_options()
    return net_policy(PRETRAINED / "generalist" / "generalist.safetensors", given.game)


def default_net(game: Game) -> str:
    return "generalist" if offers_generalist(game) else "pretrained"
