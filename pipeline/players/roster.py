"""Load many players, such as a folder of them, so that one's failure does not stop the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.players.external.bot_files import Candidate, candidate, only_bot
from pipeline.players.external.conventions import OPTIONS_OF_BOTS
from pipeline.players.registry import FILES
from pipeline.players.spec import Spec, entry_of, knows_its_game, load_player
from pipeline.runtime.files import split_at_colons
from pipeline.runtime.progress import note

_NETS = FILES.keys() - {".py", ".zip"}  # in a folder, a zip is likelier a student's upload
_NO_SUBMISSIONS = ("__init__.py", "__pycache__", "__MACOSX", "node_modules", "site-packages")
# Ends of names under which people hand in Python, with the remedy.
_MISNAMED = {
    ".py.txt": "is saved as text. Rename it to end in .py.",
    ".ipynb": "is a notebook. Export it as a .py file, as `jupyter nbconvert --to script` does.",
}

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Entrant:
    name: str  # as it is shown
    spec: str
    series: str | None = None  # the folder of checkpoints that it is one of
    problem: str | None = None  # known before it is loaded


def entrants(words: Sequence[str], tell: Tell = note) -> list[Entrant]:
    """Each word is a player, a bot's file, or a folder of either, perhaps with options. `tell`
    gets a line for each file of a folder that is left out."""
    return [entrant for word in words for entrant in _expand(word, tell)]


def load_each(
    listed: Sequence[Entrant], game: Game | None, seed: int
) -> Iterator[tuple[int, PolicyPlayer | str]]:
    """Yield each entrant's index, with its player or its error message. Those that know their game
    come first, since the first of them sets it for all."""
    knows = [not each.problem and knows_its_game(each.spec) for each in listed]
    for index, entrant in sorted(enumerate(listed), key=lambda each: not knows[each[0]]):
        try:
            require(not entrant.problem, entrant.problem or "")
            player = load_player(entrant.spec, game, seed * len(listed) + index)
        except InputError as error:
            if not entrant.problem and Spec.parse(entrant.spec).is_ours:
                raise  # the command is at fault
            yield index, str(error)
        else:
            game = player.policy.game
            yield index, player


def natural_order(path: Path) -> list[tuple[int, str]]:
    """So that `epoch9` comes before `epoch10`."""
    parts = re.findall(r"([0-9]{1,30})|([^0-9]+)", path.as_posix())
    return [(int(digits), "") if digits else (-1, text.casefold()) for digits, text in parts]


def _expand(word: str, tell: Tell) -> list[Entrant]:
    spec, parts = Spec.parse(word) if not Path(word).exists() else None, split_at_colons(word, 3)
    if spec and spec.name == "puct" and "net" in spec.options:
        net = str(spec.options["net"])
        place = split_at_colons(net)[0]
        if Spec.parse(net).built_in or not Path(place).is_dir():
            entry_of(Spec.parse(net))
            return [Entrant(word, word)]
        nets = _folder(Path(place), tell)
        specs = ((n, word.replace(f"net={place}", f"net={n.name}", 1)) for n in nets)
        return [replace(each, name=f"puct:net={each.name}", spec=text) for each, text in specs]
    if parts[0] == "py" and len(parts) > 2 and Path(parts[1]).is_dir():
        is_package = parts[1].isidentifier() and Path(parts[1], "__init__.py").exists()
        if not is_package:
            return _folder(Path(parts[1]), tell, "".join(parts[3:]), parts[2])
    place, options = (parts[0], ":".join(parts[1:])) if spec else (word, "")
    path = Path(place).expanduser()
    if path.suffix == ".py" and path.is_file():
        return [_bot(candidate(path, None, _style(options)), options)]
    if place and path.is_dir():
        if not Spec.parse(word).built_in:
            return _folder(path, tell, options)
        tell(f"{place} is taken as the built-in player. For the folder, write ./{place}")
    entry_of(Spec.parse(word))
    return [Entrant(word, word)]


def _style(options: str) -> str | None:
    found = re.search(r"\bstyle=(\w+)", options)
    return found[1] if found else None


def _folder(
    folder: Path, tell: Tell, options: str = "", function: str | None = None
) -> list[Entrant]:
    """A folder with a bot in it is a class, and each of its entries a submission. Otherwise any
    nets in it are checkpoints, and its Python files their source."""
    wants_bots = bool(function or OPTIONS_OF_BOTS & set(re.findall(r"(\w+)=", options)))
    files = [path for path in _listed(folder, "**/*") if path.is_file()]
    bots = list(_submissions(folder, files, function, _style(options)))
    weights = [file for file in files if file.suffix.lower() in _NETS - {".json"}]
    is_class = wants_bots or any(b.is_clear for b in bots) or (bool(bots) and not weights)
    if is_class:
        homes = {_top(folder, bot.file) for bot in bots if not bot.problem}
        nets = [] if wants_bots else [f for f in weights if _top(folder, f) not in homes]
        bots = [b for b in bots if not (b.file.is_dir() and any(b.file in n.parents for n in nets))]
    else:  # JSON is likelier to hold settings than a player
        at_top = [f for f in weights or files if f.parent == folder and f.suffix.lower() in _NETS]
        for source in (bot.file for bot in bots if bot.file.parent != folder):
            tell(f"{source} is left out: beside nets and no bot, it is taken for their source.")
        nets, bots = at_top or weights, []
    found = [_bot(bot, options, function) for bot in bots]
    for file in nets:  # one without a number, such as `best.onnx`, belongs to no series
        is_numbered = re.search("[0-9]", str(file.relative_to(folder).with_suffix("")))
        series = str(folder) if is_numbered and not is_class else None
        found.append(Entrant(str(file), f"{file}:{options}".rstrip(":"), series))
    taken = {_top(folder, Path(each.name)) for each in found}
    why = "is no submission of its own" if is_class else "is no net"
    for entry in _listed(folder, "*"):
        if entry not in taken:
            tell(f"{entry} is left out, since it {why}.")
    require(bool(found), f"{folder} holds no player. Give a folder of {', '.join(FILES)} files.")
    return found


def _top(folder: Path, path: Path) -> Path:
    """The file or subfolder of `folder` itself that `path` is or lies in."""
    return folder / path.relative_to(folder).parts[0]


def _listed(folder: Path, pattern: str) -> list[Path]:
    environments = [file.parent for file in folder.glob("*/**/pyvenv.cfg")]

    def is_hidden(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        is_named_so = any(part.startswith(".") or part in _NO_SUBMISSIONS for part in parts)
        return is_named_so or any(map(path.is_relative_to, environments))

    return sorted((path for path in folder.glob(pattern) if not is_hidden(path)), key=natural_order)


def _submissions(
    folder: Path, files: list[Path], function: str | None, style: str | None
) -> Iterator[Candidate]:
    """Each Python file, and for each subfolder the one bot anywhere in it."""

    def judged(file: Path) -> Candidate:
        for end, remedy in _MISNAMED.items():
            if file.name.lower().endswith(end):
                return Candidate(file, None, f"{file} {remedy}", end != ".ipynb")
        return candidate(file, function, style)

    # A notebook that has been exported stands beside its Python file.
    stems = {file.with_suffix("") for file in files if file.suffix == ".py"}
    sources = [f for f in files if f.name.lower().endswith((".py", *_MISNAMED))]
    sources = [
        f for f in sources if f.suffix == ".py" or f.parent / f.name.split(".")[0] not in stems
    ]
    if not sources:
        return
    for entry in _listed(folder, "*"):
        found = [judged(file) for file in sources if _top(folder, file) == entry]
        clear = [each.file for each in found if each.is_clear]
        if len({f.parent for f in clear}) > 1 and all(f.parent.parent == entry for f in clear):
            inside = [file for file in files if entry in file.parents]  # a class within the class
            yield from _submissions(entry, inside, function, style)
        elif found or entry.is_dir():
            yield only_bot(entry, found)


def _bot(bot: Candidate, options: str, function: str | None = None) -> Entrant:
    problem = bot.problem
    if not problem and (split_at_colons(str(bot.file))[1:] or bot.file.suffix != ".py"):
        problem = f"{bot.file} must end in .py and have no colon in its name. Rename it."
    quiet = "" if "prints=" in options else "prints=false,"  # many bots would flood the terminal
    file = "_".join(split_at_colons(str(bot.file)))
    spec = f"py:{file}:{function}" if function else file
    return Entrant(str(bot.file), f"{spec}:{quiet}{options}", problem=problem)
