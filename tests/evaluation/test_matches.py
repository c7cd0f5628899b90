from fractions import Fraction

import pytest

from pipeline import api
from pipeline.api import Game, PolicyPlayer
from pipeline.evaluation.matches.match import play_match
from tests.naive import NAIVE
from tests.support import Scripted


def test_random_against_random_is_exact(ttt):
    seat = ttt("match", "random", "random", "--games", 20_000, "--first", "a", "--json").json[
        "by_seat"
    ]["a_first"]
    assert seat["fractions"] == {"a_wins": "737/1260", "b_wins": "121/420", "draws": "8/63"}
    for name, chance in seat["exact"].items():
        assert seat[name] / 20_000 == pytest.approx(chance, abs=0.012)


def test_exact_odds_of_lopsided_players_equal_a_plain_recursion():
    rules = [lambda b: list(NAIVE.children(b))[:2], lambda b: list(NAIVE.children(b))[-3:]]

    def chance(board, turn, winner):
        if NAIVE.is_over(board):
            return Fraction(NAIVE.winner(board) == winner)
        cells = rules[turn](board)
        return sum(chance(NAIVE.children(board)[c], 1 - turn, winner) for c in cells) / len(cells)

    match = play_match(*(PolicyPlayer(Scripted(Game(), rule)) for rule in rules), games=2)
    assert match.by_seat["a_first"].exact == tuple(chance("." * 9, 0, w) for w in ("X", "O", None))
    assert match.by_seat["b_first"].exact == tuple(chance("." * 9, 1, w) for w in ("O", "X", None))


def test_sampling_players_have_exact_odds_too():
    seat = play_match(api.load("minimax:temperature=1"), api.load("random"), 20_000, "b").by_seat[
        "b_first"
    ]
    assert [count / 20_000 for count in seat.counts] == pytest.approx(seat.exact, abs=0.012)


@pytest.mark.parametrize(
    ("games", "first", "seats"), [(7, "alternate", [4, 3]), (1, "alternate", [1]), (5, "b", [5])]
)
def test_any_number_of_games_is_played_and_seeded(ttt, games, first, seats):
    arguments = (
        "match",
        "mcts:iterations=5",
        "random",
        "--games",
        games,
        "--first",
        first,
        "--json",
    )
    result = ttt(*arguments).json
    assert result["a_wins"] + result["b_wins"] + result["draws"] == result["games"] == games
    assert [seat["games"] for seat in result["by_seat"].values()] == seats
    assert all(seat["exact"] is None for seat in result["by_seat"].values())
    assert ttt(*arguments).json == result


def test_a_match_starts_from_any_position(ttt):
    result = ttt("match", "minimax", "minimax", "--games", 3, "--start", "XO.......", "--json").json
    assert (result["a_wins"], result["b_wins"]) == (2, 1)
    assert "finished" in ttt("match", "random", "random", "--start", "XXXOO....", status=2).err


def test_minimax_loses_no_game_to_td():
    match = play_match(api.load("td:games=2000"), api.load("minimax"), 500)
    assert match.a_wins == 0
    assert [seat.exact[0] for seat in match.by_seat.values()] == [0, 0]


def test_the_round_robin_ranks_and_certifies(ttt):
    rows = ttt("tournament", "random", "minimax", "win-or-block", "--games", 50).out.splitlines()
    assert "minimax" in rows[1] and rows[1].endswith("unbeatable")
    assert "random" in rows[3] and "3,191 of 4,520" in rows[3]
    assert len(ttt("tournament", "random", "minimax", "mcts", "--json").json["matches"]) == 3


def test_a_wide_walk_on_an_unsolved_plain_board_still_gives_exact_odds():
    """With 13 empty cells, one length has several hundred thousand moves."""
    start = "XXOOXXOOXXOOXXOOXXOOXXO" + "." * 13
    (seat,) = api.match("random", "random", games=1, start=start, game="6x6k6").by_seat.values()
    assert sum(seat.exact) == pytest.approx(1)
