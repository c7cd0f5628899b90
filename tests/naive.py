"""A slow solver on strings that shares nothing with the product: the tests' independent answer."""

from functools import cache, cached_property
from itertools import product

import numpy as np


class Naive:
    def __init__(self, rows=3, columns=3, k=3):
        self.rows, self.columns, self.k = rows, columns, k
        self.outcome = cache(self.outcome)
        self.winner, self.optimal = cache(self.winner), cache(self.optimal)
        self._positions = cache(self._positions)

    @cached_property
    def runs(self):
        places = list(product(range(self.rows), range(self.columns)))
        runs = (
            [(row + i * down, column + i * across) for i in range(self.k)]
            for row, column in places
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
        )
        return [list(map(places.index, run)) for run in runs if set(run) <= set(places)]

    def winner(self, board):
        for first, *others in self.runs:
            if (mark := board[first]) != "." and all(board[cell] == mark for cell in others):
                return mark
        return None

    def is_over(self, board):
        return bool(self.winner(board)) or "." not in board

    def children(self, board):
        mark = "O" if board.count("X") > board.count("O") else "X"
        return {i: board[:i] + mark + board[i + 1 :] for i, c in enumerate(board) if c == "."}

    def outcome(self, board):
        """(value, moves to the end) for the side to move."""
        if self.is_over(board):
            return (-1 if self.winner(board) else 0), 0
        return max(self.moves(board).values(), key=lambda move: (move[0], -move[0] * move[1]))

    def moves(self, board):
        after = {cell: self.outcome(child) for cell, child in self.children(board).items()}
        return {cell: (-value, distance + 1) for cell, (value, distance) in after.items()}

    def optimal(self, board):
        return [c for c, (v, _) in self.moves(board).items() if v == self.outcome(board)[0]]

    def positions(self):
        return list(self._positions())

    def _positions(self):
        found, layer = [], ["." * (self.rows * self.columns)]
        while layer:
            found += layer
            children = {child for board in layer for child in self.children(board).values()}
            layer = sorted(child for child in children if not self.is_over(child))
        return found

    def shortest_loss(self, choose, board, mark, target):
        """The moves in the shortest game in which `mark`, led by `choose`, gets below target."""
        if self.is_over(board):
            result = {mark: 1, None: 0}.get(self.winner(board), -1)
            return len(board) - board.count(".") if result < target else None
        children = self.children(board)
        if mark == ("O" if board.count("X") > board.count("O") else "X"):
            children = {cell: children[cell] for cell in choose(board)}
        found = [self.shortest_loss(choose, child, mark, target) for child in children.values()]
        return min(filter(None, found), default=None)


class NaiveLines(Naive):
    """Any game of lines, with the arguments of `Game.from_lines`."""

    def __init__(self, lines, cells, x_lines=(), o_lines=(), misere=False):
        super().__init__(1, cells)
        self.lines, self.misere = {"X": [*lines, *x_lines], "O": [*lines, *o_lines]}, misere

    def winner(self, board):
        """The side that holds a line."""
        held = (m for m in "XO" for line in self.lines[m] if all(board[c] == m for c in line))
        return next(held, None)

    def outcome(self, board):
        return (1, 0) if self.misere and self.winner(board) else super().outcome(board)


def as_boards(texts):
    def cells(text):
        mover = "O" if text.count("X") > text.count("O") else "X"
        return [0 if mark == "." else 1 if mark == mover else -1 for mark in text]

    return np.array([cells(text) for text in texts], dtype=np.int8)


NAIVE = Naive()
