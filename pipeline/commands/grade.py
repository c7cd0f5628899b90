"""`ttt grade`"""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.commands.flags import Parser, board_reader, file_hints
from pipeline.errors import require
from pipeline.evaluation.certify.plan import Plan, make_plan
from pipeline.evaluation.grades import Grade, grade
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.players.roster import entrants, load_each
from pipeline.reading.board_files import read_rows
from pipeline.reporting.grades import FILES, GradeReport
from pipeline.reporting.text import counted
from pipeline.runtime.files import require_writable
from pipeline.runtime.inputs import files_of
from pipeline.runtime.outputs import OTHER_OUT, require_replaceable
from pipeline.runtime.progress import bar, note
from pipeline.search.oracle import oracle


def main(arguments: Sequence[str]) -> int:
    flags = _read(arguments)
    left_out: list[str] = []
    listed, game = entrants(flags.players, left_out.append), None
    for line in left_out:
        note(line)
    on: Plan | Boards
    bad_rows, grades = 0, dict[int, Grade]()
    with bar(len(listed), "grade", "player") as progress:
        for index, player in load_each(listed, flags.game, flags.seed):
            entrant = listed[index]
            if isinstance(player, str):
                grades[index] = Grade(entrant, error=player)
                continue
            if game is None:
                _require_answers(game := player.policy.game, flags)
                counting = {"sample": flags.sample, "exhaustive": flags.exhaustive}
                on, bad_rows = (
                    _positions(flags, game)
                    if flags.positions
                    else (make_plan(game, **counting, seed=flags.seed), 0)
                )
            # A run's checkpoints share their input options, so try other options on the last only.
            has_next = any(each.series == entrant.series for each in listed[index + 1 :])
            is_early = bool(entrant.series) and has_next
            grades[index] = grade(entrant, player, on, try_layouts=not is_early)
            progress.update()
    ordered = [grades[index] for index in range(len(listed))]
    report = GradeReport(ordered, _describe_positions(ordered, game, flags.positions), left_out)
    if flags.json:
        for each in ordered:
            print(json.dumps(each.as_json()))
        for sentence in report.histories():
            note(sentence)
    else:
        print(report.text())
    if flags.out:
        note(f"Wrote {', '.join(report.write(flags.out))} to {flags.out}")
    require(bool(report.graded), "No player could be graded. See the reasons above.")
    return 2 if bad_rows else 0


def _read(arguments: Sequence[str]) -> Namespace:
    parser = Parser(
        "grade", "Judge each player on its own: moves, values and the certificate.", players=True
    )
    parser.add_argument(
        "players",
        nargs="+",
        metavar="PLAYER",
        help="also a folder of checkpoints or of bots, or py:FOLDER:FUNCTION",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write a page, CSV files and a plot"
    )
    counting = parser.add_counting_flags()
    counting.add_argument("--positions", metavar="FILE", help="grade on these boards alone")
    parser.add_file_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    require(not (flags.out and flags.out.is_file()), f"{flags.out} is a file. Give a folder.")
    if flags.out:
        require_writable(flags.out)
        outputs = {flags.out / name: pattern for name, pattern in FILES.items()}
        require_replaceable(outputs, files_of(flags.positions), OTHER_OUT)
    if flags.game:
        _require_answers(flags.game, flags)
    return flags


def _require_answers(game: Game, flags: Namespace) -> None:
    """Refuse an unsolvable game now; later it would be reported as each player's own error."""
    oracle(game).require_answers()
    if not flags.positions:
        make_plan(game, sample=flags.sample, exhaustive=flags.exhaustive)


def _positions(flags: Namespace, game: Game) -> tuple[Boards, int]:
    """The file's unfinished boards, and how many rows could not be read."""
    positions, bad, finished = [], 0, 0
    for row in read_rows(flags.positions, board_reader(flags, game), file_hints(flags)):
        if row.board is None:
            bad += 1
            note(f"ttt: line {row.line}: {row.problem}")
        elif row.board.result:
            finished += 1
        else:
            positions.append(row.board.position())
    if finished:
        note(f"Left out, since they have no move: {counted(finished, 'finished board')}.")
    require(bool(positions), f"{flags.positions} has no board with a move to make. Give some.")
    return np.concatenate(positions), bad


def _describe_positions(grades: Sequence[Grade], game: Game | None, file: str | None) -> str:
    metrics = next((each.metrics for each in grades if each.metrics), None)
    if metrics is None:
        return ""
    positions = f"{counted(metrics['positions'], 'position')} of {game}"
    if file:
        return f"Metrics are over the {positions} in {file}."
    if game and not oracle(game).has_table:
        return f"Metrics are over a sample of {positions}, from games of mixed skill."
    if "optimal_interval" in metrics:
        return f"Metrics are over a sample of {positions}, uniform within each length."
    return f"Metrics are over all {positions}."
