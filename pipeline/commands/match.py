"""`ttt match`"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from pipeline.commands.flags import Parser, at_least, board_reader, print_result
from pipeline.errors import require
from pipeline.evaluation.matches.match import RESULTS, play_match
from pipeline.evaluation.matches.record import COLUMNS, GameRecord
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.players.external.trial import remarks
from pipeline.players.spec import load_players
from pipeline.reading.legality import opening
from pipeline.reporting.text import exact_chance, table
from pipeline.runtime.files import atomic
from pipeline.runtime.inputs import files_of
from pipeline.runtime.outputs import OTHER_OUT, require_replaceable
from pipeline.runtime.progress import note


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "match", "Play A against B, and give the exact odds where both are fixed.", players=True
    )
    parser.add_argument("a", metavar="A")
    parser.add_argument("b", metavar="B")
    parser.add_argument("--games", type=at_least(1), default=1000, metavar="N")
    parser.add_argument(
        "--first", type=str.lower, choices=["a", "b", "alternate"], default="alternate"
    )
    parser.add_argument("--start", metavar="BOARD", help="the first mover takes its side to move")
    parser.add_argument("--no-exact", action="store_true", help="skip the walk for exact odds")
    parser.add_argument("--out", type=Path, metavar="FILE", help="record the games, as CSV")
    parser.add_board_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    if flags.out and not flags.out.is_dir():
        inputs = [*files_of(flags.a), *files_of(flags.b)]
        require_replaceable({flags.out: rb"\A" + ",".join(COLUMNS).encode()}, inputs, OTHER_OUT)
    a, b = load_players([flags.a, flags.b], flags.game, flags.seed)
    start = opening(game := a.policy.game)
    if flags.start is not None:
        start = board_reader(flags, game).read(flags.start, flags.to_move)
    options = (flags.games, flags.first, start.position(), flags.seed, not flags.no_exact)
    with _recording(flags.out, game, start) as record:
        match = play_match(a, b, *options, record)
    result = {"a": flags.a, "b": flags.b, "game": str(a.policy.game), **match.as_json()}
    result["remarks"] = {"a": remarks(a), "b": remarks(b)}
    print_result(flags, result, _text(result, not flags.no_exact))
    return 0


@contextmanager
def _recording(path: Path | None, game: Game, start: Board) -> Iterator[GameRecord | None]:
    if path is None:
        yield None
        return
    require(not path.is_dir(), f"{path} is a folder. Give --out a file, such as games.csv.")
    with atomic(path) as scratch, scratch.open("w", newline="") as stream:
        yield GameRecord(stream, game, start)
    note(f"Wrote the games to {path}")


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
