import io
import signal
import subprocess

import pytest

from tests.support import TTT


@pytest.fixture
def play(ttt, monkeypatch):
    def typed(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return ttt("play", *arguments).out

    return typed


def test_the_default_opponent_is_pretrained_and_shows_its_values(play):
    shown = play(["1", "v"])
    assert "O (pretrained) plays 5." in shown
    assert "rated its last move" in shown and "%" in shown


def test_typos_and_taken_cells_ask_again(play):
    shown = play(["5", "5", "five", "0", "5 or 6", "1,1"], "human", "human")
    assert "5 is taken" in shown and "off the board" in shown
    assert shown.rstrip().endswith("X to move:") and " O | 2 | 3" in shown


def test_undo_and_playing_again(play):
    shown = play(["u", "1", "4", "2", "5", "3", "u", "9", "6", "y", "q"], "human", "human")
    assert "nothing to undo" in shown
    assert (
        shown.index("X (human) wins") < shown.index("O (human) wins") < shown.rindex(" 1 | 2 | 3")
    )


def test_undo_takes_back_the_reply_too(play):
    assert play(["1", "u"], "minimax").count(" 4 | 5 | 6") == 2


def test_two_machines_play_with_either_symbol_first(play):
    shown = play([], "minimax", "minimax", "--first", "o")
    assert shown.index("O (minimax) plays") < shown.index("X (minimax) plays")
    assert shown.endswith("It is a draw.\n")


def test_ctrl_c_leaves_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*TTT, "play", "random"], **pipes) as game:
        shown = b""
        while b"to move" not in shown and game.poll() is None:
            shown += game.stdout.read1()
        game.send_signal(signal.SIGINT)
        # Closing the input wakes a read that began just as the signal came.
        assert (game.communicate(timeout=30)[1], game.returncode) == (b"", 130)
