"""A spec string, such as `mcts:iterations=1000`, becomes a player."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from random import Random
from typing import Any

from pipeline.errors import InputError, require, suggestion
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.game.rules import Game
from pipeline.options import build
from pipeline.players.baselines import baselines
from pipeline.players.function import FunctionOptions, FunctionPolicy, import_function
from pipeline.players.learners.file import LEARNERS, load_learner, new_learner
from pipeline.players.learners.games import train_learner
from pipeline.players.onnx_model import OnnxOptions, OnnxPolicy
from pipeline.players.searchers import MctsOptions, MctsPolicy, MinimaxOptions, MinimaxPolicy
from pipeline.search.layout import is_solvable

HUMAN = "human"
NAMES = ("random", "win-or-block", "minimax", "mcts", *LEARNERS, "pretrained", HUMAN)
PRETRAINED = Path(__file__).parent / "pretrained"

_SUFFIXES = (".safetensors", ".json", ".onnx", ".pth", ".pt")


@dataclass(frozen=True)
class Spec:
    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Spec":
        if text.startswith("py:"):
            parts = text.split(":", 3)
            require(len(parts) >= 3 and all(parts[:3]), f"Write py:MODULE:FUNCTION, not {text}.")
            return cls(":".join(parts[:3]), _options("".join(parts[3:])))
        name, colon, options = text.rpartition(":")
        if colon and (name in NAMES or name.lower().endswith(_SUFFIXES)):
            return cls(name, _options(options))
        return cls(text, {})

    @property
    def is_file(self) -> bool:
        return self.name not in NAMES and not self.name.startswith("py:")


@dataclass(frozen=True)
class _CommonOptions:
    temperature: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.seed >= 0, f"seed is {self.seed}; give 0 or more.")


def _options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, equals, word = map(str.strip, item.partition("="))
        value: Any = {"true": True, "false": False}.get(word.lower(), word) if equals else True
        for number in (float, int):
            with suppress(ValueError):
                value = number(word)
        require(key not in options, f"The option {key} is given twice. Keep one.")
        options[key] = value
    return options


def built_in_players(game: Game) -> list[str]:
    """The names that can play this game, with the best opponent first."""
    has_net, solvable = (PRETRAINED / f"{game}.safetensors").exists(), is_solvable(game)
    return [*["pretrained"] * has_net, *["minimax"] * solvable, "mcts", *LEARNERS, *baselines(game)]


def load_player(text: str, game: Game | None = None, seed: int = 0) -> PolicyPlayer:
    """Without `game`, a file plays the game that it was made for, and the others play 3x3k3."""
    spec = Spec.parse(text)
    options = dict(spec.options)
    shared = {key: options.pop(key) for key in ("temperature", "seed") if key in options}
    common = build(_CommonOptions, {"seed": seed} | shared)
    if spec.is_file:
        policy = _from_file(Path(expanduser(spec.name)), game, options)
    else:
        policy = _from_name(spec.name, game or Game(), options, common.seed)
    return PolicyPlayer(policy, common.temperature)


def load_players(
    texts: Sequence[str], game: Game | None = None, seed: int = 0
) -> list[PolicyPlayer]:
    """Players of one game, which the first file among them sets if `game` does not."""
    players: dict[int, PolicyPlayer] = {}
    for index in sorted(range(len(texts)), key=lambda i: not Spec.parse(texts[i]).is_file):
        players[index] = load_player(texts[index], game, seed * len(texts) + index)
        game = players[index].policy.game
    return [players[index] for index in range(len(texts))]


def _from_name(name: str, game: Game, options: dict[str, Any], seed: int) -> Policy:
    require(name != HUMAN, "A person cannot be judged in bulk. Use `ttt play human OPPONENT`.")
    if name.startswith("py:"):
        checked = build(FunctionOptions, options)
        return FunctionPolicy(game, import_function(*name.split(":")[1:]), checked)
    if name == "minimax":
        return MinimaxPolicy(game, build(MinimaxOptions, options))
    if name == "mcts":
        return _mcts(game, options, seed)
    if name in LEARNERS:
        rng = Random(seed)
        learner = new_learner(name, game, options, rng)
        train_learner(learner, None, learner.options.games, "both", rng)
        return learner.policy()
    _require_no_options(name, options)
    if name != "pretrained":
        return baselines(game)[name]
    shipped = sorted(path.stem for path in PRETRAINED.glob("*.safetensors"))
    require(
        str(game) in shipped,
        f"There is a pretrained net for {' and '.join(shipped)}, not for {game}. "
        f"Train one with `ttt run game={game}`, or choose another player, such as mcts.",
    )
    return _from_file(PRETRAINED / f"{game}.safetensors", game, {})


def _mcts(game: Game, options: dict[str, Any], seed: int) -> Policy:
    start = {}
    for key in [key for key in options if re.fullmatch(r"start\d{1,3}", key)]:
        score = options.pop(key)
        require(type(score) in (int, float), f"{key} must be a number, not {score!r}.")
        start[int(key.removeprefix("start"))] = score
    return MctsPolicy(game, build(MctsOptions, options), start, seed)


def _from_file(path: Path, game: Game | None, options: dict[str, Any]) -> Policy:
    suffix = path.suffix.lower()
    if not path.is_file():
        require(not suffix, f"There is no file {path}. Check the path.")
        hint = suggestion(str(path).partition(":")[0], NAMES)
        raise InputError(f"There is no player {str(path)!r}. {hint}")
    require(
        suffix in _SUFFIXES,
        f"{path} is not a player. Give a net or a learner, named {', '.join(_SUFFIXES)}.",
    )
    if suffix == ".onnx":
        return OnnxPolicy(path, game, build(OnnxOptions, options))
    _require_no_options(str(path), options)
    if suffix == ".json":
        learner = load_learner(path)
        require(
            game in (None, learner.game),
            f"{path} plays {learner.game}, not {game}. Choose that game.",
        )
        return learner.policy()
    # Imported here so that players without a net start without torch.
    from pipeline.nets.article_file import load_article_net
    from pipeline.nets.file import load_net
    from pipeline.nets.policy import NetPolicy

    is_ours = suffix == ".safetensors"
    return NetPolicy(load_net(path, game) if is_ours else load_article_net(path, game or Game()))


def _require_no_options(name: str, options: dict[str, Any]) -> None:
    require(not options, f"{name} has no option {', '.join(options)}. It takes temperature.")
