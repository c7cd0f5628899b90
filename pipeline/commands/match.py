"""`ttt match`"""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from pipeline.commands.flags import Parser, at_least, print_result, start_board
from pipeline.errors import require
from pipeline.evaluation.matches.match import RESULTS, GameRecord, play_match
from pipeline.players.external.trial import remarks
from pipeline.players.spec import load_players
from pipeline.reading.legality import opening
from pipeline.reporting.text import exact_chance, table
from pipeline.runtime.files import atomic
from pipeline.runtime.inputs import files_of
from pipeline.runtime.outputs import claim_folder
from pipeline.runtime.progress import note


def main(arguments: Sequence[str]) -> int:
    parser = Parser("match", "Play A against B, with exact odds if both are fixed.", players=True)
    add = parser.add_argument
    add("a", metavar="A")
    add("b", metavar="B")
    add("--games", type=at_least(1), default=1000, metavar="N")
    add("--first", type=str.lower, choices=["a", "b", "alternate"], default="alternate")
    add("--start", metavar="BOARD", help="the first mover takes its side to move")
    add("--no-exact", action="store_true", help="skip the walk for exact odds")
    add("--out", type=Path, metavar="FILE", help="record the games, as CSV")
    parser.add_board_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    if out := flags.out:
        require(not out.is_dir(), f"{out} is a folder. Give --out a file, such as games.csv.")
        inputs = [*files_of(flags.a), *files_of(flags.b)]
        claim_folder(out.parent, {out.name: rb"\A" + GameRecord.HEADER.encode()}, inputs)
    a, b = load_players([flags.a, flags.b], flags.game, flags.seed)
    start = start_board(flags, game := a.policy.game, flags.to_move) or opening(game)
    options = (a, b, flags.games, flags.first, start.position(), flags.seed, not flags.no_exact)
    if out:
        with atomic(out) as scratch, scratch.open("w", newline="") as stream:
            match = play_match(*options, GameRecord(stream, game, start))
        note(f"Wrote the games to {out}")
    else:
        match = play_match(*options)
    result = {"a": flags.a, "b": flags.b, "game": str(a.policy.game), **match.as_json()}
    result["remarks"] = {"a": remarks(a), "b": remarks(b)}
    print_result(flags, result, _text(result, not flags.no_exact))
    return 0


def _text(result: dict[str, Any], exact_wanted: bool) -> str:
    seats = {f"{name[0].upper()} first": seat for name, seat in result["by_seat"].items()}
    rows = [
        [title, f"{part['games']:,}", *(_count_cell(part, name) for name in RESULTS)]
        for title, part in (seats | {"all": result} if len(seats) > 1 else seats).items()
    ]
    rows += [
        [f"{title}, exact", "", *(_exact_cell(seat, name) for name in RESULTS)]
        for title, seat in seats.items()
        if seat["exact"]
    ]
    lines = [
        f"A is {result['a']} and B is {result['b']}, on {result['game']}.",
        table(["", "games", "A wins", "B wins", "draws"], rows),
        "Ranges are 95% intervals.",
    ]
    if exact_wanted and not all(seat["exact"] for seat in seats.values()):
        lines.append("No exact odds: a player uses chance, or the game is too large to walk.")
    lines += [f"{result[key]}: {each}" for key, said in result["remarks"].items() for each in said]
    return "\n".join(lines)


def _count_cell(part: dict[str, Any], name: str) -> str:
    low, high = part["intervals"][name]
    return f"{part[name]:,} ({100 * low:.1f}-{high:.1%})"


def _exact_cell(seat: dict[str, Any], name: str) -> str:
    fraction = (seat["fractions"] or {}).get(name)
    return exact_chance(Fraction(fraction) if fraction else seat["exact"][name])
