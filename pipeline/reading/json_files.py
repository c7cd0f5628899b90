"""JSON and JSON Lines files: each item is a board, a list of fields, or an object."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, require
from pipeline.reading.text_files import (
    FENCE,
    MAX_COLUMNS,
    MAX_DOCUMENT_BYTES,
    MAX_LINE_CHARACTERS,
    Dialect,
    Record,
    lines_of,
    open_text,
)
from pipeline.runtime.progress import note

MAX_NESTING = 64

Items = Callable[[], Iterator[tuple[int, Any]]]  # each with its line; an InputError if unreadable

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"\s*,?\s*")
_START = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')
_TOO_DEEP = f"JSON is nested deeper than the limit of {MAX_NESTING}. Give a flat list of rows."
_LONGEST_SIDE = 8  # so a list with more cells is a board, and not a row of one
_HEAD = 200


def json_dialects(path: Path) -> tuple[list[Dialect], bool]:
    """The ways to read the file as JSON, if any, and whether it can be nothing else."""
    with open_text(path) as stream:
        head = FENCE.sub("", stream.read(MAX_LINE_CHARACTERS))
    start = _START.search(head)
    # Only a title may stand above it; otherwise this is a table with lists in its fields.
    if not start or len([line for line in head[: start.start()].split("\n") if line.strip()]) > 5:
        return [], False
    _require_shallow(head[start.start() : start.start() + 20_000])
    lines = [line for line in head[start.start() :].split("\n", _HEAD)[:_HEAD] if line.strip()]
    parses = [not isinstance(_line_value(line), InputError) for line in lines if line[0] in "[{"]
    opens_document = lines[0].strip() in ("[", "{") or lines[0].rstrip().endswith((",", "["))
    if len(lines) > 1 and not opens_document and 2 * sum(parses) >= max(len(parses), 1):
        titles = head.count("\n", 0, start.start()) if lines[0].lstrip()[0] == "{" else 0
        return _dialects(partial(_line_items, path, titles)), lines[0].lstrip()[0] == "{"
    require(
        path.stat().st_size <= MAX_DOCUMENT_BYTES,
        f"A JSON document is limited to {MAX_DOCUMENT_BYTES >> 20} MB. Use JSON Lines.",
    )
    with open_text(path) as stream:
        text = FENCE.sub("", stream.read())
    try:
        return _document_dialects(text, start.end() - 1), True
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        looks_like_json = '":' in lines[0] or (opens_document and '"' in head)
        if looks_like_json or path.suffix.lower() in (".json", ".jsonl"):
            if isinstance(error, InputError):
                raise
            raise InputError(f"This is not valid JSON: {error}. Repair it there.") from None
        return [], False  # lists as Python or numpy prints them, which the board reader takes


def _require_shallow(text: str) -> None:
    depth = 0
    for match in _BRACKET.finditer(text.partition("\n")[0] if text.count("\n") > 1 else text):
        depth += bool(match[1]) - bool(match[2])
        require(depth <= MAX_NESTING, _TOO_DEEP)


def _line_value(line: str) -> Any:
    try:
        return json.loads(line.strip().removesuffix(","))
    except RecursionError:
        return InputError(_TOO_DEEP)
    except ValueError as error:
        return InputError(f"Not valid JSON: {getattr(error, 'msg', error)}. Repair this line.")


def _line_items(path: Path, titles: int) -> Iterator[tuple[int, Any]]:
    for number, line in islice(lines_of(path), titles, None):
        if line.strip():
            value = _line_value(line)
            is_text = isinstance(value, InputError) and not line.lstrip().startswith("{")
            yield number, line if is_text else value


def _document_dialects(text: str, start: int) -> list[Dialect]:
    document, end = _DECODER.raw_decode(text, start)
    if rest := text[end:].strip():
        if isinstance(document, list):
            raise json.JSONDecodeError("Extra data", text, text.index(rest, end))
        return _dialects(partial(_items, text, start))  # objects, each over several lines
    whole = [(text.count("\n", 0, start) + 1, document)]  # it may be one board, or one row
    if isinstance(document, list):
        dialects = _dialects(partial(_items, text, start + 1))
        return dialects + (
            _dialects(whole.__iter__, "json-document") if len(document) <= 64 else []
        )
    dialects = _dialects(whole.__iter__, "json-document") + _collections(text, document, start, "")
    if any(each.part for each in dialects) and "to_move" in document and "board" not in document:
        note("The to_move beside the list is not read. Put it in each row, or pass --to-move.")
    return dialects


def _collections(text: str, group: dict[str, Any], start: int, path: str) -> list[Dialect]:
    """The object as a table, and the lists and tables inside it, at any depth."""
    line, table, dialects = text.count("\n", 0, start) + 1, _columns_as_rows(group), []
    if table:
        dialects = _dialects(lambda: ((line, row) for row in table()), "json", path)
    shapes = [tuple(value) for value in group.values() if isinstance(value, dict)]
    if (table and (not shapes or len(set(shapes)) < len(shapes))) or len(group) > _HEAD:
        return dialects  # its members are rows or columns, and not collections
    for key, value in group.items():
        found = re.compile(rf"{re.escape(json.dumps(key))}\s*:\s*[\[{{]").search(text, start)
        at, inner = found.end() - 1 if found else start, f"{path}.{key}".lstrip(".")
        if isinstance(value, dict) and path.count(".") < 3:
            dialects += _collections(text, value, at, inner)
        elif isinstance(value, list) and value:
            is_there = found and _DECODER.raw_decode(text, at)[0] == value
            on_one_line = partial(zip, repeat(line), value)
            items = partial(_items, text, at + 1) if is_there else on_one_line
            dialects += _dialects(items, "json", inner)
    return dialects


def _columns_as_rows(document: dict[str, Any]) -> Callable[[], Iterator[Any]] | None:
    """The ways that pandas writes a frame: split, by column, and by index."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(str, document["columns"]))
        rows = document["data"]
        return lambda: (dict(zip(names, r, strict=False)) if type(r) is list else r for r in rows)
    if values and all(isinstance(value, dict) for value in values):
        if len(values) == 1 and any(isinstance(each, dict) for each in values[0].values()):
            return None  # one name above a table, and not a table of one row
        if all(key.isdecimal() for key in values[0]):
            return lambda: ({k: c.get(index) for k, c in document.items()} for index in values[0])
        return lambda: ({"key": key} | value for key, value in document.items())
    even = all(type(value) is list and len(value) == len(values[0]) > 0 for value in values)
    if len(values) > 1 and even and not any(isinstance(value[0], dict) for value in values):
        return lambda: (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if len(values) > 1 and not any(key.isidentifier() and len(key) < 9 for key in document):
        return lambda: map(list, document.items())  # keyed by board
    return None


def _items(text: str, at: int) -> Iterator[tuple[int, Any]]:
    """The values from `at` to a closing bracket or the end, one at a time, each with its line."""
    counted, line = 0, 1
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < len(text) and text[at] != "]":
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            yield line, InputError("Not valid JSON, and nothing after it was read. Repair it.")
            return
        yield line, value


def _dialects(items: Items, name: str = "json", part: str = "") -> list[Dialect]:
    def dialect(kind: str, names: list[str] | None = None, whole: bool = False) -> Dialect:
        records = partial(_records, items, names, whole)
        return Dialect(f"{kind}:{part}" if part else kind, records, names, whole, part=part or None)

    head = [value for _, value in islice(items(), _HEAD)]
    keys = [list(_flat(value))[:MAX_COLUMNS] for value in head if isinstance(value, dict)]
    if 2 * len(keys) >= max(len(head) - 5, 1):
        dialects = [dialect(name, list(dict.fromkeys(chain(*keys)))[:MAX_COLUMNS])]
    else:
        dialects = [dialect(name), dialect(f"{name}-whole", whole=True)]
    if name == "json":
        nested = {key for each in head for key, v in _members(each).items() if _is_a_game(v)}
        for key in sorted(nested):
            inner = f"json-inner-{key}".strip("-")
            dialects += _dialects(partial(_inner_items, items, key), inner, part)
    return dialects


def _members(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"": value}


def _is_a_game(value: Any) -> bool:
    """Whether it is a list of moves as objects, or of boards."""
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(v, dict) or _size(v) > _LONGEST_SIDE for v in items)


def _inner_items(items: Items, key: str) -> Iterator[tuple[int, Any]]:
    """A row for each entry of each item's list. An object also gets the item's number."""
    for number, (line, value) in enumerate(items()):
        moves = _members(value).get(key)
        for move in moves if isinstance(moves, list) else [value]:
            yield line, {"#": number} | move if isinstance(move, dict) else move


def _size(value: Any) -> int:
    """The number of cells, if the value is a board."""
    if isinstance(value, list):
        return sum(max(_size(item), 1) for item in value)
    return len(value) if isinstance(value, str) else 1


def _records(items: Items, names: list[str] | None, whole: bool) -> Iterator[Record]:
    """An object's fields go by `names`, and a list is cut into fields unless it is read `whole`."""
    for line, value in items():
        fields = value[:MAX_COLUMNS] if type(value) is list and not (names or whole) else [value]
        if isinstance(value, InputError):
            yield Record(line, [], str(value))
            continue
        if names and isinstance(value, dict):
            fields = list(map(_flat(value).get, names))
            if any(value.values()) and not any(map(_field, fields)):
                yield Record(line, [], "This row has other keys than the first rows. Rename them.")
                continue
        yield Record(line, list(map(_field, fields)))


def _flat(item: dict[str, Any]) -> dict[str, Any]:
    """Lift the keys of inner objects, so that {"input": {"board": ...}} has a board.

    A key that several of them have is not lifted, since all but one of its values would be lost.
    """
    inner = [pair for value in item.values() if isinstance(value, dict) for pair in value.items()]
    if not inner:
        return item
    counts = Counter(key for key, _ in inner)
    return {key: value for key, value in inner if counts[key] == 1} | item


def _field(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
