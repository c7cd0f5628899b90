"""`ttt solve`"""

from collections.abc import Sequence

from pipeline.commands.flags import Parser, print_result
from pipeline.game.rules import Game
from pipeline.reporting.text import table
from pipeline.search.tables.disk_solver import solve_on_disk
from pipeline.search.tables.layout import position_counts
from pipeline.search.tables.solver import solve


def main(arguments: Sequence[str]) -> int:
    parser = Parser("solve", "Print a game's value and count its positions.")
    on_disk = "keep the table on disk, for a game too large for memory; also resumes and mends it"
    parser.add_argument("--on-disk", action="store_true", help=on_disk)
    flags = parser.read(arguments)
    game = flags.game or Game()
    if flags.on_disk:
        solve_on_disk(game)
    counts = position_counts(game)  # first, so that its memory is free again for the table
    value = solve(game).value
    pairs = enumerate(zip(counts.positions, counts.classes, strict=True))
    by_length = [{"length": n, "positions": p, "classes": c} for n, (p, c) in pairs if p]
    totals = {"positions": sum(counts.positions), "classes": sum(counts.classes)}
    outcome = ("a win for the second player", "a draw", "a win for the first player")[value + 1]
    rows = [
        [str(row.get("length", "all")), f"{row['positions']:,}", f"{row['classes']:,}"]
        for row in (*by_length, totals)
    ]
    text = f"{game} is {outcome} (value {value}).\n\n{table(['length', *totals], rows)}"
    text += f"\n\nPlay can also reach {counts.finished:,} finished boards."
    result = {"game": str(game), "value": value, **totals, "finished": counts.finished}
    print_result(flags, result | {"by_length": by_length}, text)
    return 0
