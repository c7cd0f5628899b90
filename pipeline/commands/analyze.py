"""`ttt analyze`"""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.commands.flags import Parser, data_file, note_bad_rows
from pipeline.errors import InputError, require
from pipeline.evaluation.analysis import analyze_boards
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.players.spec import load_player
from pipeline.reading.board_files import read_rows
from pipeline.reading.boards import BoardReader
from pipeline.reading.rows import Row
from pipeline.reporting.answers import analysis_text
from pipeline.runtime.progress import batched
from pipeline.search.oracle import oracle

_LEGEND = "W, D, L: the move wins, draws or loses; the number counts the moves to the end."
_PLAYER_LEGEND = "On the right is the probability that the player gives each move."
_CACHE_SIZE = 1 << 15


def main(arguments: Sequence[str]) -> int:
    parser = Parser("analyze", "Show the exact value of every move.", players=True)
    add = parser.add_argument
    add("boards", nargs="*", metavar="BOARD", help="default: standard input")
    add("--file", help="CSV, TSV, text, JSON, JSON Lines or xlsx; - is standard input")
    add("--player", metavar="PLAYER", help="also show this player's choice and probabilities")
    parser.add_file_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    if flags.boards == ["-"]:
        flags.boards, flags.file = [], flags.file or "-"
    require(not (flags.boards and flags.file), "Give boards or --file, not both.")
    require(
        bool(flags.boards or flags.file) or not sys.stdin.isatty(),
        "Give a board, as in `ttt analyze XO..X....`, or --file FILE.",
    )
    player = load_player(flags.player, flags.game, flags.seed) if flags.player else None
    game = player.policy.game if player else flags.game or Game()
    oracle(game).require_answers()
    file = data_file(flags, flags.file or "-")
    rows = _typed_rows(flags, game) if flags.boards else read_rows(file, game)
    bad, answered = 0, dict[Board, str]()
    for chunk in batched(rows):
        if len(answered) > _CACHE_SIZE:
            answered.clear()
        new = list(dict.fromkeys(r.board for r in chunk if r.board and r.board not in answered))
        for board, analysis in zip(new, analyze_boards(game, new, player, flags.seed), strict=True):
            if flags.json:
                answered[board] = json.dumps(analysis.as_json(with_move=player is not None)) + "\n"
            else:
                answered[board] = analysis_text(game, analysis) + "\n\n"
        sys.stdout.write("".join(answered[row.board] for row in chunk if row.board))
        bad += note_bad_rows(chunk, "board" if flags.boards else "line")
    if not flags.json and any(board.to_move for board in answered):
        print(f"{_LEGEND}\n{_PLAYER_LEGEND}" if player else _LEGEND)
    return 2 if bad else 0


def _typed_rows(flags: Namespace, game: Game) -> Iterator[Row]:
    reader = BoardReader.of(game, data_file(flags))
    for number, text in enumerate(flags.boards, 1):
        try:
            yield Row(number, reader.read(text, flags.to_move))
        except InputError as error:
            is_file = len(text) < 200 and Path(text).is_file()
            problem = f"{text} is a file. Pass --file {text}." if is_file else str(error)
            yield Row(number, None, problem)
