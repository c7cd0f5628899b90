"""Which file of a submission is its bot, and which function, found without running anything."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# The usual names of a bot's function, the likeliest first.
USUAL = ("move", "get_move", "choose_move", "best_move", "make_move", "play", "minimax")

_USUAL_FILES = ("tictactoe", "bot", "agent", "ai", "player", "submission", "main")
_MARKS = ("mark", "player", "side", "symbol", "turn", "letter", "conf")
_MOST_SOURCE_BYTES = 1 << 22


@dataclass(frozen=True, order=True)
class Candidate:
    rank: tuple[int, int]  # of the function's name and of the file's; lower is likelier
    file: Path
    function: str | None

    @property
    def is_clear(self) -> bool:
        """Whether it has a function of a name that was looked for."""
        return self.rank[0] < len(USUAL)


def candidate(file: Path, function: str | None, style: str | None) -> Candidate:
    """A file that does not parse gets the usual name, so that importing it says what is wrong."""
    wanted = [function] if function else ["minimax"] if style == "cs50" else USUAL
    stem, tree = file.stem.lower(), _parsed(file)
    by_file = _USUAL_FILES.index(stem) if stem in _USUAL_FILES else len(_USUAL_FILES)
    if tree is None:
        return Candidate((len(USUAL), by_file), file, wanted[0])
    defined = dict(_functions(tree.body))
    fitting = [name for name, node in defined.items() if function or _could_play(name, node)]
    fitting += [name for name in _bound_names(tree.body) if name in wanted]
    if style == "kaggle" and not function and fitting:
        return Candidate((0, by_file), file, fitting[-1])  # as Kaggle does
    for rank, usual in enumerate(wanted):
        for name in sorted(fitting, key=lambda each: "." in each):
            if usual in (name, None if function else name.partition(".")[2]):
                return Candidate((rank, by_file), file, name)
    plain = [name for name in fitting if "." not in name]
    only = plain[0] if len(plain) == 1 and style != "cs50" else None
    return Candidate((len(USUAL) + 1 + (only is None), by_file), file, function or only)


def _parsed(file: Path) -> ast.Module | None:
    with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        if file.stat().st_size <= _MOST_SOURCE_BYTES:
            return ast.parse(file.read_bytes())
    return None


def _functions(body: Sequence[ast.stmt], owner: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield owner + node.name, node
        elif isinstance(node, ast.ClassDef) and not owner:
            yield from _functions(node.body, f"{node.name}.")


def _bound_names(body: Sequence[ast.stmt]) -> Iterator[str]:
    """The names that are assigned to, as in `move = Bot().choose`."""
    for node in body:
        if isinstance(node, ast.Assign):
            yield from (each.id for each in node.targets if isinstance(each, ast.Name))


def _could_play(name: str, node: ast.FunctionDef) -> bool:
    """Whether it takes a board and perhaps a mark, and never calls `input`."""
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    names = names[1:] if "." in name and names[:1] in (["self"], ["cls"]) else names
    needed = names[: len(names) - len(node.args.defaults)]
    takes_mark = len(needed) == 2 and any(word in needed[1].lower() for word in _MARKS)
    asks = any(isinstance(each, ast.Name) and each.id == "input" for each in ast.walk(node))
    return bool(names) and (len(needed) <= 1 or takes_mark) and not asks
