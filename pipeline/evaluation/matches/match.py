"""Matches between two players, with results by seat."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require_choice, require_range
from pipeline.evaluation.certify.determinism import DeterminismCheck
from pipeline.evaluation.intervals import wilson
from pipeline.evaluation.matches.odds import Odds, exact_odds
from pipeline.game.boards import Boards, empty_board, has_line, play
from pipeline.game.notation import Board
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.reading.legality import other
from pipeline.runtime.progress import bar, chunks

NONE = -1  # in place of a move after the game's end, and of a draw's winner
RESULTS = ("a_wins", "b_wins", "draws")
MAX_GAMES = 1_000_000_000

_GAMES_AT_ONCE = 1 << 13


class GameRecord:
    """A match's games as CSV, with a row per move, which `ttt score` and `labels=file` read."""

    HEADER = "game,player,board,to_move,move,winner"

    def __init__(self, stream: TextIO, game: Game, start: Board) -> None:
        self.writer, self.game, self.start = csv.writer(stream, lineterminator="\n"), game, start
        self.writer.writerow(self.HEADER.split(","))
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


@dataclass(frozen=True)
class SeatResult:
    """The games in which one of the players moved first. Both tuples follow RESULTS."""

    counts: tuple[int, int, int]
    exact: Odds | None

    def as_json(self) -> dict[str, Any]:
        exact = dict(zip(RESULTS, self.exact, strict=True)) if self.exact else {}
        fractions = {name: str(p) for name, p in exact.items() if isinstance(p, Fraction)}
        return _counts_as_json(self.counts) | {
            "exact": {name: float(p) for name, p in exact.items()} or None,
            "fractions": fractions or None,
        }


@dataclass(frozen=True)
class Match:
    """The results of `api.match`: `games`, `a_wins`, `b_wins` and `draws`.

    Attributes:
        by_seat: For `a_first` and `b_first`, where such games were played: `counts`, and `exact`
            probabilities or None, both as (A wins, B wins, draw).
    """

    games: int
    a_wins: int
    b_wins: int
    draws: int
    by_seat: dict[str, SeatResult]

    def as_json(self) -> dict[str, Any]:
        by_seat = {name: seat.as_json() for name, seat in self.by_seat.items()}
        return _counts_as_json((self.a_wins, self.b_wins, self.draws)) | {"by_seat": by_seat}


def _counts_as_json(counts: tuple[int, int, int]) -> dict[str, Any]:
    games, named = sum(counts), dict(zip(RESULTS, counts, strict=True))
    intervals = {name: list(wilson(count / games, games)) for name, count in named.items()}
    return {"games": games, **named, "intervals": intervals}


def play_match(
    a: PolicyPlayer,
    b: PolicyPlayer,
    games: int,
    first: str = "alternate",
    start: Boards | None = None,
    seed: int = 0,
    exact: bool = True,
    record: GameRecord | None = None,
) -> Match:
    """`start` is a batch of one position. When alternating, A begins the odd game."""
    require_range("games", games, 1, MAX_GAMES)
    require_choice("first", first, ("a", "b", "alternate"))
    start = empty_board(a.policy.game) if start is None else start
    a_begins = {"a": games, "b": 0, "alternate": (games + 1) // 2}[first]
    rng, by_seat = np.random.default_rng(seed), {}
    checks = [DeterminismCheck(each, start) for each in (a, b) if exact]
    if checks:
        a, b = (check.player_under_check() for check in checks)
    for name, count, step in (("a_first", a_begins, 1), ("b_first", games - a_begins, -1)):
        if count:
            opener, other = (a, b)[::step]
            on_games = partial(record.add, "AB"[::step]) if record else None
            a_wins, b_wins = _play_games(opener, other, start, count, rng, on_games)[::step]
            odds = exact_odds(opener, other, start) if exact else None
            odds = (odds[1], odds[0], odds[2]) if odds and step < 0 else odds
            by_seat[name] = SeatResult((a_wins, b_wins, count - a_wins - b_wins), odds)
    if any(seat.exact for seat in by_seat.values()):
        for check in checks:
            check.ask_again(seed, quick=False)
    if any(player.policy.traits.uses_chance for player in (a, b)):
        by_seat = {name: SeatResult(seat.counts, None) for name, seat in by_seat.items()}
    wins, losses, draws = map(sum, zip(*(seat.counts for seat in by_seat.values()), strict=True))
    return Match(int(games), wins, losses, draws, by_seat)


def _play_games(
    first: PolicyPlayer,
    second: PolicyPlayer,
    start: Boards,
    games: int,
    rng: np.random.Generator,
    on_games: Callable[[NDArray[np.intp], NDArray[np.intp]], None] | None,
) -> list[int]:
    """The wins of each, from games played side by side so that a policy sees whole batches."""
    game, turns, wins = first.policy.game, int((start == 0).sum()), [0, 0]
    with bar(games, "match", "game") as progress:
        for batch in chunks(games, _GAMES_AT_ONCE):
            playing = np.arange(batch.stop - batch.start)
            boards = start.repeat(len(playing), axis=0)
            cells, winners = np.full((len(playing), turns), NONE), np.full(len(playing), NONE)
            for turn in range(turns):
                cells[playing, turn] = (first, second)[turn % 2].moves(boards, rng)
                boards = play(boards, cells[playing, turn])
                over = has_line(game, boards, -1)
                winners[playing[over]] = game.winner(turn % 2)
                progress.update(int(over.sum()))
                boards, playing = boards[~over], playing[~over]
                if not len(boards):
                    break
            progress.update(len(boards))
            wins = [count + int((winners == seat).sum()) for seat, count in enumerate(wins)]
            if on_games:
                on_games(cells, winners)
    return wins
