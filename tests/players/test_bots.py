"""`py:` bots: as people write them, and as they go wrong."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from fastapi.testclient import TestClient

from pipeline import api
from pipeline.players.spec import load_players
from pipeline.ui.service import GameService
from pipeline.ui.web import create_app
from tests.naive import NAIVE, as_boards
from tests.support import CASES, TTT, child, needs_inputs, wait_for, write_files

BOT = """
import collections, json, os, pathlib, random, signal, sys, time

SOLVED = json.loads(pathlib.Path("solved.json").read_text())

def best(board):
    return SOLVED[board]["optimal"][0]

def worst(board):
    return SOLVED[board]["worst"]

def play(board, cell):
    return board[:cell] + "XO"[board.count(".") % 2 == 0] + board[cell + 1:]

def text(cells, empty):
    assert all(c in ("X", "O") or (c == empty and type(c) is type(empty)) for c in cells)
    return "".join(cell if cell in ("X", "O") else "." for cell in cells)

def checked(board, mark):
    assert mark == "XO"[board.count(".") % 2 == 0]
    return best(board) + 1

def cs50(grid):
    return divmod(best(text(sum(grid, []), None)), 3)

def zeros(cells, *, mark):
    return checked(text(cells, 0), mark)

def spaces(board, mark, depth=9):
    return checked(text(board, " "), mark)

def defaulted(board, depth=9, player="X"):
    return checked(board, player)

def numbers(cells, player):
    return checked("".join(".XO"[cell] for cell in cells), ".XO"[player])

def flagged(board, is_maximizing):
    return checked(board, "X" if is_maximizing else "O")

class Seated:
    def __init__(self, mark):
        self.mark = mark

    def move(self, board):
        return checked(board, self.mark)

    @staticmethod
    def plain(board):
        return best(board) + 1

last, seen, private = None, collections.Counter(), random.Random(1)

def remembers(board):
    '''Errs only when a game goes on from its own last move.'''
    global last
    goes_on = last and [a for a, b in zip(last, board) if a != b] == ["."]
    cell = worst(board) if goes_on and board.count(".") == 4 else best(board)
    last = play(board, cell)
    return cell + 1

def tires(board):
    seen[board] += 1
    return (worst if board == "X...O...X" and seen[board] > 5 else best)(board) + 1

def follows(board):
    '''Perfect in any game, and lost when it is asked out of turn.'''
    global last
    in_turn = board.count(".") > 7 or all(a in (".", b) for a, b in zip(last, board))
    cell = best(board) if in_turn else worst(board)
    last = play(board, cell) if in_turn else last
    return cell + 1

def rarely_random(board):
    return SOLVED[board]["optimal"][-(random.random() < 1e-9)] + 1

def privately_random(board):
    return private.choice([cell for cell in range(9) if board[cell] == "."]) + 1

def noisy(board):
    print("thinking")
    os.write(1, b"engine says hello")
    return board.index(".") + 1

def failing(how):
    return lambda board: how() if board == "....X...." else best(board) + 1

hangs, exits = failing(lambda: time.sleep(999)), failing(lambda: os._exit(0))
dies, quits = failing(lambda: os.kill(os.getpid(), signal.SIGKILL)), failing(sys.exit)
stubborn, asks = failing(lambda: 5), failing(input)
shouts = failing(lambda: int("\\x1b[2J") or 0)

def needs_more(board, depth, alpha):
    return 1
"""


@pytest.fixture(scope="module")
def solved():
    """The game is solved once here, and not again in each bot's process."""
    table = {}
    for board in NAIVE.positions():
        moves = NAIVE.moves(board)
        table[board] = {"optimal": NAIVE.optimal(board), "worst": min(moves, key=moves.get)}
    return json.dumps(table)


@pytest.fixture(autouse=True)
def bot(scratch_folder, solved):
    write_files({"mybot.py": BOT, "class of 2026/mybot.py": BOT, "solved.json": solved})


def test_a_bot_is_proved_and_the_proof_says_what_it_rests_on(ttt):
    found = ttt("certify", "py:mybot:cs50:style=cs50", "--require", "perfect", "--json").json
    assert "from the board alone" in found["assumptions"][-1] and "mybot" not in sys.modules


@pytest.mark.parametrize(
    "spec",
    [
        "mybot:cs50:board=grid,empty=none,base=0",
        "mybot:zeros:board=list,empty=zero",
        "mybot:spaces:empty=space",
        "mybot:defaulted",
        "mybot:numbers:board=list,empty=zero,marks=signed",
        "mybot:numbers:board=list,empty=zero,marks=digits",
        "mybot:flagged:mover=is_x",
        "mybot:Seated.move",
        "mybot:Seated.plain",
        "mybot.py:checked",
        "class of 2026/mybot.py:checked",
    ],
)
def test_bots_as_people_write_them(spec, dataset):
    rows = slice(1000, None, 40)
    chances = api.load(f"py:{spec}").probabilities(dataset.boards[rows])
    assert (dataset.labels[rows][chances > 0] > 0).all()


@pytest.mark.parametrize("name", ["remembers", "tires", "follows", "rarely_random"])
@pytest.mark.slow
def test_a_bot_with_a_memory_or_chance_gets_no_verdict(name, ttt):
    found = ttt("certify", f"py:mybot:{name}", "--require", "unbeatable", "--json", status=1).json
    assert found["unbeatable"] is None and found["uses_chance"]


def test_hidden_chance_still_loses_and_gets_no_exact_odds():
    bot = api.load("py:mybot:privately_random")
    assert api.certify(bot).unbeatable is False
    assert api.match(bot, "random", games=1).by_seat["a_first"].exact is None


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("hangs:timeout=2", "gave no answer in 2 seconds"),
        ("exits", "exited with status 0"),
        ("dies", "killed by signal 9"),
        ("quits", "raised SystemExit"),
        ("stubborn", "illegal move 5"),
        ("asks", "raised EOFError"),
        ("shouts", "raised ValueError"),
    ],
)
def test_a_fault_names_the_bot_and_the_board(name, fault, ttt):
    before = psutil.Process().children()
    ran = ttt("analyze", "XOXOXO...", "....X....", "--player", f"py:mybot:{name}", status=2)
    assert f"py:mybot:{name.partition(':')[0]} " in ran.err and fault in ran.err
    assert (
        "on the board ....X...., O to move:\n  . . .\n  . X ." in ran.err and "\x1b" not in ran.err
    )
    assert set(psutil.Process().children()) <= set(before)


def test_the_page_outlives_a_bot_that_exits():
    names = ["py:mybot:exits", "mcts"]
    client = TestClient(
        create_app(GameService(names, load_players(names))), base_url="http://127.0.0.1"
    )
    failed = client.post("/api/move", json={"player": 0, "line": {"moves": [5]}})
    assert failed.status_code == 422 and "py:mybot:exits exited" in failed.json()["detail"]
    assert client.post("/api/move", json={"player": 0, "line": {"moves": [1]}}).json()["cell"] == 5


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cs50", "style=cs50"),
        ("spaces", "empty=space"),
        ("numbers", "marks=digits"),
        ("flagged", "mover=is_x"),
        ("needs_more", "def adapter(board):"),
    ],
)
def test_a_failed_call_suggests_what_fits(name, advice, ttt):
    assert advice in ttt("certify", f"py:mybot:{name}", status=2).err


def test_a_bot_that_exits_while_it_is_imported(ttt):
    Path("script.py").write_text("import os\nos._exit(0)\n")
    assert "__main__" in ttt("certify", "py:script:move", status=2).err


def test_what_a_bot_writes_stays_out_of_the_json():
    ran = child("analyze", "X........", "--player", "py:mybot:noisy", "--json")
    assert json.loads(ran.stdout)["move"] == 2 and "thinking\nengine says hello" in ran.stderr


def test_a_slow_bot_shows_progress_without_a_terminal(ttt, monkeypatch):
    monkeypatch.setattr("pipeline.players.external.bot._SECONDS_BETWEEN_NOTES", 0)
    ran = ttt("analyze", "XOXOXO...", "XOXO.....", "--player", "py:mybot:checked")
    assert "2 boards" in ran.err


@needs_inputs
@pytest.mark.parametrize(
    "spec", ["bot_none.py:minimax:style=cs50", "bot_mark.py:choose:board=grid,empty=space,base=0"]
)
def test_the_shared_bots_are_perfect(spec, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    texts = NAIVE.positions()
    cells = api.load(f"py:{CASES}/{spec}").scores(as_boards(texts)).argmax(axis=1)
    assert all(cell in NAIVE.optimal(text) for text, cell in zip(texts, cells, strict=True))


STARTER = """
import ctypes, os, pathlib, subprocess, sys
def start():
    sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
    daemon = f"import subprocess; print(subprocess.Popen({sleep}, stdout=-3).pid)"
    orphan = subprocess.check_output([sys.executable, "-c", daemon], start_new_session=True)
    pathlib.Path("new").write_text(f"{os.getpid()} {subprocess.Popen(sleep).pid} {int(orphan)}")
    os.rename("new", "pids")
def crashes(board):
    start()
    os.abort()
def holds_the_gil(board):
    start()
    ctypes.PyDLL(None).sleep(300)
def plays(board):
    os.path.exists("pids") or start()
    return board.index(".") + 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a daemon gets away")
@pytest.mark.parametrize(
    ("name", "number"),
    [("crashes", 0), ("plays", 0), ("holds_the_gil", signal.SIGKILL), ("holds_the_gil", 15)],
)
def test_nothing_that_a_bot_starts_survives_the_command(name, number):
    write_files({"starter.py": STARTER, "boards.txt": "XO......."})
    command = [*TTT, "grade", f"py:starter:{name}", "--positions", "boards.txt"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as job:
        wait_for(job, "pids")
        if number:
            os.killpg(job.pid, number)
    started = []
    for pid in Path("pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            started.append(psutil.Process(int(pid)))
    left = [p for p in psutil.wait_procs(started, timeout=5)[1] if p.status() != "zombie"]
    for process in left:
        process.kill()
    assert not left


@pytest.mark.skipif(sys.platform == "win32", reason="these names stand in for a drive's")
def test_a_windows_drive_is_part_of_its_path(ttt):
    write_files({r"C:\work\bot.py": BOT, "D:/class/bot.py": BOT, "q:/t.json": '{".........": [1]}'})
    for spec in (r"py:C:\work\bot.py:checked", "py:D:/class/bot.py:cs50:style=cs50"):
        assert ttt("analyze", "XX.OO....", "--player", spec, "--json").json["move"] == 3
    Path("boards.txt").write_text("XX.OO....")
    specs = (r"py:C:\work\bot.py:checked", "py:D:/class:cs50:style=cs50")
    graded = ttt("grade", *specs, "--positions", "boards.txt", "--json").lines
    assert [each["mistakes"] for each in graded] == [0, 0]
    assert r"no file C:\absent.py" in ttt("certify", r"py:C:\absent.py:move", status=2).err
    assert "q:/t.json has" in ttt("certify", "q:/t.json", status=2).err
