"""The certificate: a proof that a player is unbeatable, or a game that beats it."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from pipeline.game.identity import cache_key, stored_game
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.players.shipped import SHIPPED

VERSION = 1
SEATS = ("first", "second")


@dataclass(frozen=True)
class Loss:
    """A game in which the player gets less than the game's value."""

    line: list[int]  # both sides' moves, by name, from the start
    seat: str  # the player's: `first` or `second`
    losing_move: int  # which move of the line, from 1, threw the game away
    chance: float | None = None  # that the player makes all its moves of the line
    losing_move_value: int = -1  # for the player after that move: 0 if it only gave up a win


@dataclass(frozen=True)
class Certificate:
    """The verdict of `api.certify`. `as_json` gives it as `ttt certify --json` does.

    Attributes:
        game, value: The game's name, and its value for the first player.
        definition: For a game of your own, the keys of its file as JSON.
        unbeatable: Whether it gets that value in both seats; None if no loss was found, but
            that proves nothing.
        losing_line, seat, losing_move: Both sides' moves of a shortest game in which it gets less,
            its seat in that game, and the number of the move that lost, from 1; or None.
        losing_move_value: Its exact value after that move: -1, or 0 if it only gave up a win.
        positions, mistakes: How many were graded, and in how many a possible move is a mistake.
        optimal, optimal_interval: The probability of an optimal move, and its 95% interval if
            `sampled_positions`. With `from_games`, the sample is from games of mixed skill.
        uses_chance: Its answers vary, and each position was seen with one of them.
        walked: The positions in which the walk asked it to move.
        budget: Given if a search of so many positions per seat replaced the walk. A losing line
            need not then be the shortest.
        failure_chance, exploitability: Against the best response: per seat, the probability of
            less than the game's value, and the opponent's mean gain. None if unknown.
        likely_loss: A likely losing game, if no loss is certain.
        start, to_move: The board that the games begin from and the player's mark, if that was
            given. `value` is then the player's, and `positions` are among those that can follow.
        smallest_lead: In a proof of a net, the least by which its move's score was above that of
            a move which gives another game.
        resumed: The walk went on from one that was interrupted.
        stored: Given if the walk is a stored result and not made now: the command that makes it.
        weights: The hash of a built-in net's weights, to which a stored result is tied.
        parameters, assumptions: A net's size, and what the verdict rests on, in sentences.
    """

    game: str
    positions: int
    mistakes: int
    unbeatable: bool | None
    losing_line: list[int] | None
    parameters: int | None
    seat: str | None
    value: int
    optimal: float
    optimal_interval: list[float] | None
    sampled_positions: bool
    uses_chance: bool
    walked: int
    losing_move: int | None = None
    assumptions: list[str] = field(default_factory=list)
    failure_chance: dict[str, float] | None = None
    exploitability: float | None = None
    likely_loss: Loss | None = None
    budget: int | None = None
    from_games: bool = False
    losing_move_value: int | None = None
    start: str | None = None
    to_move: str | None = None
    smallest_lead: float | None = None
    resumed: bool = False
    stored: str | None = None
    weights: str | None = None
    definition: str | None = None

    @property
    def rules(self) -> Game:
        return stored_game(self.definition or self.game)

    @property
    def perfect(self) -> bool:
        """Proved to make no mistake anywhere."""
        is_whole = not (self.sampled_positions or self.start)
        return bool(self.unbeatable) and not self.mistakes and is_whole

    @property
    def expected_mistakes(self) -> float:
        """If it is asked once in each position. Ties and a temperature put it below `mistakes`."""
        return round(self.positions * (1 - self.optimal), 2)

    @property
    def shown_loss(self) -> Loss | None:
        """A likely loss says more about a player that samples than a shortest one does."""
        if self.likely_loss or not self.losing_line:
            return self.likely_loss
        value = -1 if self.losing_move_value is None else self.losing_move_value
        return Loss(self.losing_line, self.seat or "", self.losing_move or 0, None, value)

    def as_json(self) -> dict[str, Any]:
        derived = {"perfect": self.perfect, "expected_mistakes": self.expected_mistakes}
        return {"format_version": VERSION, **asdict(self), **derived}


def weights_hash(player: PolicyPlayer) -> str | None:
    """Only of a built-in net that plays its top move, with nothing around it."""
    return None if player.temperature else getattr(player.policy, "weights_hash", None)


def stored_certificate(player: PolicyPlayer) -> Certificate | None:
    """The proof that is shipped for these very weights, since its walk is too long to repeat."""
    for path in SHIPPED.glob(f"*/{cache_key(player.policy.game)}.certificate.json"):
        stored = json.loads(path.read_text())
        if stored["unbeatable"] and stored["weights"] == (weights_hash(player) or ""):
            keys = {f.name: stored[f.name] for f in fields(Certificate) if f.name in stored}
            return replace(Certificate(**keys), stored=f"ttt certify {path.parent.name} --prove")
    return None
