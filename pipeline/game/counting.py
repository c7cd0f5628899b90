"""How many boards a game has, counted without listing them."""

from functools import cache
from math import comb

from pipeline.game.rules import Game


@cache
def fillings(stacks: int, depth: int, marks: int) -> int:
    """The ways to share `marks` among `stacks` stacks that hold at most `depth` each."""
    if stacks == 0:
        return int(marks == 0)
    return sum(fillings(stacks - 1, depth, marks - n) for n in range(min(depth, marks) + 1))


def board_count(game: Game, length: int) -> int:
    """Boards with the right number of marks for each side, whether play can reach them or not."""
    return fillings(*game.stacks.shape, length) * comb(length, length // 2)
