"""Why a move is a mistake, and a player's mistakes counted and collected by class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, Mask, class_keys, completing_moves, lengths
from pipeline.game.notation import board_texts
from pipeline.game.rules import Game
from pipeline.search.oracle import look_ahead
from pipeline.search.tables.solver import ExactMoves

_LONGEST_FORK = 4  # moves
DISAGREEMENT = "disagreement"  # with the label, where there are no exact values


def kinds_in(game: Game) -> tuple[str, ...]:
    """The kinds of mistake that these rules allow. A mistake is of the first that fits."""
    if game.misere:
        return ("completed_line", "ran_out_of_moves", "deeper")
    opened = ("opened_win",) if game.gravity else ()
    return ("threw_away_win", "failed_to_block", *opened, "allowed_fork", "missed_fork", "deeper")


def kinds_of(game: Game, exact: ExactMoves, wrong: Mask) -> NDArray[np.str_]:
    """(n,): the kind of the `wrong` moves of each position; of several, the first.

    Kinds follow from the distances. A win in three or a loss in four is a fork: one move makes two
    threats, and only one of them can be stopped.
    """
    if not exact.has_distances:
        exact = look_ahead(game, exact.boards, _LONGEST_FORK)
    distances, wins, wrong_losses = exact.distances, exact.values == 1, wrong & (exact.values == -1)
    is_threatened = completing_moves(game, exact.boards, -1).any(axis=1, keepdims=True)
    fits = {
        "completed_line": wrong_losses & (distances == 1),
        "ran_out_of_moves": wrong_losses & (distances == 3),
        "threw_away_win": wins & (distances == 1),
        "failed_to_block": wrong_losses & (distances == 2) & is_threatened,
        "opened_win": wrong_losses & (distances == 2),
        "allowed_fork": wrong_losses & (distances == 4),
        "missed_fork": wins & (distances == 3),
        "deeper": wrong,
    }
    first = np.array([fits[kind].any(axis=1) for kind in kinds_in(game)]).argmax(axis=0)
    return np.asarray(np.take(kinds_in(game), first))


@dataclass
class Example:
    """One position that represents the mistakes of one kind in its symmetry class."""

    board: str
    kind: str
    part: str
    played: list[int]  # the cells of the wrong top moves, from 1
    right: list[int]
    label: list[float]
    positions: int = 0  # of the class, in which this mistake is made

    @property
    def length(self) -> int:
        return len(self.board) - self.board.count(".")


class MistakeCollector:
    """Counts every mistake, and keeps at most `limit` examples, spread over kinds and lengths."""

    def __init__(self, game: Game, limit: int) -> None:
        self.game, self.limit = game, limit
        self.positions = Counter[str]()
        self.classes: dict[str, list[NDArray[np.int64]]] = {}
        self.kept: dict[tuple[str, int], dict[int, Example]] = {}

    def add(
        self,
        boards: Boards,
        kinds: NDArray[np.str_],
        counts: NDArray[Any],
        details: Sequence[NDArray[Any]],
    ) -> None:
        """`counts` says how many positions each row stands for. `details` are the rows' parts,
        their wrong and their right moves, and their labels."""
        keys, board_lengths = class_keys(self.game, boards), lengths(boards)
        for kind in np.unique(kinds).tolist():
            self.positions[kind] += round(counts[kinds == kind].sum())
            self.classes.setdefault(kind, []).append(np.unique(keys[kinds == kind]))
        for kind, length in sorted({*zip(kinds.tolist(), board_lengths.tolist(), strict=True)}):
            kept = self.kept.setdefault((kind, length), {})
            rows = np.flatnonzero((kinds == kind) & (board_lengths == length))
            if len(kept) >= self.limit:
                rows = rows[np.isin(keys[rows], list(kept))]
            for row, key in zip(rows.tolist(), keys[rows].tolist(), strict=True):
                if key not in kept and len(kept) < self.limit:
                    part, *masks, label = (each[row] for each in details)
                    wrong, right = ((np.flatnonzero(mask) + 1).tolist() for mask in masks)
                    (text,) = board_texts(boards[[row]])
                    kept[key] = Example(text, kind, str(part), wrong, right, label.tolist())
                if key in kept:
                    kept[key].positions += round(counts[row])

    def by_kind(self) -> dict[str, dict[str, int]]:
        """The positions and classes of each kind that occurs. A class can hold several kinds."""
        kinds = [kind for kind in (*kinds_in(self.game), DISAGREEMENT) if kind in self.classes]
        classes = {kind: len(np.unique(np.concatenate(self.classes[kind]))) for kind in kinds}
        return {k: {"positions": self.positions[k], "classes": classes[k]} for k in kinds}

    def examples(self) -> list[Example]:
        """Chosen round-robin over the kinds and lengths, and sorted by game length."""
        in_turn = chain.from_iterable(zip_longest(*(each.values() for each in self.kept.values())))
        chosen = [example for example in in_turn if example][: self.limit]
        return sorted(chosen, key=lambda example: example.length)
