"""`ttt grade`, and a tournament with bad bots in it."""

import csv
import re
import shutil
from pathlib import Path

import pytest

from pipeline import api, cli
from pipeline.nets.file import save_net
from pipeline.nets.net import build_net
from pipeline.players.roster import entrants
from tests.naive import NAIVE
from tests.support import write_files

FIRST_EMPTY = "def move(board):\n    return board.index('.') + 1\n"
CLASS = {
    "class/ann2.py": FIRST_EMPTY,
    "class/ann10.py": FIRST_EMPTY.replace("def move", "def anything"),
    "class/crash.py": "def move(board):\n    return board.find('.') + 1 // (board != 'XO.......')",
    "class/hang.py": "def move(board):\n    while True:\n        pass\n",
    "class/illegal.py": "def move(board):\n    return 5\n",
    "class/none.py": "def one():\n    pass\ndef two():\n    pass\n",
    "class/syntax.py": "def move(board)\n",
    "class/zoe/helper.py": "def help():\n    pass\n",
    "class/zoe/main.py": FIRST_EMPTY,
}


def first_empty_errs(text):
    return text.index(".") not in NAIVE.optimal(text)


@pytest.mark.slow
def test_a_class_is_graded_in_spite_of_its_bad_bots(ttt):
    write_files(CLASS)
    lines = ttt("grade", "class:timeout=1", "minimax", "--json", "--out", "out").lines
    rows = {line["player"].removeprefix("class/"): line for line in lines}
    assert list(rows) == [
        *("ann2.py", "ann10.py", "crash.py", "hang.py", "illegal.py", "none.py", "syntax.py"),
        *("zoe/main.py", "minimax"),
    ]
    mistakes = sum(map(first_empty_errs, NAIVE.positions()))
    for name in ("ann2.py", "ann10.py", "zoe/main.py"):
        row = rows[name]
        assert (row["positions"], row["mistakes"], row["error"]) == (4520, mistakes, None)
        assert sum(at["mistakes"] for at in row["by_length"]) == mistakes
        assert (row["exploitability"], row["value_accuracy"]) == (1, None)
    assert rows["minimax"]["unbeatable"] and rows["minimax"]["optimal"] == 1
    reasons = {
        "crash.py": ("ZeroDivisionError", "XO......."),
        "hang.py": ("no answer in 1 seconds", "........."),
        "illegal.py": ("illegal move 5", "on the board ...."),
        "none.py": ("no function",),
        "syntax.py": ("SyntaxError",),
    }
    for name, words in reasons.items():
        assert all(word in rows[name]["error"] for word in (name, *words))
        assert rows[name]["mistakes"] is None
    assert "ZeroDivisionError" in Path("out/report.html").read_text()


def test_a_tournament_names_its_bad_bots_and_goes_on(ttt):
    write_files(
        {
            name: CLASS[name]
            for name in CLASS
            if name[6:-3] in ("ann2", "crash", "illegal", "syntax")
        }
    )
    found = ttt("tournament", "py:class:move", "minimax", "--games", 4, "--json").json
    errors = {each["player"]: each["error"] for each in found["players"]}
    assert [name for name, error in errors.items() if not error] == ["class/ann2.py", "minimax"]
    assert "XO......." in errors["class/crash.py"]
    assert [(m["a"], m["b"], m["b_wins"]) for m in found["matches"]] == [
        ("class/ann2.py", "minimax", 4)
    ]
    shown = ttt("tournament", "class/illegal.py", "random", "minimax", "--games", 4).out
    assert "class/illegal.py failed" in shown


def test_names_stay_text_in_a_spreadsheet_and_on_the_page(ttt):
    write_files({"=1+1.py": FIRST_EMPTY, "<img src=x>.py": FIRST_EMPTY + "raise ValueError('<b>')"})
    ttt("grade", "=1+1.py", "<img src=x>.py", "--out", "out")
    for name in ("grades.csv", "by_length.csv"):
        assert (
            next(csv.DictReader(Path("out", name).read_text().splitlines()))["player"] == "'=1+1.py"
        )
    page = Path("out/report.html").read_text()
    assert "<img src=x>" not in page and "&lt;b&gt;" in page


@pytest.mark.parametrize(
    ("strong", "told"),
    [
        ([0, 1, 1, 1], "at step9.safetensors, checkpoint 2 of 4, and stayed so"),
        ([0, 1, 0, 1], "lost that at step10.safetensors. It stayed unbeatable from step100"),
        ([1, 0, 0, 0], "The last one is not"),
        ([0, 0, 0, 0], "none of the 4 checkpoints"),
    ],
)
def test_checkpoints_are_a_curve_in_natural_order(ttt, strong, told):
    net = api.load("pretrained").policy.net
    for step, is_strong in zip((1, 9, 10, 100), strong, strict=True):
        chosen = net if is_strong else build_net(net.game, net.architecture, step)
        save_net(chosen, Path(f"run/step{step}.safetensors"))
    write_files({"run/config.json": "{}", "run/model.py": "class Net:\n    pass\n"})
    save_net(net, Path("run/best.safetensors"))
    assert told in ttt("grade", "run", "--out", "out").out
    assert Path("out/curve.png").exists() and told in Path("out/report.html").read_text()


def test_a_damaged_checkpoint_gets_a_row(ttt):
    save_net(api.load("pretrained", game=None).policy.net, Path("run/1.safetensors"))
    Path("run/2.safetensors").write_bytes(b"cut off")
    lines = ttt("grade", "random", "run", "--game", "3x4k3", "--json", "--sample", 20).lines
    assert [bool(line["error"]) for line in lines] == [False, False, True]
    assert lines[1]["certificate"]["game"] == "3x4k3" and "truncated" in lines[2]["error"]
    shutil.copy("run/1.safetensors", "run/3.safetensors")
    assert "and stayed so. Left out, since they failed: 1" in ttt("grade", "run").out


def test_own_positions(ttt):
    texts = NAIVE.positions()[::50]
    write_files({"bot.py": FIRST_EMPTY, "a.txt": "\n".join([*texts, texts[9], "XXXOO...."])})
    (line,) = ttt("grade", "bot.py", "--positions", "a.txt", "--json").lines
    expected = sum(map(first_empty_errs, [*texts, texts[9]]))
    assert (line["positions"], line["mistakes"]) == (len(texts) + 1, expected)
    write_files({"a.txt": "X........\nXXX......\nXO......."})
    ran = ttt("grade", "random", "--positions", "a.txt", status=2)
    assert "line 2" in ran.err and " 2 positions" in ran.out


def test_values_that_mean_something_else_get_a_hint(ttt):
    source = (
        "import numpy as np\nfrom pipeline.game.rules import Game\n"
        "from pipeline.search.tables.solver import solve\n"
        "def net(boards):\n    return boards * 0.0, (solve(Game()).moves(boards).value + 1) / 2\n"
    )
    write_files({"unit.py": source})
    spec = "py:unit:net:board=array"
    plain, told = ttt("grade", spec, f"{spec},value_of_loss=0", "--json").lines
    assert "value_of_loss=0" in plain["remarks"][0]
    assert (told["value_accuracy"], told["remarks"]) == (1, [])


@pytest.mark.parametrize(
    "player", ["minmax", "missing.onnx", "mcts:iterations=0", "empty", "puct:net=no.onnx"]
)
def test_a_mistake_in_the_command_is_refused(ttt, player):
    Path("empty").mkdir()
    assert not ttt("grade", "random", player, status=2).out


def test_submissions_as_students_write_them(ttt):
    helper = "def make_move(board, cell):\n    pass\n"
    human = "def get_move(board):\n    return int(input())\n"
    method = "class Bot:\n    def move(self, board):\n        return board.index('.') + 1\n"
    write_files(
        {
            "c/ann/src/deep.py": helper + FIRST_EMPTY.replace("def move", "def minimax"),
            "c/bob/human.py": human,
            "c/bob/x.py": FIRST_EMPTY.replace(
                "def move(board):", "def play(board):\n    print('hi')"
            ),
            "c/cy.py": method,
            "c/dee/notes.txt": "",
            "c/eve.py": "move = lambda board: board.index('.') + 1",
            "c/UP.PY": FIRST_EMPTY,
            "c/weights.pth": "",
        }
    )
    ran = ttt("grade", "c:timeout=20", "--json", "--sample", 3)
    failed = {line["player"]: bool(line["error"]) for line in ran.lines}
    working = dict.fromkeys(["c/ann/src/deep.py", "c/bob/x.py", "c/cy.py", "c/eve.py"], False)
    assert failed == working | {"c/dee": True, "c/UP.PY": True} and "weights.pth" in ran.err
    assert {each.name for each in entrants(["c"])} >= {"c/cy.py", "c/weights.pth"}


def test_a_class_prints_nothing(capfd):
    write_files({"c/a.py": FIRST_EMPTY + "print('hello')"})
    assert cli.run(["grade", "c", "--sample", "2"]) == 0
    assert "hello" not in "".join(capfd.readouterr())


def test_search_on_each_checkpoint_says_that_it_has_no_values(ttt):
    for step in (1, 2):
        save_net(api.load("pretrained").policy.net, Path(f"run/{step}/net.safetensors"))
    shown = ttt("grade", "puct:net=run,simulations=2").out
    assert "1/net.safetensors, checkpoint 1 of 2" in shown and "no values" in shown
    assert "< 1e-300" in ttt("grade", "minimax:temperature=0.0001").out


def test_every_submission_gets_a_row_or_a_line(ttt):
    last_empty = FIRST_EMPTY.replace("index", "rindex")
    write_files(
        {
            "c/ann/bot.py": FIRST_EMPTY,
            "c/ann/weights.pth": "",
            "c/bob/bot.py": "def move(board)\n",
            "c/cy.py": "def move(board):\n    return [1, 2][board.count('X') + 2]\n",
            "c/dee.py.txt": FIRST_EMPTY,
            "c/eve/work.ipynb": "{}",
            "c/fay.zip": "",
            "c/gus.py": "def move(board):\n    return 10\n",
            "c/hal.py": last_empty.replace("return", "return 5 if board[4] == '.' else"),
        }
    )
    ran = ttt("grade", "c", "--out", "out", "--json")
    errors = {line["player"][2:]: line["error"] for line in ran.lines}
    assert [name for name in errors if not errors[name]] == ["ann/bot.py", "hal.py"]
    assert "SyntaxError" in errors["bob/bot.py"] and "Rename it" in errors["dee.py.txt"]
    assert "notebook" in errors["eve/work.ipynb"] and len(errors) == 7
    assert "return [1, 2]" in errors["cy.py"] and re.search("[XO.]{9}", errors["gus.py"])
    assert "adapter" not in errors["cy.py"] + errors["gus.py"]
    page = Path("out/report.html").read_text()
    assert "The best is c/hal.py" in page and page.index("<th>c/hal") < page.index("<th>c/ann")
    assert "c/fay.zip" in page and page.count("the move that lost</figcaption>") == 2


def test_odd_classes_lose_nobody():
    write_files({"c/amy/bot.py": "def move(board:", "c/amy/w.pth": "", "c/bob/bot.py.txt": ""})
    assert [each.name for each in entrants(["c"])] == ["c/amy/bot.py", "c/bob/bot.py.txt"]
    names = ["d/__zed.py", "d/env/bot.py", "d/eve/__main__.py", "d/s/cy/bot.py", "d/s/di/bot.py"]
    hidden = ["d/eve/v/pyvenv.cfg", "d/eve/v/bot.py", "d/__init__.py"]
    write_files(dict.fromkeys([*names, *hidden], FIRST_EMPTY) | {"d/s/ed/a.ipynb": ""})
    assert [each.name for each in entrants(["d"])] == [*names, "d/s/ed/a.ipynb"]
    write_files({"run/1/net.pth": "", "run/1/model.py": "SIZE = 3"})
    assert len(entrants(["run"], (told := []).append)) == 1 and "run/1/model.py is left" in told[0]


def test_a_submission_with_two_bots_is_asked_about_and_the_others_are_graded(ttt):
    write_files(
        {
            "c/ann/dummy_opponent.py": FIRST_EMPTY,
            "c/ann/my_solution.py": FIRST_EMPTY.replace("def move", "def think"),
            "c/bob/bot.py": "import rules\n" + FIRST_EMPTY,
            "c/bob/rules.py": "def winner(board):\n    return None",
        }
    )
    ann, bob = ttt("grade", "c", "--json", "--sample", 2).lines
    assert "my_solution.py" in ann["error"] and "dummy_opponent.py" in ann["error"]
    assert (bob["player"], bob["error"]) == ("c/bob/bot.py", None)
