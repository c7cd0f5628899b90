import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline import api, cli
from pipeline.runtime.files import atomic, write_csv
from tests.naive import NAIVE


@pytest.mark.parametrize(
    ("arguments", "banned"),
    [
        (["--help"], {"torch", "lightning", "mlflow", "numba"}),
        (["analyze", "XO..X...."], {"torch", "lightning", "mlflow"}),
        (["certify", "pretrained"], {"lightning", "mlflow"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, banned):
    code = f"import sys, pipeline.cli as c; assert c.run({arguments}) == 0; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert not banned & set(loaded.split())


@pytest.mark.parametrize("command", cli.STAGES | cli.TOOLS)
def test_every_command_has_help(command, capsys):
    try:
        status = cli.run([command, "--help"])
    except SystemExit as stop:
        status = stop.code
    assert status == 0 and f"ttt {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    [
        "sovle",
        "solve --game 3x3",
        "solve --game 7x7k4",
        "certify",
        "certify mcts --game 7x7k4",
        "match random random --games 0",
        "match random random --seed -1",
        "analyze --file missing.csv",
        "score .",
        "certify ~nobody-at-all/net.json",
        "learn minimax",
        "export minimax --out net",
        "play pretrained --game 3x4k3",
        "train -m model=mlp,cnn",
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, ttt):
    ran = ttt(*line.split(), status=2)
    assert len(ran.err.splitlines()) == 1 and not ran.out


def test_solve_follows_the_contract(ttt):
    found = ttt("solve", "--json").json
    assert (found["value"], found["positions"], found["classes"]) == (0, 4520, 627)
    assert found["by_length"][2] == {"length": 2, "positions": 72, "classes": 12}


def test_analyze_agrees_with_the_naive_solver_everywhere(ttt):
    texts = NAIVE.positions()
    swapped = [text.translate(str.maketrans("XO", "OX")) for text in texts]
    for boards, flags in ((texts, []), (swapped, ["--to-move", "o"])):
        Path("all.txt").write_text("\n".join(boards))
        found = ttt("analyze", "--json", "--file", "all.txt", "--player", "minimax", *flags).lines
        for text, line in zip(texts, found, strict=True):
            assert {
                m["cell"] - 1: (m["value"], m["distance"]) for m in line["moves"]
            } == NAIVE.moves(text)
            assert line["optimal"] == [cell + 1 for cell in NAIVE.optimal(text)]
            assert line["move"] == line["fastest"][0]


def test_analyze_draws_the_board_and_takes_a_leading_dash(ttt):
    shown = ttt("analyze", "----X-O--", "XXXOO....", "--player", "random").out
    assert "X to move, and draws" in shown and "D7" in shown and "X has won" in shown


def score(ttt, text, *flags, status=0):
    Path("answers.csv").write_text(text)
    return ttt("score", "answers.csv", "--json", *flags, status=status)


def test_score_counts_each_kind_apart(ttt):
    answers = ["1", "2", "5", "10", "the middle", ""]
    text = "board,move\n" + "".join(f"....X....,{answer}\n" for answer in answers) + "XXX......,4\n"
    ran = score(ttt, text, status=2)
    kinds = ("rows", "optimal", "mistakes", "illegal", "unreadable", "bad_rows")
    assert [ran.json[kind] for kind in kinds] == [6, 1, 1, 2, 2, 1]
    assert "line 8" in ran.err
    assert ran.json["baselines"]["random"]["by_length"][0]["optimal"] == 0.5
    assert "line 3: '2' on ....X...." in ttt("score", "answers.csv", status=2).out


@pytest.mark.parametrize("header", ["board,row,col", "board,move"])
def test_moves_from_zero_are_noticed_rather_than_scored_badly(header, ttt):
    texts = NAIVE.positions()[::40]
    cells = [NAIVE.optimal(text)[0] for text in texts]
    answers = [f"{cell // 3},{cell % 3}" if "row" in header else cell for cell in cells]
    text = "\n".join([header, *(f"{t},{a}" for t, a in zip(texts, answers, strict=True))])
    unasked = score(ttt, text)  # only that count makes every move legal
    assert "--zero-based" in unasked.err and unasked.json["optimal"] == len(texts)
    assert score(ttt, text, "--zero-based").json == unasked.json
    assert score(ttt, text, "--one-based").json["illegal"] > 10


def test_an_answer_key_is_not_taken_for_the_answers(ttt):
    text = "board,best_move,prediction\nXX.OO....,3,9\n"
    assert "--move-column" in score(ttt, text, status=2).err
    illegal = text + "XX.OO....,3,1\n"  # which leaves the key as the only legal reading
    assert "--move-column 3" in score(ttt, illegal, status=2).err
    assert score(ttt, text, "--move-column", "prediction").json["mistakes"] == 1
    assert "--move-column" in score(ttt, "board,value\nXX.OO....,1\n", status=2).err


def test_an_answer_with_an_unquoted_comma_is_read_whole(ttt):
    found = score(ttt, "board,move\nXX.OO....,(1,3)\nXX.OO....,3, or 6\n").json
    assert (found["optimal"], found["unreadable"]) == (1, 1)


def test_the_api_takes_numpy_at_any_depth():
    rows = list(np.array([[1, 0, 0], [0, -1, 0], [0, 0, 0]]))
    assert api.analyze(rows, to_move=-1) == api.analyze("X...O....", to_move="o")
    with pytest.raises(api.InputError, match="whole number"):
        api.match("random", "random", games=2.5)


def test_two_unnamed_small_columns_need_a_choice(ttt):
    text = "....X....,1,1\nX........,2,2\n"
    assert "--move-column 2-3" in score(ttt, text, status=2).err
    assert score(ttt, text, "--move-column", "2,3").json["optimal"] == 2


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": "=1+1", "number": -1}])
    assert (tmp_path / "a.csv").read_text() == "name,number\n'=1+1,-1\n"


def test_the_public_functions_and_classes_document_their_arguments():
    for name in api.__all__:
        member = getattr(api, name)
        assert "__doc__" in vars(member) or inspect.isfunction(member), name
        assert not member.__doc__.startswith(f"{name}("), name  # what a bare dataclass gets
        if inspect.isfunction(member):
            arguments, _ = member.__doc__.split("Args:")[1].split("Raises:")
            arguments, returns, _ = arguments.partition("Returns:")
            assert returns or inspect.signature(member).return_annotation is None, name
            assert all(each in arguments for each in inspect.signature(member).parameters), name
