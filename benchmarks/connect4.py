"""The search for Connect Four against BitBully, and against Pascal Pons's scores."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from bitbully import bitbully_core
from numpy.typing import NDArray

from benchmarks.measure import Finding, seconds, side_by_side
from pipeline.game.boards import Boards
from pipeline.game.notation import mover_view, replay
from pipeline.game.rules import Game
from pipeline.search.alphabeta.searcher import Searcher

_GAME = Game.parse("connect4")
_REPO = Path(__file__).parents[1]
_PARAMS = yaml.safe_load((_REPO / "experiments/params.yaml").read_text())
_SETS = Path(os.environ.get("PONS_SETS") or _REPO / _PARAMS["pons_sets"])
_ABSENT = Finding("Pons's test sets", f"not found in {_SETS}; see docs/connect4.md")
_TIMED = {"L2_R2": 1000, "L1_R2": 100}  # how many positions, since BitBully takes long on L1_R2


def _read(path: Path, most: int | None = None) -> tuple[list[list[int]], Boards, NDArray[np.int64]]:
    rows = [line.split() for line in path.read_text().splitlines()[:most]]
    games = [list(map(int, moves)) for moves, _ in rows]
    boards = np.concatenate([mover_view(replay(_GAME, moves)[-1]) for moves in games])
    return games, boards, np.array([int(score) for _, score in rows])


def _check(searcher: Searcher, boards: Boards, published: NDArray[np.int64], exact: bool) -> None:
    scores = searcher.scores(boards, exact)
    halved = np.sign(scores) * ((np.abs(scores) + 1) // 2)
    assert np.array_equal(halved, published if exact else np.sign(published))


def against_bitbully() -> Iterator[Finding]:
    if not _SETS.is_dir():
        yield _ABSENT
        return
    for name, count in _TIMED.items():
        games, boards, published = _read(_SETS / f"Test_{name}", count)
        _afresh(boards[:1], published[:1], True)  # compiles
        ours = partial(_afresh, boards, published)
        theirs, *times = side_by_side(
            partial(_bitbully, games, published),
            partial(ours, True),
            partial(ours, False),
            rounds=1,
        )
        for what, taken in zip(("scores", "values"), times, strict=True):
            yield Finding(
                f"{what} of {name}, one thread and no book, speed over BitBully's scores",
                f"{count:,} positions: BitBully {theirs:.2f} s, ours {taken:.2f} s",
                theirs / taken,
            )


def _afresh(boards: Boards, published: NDArray[np.int64], exact: bool) -> None:
    searcher = Searcher(_GAME, use_book=False, threads=1)
    searcher.has_warned = True
    _check(searcher, boards, published, exact)


def _bitbully(games: list[list[int]], published: NDArray[np.int64]) -> None:
    solver = bitbully_core.BitBullyCore()
    for moves, score in zip(games, published, strict=True):
        board = bitbully_core.BoardCore()
        board.setBoard([move - 1 for move in moves])
        assert solver.mtdf(board, 0) == score


def all_of_pons() -> Iterator[Finding]:
    paths = sorted(_SETS.glob("Test_L*"))
    for path in paths:
        _, boards, published = _read(path)
        taken = seconds(partial(_check, Searcher(_GAME), boards, published, True))
        yield Finding(
            path.name, f"all {len(boards):,} scores agree, in {taken:.1f} s with the book"
        )
    if not paths:
        yield _ABSENT
