"""The kinds of mistake, against their definitions tried out on strings."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest

from pipeline import api
from pipeline.api import Game, PolicyPlayer
from pipeline.evaluation.accuracy import measure_accuracy
from pipeline.game.boards import class_keys
from pipeline.reporting.text import certificate_text
from tests.naive import NAIVE, as_boards
from tests.support import TOLERANCES, Scripted

LINES = ["012", "345", "678", "036", "147", "258", "048", "246"]


def empty(board):
    return [cell for cell, mark in enumerate(board) if mark == "."]


def marked(board, cell, side):
    return board[:cell] + side + board[cell + 1 :]


def wins(board, side):
    def has_line(after):
        return any(all(after[int(cell)] == side for cell in line) for line in LINES)

    return [cell for cell in empty(board) if has_line(marked(board, cell, side))]


def can_fork(board, side, other):
    afters = (marked(board, cell, side) for cell in empty(board))
    return any(len(wins(after, side)) > 1 and not wins(after, other) for after in afters)


def kind(board, cell):
    side, other = "XO" if board.count("X") == board.count("O") else "OX"
    after = marked(board, cell, side)
    if wins(board, side):
        return "threw_away_win"
    if wins(after, other):
        return "failed_to_block"
    if can_fork(after, other, side):
        return "allowed_fork"
    return "missed_fork" if can_fork(board, side, other) else "deeper"


MISTAKES = [
    (board, cell)
    for board in NAIVE.positions()
    for cell in empty(board)
    if cell not in NAIVE.optimal(board)
]


def test_score_names_the_kind_of_every_mistake(ttt):
    Path("all.csv").write_text("board,move\n" + "".join(f"{b},{c + 1}\n" for b, c in MISTAKES))
    score = ttt("score", "all.csv", "--json").json
    assert score["mistake_kinds"] == Counter(kind(*mistake) for mistake in MISTAKES)
    assert all(e["mistake"] == kind(e["board"], int(e["move"]) - 1) for e in score["examples"])
    assert f"{score['mistake_kinds']['threw_away_win']:,}" in ttt("score", "all.csv").out


def test_a_players_mistakes_are_counted_by_kind_and_class(dataset):
    made = defaultdict(list)
    for board, cell in MISTAKES:
        if cell == empty(board)[0]:
            made[kind(board, cell)].append(board)
    policy = Scripted(Game(), lambda board: empty(board)[0])
    found = measure_accuracy(policy, dataset, TOLERANCES, keep_mistakes=10_000)
    assert found.kinds == {
        name: {"positions": len(boards), "classes": len(set(class_keys(Game(), as_boards(boards))))}
        for name, boards in made.items()
    }
    assert len(found.examples) == sum(count["classes"] for count in found.kinds.values())
    assert sum(example.positions for example in found.examples) == found.parts["all"]["mistakes"]


def test_analyze_shows_a_players_probabilities_and_its_mistake(ttt):
    found = ttt("analyze", "XO..X....", "--player", "pretrained", "--json").json
    assert sum(found["probabilities"]) == pytest.approx(1, abs=1e-4) and found["mistake"] is None
    assert found["probabilities"].index(max(found["probabilities"])) == 8
    text = ttt("analyze", "XX.O.....", "--player", "random").out
    assert text.count("17%") == 6
    assert api.analyze("O..XX....", player="random").mistake == "failed_to_block"


@pytest.mark.parametrize("seed", range(6))
def test_the_move_that_lost_is_the_last_from_a_sound_position(seed):
    policy = Scripted(Game(), lambda board: empty(board)[seed % len(empty(board))])
    found = api.certify(PolicyPlayer(policy))
    boards = ["." * 9]
    for turn, cell in enumerate(found.losing_line):
        boards.append(marked(boards[-1], cell - 1, "XO"[turn % 2]))
    turn = found.losing_move - 1
    assert turn % 2 == (found.seat == "second")
    assert NAIVE.outcome(boards[turn])[0] >= 0
    assert all(NAIVE.outcome(board)[0] < 0 for board in boards[turn + 2 : -1 : 2])
    text = certificate_text(found)
    assert "it loses the game" in text and f"{found.losing_line[turn]} lost" in text
