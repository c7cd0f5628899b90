"""A check that an external player is a function of the board alone, which a proof assumes.

No finite check can settle that. This one looks for the usual causes: hidden state, randomness, and
what differs from one process to the next. Counts bound it, so that a busy machine checks the same.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.game.boards import Boards, lengths, play, play_out
from pipeline.game.notation import board_texts
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import (
    TIE,
    Prediction,
    Predictor,
    Scores,
    Traits,
    innermost,
    predict,
    top_moves,
)
from pipeline.runtime.progress import chunks

_MAX_REMEMBERED = 200_000  # boards
_GAMES = 40  # per seat
_MAX_REPLAYS = 300  # of a losing line
_BATCH_SIZES = (4096, 1, 2, 3, 7, 64)  # a round for each
_BOARDS_PER_ROUND = 600
_PROCESSES = 5


class DeterminismCheck(Predictor):
    """Wraps a player's policy, records its first answer to each board, and compares later ones."""

    def __init__(self, player: PolicyPlayer, root: Boards) -> None:
        self.player, self.game, self.root = player, player.policy.game, root
        self.first_seat = int(lengths(root)[0]) % 2
        self.allowed: dict[bytes, bytes] = {}  # a mask of moves per board
        self.walked: int | None = None  # how many of those boards the walk asked
        self.passed: list[str] = []
        self.failure: str | None = None

    def player_under_check(self) -> PolicyPlayer:
        """A built-in player needs none, and is given as it is."""
        return replace(self.player, policy=self) if self.traits.is_external else self.player

    @property
    def traits(self) -> Traits:
        traits = self.player.policy.traits
        return replace(traits, uses_chance=True) if self.failure else traits

    @property
    def is_undecided(self) -> bool:
        return self.traits.is_external and not self.traits.uses_chance

    def predict(self, boards: Boards) -> Prediction:
        scores, values = predict(self.player.policy, boards)
        if len(boards) and len(self.allowed) < _MAX_REMEMBERED:
            self._compare(boards, scores)
        return scores, values

    def end_walk(self) -> None:
        self.walked = len(self.allowed)

    def _compare(self, boards: Boards, scores: Scores) -> None:
        possible = self.player.possible_moves(boards, scores)
        # Rounding changes with the batch's size, so a move just short of a tie may reach it later.
        near = possible | top_moves(self.game, boards, scores, 10 * TIE)
        pairs = zip(boards, near, strict=True)
        first = b"".join(self.allowed.setdefault(b.tobytes(), m.tobytes()) for b, m in pairs)
        differs = (possible & ~np.frombuffer(first, bool).reshape(boards.shape)).any(axis=1)
        if differs.any() and not self.failure:
            self.failure = f"gave different answers on {board_texts(boards[differs][:1])[0]}"

    def _ask(self, boards: Boards, batch_size: int) -> None:
        for batch in chunks(len(boards), batch_size):
            if self.is_undecided:
                self._compare(boards[batch], self.player.policy.scores(boards[batch]))

    def replays(self, line: Sequence[int], seat: int, is_short: bool) -> bool:
        """Whether it plays its side of `line` as one game. Hidden chance may need many tries, and
        never repeats a long line."""
        if not self.traits.is_external or self.player.policy.traits.uses_chance:
            return True
        if self._follows(line, seat):
            self.passed.append("in the losing game")
            return True
        self.failure = self.failure or "did not play its losing line again as one game"
        return is_short and any(self._follows(line, seat) for _ in range(_MAX_REPLAYS))

    def _follows(self, line: Sequence[int], seat: int) -> bool:
        board = self.root
        for turn, cell in enumerate(line, self.first_seat):
            if turn % 2 == seat and not self.player.possible_moves(board)[0, cell]:
                return False
            board = play(board, np.array([cell]))
        return True

    def ask_again(self, seed: int, quick: bool, walk_only: bool = False) -> None:
        """With `walk_only` nothing is claimed of the other boards, so they are not asked again."""
        if not (self.is_undecided and self.allowed):
            return
        rng = np.random.default_rng(seed)
        boards = np.frombuffer(b"".join(self.allowed), np.int8).reshape(-1, self.game.cells)
        walked = boards[: self.walked]
        sizes = _BATCH_SIZES[:1] if quick else _BATCH_SIZES
        for size in sizes:
            self._ask(rng.permutation(walked)[:_BOARDS_PER_ROUND], size)
        self._ask(rng.permutation(walked)[:5], 1)
        self.passed.append("in other orders and batch sizes")
        if quick:
            return
        for seat in [0] * _GAMES + [1] * _GAMES:
            play_out(self.game, self.root, partial(self._choose, seat, rng))
        self.passed.append(f"along {2 * _GAMES} games")
        if restart := getattr(innermost(self.player.policy), "restart", None):  # a `py:` bot
            claimed = walked if walk_only else boards
            for hash_seed in range(1, _PROCESSES + 1):
                restart(hash_seed)
                self._ask(rng.permutation(claimed), _BATCH_SIZES[0])
            self.passed.append(f"on {len(claimed):,} boards in each of {_PROCESSES} new processes")

    def _choose(self, seat: int, rng: np.random.Generator, board: Boards, cells: list[int]) -> Any:
        """Its move or a random reply, for as long as it stays on boards that it was asked."""
        moves = self.game.legal_moves(board)
        if (self.first_seat + len(cells)) % 2 == seat:
            if board.tobytes() not in self.allowed or not self.is_undecided:
                return None
            self._compare(board, scores := self.player.policy.scores(board))
            moves = self.player.possible_moves(board, scores)
        return rng.choice(np.flatnonzero(moves))

    def findings(self) -> list[str]:
        """For the certificate: what failed, or else the checks that ran."""
        if self.failure:
            return [f"A proof needs answers from the board alone, and this player {self.failure}."]
        if not (self.is_undecided and self.passed):
            return []
        return [
            f"It answers from the board alone. It gave the same answers {'; '.join(self.passed)}. "
            "But no check can rule out a memory, a clock or rare chance."
        ]
