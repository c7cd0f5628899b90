"""A game as data: the keys of its YAML file, checked and turned into the arguments of `Game`."""

import re
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

import yaml

from pipeline.errors import InputError, require, suggestion
from pipeline.game.lines import MAX_CELLS, MAX_LINES, owned

SUFFIXES = (".yaml", ".yml", ".json")
LINE_KEYS = ("lines", "x_lines", "o_lines")

_KEYS = ("name", "cells", "rows", "columns", *LINE_KEYS, "misere", "places")
_MAX_BYTES = 1 << 19
_LONGEST_NAME = 60
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class _Loader(yaml.BaseLoader):
    """Leaves scalars as text, so that 010 is not octal, and refuses a repeated key."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value if isinstance(key.value, str)]
        for key in _KEYS:
            require(keys.count(key) < 2, f"{key} is given twice. Join the two.")
        return super().construct_mapping(node, deep)


def read_game_file(path: Path) -> dict[str, Any]:
    require(path.is_file(), f"There is no game file {path}. Check the path.")
    try:
        require(path.stat().st_size <= _MAX_BYTES, "It is past the limit of 512 KB. Shorten it.")
        keys = yaml.load(path.read_bytes(), _Loader)
        require(isinstance(keys, dict), "It holds no keys. Write `cells: N` and `lines: [[...]]`.")
        given = {k: v for k, v in keys.items() if v not in ("", "~", "null", "None")}
        return defined_game({"name": path.stem[:_LONGEST_NAME]} | given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Close every bracket, and use plain spaces and no other markup."
        raise InputError(f"{path}, line {line}: {error.problem}. {remedy}") from None
    except (yaml.YAMLError, RecursionError, OSError):
        raise InputError(f"{path} cannot be read as YAML. Save it as text in UTF-8.") from None


def defined_game(keys: Mapping[str, Any], first_cell: int = 1) -> dict[str, Any]:
    for key in keys:
        require(key in _KEYS, f"Unknown key {key[:40]}. {suggestion(key, _KEYS)}")
    rows, columns = _shape(keys)
    lists = {key: _items(keys.get(key, ()), key) for key in LINE_KEYS}
    count = sum(map(len, lists.values()))
    require(count > 0, "There are no lines. List the cells of each under `lines`.")
    require(count <= MAX_LINES, f"There are {count:,} lines and the limit is {MAX_LINES:,}.")
    cells = range(first_cell, first_cell + rows * columns)
    masks = (
        [_mask(line, cells, f"{key}, entry {number},") for number, line in enumerate(lines, 1)]
        for key, lines in lists.items()
    )
    name, misere = keys["name"], keys.get("misere", False)
    require(
        isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and not _CONTROL.search(name),
        f"name must be one line of at most {_LONGEST_NAME} characters.",
    )
    word = str(misere).lower() if not isinstance(misere, list | dict) else ""
    require(word in ("true", "yes", "false", "no"), "misere must be true or false.")
    return {
        "rows": rows,
        "columns": columns,
        "misere": word in ("true", "yes"),
        "listed": owned(*masks),
        "has_grid": "rows" in keys,
        "name": name,
        "family": "own",
        "places": _places(keys["places"], len(cells)) if keys.get("places") else None,
    }


def _shape(keys: Mapping[str, Any]) -> tuple[int, int]:
    """A game without a grid is one row."""
    sizes = {key: _whole(keys[key], key) for key in ("cells", "rows", "columns") if key in keys}
    require(
        bool(sizes) and ("rows" in sizes) == ("columns" in sizes),
        "The board has no size. Give `cells`, or both `rows` and `columns`.",
    )
    rows, columns = sizes.get("rows", 1), sizes.get("columns", sizes.get("cells", 0))
    require(
        sizes.get("cells", rows * columns) == rows * columns,
        f"cells is {sizes.get('cells')}, but the grid has {rows * columns}. Leave one out.",
    )
    require(
        min(rows, columns) > 0 and rows * columns <= MAX_CELLS,
        f"The board has {rows * columns:,} cells; give from 1 to {MAX_CELLS}.",
    )
    return rows, columns


def _mask(line: Any, cells: range, place: str) -> int:
    items = re.findall(r"[^\s,]+", line) if isinstance(line, str) else _items(line, place)
    require(len(items) > 0, f"{place} is empty. List its cells, or remove it.")
    mask = 0
    for cell in (_whole(item, f"A cell of {place}") for item in items):
        require(
            cell in cells, f"{place} has the cell {cell}. Cells run from {cells[0]} to {cells[-1]}."
        )
        require(not mask >> cells.index(cell) & 1, f"{place} has the cell {cell} twice. Check it.")
        mask |= 1 << cells.index(cell)
    require(
        len(items) > 1 or not isinstance(line, str),
        f"{place} is a lone number. Give each line its own brackets: [[1, 2, 3], [4, 5, 6]].",
    )
    return mask


def _places(given: Any, cells: int) -> tuple[tuple[float, float], ...]:
    require(
        len(_items(given, "places")) == cells, f"places needs an [x, y] for each of {cells} cells."
    )
    places: list[tuple[float, float]] = []
    for number, place in enumerate(given, 1):
        x = y = float("nan")
        with suppress(TypeError, ValueError):
            x, y = map(float, _items(place, ""))
        require(isfinite(x * y), f"places, entry {number}, is not two numbers. Write [x, y].")
        require((x, y) not in places, f"places, entry {number}, is another cell's too. Move it.")
        places.append((x, y))
    return tuple(places)


def _items(value: Any, name: str) -> Sequence[Any]:
    is_list = isinstance(value, Sized) and not isinstance(value, str | Mapping)
    require(is_list, f"{name} must be a list, in brackets.")
    return list(value)


def _whole(value: Any, name: str) -> int:
    text = "a list" if isinstance(value, list | dict) else str(value)[:20]
    require(
        bool(re.fullmatch(r"-?[0-9]{1,9}", text)), f"{name} must be a whole number, not {text}."
    )
    return int(text)
