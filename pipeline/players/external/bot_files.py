"""Which file of a submission is its bot, and which function, found without running anything."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.players.external.conventions import MARK_NAME

# The usual names of a bot's function, the likeliest first.
USUAL = ("move", "get_move", "choose_move", "best_move", "make_move", "play", "minimax")

_USUAL_FILES = ("tictactoe", "bot", "agent", "ai", "player", "submission", "main")
_MOST_SOURCE_BYTES = 1 << 22


@dataclass(frozen=True, order=True)
class Candidate:
    rank: tuple[int, int]  # of the function's name and of the file's; lower is likelier
    file: Path
    function: str | None  # None for the last callable, which only running the file can tell
    problem: str | None = None
    is_garbled: bool = False  # it is meant to be a Python file, and cannot be read as one

    @property
    def is_clear(self) -> bool:
        """Whether it has a function of a name that was looked for."""
        return self.rank[0] < len(USUAL)


def candidate(file: Path, function: str | None, style: str | None) -> Candidate:
    """A file that does not parse gets the usual name, so that importing it says what is wrong."""
    wanted = [function] if function else ["minimax"] if style == "cs50" else USUAL
    stem, tree = file.stem.lower(), _parsed(file)
    by_file = _USUAL_FILES.index(stem) if stem in _USUAL_FILES else len(_USUAL_FILES)
    functions = dict(_functions(tree.body if tree else []))
    firsts = {name: "".join(_arguments(name, node)[0][:1]) for name, node in functions.items()}
    agents = {name for name, first in firsts.items() if first.startswith("obs")}
    if style == "kaggle" and not function:
        return Candidate((0 if agents else len(USUAL) + (not functions), by_file), file, None)
    if tree is None:
        return Candidate((len(USUAL), by_file), file, wanted[0], is_garbled=True)
    fitting = {name: node for name, node in functions.items() if _could_play(name, node)}
    likely = [*functions] if function else [n for n in fitting if _has_usual_mark(n, fitting[n])]
    likely += [name for name in _bound_names(tree.body) if name in wanted]
    for rank, usual in enumerate(wanted):
        for name in sorted(likely, key=lambda each: "." in each):
            if usual in (name, None if function else name.partition(".")[2]):
                return Candidate((rank, by_file), file, name)
    answering = {name for name, node in fitting.items() if _returns(node) and style != "cs50"}
    helpers = {used for name in answering for used in _names_in(fitting[name]) if used != name}
    named = {name for name in answering if name.rpartition(".")[2] in wanted}
    plain = {name for name in answering if "." not in name}
    outer = plain - helpers
    for names in (outer & agents, outer & set(likely), named - helpers, outer, plain & set(likely)):
        if len(names) == 1:
            return Candidate((len(USUAL) + 1, by_file), file, function or min(names))
    problem = (
        f"{file} has no function that looks like a bot's. Call it move, or name it, as in "
        "py:FILE:FUNCTION."
    )
    return Candidate((len(USUAL) + 2, by_file), file, function, None if function else problem)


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


def _arguments(name: str, node: ast.FunctionDef) -> tuple[list[str], list[str]]:
    """The names of those that can be passed by position, and of those that must be."""
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    names = names[1:] if "." in name and names[:1] in (["self"], ["cls"]) else names
    return names, names[: len(names) - len(node.args.defaults)]


def _could_play(name: str, node: ast.FunctionDef) -> bool:
    """Whether it takes a board and perhaps a mark, and never calls `input`."""
    names, needed = _arguments(name, node)
    return bool(names) and len(needed) <= 2 and "input" not in _names_in(node)


def _has_usual_mark(name: str, node: ast.FunctionDef) -> bool:
    """Whether any second argument is named like a mark, unlike that of `play(board, cell)`."""
    return all(MARK_NAME.search(each.lower()) for each in _arguments(name, node)[1][1:])


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _returns(node: ast.FunctionDef) -> bool:
    return any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
