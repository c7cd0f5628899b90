"""Load a player from a spec such as `mcts:iterations=1000`, a torch module or a function."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pipeline.errors import InputError, require, suggestion
from pipeline.game.batch_policy import BatchOptions, RescaledValues, ValueConvention
from pipeline.game.identity import standard_game, told_apart
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.baselines import Noisy
from pipeline.players.external.conventions import FunctionOptions
from pipeline.players.external.function import FunctionPolicy
from pipeline.players.external.trial import better_layout
from pipeline.players.registry import FILES, NAMED, PLAYERS, PREFIXED, Entry
from pipeline.runtime.device import on_device
from pipeline.runtime.files import split_at_colons
from pipeline.runtime.validation import Fraction, between, build

HUMAN = "human"
_SEARCH = "puct"
_LAYOUT_OPTIONS = "encoding marks planes first_row order channels style values to_move"
_WAYS_IN = {
    ".keras .h5 .hdf5": 'a Keras model. Save it with model.export("net.onnx", format="onnx")',
    ".js .mjs .ts .c .cc .cpp .java .jar .cs .go .rs .rb .sh .exe": (
        "a program in another language. Call it from a py: adapter; docs/players.md has one"
    ),
}

PlayerLike = PolicyPlayer | str | PathLike[str] | Callable[[Any], Any]


@dataclass(frozen=True)
class Spec:
    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Spec":
        parts = split_at_colons(text)
        if parts[1:] and parts[0] in PREFIXED:
            count = PREFIXED[parts[0]].count(":") + 1
            complete = len(parts) >= count and all(parts[:count])
            require(complete, f"Write {PREFIXED[parts[0]]}, not {text}.")
            return cls(":".join(parts[:count]), _options(":".join(parts[count:])))
        count = 1 if parts[0] == _SEARCH else len(parts) - 1  # a search's net may have colons
        name = ":".join(parts[:count])
        if parts[1:] and (name in (*NAMED, HUMAN) or name.lower().endswith(tuple(FILES))):
            return cls(name, _options(":".join(parts[count:])))
        return cls(text, {})

    @property
    def built_in(self) -> Entry | None:
        """The entry of a name or a prefix. Anything else is a file."""
        prefix, colon, _ = self.name.partition(":")
        if colon and prefix in PREFIXED:
            return PLAYERS[PREFIXED[prefix]]
        return PLAYERS[self.name] if self.name in NAMED else None

    @property
    def is_ours(self) -> bool:
        """Whether it loads no file or code of the user's."""
        net = str(self.options.get("net", "pretrained"))
        return self.name in NAMED and Spec.parse(net).name in NAMED


@dataclass(frozen=True)
class _CommonOptions:
    temperature: float = 0.0
    seed: Annotated[int, between(0, 2**64)] = 0
    noise: Fraction = 0.0  # the probability of a move at random
    device: str | None = None  # where a net runs; by default, as the command says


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


def load_player(
    player: PlayerLike, game: Game | None = None, seed: int = 0, options: Mapping[str, Any] = {}
) -> PolicyPlayer:
    """Without `game`, a file plays the game that it was made for, and the others play 3x3k3."""
    if isinstance(player, PolicyPlayer):
        own = standard_game(player.policy.game)
        plays = told_apart(own, game or own)
        require(game in (None, own), f"This player plays {plays}, not {game}. Load it for {game}.")
        require(not options, "A loaded player takes no options. Give them when you load it.")
        return player
    spec = Spec(getattr(player, "__name__", "A module"), {}) if callable(player) else _spec(player)
    own_options = {"seed": seed, **spec.options, **options}
    shared = {key: own_options.pop(key) for key in asdict(_CommonOptions()) if key in own_options}
    common = build(_CommonOptions, shared)
    of_values = () if spec.name == _SEARCH else asdict(ValueConvention())  # else they are its net's
    values = build(ValueConvention, {k: own_options.pop(k) for k in of_values if k in own_options})

    def load_inner(inner: Any, its_options: dict[str, Any]) -> Policy:
        loaded = load_player(inner, game, common.seed, its_options)
        require(not loaded.temperature, f"The net of {spec.name} takes no temperature or noise.")
        return loaded.policy

    given = PlayerArguments(spec.name, own_options, game, common.seed, load_inner)
    with on_device(common.device):
        policy = _of_callable(player, given) if callable(player) else entry_of(spec).load(given)
    if not own_options.keys() & _LAYOUT_OPTIONS.split() and (better := better_layout(policy)):
        raise InputError(
            f"{spec.name} seems to be misread: {better}. Add those options, or state any layout, "
            "such as order=rows, to take it as it is."
        )
    policy = policy if values == ValueConvention() else RescaledValues(policy, values)
    loaded = PolicyPlayer(policy, common.temperature)
    return PolicyPlayer(Noisy(loaded, common.noise), 1.0) if common.noise else loaded


def load_players(
    given: Sequence[PlayerLike], game: Game | None = None, seed: int = 0
) -> list[PolicyPlayer]:
    """Load players for one game: `game`, or else that of the first that has its own."""
    players: dict[int, PolicyPlayer] = {}
    for index in sorted(range(len(given)), key=lambda i: not knows_its_game(given[i])):
        players[index] = load_player(given[index], game, seed * len(given) + index)
        game = players[index].policy.game
    return [players[index] for index in range(len(given))]


def _spec(player: Any) -> Spec:
    require(
        isinstance(player, str | PathLike),
        f"{type(player).__name__} is not a player. Give a spec, a path, a module or a function.",
    )
    return Spec.parse(fspath(player))


def knows_its_game(player: PlayerLike) -> bool:
    if isinstance(player, PolicyPlayer):
        return True
    if callable(player):
        return _is_module(player) and isinstance(getattr(player, "game", None), Game)
    spec = _spec(player)
    if spec.name == _SEARCH:
        return knows_its_game(str(spec.options.get("net", "pretrained")))
    if spec.built_in:
        return spec.name == "winner" or spec.name.startswith("runs:")
    return not spec.name.lower().endswith(".py")


def moves_first(text: str) -> bool:
    """Whether the player is made for that seat, so that it starts unless the user says not."""
    return Spec.parse(text).name == "winner"


def entry_of(spec: Spec) -> Entry:
    """It refuses a spec that names no player at all, without loading anything."""
    require(spec.name != HUMAN, "A person cannot be judged in bulk. Use `ttt play human OPPONENT`.")
    if spec.built_in:
        return spec.built_in
    suffix = (path := Path(expanduser(spec.name))).suffix.lower()
    if not path.is_file():
        require(not suffix, f"There is no file {path}. Check the path.")
        hint = suggestion(str(path).partition(":")[0], [*NAMED, HUMAN])
        raise InputError(f"There is no player {str(path)!r}. {hint}")
    for suffixes, remedy in _WAYS_IN.items():
        require(suffix not in suffixes.split(), f"{path} is {remedy}.")
    require(
        suffix in FILES,
        f"{path} is not a player. Give a file that ends in {', '.join(FILES)}, or call a "
        "program from a py: adapter, as in docs/players.md.",
    )
    return FILES[suffix]


def _is_module(player: Any) -> bool:
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    return torch is not None and isinstance(player, torch.nn.Module)


def _of_callable(player: Any, given: PlayerArguments) -> Policy:
    if not _is_module(player):
        calling = FunctionOptions.from_options(given.game, given.options)
        return FunctionPolicy(given.game, player, calling)
    from pipeline.nets.modules import ModulePolicy, game_of

    game = game_of(player, given.chosen_game)
    return ModulePolicy(player, game, options=BatchOptions.from_options(game, given.options))
