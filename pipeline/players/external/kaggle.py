"""How Kaggle's ConnectX calls an agent: `agent(observation, configuration)`."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pipeline.errors import require
from pipeline.game.rules import Game

_TIMEOUT, _OVERAGE = 2, 60  # Kaggle's seconds per move, and in reserve


class _Struct(dict[str, Any]):
    """Agents read its fields as keys or as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def kaggle_call(agent: Callable[..., Any], game: Game) -> Callable[[Any, Any], Any]:
    """The agent as a function of the mover's number and a list of 0, 1 and 2."""
    require(
        game.gravity and not game.misere,
        f"style=kaggle plays ConnectX, which {game} is not. Add --game connect4, or another "
        "game with gravity.",
    )
    wanted = 2
    with suppress(TypeError, ValueError):  # an agent may leave out the configuration
        declared = inspect.signature(agent).parameters.values()
        wanted -= [each.kind is each.VAR_POSITIONAL for each in declared] == [False]

    def call(mark: Any, board: Any) -> Any:
        step = len(board) - board.count(0)
        observation = _Struct(board=board, mark=mark, step=step, remainingOverageTime=_OVERAGE)
        configuration = _Struct(rows=game.rows, columns=game.columns, inarow=game.k)
        configuration |= dict.fromkeys(("timeout", "actTimeout"), _TIMEOUT)
        return agent(*(observation, configuration)[:wanted])

    return call
