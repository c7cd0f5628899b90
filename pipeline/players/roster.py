"""Load many players, such as a folder of them, so that one's failure does not stop the rest."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.players.external.bot_files import Candidate, candidate
from pipeline.players.external.conventions import OPTIONS_OF_BOTS
from pipeline.players.registry import FILES
from pipeline.players.spec import Spec, knows_its_game, load_player, require_present
from pipeline.runtime.files import split_at_colons
from pipeline.runtime.progress import note

_NETS = FILES.keys() - {".py"}
_NO_SUBMISSIONS = ("venv", "env", "node_modules", "site-packages")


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
    """Yield each entrant's index, with its player or its error message.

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
    spec, parts = Spec.parse(word) if not Path(word).exists() else None, split_at_colons(word, 3)
    if spec and spec.name == "puct" and "net" in spec.options:
        net = str(spec.options["net"])
        place = split_at_colons(net)[0]
        if Spec.parse(net).built_in or not Path(place).is_dir():
            require_present(net)
            return [Entrant(word, word)]
        specs = (
            (n, word.replace(f"net={place}", f"net={n.name}", 1)) for n in _folder(Path(place))
        )
        return [replace(each, name=f"puct:net={each.name}", spec=text) for each, text in specs]
    if parts[0] == "py" and len(parts) > 2 and _is_folder_of_bots(parts[1]):
        return _folder(Path(parts[1]), "".join(parts[3:]), parts[2])
    place, options = (parts[0], ":".join(parts[1:])) if spec else (word, "")
    path = Path(place).expanduser()
    if path.suffix == ".py" and path.is_file():
        return [_bot(candidate(path, None, _style(options)), options)]
    if place and path.is_dir() and not Spec.parse(word).built_in:
        return _folder(path, options)
    require_present(word)
    return [Entrant(word, word)]


def _is_folder_of_bots(place: str) -> bool:
    """Whether it is a folder, other than an importable package."""
    is_package = Path(place, "__init__.py").exists()
    return Path(place).is_dir() and not (place.isidentifier() and is_package)


def _style(options: str) -> str | None:
    found = re.search(r"\bstyle=(\w+)", options)
    return found[1] if found else None


def _folder(folder: Path, options: str = "", function: str | None = None) -> list[Entrant]:
    """Beside nets, a Python file is their source unless it looks like a bot."""
    wants_bots = function or OPTIONS_OF_BOTS & set(re.findall(r"(\w+)=", options))
    files = [path for path in _listed(folder, "**/*") if path.suffix.lower() in _NETS]
    bots = list(_submissions(folder, function, _style(options)))
    nets = [] if wants_bots else _nets_among(folder, files, bool(bots))
    chosen = [bot for bot in bots if bot.is_clear or not nets]
    unused = [bot.file for bot in bots if bot not in chosen and bot.file.is_file()]
    unused += [file for file in files if file.parent == folder and file not in nets]
    if unused:
        note(f"Not taken for players: {', '.join(map(str, unused))}.")
    found = [_bot(bot, options, function) for bot in chosen]
    for file in nets:  # one without a number, such as `best.onnx`, belongs to no series
        is_numbered = re.search("[0-9]", str(file.relative_to(folder).with_suffix("")))
        series = str(folder) if is_numbered else None
        found.append(Entrant(str(file), f"{file}:{options}".rstrip(":"), series))
    require(bool(found), f"{folder} holds no player. Give a folder of {', '.join(FILES)} files.")
    return found


def _nets_among(folder: Path, files: list[Path], has_bots: bool) -> list[Path]:
    """Those at the top, or else in subfolders. JSON is likelier to hold settings than a player."""
    nets = [file for file in files if file.suffix.lower() != ".json"]
    at_top = [file for file in nets or ([] if has_bots else files) if file.parent == folder]
    return at_top or nets


def _listed(folder: Path, pattern: str) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return any(part.startswith((".", "__")) or part in _NO_SUBMISSIONS for part in parts)

    return sorted((path for path in folder.glob(pattern) if not is_hidden(path)), key=natural_order)


def _submissions(folder: Path, function: str | None, style: str | None) -> Iterator[Candidate]:
    """Each Python file, and for each subfolder the likeliest one anywhere in it."""
    for path in _listed(folder, "*") if _listed(folder, "**/*.[pP][yY]") else ():
        if path.is_dir():
            found = sorted(candidate(f, function, style) for f in _listed(path, "**/*.[pP][yY]"))
            if found[1:] and found[0].is_clear and found[0].rank[0] == found[1].rank[0]:
                note(f"In {path}, {found[0].file.name} is taken and not {found[1].file.name}.")
            yield found[0] if found else Candidate((sys.maxsize, 0), path, None)
        elif path.suffix.lower() == ".py":
            yield candidate(path, function, style)


def _bot(bot: Candidate, options: str, function: str | None = None) -> Entrant:
    problem = bot.problem
    if bot.file.is_dir():
        problem = f"{bot.file} holds no Python file. Add the bot."
    elif split_at_colons(str(bot.file))[1:] or bot.file.suffix != ".py":
        problem = f"{bot.file} must end in .py and have no colon in its name. Rename it."
    quiet = "" if "prints=" in options else "prints=false,"  # many bots would flood the terminal
    file = "_".join(split_at_colons(str(bot.file)))
    spec = f"py:{file}:{function}" if function else file
    return Entrant(str(bot.file), f"{spec}:{quiet}{options}", problem=problem)
