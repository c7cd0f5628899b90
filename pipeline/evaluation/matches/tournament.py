"""A round-robin in which a player that fails is left out, and the others play on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

from pipeline.errors import InputError
from pipeline.evaluation.certify.certificate import Certificate, certify
from pipeline.evaluation.matches.match import play_match
from pipeline.game.boards import Boards
from pipeline.game.policy import Policy, PolicyPlayer, Scores, Traits, top_moves
from pipeline.search.oracle import oracle

Record = tuple[int, int, int]  # wins, draws and losses


class _Fault(Exception):
    """Its arguments are the player's place and the reason."""


class _Answerable:
    """A policy whose faults name it, since a match has two players to blame."""

    def __init__(self, policy: Policy, place: int) -> None:
        self.policy, self.game, self.place = policy, policy.game, place

    @property
    def traits(self) -> Traits:
        return self.policy.traits

    def scores(self, boards: Boards) -> Scores:
        try:
            scores = self.policy.scores(boards)
            top_moves(self.game, boards, scores)  # which refuses NaN
        except InputError as error:
            raise _Fault(self.place, str(error)) from None
        return scores


@dataclass
class Standings:
    """Players go by their place in the list."""

    errors: dict[int, str]
    certificates: dict[int, Certificate] = field(default_factory=dict)
    records: dict[tuple[int, int], Record] = field(default_factory=dict)

    def points(self, player: int) -> float:
        return sum((w + d / 2 for (a, _), (w, d, _) in self.records.items() if a == player), 0.0)

    def disqualify(self, player: int, reason: str) -> None:
        self.errors[player] = reason
        self.certificates.pop(player, None)
        self.records = {pair: each for pair, each in self.records.items() if player not in pair}


def play_tournament(
    loaded: Mapping[int, PolicyPlayer | str], games: int, sample: int | None, seed: int
) -> Standings:
    """`loaded` has the reason in place of a player that could not be loaded."""
    standings = Standings({place: each for place, each in loaded.items() if isinstance(each, str)})
    players = {place: each for place, each in sorted(loaded.items()) if not isinstance(each, str)}
    for a, b in combinations(players, 2):
        if a in standings.errors or b in standings.errors:
            continue
        one, other = (replace(players[i], policy=_Answerable(players[i].policy, i)) for i in (a, b))
        try:
            own_seed = (seed * len(loaded) + a) * len(loaded) + b
            match = play_match(one, other, games, seed=own_seed, exact=False)
        except _Fault as fault:
            standings.disqualify(*fault.args)
        else:
            standings.records[a, b] = match.a_wins, match.draws, match.b_wins
            standings.records[b, a] = match.b_wins, match.draws, match.a_wins
    for place, player in players.items():
        if place not in standings.errors and oracle(player.policy.game).has_table:
            try:
                standings.certificates[place] = certify(player, sample, seed=seed)
            except InputError as error:
                standings.disqualify(place, str(error))
    return standings
