"""`ttt tournament`"""

from collections.abc import Sequence
from typing import Any

from pipeline.commands.flags import Parser, at_least, print_result
from pipeline.errors import require
from pipeline.evaluation.matches.tournament import Standings, play_tournament
from pipeline.game.rules import Game
from pipeline.players.registry import built_in_players
from pipeline.players.roster import entrants, load_each
from pipeline.reporting.text import table, verdict


def main(arguments: Sequence[str]) -> int:
    parser = Parser("tournament", "Play every pair, and certify each player.", players=True)
    add = parser.add_argument
    add("players", nargs="*", metavar="PLAYER", help="or folders; default: the built-in players")
    add("--games", type=at_least(1), default=200, metavar="N", help="per pair, seats alternating")
    add("--sample", type=at_least(1), metavar="N", help="as in `ttt certify`")
    parser.add_seed()
    flags = parser.read(arguments)
    listed = entrants(flags.players or built_in_players(flags.game or Game()))
    require(len(listed) > 1, "A tournament needs two players or more. Add one.")
    names, loaded = [each.name for each in listed], dict(load_each(listed, flags.game, flags.seed))
    games = (each.policy.game for each in loaded.values() if not isinstance(each, str))
    game = next(games, flags.game or Game())
    standings = play_tournament(loaded, flags.games, flags.sample, flags.seed)
    lines = [_cross_table(standings, names)]
    lines.append(f"Wins-draws-losses of the row's player in {flags.games:,} games of {game}.")
    for index, reason in sorted(standings.errors.items()):
        lines.append(f"\n{names[index]} failed, so its games do not count: {reason}")
    lines += [f"\n{names[i]}: {each}" for i, said in standings.remarks.items() for each in said]
    result = {"game": str(game), **_as_json(standings, names, flags.games)}
    print_result(flags, result, "\n".join(lines))
    require(bool(standings.records), "Fewer than two players could play. See the reasons above.")
    return 0


def _as_json(standings: Standings, names: Sequence[str], games: int) -> dict[str, Any]:
    certificates = {index: each.as_json() for index, each in standings.certificates.items()}
    players = [
        {
            "player": name,
            "points": standings.points(index),
            "certificate": certificates.get(index),
            "error": standings.errors.get(index),
            "remarks": standings.remarks.get(index, []),
        }
        for index, name in enumerate(names)
    ]
    matches = [
        {"a": names[a], "b": names[b], "games": games, "a_wins": w, "b_wins": lost, "draws": d}
        for (a, b), (w, d, lost) in standings.records.items()
        if a < b
    ]
    return {"players": players, "matches": matches}


def _cross_table(standings: Standings, names: Sequence[str]) -> str:
    order = sorted(range(len(names)), key=lambda i: (i in standings.errors, -standings.points(i)))
    playing = [player for player in order if player not in standings.errors]
    rows = []
    for rank, player in enumerate(order, 1):
        certificate, failed = standings.certificates.get(player), player in standings.errors
        results = ("-".join(map(str, standings.records.get((player, b), "·"))) for b in playing)
        count = f"{certificate.mistakes:,} of {certificate.positions:,}" if certificate else "-"
        ends = [f"{standings.points(player):,.1f}", count, verdict(certificate)]
        name = f"{'-' if failed else rank} {names[player]}"
        rows.append([name, *results, *(["-", "-", "failed"] if failed else ends)])
    ranks = (str(rank + 1) for rank in range(len(playing)))
    return table(["", *ranks, "points", "mistakes", "certificate"], rows)
