"""`ttt tournament`"""

from collections.abc import Sequence
from itertools import combinations

from pipeline.commands.flags import Parser, print_json, whole
from pipeline.errors import require
from pipeline.evaluation.arena import play_match
from pipeline.evaluation.certificate import certify
from pipeline.game.rules import Game
from pipeline.players.spec import load_players
from pipeline.players.table import built_in_players
from pipeline.reporting.text import table, verdict
from pipeline.search.layout import is_solvable


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "tournament", "Play every pair, seats alternating, and certify each player.", players=True
    )
    parser.add_argument(
        "players", nargs="*", metavar="PLAYER", help="default: all built-in players"
    )
    parser.add_argument("--games", type=whole(1), default=200, metavar="N", help="per pair")
    parser.add_argument("--sample", type=whole(1), metavar="N", help="as in `ttt certify`")
    parser.add_seed()
    flags = parser.read(arguments)
    names = flags.players or built_in_players(flags.game or Game())
    require(len(names) > 1, "A tournament needs two players or more. Add one.")
    players = load_players(names, flags.game, flags.seed)
    game = players[0].policy.game
    records: dict[tuple[int, int], tuple[int, int, int]] = {}
    for a, b in combinations(range(len(names)), 2):
        seed = (flags.seed * len(names) + a) * len(names) + b
        match = play_match(players[a], players[b], flags.games, seed=seed, exact=False)
        records[a, b] = match.a_wins, match.draws, match.b_wins
        records[b, a] = match.b_wins, match.draws, match.a_wins
    certificates = [
        certify(p, flags.sample, seed=flags.seed) if is_solvable(game) else None for p in players
    ]
    everyone = range(len(names))
    points = [sum(w + d / 2 for (a, _), (w, d, _) in records.items() if a == i) for i in everyone]
    if flags.json:
        entries = [
            {"player": name, "points": score, "certificate": proof and proof.as_json()}
            for name, score, proof in zip(names, points, certificates, strict=True)
        ]
        matches = [
            {
                "a": names[a],
                "b": names[b],
                "games": flags.games,
                "a_wins": w,
                "b_wins": lost,
                "draws": d,
            }
            for (a, b), (w, d, lost) in records.items()
            if a < b
        ]
        print_json({"game": str(game), "players": entries, "matches": matches})
        return 0
    order = sorted(everyone, key=lambda index: -points[index])
    rows = [
        [
            f"{place} {names[a]}",
            *("-".join(map(str, records.get((a, b), "·"))) for b in order),
            f"{points[a]:,.1f}",
            f"{proof.mistakes:,} of {proof.positions:,}" if (proof := certificates[a]) else "-",
            verdict(proof),
        ]
        for place, a in enumerate(order, 1)
    ]
    header = ["", *(str(index + 1) for index in everyone), "points", "mistakes", "certificate"]
    print(
        f"{table(header, rows)}\n"
        f"Wins-draws-losses of the row's player in {flags.games:,} games of {game}."
    )
    return 0
