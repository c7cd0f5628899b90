"""Every implementation of the rules, in every variant, against OpenSpiel."""

import json
import shutil
import subprocess
from functools import cache
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.api import Game, InputError
from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.matches.odds import exact_odds
from pipeline.exporting.javascript import module_source
from pipeline.game.boards import completing_moves, empty_board, is_finished, play, symmetric_copies
from pipeline.game.notation import board_texts
from pipeline.nets.net import build_net
from pipeline.nets.parts import LegalMoves
from pipeline.nets.policy import NetPolicy
from pipeline.players.learners.games import play_episode
from pipeline.reading.boards import BoardReader
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.tables.layout import all_classes, position_counts
from pipeline.search.tables.solver import solve
from tests.naive import as_boards
from tests.peer import load_peer, open_nodes, state_after, text_of, tree, winner_of
from tests.support import built_in, traced_search

SMALL = ["3x3k3", "3x3k3-misere", "3x4k3-gravity", "4x3k3-gravity-misere"]
LARGE = ["5x6k4", "5x5k4-misere", "connect4", "connect4-misere", "8x8k5-gravity"]
small = pytest.mark.parametrize("game", list(map(Game.parse, SMALL)), ids=str)
every = pytest.mark.parametrize("game", list(map(Game.parse, SMALL + LARGE)), ids=str)


def names(game, cells):
    return sorted(game.move_names[cell] for cell in np.flatnonzero(cells))


@cache
def random_states(game, games=25):
    """Every state of some random games, the finished ones too."""
    rng, states = Random(0), []
    for _ in range(games):
        states.append(load_peer(game).new_initial_state())
        while not states[-1].is_terminal():
            states.append(states[-1].child(rng.choice(states[-1].legal_actions())))
    return states


@every
def test_arrays_and_tensors(game):
    states = random_states(game)
    boards = as_boards(map(text_of, states))
    assert is_finished(game, boards).tolist() == [state.is_terminal() for state in states]
    legal, ends = game.legal_moves(boards), completing_moves(game, boards)
    assert np.array_equal(LegalMoves(game)(torch.tensor(boards).float()), legal)
    for row, state in enumerate(states):
        children = {action + 1: state.child(action) for action in state.legal_actions()}
        if children:
            cells = np.flatnonzero(legal[row])
            after = board_texts(play(boards[[row] * len(cells)], cells))
            played = {game.move_names[cell]: text for cell, text in zip(cells, after, strict=True)}
            assert played == {move: text_of(child) for move, child in children.items()}
            results = {m: c.returns()[state.current_player()] for m, c in children.items()}
            assert {m: r for m, r in results.items() if r} == dict.fromkeys(
                names(game, ends[row]), game.line_result
            )


@pytest.mark.parametrize(
    "name", [*SMALL, "2x4k3-misere", "2x5k3-gravity", "1x7k3-gravity", "14x1k2-gravity"]
)
def test_solver_and_counts(name):
    check_solver_and_counts(Game.parse(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["4x4k4-gravity", "3x5k4-gravity-misere", "5x3k4-gravity"])
def test_solver_and_counts_where_a_row_has_many_blocks(name):
    check_solver_and_counts(Game.parse(name))


def check_solver_and_counts(game):
    nodes = open_nodes(game)
    exact = solve(game).moves(as_boards(nodes))
    rows = zip(exact.legal, exact.values.tolist(), exact.distances.tolist(), strict=True)
    for node, (legal, values, distances) in zip(nodes.values(), rows, strict=True):
        found = {game.move_names[c]: (values[c], distances[c]) for c in np.flatnonzero(legal)}
        assert found == node.outcomes
    classes, sizes = all_classes(game)
    assert set(board_texts(symmetric_copies(game, classes))) == set(nodes)
    assert sizes.sum() == sum(position_counts(game).positions) == len(nodes)
    assert len(classes) == sum(position_counts(game).classes)
    assert position_counts(game).finished == len(tree(game)) - len(nodes)
    assert sorted(board_texts(sample_positions(game, 10**6, 0)[0])) == sorted(nodes)


@small
def test_playouts_estimate_the_value_of_random_play(game):
    nodes = list(open_nodes(game).items())
    for text, node in Random(0).sample(nodes, 40):
        search = UctConfig(iterations=len(node.children), playouts=4000)
        values = traced_search(game, as_boards([text])[0], search)[1][-1]
        found = {game.move_names[c]: values[c] for c in np.flatnonzero(~np.isnan(values))}
        exact = {move: -tree(game)[child].random_value for move, child in node.children.items()}
        assert found == pytest.approx(exact, abs=0.07)


@small
@pytest.mark.parametrize("playout", ["random", "semi-random"])
def test_a_long_search_finds_an_optimal_move(game, playout):
    nodes = dict(Random(0).sample(list(open_nodes(game).items()), 150))
    visits = root_visits(game, as_boards(nodes), UctConfig(3000, 2, playout=playout), 0)
    for node, row in zip(nodes.values(), visits, strict=True):
        assert names(game, row) == sorted(node.children)
        assert node.outcomes[game.move_names[row.argmax()]][0] == node.outcome[0]


@pytest.mark.parametrize("game", list(map(Game.parse, LARGE)), ids=str)
def test_a_search_of_a_large_board_sees_the_moves_that_end_the_game(game):
    for state in [state for state in random_states(game, 8) if not state.is_terminal()][::3]:
        children = {action + 1: state.child(action) for action in state.legal_actions()}
        search = UctConfig(iterations=len(children), playouts=300)
        values = traced_search(game, as_boards([text_of(state)])[0], search)[1][-1]
        found = {game.move_names[c]: values[c] for c in np.flatnonzero(~np.isnan(values))}
        assert found.keys() == children.keys()
        for move, child in children.items():
            if child.is_terminal():
                assert found[move] == child.returns()[state.current_player()]
            elif child.move_number() < game.cells / 2:
                assert abs(found[move]) < 1


@every
def test_learners_games(game):
    rng, peer = Random(0), load_peer(game)

    def choose(episode):
        state = state_after(peer, [game.move_names[cell] for cell in episode.moves])
        assert [game.move_names[cell] - 1 for cell in episode.free] == state.legal_actions()
        return rng.choice(episode.free)

    for _ in range(15):
        episode = play_episode(game, [choose, choose])
        state = state_after(peer, [game.move_names[cell] for cell in episode.moves])
        assert state.is_terminal()
        assert {0: "X", 1: "O", None: None}[episode.winner] == winner_of(state)


@small
def test_the_reader_takes_just_the_boards_that_play_reaches(game):
    reader, read = BoardReader(game), {}
    stacks = ["".join(marks) for marks in product("XO.", repeat=game.rows)]
    stacks = [stack for stack in stacks if not game.gravity or "." not in stack.lstrip(".")]
    for columns in product(stacks, repeat=game.columns):
        text = "".join(map("".join, zip(*columns, strict=True)))
        lead = text.count("X") - text.count("O")
        if lead in (0, 1):
            try:
                read[text] = reader.read(text)
            except InputError:
                continue
    # The reader also allows games that O began, which end with equal counts if X moved last.
    swapped = {text.translate(str.maketrans("XO", "OX")) for text in tree(game)}
    assert {t for t in read if t not in tree(game)} <= {
        t for t in swapped if read.get(t) and read[t].result
    }
    for text, node in tree(game).items():
        assert read[text].result == (None if node.children else node.winner or "draw")


@every
def test_the_reader_replays_lists_of_moves(game):
    for state in random_states(game, 6):
        board = BoardReader(game, "moves").read(str([action + 1 for action in state.history()]))
        assert board.text == text_of(state) == BoardReader(game).read(board.text).text
        assert board.result == ((winner_of(state) or "draw") if state.is_terminal() else None)


@small
def test_odds_and_the_walk(game):
    random, start = api.load("random", game=game), tree(game)["." * game.cells]
    first, second, _ = exact_odds(random, random, empty_board(game))
    assert float(first - second) == pytest.approx(start.random_value)
    assert api.certify(api.load("minimax", game=game)).perfect
    beaten = api.certify(random)
    seat, state = beaten.seat == "second", state_after(load_peer(game), beaten.losing_line)
    assert state.is_terminal() and state.returns()[seat] < start.outcome[0] * (1 - 2 * seat)
    values = [{value for value, _ in node.outcomes.values()} for node in open_nodes(game).values()]
    assert beaten.mistakes == sum(len(each) > 1 for each in values)


@every
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_javascript(game):
    net, states = (
        build_net(
            game, built_in("line", 5, 2, shared=False, message_scale=0.5 if game.gravity else 1)
        ),
        random_states(game, 4),
    )
    Path("policy.mjs").write_text(module_source(net))
    cases = [[text_of(state), "XO"[state.move_number() % 2]] for state in states]
    script = f"""import * as net from "./policy.mjs";
        console.log(JSON.stringify({json.dumps(cases)}.map(([board, mark]) => [
          net.isOver(board), net.winner(board), net.move(board), net.scores(board),
          net.GAME.stacks.map((_, i) => net.play(board, i + 1, mark)).filter(Boolean)])));"""
    printed = subprocess.check_output(["node", "--input-type=module"], input=script, text=True)
    boards = as_boards(map(text_of, states))
    rows = zip(states, json.loads(printed), NetPolicy(net).scores(boards), boards, strict=True)
    for state, (is_over, winner, move, scores, children), expected, board in rows:
        assert (is_over, winner) == (state.is_terminal(), winner_of(state))
        assert children == [text_of(state.child(action)) for action in state.legal_actions()]
        if not is_over:
            scores, legal = np.array(scores, dtype=float), game.legal_moves(board)
            assert np.array_equal(np.isfinite(scores), legal)
            assert np.allclose(scores[legal], expected[legal], atol=1e-4)
            assert move == game.move_names[np.nanargmax(scores)]
