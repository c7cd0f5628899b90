"""Agents for Kaggle's ConnectX, called as its environment calls them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.players.external.conventions import bound

_OVERAGE = 60  # the spare seconds that an agent is told it has
_LIMITS = {"episodeSteps": 1000, "agentTimeout": 60, "actTimeout": 2, "runTimeout": 1200}

Cells = tuple[int, ...]  # 0, 1 and 2, row by row from the top


class _Struct(dict[str, Any]):
    """Its keys are its attributes."""

    __setattr__ = dict.__setitem__

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class KaggleAgent:
    """`agent(observation, configuration)` as a function of a mark and a board.

    On Kaggle an agent sees a whole game, and may set itself up on its first turn. So it is shown
    that turn before any board that does not follow from its last; and if it still fails, all its
    turns of a game that leads to the board.
    """

    def __init__(
        self, agent: Callable[..., Any], game: Game, path: str, on_call: Callable[[], None]
    ) -> None:
        require(
            game.gravity and not game.misere,
            f"style=kaggle plays ConnectX, which {game} is not. Add a game such as connect4.",
        )
        self.agent, self.game, self.path, self.on_call = agent, game, path, on_call
        self.last: Cells | None = None
        self.needs_game = False
        self.invalid_type: str | None = None  # of an answer that Kaggle would refuse

    def __call__(self, mark: int, board: list[int]) -> Any:
        if self.needs_game or not self._follows(board):
            self._lead_to(tuple(board), None if self.needs_game else 1)
        self.last = tuple(board)
        try:
            answer = self._ask(tuple(board))
        except Exception:
            if self.needs_game:
                raise
            self._lead_to(tuple(board), None)
            answer, self.needs_game = self._ask(tuple(board)), True
        if not isinstance(answer, int):
            is_pair = isinstance(answer, tuple | list) or getattr(answer, "size", 1) == 2
            library = type(answer).__module__.partition(".")[0]
            self.invalid_type = "pair" if is_pair else f"{library} integer"
        return answer

    @property
    def warnings(self) -> tuple[str, ...]:
        found = []
        if self.invalid_type:
            found.append(
                f"It answers with a {self.invalid_type}, which is invalid on Kaggle, so there it "
                "would forfeit every game. Return int(column)."
            )
        if self.needs_game:
            found.append(
                "It fails on a board unless it has seen the game so far, so it was led to each "
                "board along a game, whatever it answered on the way."
            )
        return tuple(found)

    def _follows(self, board: list[int]) -> bool:
        last = self.last or ()
        is_next_turn = last.count(0) == board.count(0) + 2
        return is_next_turn and all(old in (0, new) for old, new in zip(last, board, strict=True))

    def _lead_to(self, board: Cells, turns: int | None) -> None:
        earlier = _game_to(self.game, board)[:-1]
        for each in earlier[len(earlier) % 2 :: 2][:turns]:
            with suppress(Exception):  # only the board that was asked about counts
                self._ask(each)

    def _ask(self, board: Cells) -> Any:
        self.on_call()
        step, game = len(board) - board.count(0), self.game
        mark, sizes = 1 + step % 2, {"rows": game.rows, "columns": game.columns, "inarow": game.k}
        observation = _Struct(board=[*board], mark=mark, step=step, remainingOverageTime=_OVERAGE)
        configuration = _Struct(**sizes, **_LIMITS, timeout=2, __raw_path__=self.path)
        agent = bound(self.agent, mark)
        # As Kaggle counts them, which a decorator's `*args` and an object's `__call__` defeat.
        count = agent.__code__.co_argcount if hasattr(agent, "__code__") else 2
        return agent(*[observation, configuration][:count])


def _game_to(game: Game, board: Cells) -> list[Cells]:
    """The boards of some game from the empty one to this one; none if no game leads there."""

    @cache
    def back_from(board: Cells) -> list[Cells]:
        if not any(board):
            return [board]
        last_mover = 2 - (len(board) - board.count(0)) % 2
        for stack in game.stacks.tolist():
            top = next((cell for cell in reversed(stack) if board[cell]), None)
            if top is None or board[top] != last_mover:
                continue
            if earlier := back_from((*board[:top], 0, *board[top + 1 :])):
                return [*earlier, board]
        return []

    return back_from(board)
