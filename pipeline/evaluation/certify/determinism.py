"""Whether a stranger's player answers from the board alone. A proof rests on that.

No check can settle it. These look for the usual ways in which it fails.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pipeline.game.boards import Boards, Mask, empty_board, is_finished, play
from pipeline.game.notation import board_texts
from pipeline.game.policy import TIE, PolicyPlayer, Scores, Traits, top_moves
from pipeline.game.values import Prediction, predict

_MOST_REMEMBERED = 10_000  # boards
_MOST_GAMES = 1000  # per seat; on 3x3 that is every game of a player without ties
_MOST_REPLAYS = 5000
_BATCH_SIZES = (4096, 1, 2, 3, 7, 64, 4096, 4096, 4096, 4096)
_FEW = 100  # boards of each kind of question that even a slow player is asked about
_PATIENCE = 5.0  # seconds for the games, and as many for the other rounds together


class DeterminismCheck:
    """A player's policy that remembers its first answer to each board, and compares later ones."""

    def __init__(self, player: PolicyPlayer) -> None:
        self.player, self.game = player, player.policy.game
        self.allowed: dict[bytes, Mask] = {}
        self.first_move: dict[bytes, int] = {}
        self.wavered_on: str | None = None  # a board that got different answers
        self.is_checking = False

    @property
    def traits(self) -> Traits:
        traits = self.player.policy.traits
        return replace(traits, uses_chance=True) if self.wavered_on else traits

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]

    def predict(self, boards: Boards) -> Prediction:
        scores, values = predict(self.player.policy, boards)
        room = len(boards) if self.is_checking else _MOST_REMEMBERED - len(self.allowed)
        if room > 0 and len(boards):
            self._compare(boards[:room], scores[:room])
        return scores, values

    def _compare(self, boards: Boards, scores: Scores) -> None:
        possible = self.player.possible_moves(boards, scores)
        # Rounding changes with the batch's size, so a move just short of a tie may reach it later.
        near = possible | top_moves(self.game, boards, scores, 10 * TIE)
        keys = [board.tobytes() for board in boards]
        for key, moves, move in zip(keys, near, possible.argmax(axis=1).tolist(), strict=True):
            self.allowed.setdefault(key, moves)
            self.first_move.setdefault(key, move)
        strayed = (possible & ~np.array([self.allowed[key] for key in keys])).any(axis=1)
        if strayed.any() and not self.wavered_on:
            self.wavered_on = board_texts(boards[strayed][:1])[0]

    def plays_again(self, line: Sequence[int], seat: int) -> bool:
        """Whether it makes its moves of this game when it is asked along the game. A player of
        hidden chance needs many tries."""
        self.is_checking, end = True, time.monotonic() + _PATIENCE
        for _ in range(_MOST_REPLAYS):
            if self._follows(line, seat):
                return True
            if time.monotonic() > end:
                break
        return False

    def _follows(self, line: Sequence[int], seat: int) -> bool:
        board = empty_board(self.game)
        for turn, cell in enumerate(line):
            is_its_turn = turn % 2 == seat
            if is_its_turn and not self.player.possible_moves(board, self.scores(board))[0, cell]:
                return False
            board = play(board, np.array([cell]))
        return True

    def cross_examine(self, seed: int, briefly: bool = False) -> None:
        """Ask along whole games, and then in other orders and batch sizes, several times over.

        A slow player gets fewer questions of each kind.
        """
        self.is_checking, rng, boards = True, np.random.default_rng(seed), self._remembered()
        if briefly:
            self._ask(rng.permutation(boards), _BATCH_SIZES[0], np.inf)
            self._ask(rng.permutation(boards)[:5], 1, np.inf)
            return
        games = [game for seat in (0, 1) for game in islice(self._games(seat, rng), _MOST_GAMES)]
        in_turn = [board for index in rng.permutation(len(games)) for board in games[index]]
        self._ask(np.array(in_turn).reshape(-1, self.game.cells), 1, time.monotonic() + _PATIENCE)
        end = time.monotonic() + _PATIENCE
        for number, size in enumerate(_BATCH_SIZES):
            if number < 2 or time.monotonic() < end:
                self._ask(rng.permutation(boards), size, end)

    def _ask(self, boards: Boards, size: int, end: float) -> None:
        size = _FEW if self.traits.is_sequential else size
        for start in range(0, len(boards), size):
            if self.traits.uses_chance or (start >= _FEW and time.monotonic() > end):
                return
            self.scores(boards[start : start + size])

    def _remembered(self) -> Boards:
        return np.frombuffer(b"".join(self.allowed), np.int8).reshape(-1, self.game.cells).copy()

    def _games(self, seat: int, rng: np.random.Generator) -> Iterator[list[Boards]]:
        """The boards that it meets in each game of its first answers against any replies."""

        def games_from(board: Boards, met: list[Boards], its_turn: bool) -> Iterator[list[Boards]]:
            key = board.tobytes()
            if is_finished(self.game, board)[0] or (its_turn and key not in self.first_move):
                yield from [met] if met else []
                return
            legal = np.flatnonzero(self.game.legal_moves(board))
            moves = [self.first_move[key]] if its_turn else rng.permutation(legal)
            for move in moves:
                after = play(board, np.array([move]))
                yield from games_from(after, [*met, board[0]] if its_turn else met, not its_turn)

        return games_from(empty_board(self.game), [], seat == 0)
