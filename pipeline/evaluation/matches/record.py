"""A match's games as CSV, with a row per move, which `ttt score` and `labels=file` read."""

import csv
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.reading.legality import other

COLUMNS = ("game", "player", "board", "to_move", "move", "winner")
NONE = -1  # in place of a move after the game's end, and of a draw's winner


class GameRecord:
    def __init__(self, stream: TextIO, game: Game, start: Board) -> None:
        self.writer, self.game, self.start = csv.writer(stream, lineterminator="\n"), game, start
        self.writer.writerow(COLUMNS)
        self.games = 0

    def add(self, players: str, cells: NDArray[np.intp], winners: NDArray[np.intp]) -> None:
        """`players` has a letter per seat, `cells` is (games, turns), and a winner is a seat."""
        first = self.start.to_move or "X"
        marks, names = (first, other(first)), self.game.move_names
        for played, winner in zip(cells.tolist(), winners.tolist(), strict=True):
            self.games += 1
            text, result = self.start.text, "draw" if winner == NONE else marks[winner]
            for turn, cell in enumerate(each for each in played if each != NONE):
                player, mark = players[turn % 2], marks[turn % 2]
                self.writer.writerow([self.games, player, text, mark, names[cell], result])
                text = text[:cell] + mark + text[cell + 1 :]
