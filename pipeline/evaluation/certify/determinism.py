"""A check that an external player is a function of the board alone, which a proof assumes.

No finite check can settle that. This one looks for the usual causes: hidden state, and randomness.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pipeline.game.boards import Boards, Mask, empty_board, is_finished, lengths, play
from pipeline.game.notation import board_texts
from pipeline.game.policy import TIE, PolicyPlayer, Prediction, Scores, Traits, predict, top_moves

_MAX_REMEMBERED = 10_000  # boards
_MAX_GAMES = 1000  # per seat; on 3x3 that is every game of a player without ties
_MAX_REPLAYS = 5000
_BATCH_SIZES = (4096, 1, 2, 3, 7, 64, 4096, 4096, 4096, 4096)
_MIN_QUERIES = 100  # per round, even of a slow player
_TIME_LIMIT = 5.0  # seconds for the games, and as many for the other rounds together


class DeterminismCheck:
    """Wraps a player's policy, records its first answer to each board, and compares later ones."""

    def __init__(self, player: PolicyPlayer, start: Boards | None = None) -> None:
        self.player, self.game = player, player.policy.game
        self.start = empty_board(self.game) if start is None else start
        self.first_seat = int(lengths(self.start)[0]) % 2
        self.allowed: dict[bytes, Mask] = {}
        self.first_move: dict[bytes, int] = {}
        self.inconsistent_board: str | None = None  # the first that got different answers
        self.is_checking = False

    @property
    def traits(self) -> Traits:
        traits = self.player.policy.traits
        return replace(traits, uses_chance=True) if self.inconsistent_board else traits

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]

    def predict(self, boards: Boards) -> Prediction:
        scores, values = predict(self.player.policy, boards)
        room = len(boards) if self.is_checking else _MAX_REMEMBERED - len(self.allowed)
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
        differs = (possible & ~np.array([self.allowed[key] for key in keys])).any(axis=1)
        if differs.any() and not self.inconsistent_board:
            self.inconsistent_board = board_texts(boards[differs][:1])[0]

    def reproduces(self, line: Sequence[int], seat: int) -> bool:
        """Whether it plays its side of `line` when queried in game order. A stochastic player may
        need many tries."""
        self.is_checking, deadline = True, time.monotonic() + _TIME_LIMIT
        for _ in range(_MAX_REPLAYS):
            if self._follows(line, seat):
                return True
            if time.monotonic() > deadline:
                break
        return False

    def _follows(self, line: Sequence[int], seat: int) -> bool:
        board = self.start
        for turn, cell in enumerate(line, self.first_seat):
            players_turn = turn % 2 == seat
            if players_turn and not self.player.possible_moves(board, self.scores(board))[0, cell]:
                return False
            board = play(board, np.array([cell]))
        return True

    def requery(self, seed: int, quick: bool = False) -> None:
        """Query the recorded boards again: in game order, then shuffled in several batch sizes."""
        self.is_checking, rng = True, np.random.default_rng(seed)
        boards = np.frombuffer(b"".join(self.allowed), np.int8).reshape(-1, self.game.cells).copy()
        if quick:
            self._query(rng.permutation(boards), _BATCH_SIZES[0], np.inf)
            self._query(rng.permutation(boards)[:5], 1, np.inf)
            return
        games = [game for seat in (0, 1) for game in islice(self._games(seat, rng), _MAX_GAMES)]
        in_turn = [board for index in rng.permutation(len(games)) for board in games[index]]
        deadline = time.monotonic() + _TIME_LIMIT
        self._query(np.array(in_turn).reshape(-1, self.game.cells), 1, deadline)
        deadline = time.monotonic() + _TIME_LIMIT
        for number, size in enumerate(_BATCH_SIZES):
            if number < 2 or time.monotonic() < deadline:
                self._query(rng.permutation(boards), size, deadline)

    def _query(self, boards: Boards, size: int, deadline: float) -> None:
        size = _MIN_QUERIES if self.traits.is_sequential else size
        for start in range(0, len(boards), size):
            if self.traits.uses_chance or (start >= _MIN_QUERIES and time.monotonic() > deadline):
                return
            self.scores(boards[start : start + size])

    def _games(self, seat: int, rng: np.random.Generator) -> Iterator[list[Boards]]:
        """For each game of its recorded moves against any replies, the boards on its turns."""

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

        return games_from(self.start, [], seat == self.first_seat)
