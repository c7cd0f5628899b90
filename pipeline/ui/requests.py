"""What the page may ask. Every request carries its whole game, so the server keeps none."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from pipeline.game.rules import MAX_CELLS

MAX_ITERATIONS = 5000
MAX_PLAYOUTS = 100
MAX_EXPLORATION = 100
MAX_SCORE = 1000
MAX_WATCHED_GAMES = 50

Move = Annotated[int, Field(ge=1, le=MAX_CELLS)]  # a cell, or under gravity a column
Moves = Annotated[list[Move], Field(max_length=MAX_CELLS)]
PlayerId = Annotated[int, Field(ge=0)]  # a place in the list that the server was started with


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Line(Strict):
    """A game: the marks that were set up, who moves if their counts are equal, and the moves."""

    setup: Annotated[str, Field(pattern=r"^[XO.]*$", max_length=MAX_CELLS)] = ""
    first: Literal["X", "O"] = "X"
    moves: Moves = []


class StartingScore(Strict):
    cell: Move
    score: Annotated[float, Field(ge=-MAX_SCORE, le=MAX_SCORE)]


class SearchChoices(Strict):
    iterations: Annotated[int, Field(ge=1, le=MAX_ITERATIONS)] = 200
    playouts: Annotated[int, Field(ge=1, le=MAX_PLAYOUTS)] = 10
    exploration: Annotated[float, Field(ge=0, le=MAX_EXPLORATION)] = 1.4142
    playout: Literal["random", "semi-random"] = "random"
    greedy: bool = False
    start: Annotated[list[StartingScore], Field(max_length=MAX_CELLS)] = []


class ViewRequest(Strict):
    line: Line = Line()
    adviser: PlayerId | None = None  # whose opinion shades the board
    search: SearchChoices | None = None
    watched: Annotated[list[Line], Field(max_length=MAX_WATCHED_GAMES)] | None = None


class PlayerRequest(Strict):
    player: PlayerId
    search: SearchChoices | None = None  # in place of the options that an MCTS player started with


class MoveRequest(PlayerRequest):
    line: Line = Line()


class SearchRequest(Strict):
    line: Line = Line()
    player: PlayerId | None = None  # whose options to search with, if `search` gives none
    search: SearchChoices | None = None
