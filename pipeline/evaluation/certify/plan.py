"""What a certification will do. It is decided once, before the player is asked anything."""

from dataclasses import dataclass
from numbers import Integral

from pipeline.dataset.positions import is_small
from pipeline.errors import require, require_range
from pipeline.evaluation.exact import sample_size
from pipeline.game.boards import Boards, empty_board
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.runtime.process import memory_limit
from pipeline.search.oracle import oracle
from pipeline.search.walk import value_by_seat

BUDGET = 10_000  # positions per seat, on a game whose table is not in memory

# A player that loses may have a walk of hours, and a wider search finds its loss in a minute.
_BUDGET_BEFORE_A_PROOF = 10 * BUDGET
_MAX_MOVES_WHEN_SAMPLING = 3_000_000  # that the best response follows in one seat
_BYTES_PER_MOVE = 100


@dataclass(frozen=True)
class Plan:
    game: Game
    start: Board | None  # in place of the empty board, with the player to move
    targets: dict[int, int]  # the value that the player must get, in each seat that can get one
    budget: int | None  # positions per seat for a first, limited look; None to walk to the end
    prove: bool  # after that look, walk to the end
    sample: int | None  # count mistakes in this many positions of each length; None for all
    response_moves: int  # the most moves that the best response follows in a seat
    quick: bool  # a short determinism check
    seed: int

    @property
    def root(self) -> Boards:
        return self.start.position() if self.start else empty_board(self.game)


def make_plan(
    game: Game,
    sample: int | None = None,
    exhaustive: bool = False,
    budget: int | None = None,
    prove: bool = False,
    start: Board | None = None,
    seed: int = 0,
    quick: bool = False,
) -> Plan:
    """From a user's options. A start implies a proof, unless it comes with a budget."""
    for name, number in (("sample", sample), ("budget", budget)):
        require(isinstance(number, Integral | None), f"{name} is {number!r}; give a whole number.")
        require_range(name, 1 if number is None else number, 1, 10**12)
    require(not (sample and exhaustive), "Give sample or exhaustive, not both.")
    known, prove = oracle(game), prove or bool(start and not budget)
    if not (start or (prove and known.solves_empty_board_soon())):
        known.require_bulk_answers(0, "Grade it on later ones: ttt grade PLAYER --positions FILE.")
    sample = sample_size(game, sample, exhaustive, is_from_start=bool(start))
    budget = budget or (_BUDGET_BEFORE_A_PROOF if prove and not start else BUDGET)
    moves = _MAX_MOVES_WHEN_SAMPLING if sample else memory_limit() // _BYTES_PER_MOVE
    can_respond = known.has_table and not start and (not quick or is_small(game))
    targets = dict(value_by_seat(game, start.position() if start else None))
    budget, sample = None if known.table_in_memory else int(budget), sample and int(sample)
    return Plan(game, start, targets, budget, prove, sample, moves * can_respond, quick, seed)
