"""`ttt score`"""

import sys
from collections.abc import Sequence

from pipeline.commands.flags import Parser, board_reader, chunks, file_hints, print_json
from pipeline.evaluation.scoring import Scorecard
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.reading.board_files import local_file, read_rows
from pipeline.reporting.answers import score_text


def main(arguments: Sequence[str]) -> int:
    parser = Parser("score", "Grade a file that has a board and a move on each row.")
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    parser.add_argument(
        "--move-column", metavar="COLUMN", help="one, or two for row and column: 11,12"
    )
    counting = parser.add_mutually_exclusive_group()
    counting.add_argument("--zero-based", action="store_true", help="moves count from 0")
    counting.add_argument(
        "--one-based", action="store_true", help="from 1, even if they look otherwise"
    )
    parser.add_file_flags()
    flags = parser.read(arguments)
    game = flags.game or Game()
    with local_file(flags.file) as path, bar(None, "score", "row") as progress:
        scorecard = Scorecard(game, base=0 if flags.zero_based else 1)
        rows = read_rows(path, board_reader(flags, game), file_hints(flags), with_answers=True)
        for chunk in chunks(rows):
            scorecard.add(chunk)
            progress.update(len(chunk))
            for row in chunk:
                if row.problem:
                    progress.write(f"ttt: line {row.line}: {row.problem}", file=sys.stderr)
    if not (flags.zero_based or flags.one_based):
        scorecard.require_base_one()
    score = scorecard.as_json()
    if flags.json:
        print_json(score)
    else:
        print(score_text(score))
    return 2 if score["bad_rows"] else 0
