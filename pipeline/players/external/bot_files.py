"""Which file of a submission is its bot, and which function, found without running anything."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.players.external.conventions import MARK_NAME

USUAL = ("move", "get_move", "choose_move", "best_move", "make_move", "play", "minimax")

_MOST_SOURCE_BYTES = 1 << 22


@dataclass(frozen=True)
class Candidate:
    file: Path
    function: str | None  # None for the last callable, which only running the file can tell
    problem: str | None = None
    is_clear: bool = False  # it is meant to be a bot, whether or not it works


def candidate(file: Path, function: str | None, style: str | None) -> Candidate:
    """Its one function of the usual names, or else its only one that could play. Helpers, which
    another such function calls, do not count."""
    wanted = [function] if function else ["minimax"] if style == "cs50" else USUAL
    if (tree := _parsed(file)) is None:  # importing it will say what is wrong
        return Candidate(file, function if style == "kaggle" else wanted[0], None, True)
    functions = dict(_functions(tree.body))
    if style == "kaggle" and not function:
        firsts = ("".join(_arguments(*each)[0][:1]) for each in functions.items())
        return Candidate(file, None, None, any(first.startswith("obs") for first in firsts))
    if function:
        return Candidate(file, function, None, function in [*functions, *_bound_names(tree.body)])
    able = {name: node for name, node in functions.items() if _could_play(name, node)}
    usual = [n for n in able if n.rpartition(".")[2] in wanted and _has_usual_mark(n, able[n])]
    usual += [name for name in _bound_names(tree.body) if name in wanted]
    found = usual
    if not (usual or style == "cs50"):
        found = [n for n in able if _returns(able[n]) and n.partition(".")[2] in ("", *wanted)]
    own_name = {name: name.rpartition(".")[2] for name in found}
    helpers = {used for n in found if n in able for used in _names_in(able[n]) - {own_name[n]}}
    found = [name for name in found if own_name[name] not in helpers]
    if len(found) == 1:
        return Candidate(file, found[0], None, bool(usual))
    problem = f"{file} has no function that looks like a bot's. Call it move, or name it."
    if found:
        problem = _question(f"{file} has {len(found)} functions", [f"py:{file}:{n}" for n in found])
    return Candidate(file, None, problem, bool(usual))


def only_bot(folder: Path, found: Sequence[Candidate]) -> Candidate:
    """Of one submission's files. A module that another imports counts only under a usual name."""
    imported = {name for each in found for name in _imports(each.file)}
    able = [b for b in found if b.is_clear or not (b.problem or b.file.stem in imported)]
    if len(able) > 1:
        question = _question(f"{folder} has {len(able)} files", [str(each.file) for each in able])
        return Candidate(folder, None, question, True)
    none = Candidate(folder, None, f"{folder} holds no Python file. Add the bot.")
    return [*able, *found, none][0]


def _question(owner: str, specs: Sequence[str]) -> str:
    return "\n  ".join([f"{owner} that could be the bot. Name one:", *specs[:10]])


def _imports(file: Path) -> Iterator[str]:
    for node in ast.walk(_parsed(file) or ast.Pass()):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
            yield from (name.rpartition(".")[2] for name in names)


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
    """Those of variables and of attributes."""
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in ast.walk(node)}


def _returns(node: ast.FunctionDef) -> bool:
    return any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
