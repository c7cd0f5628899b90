"""A game is its rules: how files hold one whole, how caches know it, and how callers give one."""

import json
from dataclasses import fields
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.definition import LINE_KEYS, defined_game
from pipeline.game.lines import BOTH, O, X, cells_of, named_game
from pipeline.game.rules import Game
from pipeline.game.symmetries import isomorphism_key
from pipeline.runtime.files import value_digest

GameLike = Game | str | PathLike[str]


def game_text(game: Game) -> str:
    """A built-in game's name, or else the keys of its file as JSON. It needs no other file."""
    if game.family != "own":
        return str(game)
    keys: dict[str, Any] = {"name": game.name, "misere": game.misere, "places": game.places}
    keys |= {"rows": game.rows, "columns": game.columns} if game.has_grid else {"cells": game.cells}
    for key, side in zip(LINE_KEYS, (BOTH, X, O), strict=True):
        keys[key] = [cells_of(mask << 1) for mask, owner in game.listed if owner == side]
    # Without these signs, it can stand in a Hydra override.
    text = json.dumps(keys, separators=(",", ":"))
    return text.replace("$", r"\u0024").replace("'", r"\u0027")


@lru_cache(maxsize=32)
def stored_game(text: str) -> Game:
    """The inverse of `game_text`. It opens no file, since `text` may come from anyone's net."""
    if not text.startswith("{"):
        return Game(**named_game(text))
    try:
        return Game(**defined_game(json.loads(text)))
    except (ValueError, KeyError, RecursionError) as error:
        raise InputError(f"The stored game is damaged: {error}") from None


def cache_key(game: Game) -> str:
    """Safe in a file's name, and different for different rules."""
    if not game.listed:
        return str(game)
    return "lines-" + value_digest([game.cells, game.misere, game.listed])


def as_argument(game: Game) -> str:
    """What a suggested command has after `game=`."""
    return "YOUR_GAME.yaml" if game.family == "own" else str(game)


def told_apart(game: Game, other: Game) -> str:
    """The name of `game`, in a message which says that it is not `other`."""
    return f"{game} with other rules" if str(game) == str(other) else str(game)


def may_be_isomorphic(a: Game, b: Game) -> bool:
    keys = {isomorphism_key(game.incidence, game.owners) for game in (a, b)}
    return a.variant == b.variant and len(keys) == 1


def standard_game(game: GameLike) -> Game:
    """A caller's game as a plain `Game`. The solver reads only the fields, so a verdict on a
    subclass with rules of its own would be about another game."""
    if not isinstance(game, Game):
        return stored_game(text) if (text := str(game)).startswith("{") else Game.parse(text)
    values = {each.name: getattr(game, each.name) for each in fields(Game)}
    standard, kind = Game(**values), type(game)
    for name, member in vars(Game).items():
        if name.startswith("_") or name in values:
            continue
        is_same = next(vars(base)[name] for base in kind.__mro__ if name in vars(base)) is member
        if name in vars(game):  # a cached table, which may have been replaced
            own, usual = (np.array(getattr(each, name), object) for each in (game, standard))
            is_same &= np.array_equal(own, usual)
        require(
            is_same,
            f"{kind.__name__} changes `{name}`, so it is not {standard}. Use Game.from_lines.",
        )
    return standard
