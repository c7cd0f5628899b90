"""Many players at once, as from a folder, where the fault of one must not stop the others."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.players.spec import Spec, knows_its_game, load_player, require_present
from pipeline.players.table import FILES

# What a bot's function is looked for as, the likeliest first.
_FUNCTIONS = ("move", "get_move", "choose_move", "best_move", "make_move", "play", "minimax")
_MOST_SOURCE_BYTES = 1 << 22


@dataclass(frozen=True)
class Entrant:
    name: str  # as it is shown
    spec: str
    series: str | None = None  # the folder of checkpoints that it is one of
    problem: str | None = None  # known before it is loaded


def entrants(words: Sequence[str]) -> list[Entrant]:
    """Each word is a player, a bot's file, or a folder of either, perhaps with options."""
    return [entrant for word in words for entrant in _expand(word)]


def load_each(
    listed: Sequence[Entrant], game: Game | None, seed: int
) -> Iterator[tuple[int, PolicyPlayer | str]]:
    """Each one's place, and its player or else why it has none.

    Those that know their game come first, since the first of them sets it for all.
    """
    for index in sorted(range(len(listed)), key=lambda i: not knows_its_game(listed[i].spec)):
        try:
            require(not listed[index].problem, listed[index].problem or "")
            player = load_player(listed[index].spec, game, seed * len(listed) + index)
        except InputError as error:
            if Spec.parse(listed[index].spec).is_ours:  # then the command is at fault
                raise
            yield index, str(error)
        else:
            game = player.policy.game
            yield index, player


def natural_order(path: Path) -> list[tuple[int, str]]:
    """So that `epoch9` comes before `epoch10`."""
    parts = re.findall(r"([0-9]{1,30})|([^0-9]+)", path.as_posix())
    return [(int(digits), "") if digits else (-1, text.casefold()) for digits, text in parts]


def _expand(word: str) -> list[Entrant]:
    function = None
    if (parts := word.split(":", 3))[0] == "py" and len(parts) > 2 and _is_folder_of_bots(parts[1]):
        place, function, options = parts[1], parts[2], "".join(parts[3:])
    else:
        place, _, options = (word, "", "") if Path(word).exists() else word.partition(":")
    path = Path(place).expanduser()
    if path.suffix == ".py" and path.is_file():
        return [_bot(path, None, options)]
    is_named = place == word.partition(":")[0] and function is None and Spec.parse(word).built_in
    if is_named or not place or not path.is_dir():
        require_present(word)
        return [Entrant(word, word)]
    found = [_bot(file, function, options) for file in _bot_files(path, function)]
    found = found or [
        Entrant(str(file), f"{file}:{options}".rstrip(":"), str(path)) for file in _net_files(path)
    ]
    require(
        bool(found), f"{path} holds no player. Give a folder of {', '.join(FILES)} or .py files."
    )
    return found


def _is_folder_of_bots(place: str) -> bool:
    """Rather than a package, whose name is a module's."""
    return Path(place).is_dir() and ("/" in place or not Path(place, "__init__.py").exists())


def _listed(folder: Path, pattern: str) -> list[Path]:
    found = (path for path in folder.glob(pattern) if not path.name.startswith((".", "__")))
    return sorted(found, key=natural_order)


def _net_files(folder: Path) -> list[Path]:
    """Beside nets, a JSON file is likelier to hold settings than a player."""
    files = [path for path in _listed(folder, "*") if path.suffix.lower() in FILES]
    return [path for path in files if path.suffix.lower() != ".json"] or files


def _bot_files(folder: Path, function: str | None) -> list[Path]:
    """Each Python file, and from each subfolder the one that seems to be its bot.

    Beside nets, Python files are their source unless a function is named.
    """
    if not function and any(path.suffix.lower() != ".json" for path in _net_files(folder)):
        return []
    files = _listed(folder, "*.py")
    for inner in filter(Path.is_dir, _listed(folder, "*")):
        candidates = _listed(inner, "*.py")
        files += sorted(candidates, key=lambda file: _rank(file, function))[:1]
    return sorted(files, key=natural_order)


def _rank(file: Path, function: str | None) -> int:
    wanted, defined = [function.partition(".")[0]] if function else _FUNCTIONS, _defined(file) or []
    return next((rank for rank, name in enumerate(wanted) if name in defined), len(wanted))


def _bot(file: Path, function: str | None, options: str) -> Entrant:
    defined, problem = _defined(file), None
    usual = ["minimax"] if "style=cs50" in options else _FUNCTIONS
    chosen = function or next((name for name in usual if name in (defined or usual)), None)
    if defined and not function and ("style=kaggle" in options or len(defined) == 1):
        chosen = defined[-1]  # Kaggle too calls a file's last function
    if chosen is None:
        problem = f"{file} has no function {usual[0]}. Name the function, as in py:FOLDER:FUNCTION."
    if ":" in str(file):
        problem = f"{file} has a colon in its name. Rename it."
    spec = f"py:{str(file).replace(':', '_')}:{chosen}:{options}"
    return Entrant(str(file), spec.rstrip(":"), problem=problem)


def _defined(file: Path) -> list[str] | None:
    """Its public functions and classes, found without running it. None if it does not parse."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        if file.stat().st_size <= _MOST_SOURCE_BYTES:
            nodes = ast.parse(file.read_bytes()).body
            named = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
            return [node.name for node in named if not node.name.startswith("_")]
    return None
