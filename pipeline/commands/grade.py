"""`ttt grade`"""

import json
from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pipeline.commands.flags import Parser, data_file, note_bad_rows
from pipeline.errors import require
from pipeline.evaluation.certify.plan import Plan, make_plan
from pipeline.evaluation.grades import Grade, grade
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.players.roster import entrants, load_each
from pipeline.reading.board_files import read_positions
from pipeline.reading.rows import Row
from pipeline.reporting.grades import FILES, GradeReport
from pipeline.runtime.inputs import files_of
from pipeline.runtime.outputs import claim_folder
from pipeline.runtime.progress import bar, note
from pipeline.search.oracle import oracle


def main(arguments: Sequence[str]) -> int:
    flags, left_out, bad_rows = _read(arguments), list[str](), list[Row]()

    @cache
    def plan_or_boards(game: Game) -> Plan | Boards:
        oracle(game).require_answers()
        if not flags.positions:
            return make_plan(game, flags.sample, flags.exhaustive, seed=flags.seed)
        boards = read_positions(data_file(flags, flags.positions), game, bad_rows)
        note_bad_rows(bad_rows)
        require(len(boards) > 0, f"{flags.positions} has no board with a move to make. Give some.")
        return boards

    if game := flags.game:
        plan_or_boards(game)  # whose errors are the command's, and no player's
    listed, grades = entrants(flags.players, left_out.append), dict[int, Grade]()
    for line in left_out:
        note(line)
    # A run's checkpoints share their input options, so other options are tried on the last only.
    last_of = {each.series or each: each for each in listed}
    with bar(len(listed), "grade", "player") as progress:
        for index, player in load_each(listed, game, flags.seed):
            entrant = listed[index]
            if isinstance(player, str):
                grades[index] = Grade(entrant, error=player)
            else:
                game, is_last = player.policy.game, entrant in last_of.values()
                grades[index] = grade(entrant, player, plan_or_boards(game), try_layouts=is_last)
            progress.update()
    report = GradeReport([grades[i] for i in sorted(grades)], game, flags.positions, left_out)
    if flags.json:
        print("\n".join(json.dumps(each.as_json()) for each in report.grades))
        for sentence in report.histories():
            note(sentence)
    else:
        print(report.text())
    if flags.out:
        note(f"Wrote {', '.join(report.write(flags.out))} to {flags.out}")
    require(bool(report.graded), "No player could be graded. See the reasons above.")
    return 2 if bad_rows else 0


def _read(arguments: Sequence[str]) -> Namespace:
    parser = Parser("grade", "Judge each player's moves, values and certificate.", players=True)
    add = parser.add_argument
    add("players", nargs="+", metavar="PLAYER", help="or a folder of them, or py:FOLDER:FUNCTION")
    add("--out", type=Path, metavar="DIR", help="write a page, CSV files and a plot")
    parser.add_counting_flags()("--positions", metavar="FILE", help="grade on these boards alone")
    parser.add_file_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    if flags.out:
        claim_folder(flags.out, FILES, files_of(flags.positions))
    return flags
