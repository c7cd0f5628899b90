"""`ttt score`"""

from collections.abc import Sequence

from pipeline.commands.flags import Parser, data_file, note_bad_rows, print_result
from pipeline.errors import require
from pipeline.evaluation.scoring import Scorecard
from pipeline.game.data_file import FORMS
from pipeline.game.rules import Game
from pipeline.reading.board_files import read_rows
from pipeline.reporting.answers import score_text
from pipeline.runtime.progress import batched

_BASES = {"zero": "moves count from 0", "one": "from 1, even if they look otherwise"}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("score", "Grade the moves in a file of boards and moves, or of games.")
    add = parser.add_argument
    add("file", metavar="FILE", help="- is standard input")
    add("--move-column", metavar="COLUMN", help="one; a row and a column: 11,12; or one per cell")
    add("--game-column", metavar="COLUMN", help="a game's name, or a ply that starts again")
    counting, forms = (parser.add_mutually_exclusive_group() for _ in range(2))
    for base, (name, meaning) in enumerate(_BASES.items()):
        flag = f"--{name}-based"
        counting.add_argument(flag, dest="base", action="store_const", const=base, help=meaning)
    for form, meaning in FORMS.items():
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, help=meaning)
    parser.add_file_flags()
    flags = parser.read(arguments)
    game = flags.game or Game()
    scorecard = Scorecard(game)
    for chunk in batched(read_rows(data_file(flags, flags.file), game, with_answers=True), "score"):
        scorecard.add(chunk)
        note_bad_rows(chunk)
    score = scorecard.as_json()
    print_result(flags, score, score_text(score))
    require(
        score["figures"] is not None,
        "No row has a legal move, so nothing was graded. Check the rows above.",
    )
    return 2 if score["bad_rows"] else 0
