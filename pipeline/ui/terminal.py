"""Games in the terminal, between any two players."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from pipeline.errors import InputError
from pipeline.game.board_layout import BoardLayout
from pipeline.game.drawing import drawing, text_rows
from pipeline.game.notation import Board, describe_rules, is_playable, move_range
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Scores, display_scores
from pipeline.game.rules import Game
from pipeline.reading.legality import other, play_cell
from pipeline.reading.moves import answer_cell, read_answer

_HELP = "Type a {}'s number, v for the opponent's move values, u to undo, or q to quit."


class Quit(Exception):
    """The person has quit, or the input has ended."""


@dataclass(frozen=True)
class Seat:
    name: str
    player: PolicyPlayer | None  # None is a person


@dataclass
class TerminalGame:
    game: Game
    seats: Mapping[str, Seat]  # by mark
    start: Board
    rng: np.random.Generator
    boards: list[Board] = field(default_factory=list)
    scores_by_board: dict[Board, Scores] = field(default_factory=dict)  # of each machine move

    @property
    def help(self) -> str:
        return _HELP.format(self.game.move_word)

    def run(self) -> None:
        people = any(seat.player is None for seat in self.seats.values())
        if self.game.variant or self.game.listed:
            print(describe_rules(self.game))
        print(f"X: {self.seats['X'].name}   O: {self.seats['O'].name}" + f"\n{self.help}" * people)
        with suppress(Quit):
            self._play_game()
            while people and self._wants_more():
                self._play_game()

    def _play_game(self) -> None:
        self.boards = self.boards or [self.start]
        while (board := self.boards[-1]).to_move:
            seat = self.seats[board.to_move]
            if seat.player is None:
                self._ask_person(board)
                continue
            if self.seats[other(board.to_move)].player:
                self._show(board)
            scores = self.scores_by_board[board] = seat.player.policy.scores(board.position())
            cell = int(seat.player.moves(board.position(), self.rng, scores)[0])
            print(f"{board.to_move} ({seat.name}) plays {self.game.move_names[cell]}.")
            self.boards.append(play_cell(self.game, board, cell))
        self._show(board)
        winner = self.seats.get(board.result or "")
        print(f"{board.result} ({winner.name}) wins." if winner else "It is a draw.")

    def _ask_person(self, board: Board) -> None:
        """Returns once the board has changed."""
        self._show(board)
        while True:
            word = _read(f"{board.to_move} to move: ")
            if word in ("u", "undo"):
                if self._undo():
                    return
            elif word in ("v", "values"):
                self._show_values(board)
            elif (answer := read_answer(self.game, word)) is None:
                print(self.help)
            elif (cell := answer_cell(self.game, board.text, answer, BoardLayout())) is None:
                print(f"That is off the board. {move_range(self.game)}")
            else:
                try:
                    self.boards.append(play_cell(self.game, board, cell))
                    return
                except InputError as error:
                    print(error)

    def _undo(self) -> bool:
        """Go back to the last board on which a person was to move."""
        for index in range(len(self.boards) - 2, -1, -1):
            if self.seats[self.boards[index].to_move or ""].player is None:
                del self.boards[index + 1 :]
                return True
        print("There is nothing to undo.")
        return False

    def _wants_more(self) -> bool:
        while True:
            word = _read("Play again? [y/n, or u to undo] ")
            if word in ("y", "yes", "n", "no"):
                self.boards = []
                return word.startswith("y")
            if word in ("u", "undo") and self._undo():
                return True

    def _show_values(self, board: Board) -> None:
        opponent = self.seats[other(board.to_move or "")]
        if opponent.player is None:
            print("Your opponent is a person, and has no values to show.")
            return
        policy = opponent.player.policy
        views = [("would rate your moves", board, policy.scores(board.position()))]
        if len(self.boards) > 1:
            previous = self.boards[-2]
            views.insert(0, ("rated its last move", previous, self.scores_by_board[previous]))
        for title, seen, scores in views:
            numbers = display_scores(policy, seen.position(), scores)[0].tolist()
            style = "+.2f" if policy.traits.shows_values else ".0%"
            print(f"How {opponent.name} {title}:")
            self._show(seen, [format(number, style) for number in numbers])

    def _show(self, board: Board, fillers: list[str] | None = None) -> None:
        fillers = fillers or list(map(str, self.game.move_names))
        cells = [
            fillers[cell] if is_playable(self.game, board.text, cell) else mark.strip(".")
            for cell, mark in enumerate(board.text)
        ]
        if drawing(self.game):
            print("\n" + "\n".join(text_rows(self.game, cells, "  ")) + "\n")
            return
        width, columns = max(map(len, cells)) + 2, self.game.columns
        starts = range(0, self.game.cells, columns)
        rows = ["|".join(cell.center(width) for cell in cells[s : s + columns]) for s in starts]
        rule = "+".join(["-" * width] * columns)
        print("\n" + f"\n{rule}\n".join(row.rstrip() for row in rows) + "\n")


def _read(prompt: str) -> str:
    try:
        word = input(prompt).strip().lower()
    except EOFError:
        print()
        raise Quit from None
    except UnicodeDecodeError:
        return ""
    if word in ("q", "quit", "exit"):
        raise Quit
    return word
