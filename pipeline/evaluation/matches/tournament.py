"""A round-robin in which a player that fails is left out, and the others play on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

from pipeline.errors import InputError
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.evaluation.matches.match import play_match
from pipeline.game.boards import Boards
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import PlainPolicy, Scores
from pipeline.players.external.trial import remarks
from pipeline.search.oracle import oracle

Record = tuple[int, int, int]  # wins, draws and losses


class _PlayerError(Exception):
    """Its arguments are the failing player's index and the reason."""


@dataclass
class Standings:
    """Keyed by each player's index in the list of entrants."""

    errors: dict[int, str]
    certificates: dict[int, Certificate] = field(default_factory=dict)
    records: dict[tuple[int, int], Record] = field(default_factory=dict)
    remarks: dict[int, list[str]] = field(default_factory=dict)

    def points(self, player: int) -> float:
        return sum((w + d / 2 for (a, _), (w, d, _) in self.records.items() if a == player), 0.0)

    def disqualify(self, player: int, reason: str) -> None:
        self.errors[player] = reason
        self.certificates.pop(player, None)
        self.records = {pair: each for pair, each in self.records.items() if player not in pair}


def play_tournament(
    loaded: Mapping[int, PolicyPlayer | str], games: int, sample: int | None, seed: int
) -> Standings:
    """`loaded` holds the error message for a player that could not be loaded."""
    standings = Standings({index: each for index, each in loaded.items() if isinstance(each, str)})
    players = {index: each for index, each in sorted(loaded.items()) if not isinstance(each, str)}
    for a, b in combinations(players, 2):
        if a in standings.errors or b in standings.errors:
            continue
        one, other = _tagged(players[a], a), _tagged(players[b], b)
        try:
            own_seed = (seed * len(loaded) + a) * len(loaded) + b
            match = play_match(one, other, games, seed=own_seed, exact=False)
        except _PlayerError as error:
            standings.disqualify(*error.args)
        else:
            standings.records[a, b] = match.a_wins, match.draws, match.b_wins
            standings.records[b, a] = match.b_wins, match.draws, match.a_wins
    for index, player in players.items():
        if index in standings.errors:
            continue
        if not oracle(player.policy.game).has_table:
            standings.remarks[index] = remarks(player)
            continue
        try:
            found = certify(player, make_plan(player.policy.game, sample=sample, seed=seed))
            standings.certificates[index], _, standings.remarks[index] = found
        except InputError as error:
            standings.disqualify(index, str(error))
    return standings


def _tagged(player: PolicyPlayer, index: int) -> PolicyPlayer:
    """Its errors carry its index, so that a failed match disqualifies the right player."""

    def scores(boards: Boards) -> Scores:
        try:
            player.possible_moves(boards, found := player.policy.scores(boards))  # refuses NaN
        except InputError as error:
            raise _PlayerError(index, str(error)) from None
        return found

    return replace(player, policy=PlainPolicy(player.policy.game, scores, player.policy.traits))
