"""The bodies of the page's requests. Each carries its whole game, so the server is stateless."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from pipeline.game.lines import MAX_CELLS

# The page checks its forms against the same limits.
LIMITS = {
    "iterations": 5000,
    "playouts": 100,
    "exploration": 100,
    "score": 1000,
    "demonstrations": 50,
}

Move = Annotated[int, Field(ge=1, le=MAX_CELLS)]  # a cell, or under gravity a column
Moves = Annotated[list[Move], Field(max_length=MAX_CELLS)]
PlayerId = Annotated[int, Field(ge=0)]  # an index into the list that the server was started with


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Line(Strict):
    """A game: the marks that were set up, who moves if their counts are equal, and the moves."""

    setup: Annotated[str, Field(pattern=r"^[XO.]*$", max_length=MAX_CELLS)] = ""
    first: Literal["X", "O"] = "X"
    moves: Moves = []


class StartingScore(Strict):
    cell: Move
    score: Annotated[float, Field(ge=-LIMITS["score"], le=LIMITS["score"])]


class SearchChoices(Strict):
    iterations: Annotated[int, Field(ge=1, le=LIMITS["iterations"])] = 200
    playouts: Annotated[int, Field(ge=1, le=LIMITS["playouts"])] = 10
    exploration: Annotated[float, Field(ge=0, le=LIMITS["exploration"])] = 1.4142
    playout: Literal["random", "semi-random"] = "random"
    greedy: bool = False
    start: Annotated[list[StartingScore], Field(max_length=MAX_CELLS)] = []


class ViewRequest(Strict):
    line: Line = Line()
    adviser: PlayerId | None = None  # the player whose move scores shade the board
    search: SearchChoices | None = None
    seats: dict[Literal["X", "O"], PlayerId] = {}  # the machines that play
    demonstrations: Annotated[list[Line], Field(max_length=LIMITS["demonstrations"])] | None = None


class PlayerRequest(Strict):
    player: PlayerId
    search: SearchChoices | None = None  # in place of the options that an MCTS player started with


class MoveRequest(PlayerRequest):
    line: Line = Line()


class SearchRequest(Strict):
    line: Line = Line()
    player: PlayerId | None = None  # whose options to search with, if `search` gives none
    search: SearchChoices | None = None
