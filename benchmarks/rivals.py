"""MCTS and Q-learning against OpenSpiel's."""

from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

import numpy as np
import pyspiel
from numpy.typing import NDArray
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import random_agent, tabular_qlearner

from benchmarks.measure import Finding, side_by_side
from pipeline.config.compose import Request
from pipeline.dataset.positions import enumerate_positions
from pipeline.game.boards import Boards, empty_board, play
from pipeline.game.notation import cells_played
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.players.learners.file import new_learner
from pipeline.players.learners.games import train_learner
from pipeline.players.spec import load_player
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.tables.solver import solve

_SEEDS = range(5)
_GAMES = 10_000
_BATCH = 4096
_CONNECT_FOUR_GAMES = 15
_SETTINGS = Request(["labels=mcts"]).settings()[0]


def _state(peer: Any, board: Boards) -> Any:
    mine, theirs = np.flatnonzero(board > 0).tolist(), np.flatnonzero(board < 0).tolist()
    sides = (mine, theirs) if len(mine) == len(theirs) else (theirs, mine)
    state = peer.new_initial_state()
    for turn in range(len(mine) + len(theirs)):
        state.apply_action(sides[turn % 2][turn // 2])
    return state


def _peer_search(peer: Any, states: list[Any], seed: int) -> list[Any]:
    settings = _SETTINGS.labels
    playouts = pyspiel.RandomRolloutEvaluator(settings.playouts, seed)
    bot = pyspiel.MCTSBot(
        peer, playouts, settings.exploration, settings.iterations, 1000, False, seed, False
    )
    return [bot.mcts_search(state) for state in states]


def _visits(roots: list[Any], boards: Boards) -> NDArray[np.float32]:
    visits = np.zeros(boards.shape, dtype=np.float32)
    for row, root in zip(visits, roots, strict=True):
        for child in root.children:
            row[child.action] = child.explore_count
    return visits


def mcts() -> Iterator[Finding]:
    peers = {
        Game(): pyspiel.load_game("tic_tac_toe"),
        Game(4, 4, 4): pyspiel.load_game("mnk", {"m": 4, "n": 4, "k": 4}),
    }
    for game, peer in peers.items():
        boards = enumerate_positions(game, _SETTINGS.positions).boards
        if game != Game():
            boards = np.random.default_rng(0).choice(boards, 300, replace=False)
        states, mistakes = (
            [_state(peer, board) for board in boards],
            ~solve(game).moves(boards).optimal,
        )
        ours = partial(root_visits, game, boards, UctConfig(), threads=1)
        labels = [
            (ours(s).astype(np.float32), _visits(_peer_search(peer, states, s), boards))
            for s in _SEEDS
        ]
        wrong = np.mean(
            [
                [(top_moves(game, boards, one) & mistakes).any(axis=1).sum() for one in pair]
                for pair in labels
            ],
            axis=0,
        )
        theirs_time, our_time = side_by_side(partial(_peer_search, peer, states, 0), ours, rounds=3)
        yield Finding(
            f"MCTS labels on {game}, one thread, speed over OpenSpiel's MCTSBot",
            f"{len(boards):,} positions: OpenSpiel {theirs_time:.2f} s, ours {our_time:.4f} s",
            theirs_time / our_time,
        )
        detail = f"mean of five seeds: OpenSpiel {wrong[1]:.1f}, ours {wrong[0]:.1f}"
        yield Finding(f"wrong top moves on {game}, over OpenSpiel's", detail, wrong[0] / wrong[1])


def connect_four() -> Iterator[Finding]:
    """On every position of some random games, since a playout's cost falls as the board fills."""
    game, peer, rng = Game.parse("connect4"), pyspiel.load_game("connect_four"), Random(0)
    states, boards = [], []
    for _ in range(_CONNECT_FOUR_GAMES):
        state, board = peer.new_initial_state(), empty_board(game)
        while not state.is_terminal():
            states.append(state)
            boards.append(board)
            state = state.child(rng.choice(state.legal_actions()))
            board = play(board, np.array(cells_played(game, [a + 1 for a in state.history()])[-1:]))
    ours = partial(root_visits, game, np.concatenate(boards), UctConfig(), 0, threads=1)
    ours()
    theirs_time, our_time = side_by_side(partial(_peer_search, peer, states, 0), ours)
    yield Finding(
        "MCTS labels on connect4, one thread, speed over OpenSpiel's MCTSBot",
        f"{len(states):,} positions: OpenSpiel {theirs_time:.2f} s, ours {our_time:.4f} s",
        theirs_time / our_time,
    )


def q_learning() -> Iterator[Finding]:
    def ours() -> None:
        rng = Random(0)
        train_learner(
            new_learner("q", Game(), {}, rng), load_player("random"), _GAMES, "first", rng
        )

    def theirs() -> None:
        environment = rl_environment.Environment("tic_tac_toe")
        learner = tabular_qlearner.QLearner(0, 9, step_size=0.2, discount_factor=0.9)
        agents = [learner, random_agent.RandomAgent(1, 9)]
        for _ in range(_GAMES):
            step = environment.reset()
            while not step.last():
                step = environment.step(
                    [agents[step.observations["current_player"]].step(step).action]
                )
            learner.step(step)

    theirs_time, our_time = side_by_side(theirs, ours, rounds=3)
    detail = (
        f"{_GAMES:,} games against random: OpenSpiel {theirs_time:.2f} s, ours {our_time:.3f} s"
    )
    yield Finding("Q-learning, speed over OpenSpiel's QLearner", detail, theirs_time / our_time)


def stepping() -> Iterator[Finding]:
    """Both play the same recorded games, and give each next board, its end and its reward."""
    for name, theirs in (
        ("3x3k3", "tic_tac_toe"),
        ("connect4", "connect_four"),
        ("hex4", "hex(board_size=4)"),
    ):
        game, peer, rng = Game.parse(name), pyspiel.load_game(theirs), np.random.default_rng(0)
        boards, plies = empty_board(game).repeat(_BATCH, axis=0), []
        while len(boards):
            plies.append((rng.random(boards.shape) * game.legal_moves(boards)).argmax(axis=1))
            boards, terminated, _ = game.step(boards, plies[-1])
            boards = boards[~terminated]
        actions = [(np.array(game.move_names)[moves] - 1).tolist() for moves in plies]
        works = partial(_step_states, peer, actions), partial(_step_boards, game, plies)
        assert works[0]() == works[1]()
        slow, fast = side_by_side(*works)
        moves = sum(map(len, plies))
        detail = f"ns per move: OpenSpiel {1e9 * slow / moves:.0f}, ours {1e9 * fast / moves:.0f}"
        yield Finding(f"Game.step on {name}, speed over OpenSpiel from Python", detail, slow / fast)


def _step_boards(game: Game, plies: list[NDArray[Any]]) -> float:
    boards, wins = empty_board(game).repeat(_BATCH, axis=0), 0.0
    for moves in plies:
        boards, terminated, rewards = game.step(boards, moves)
        boards, wins = boards.compress(~terminated, axis=0), wins + rewards.sum()
    return wins


def _step_states(peer: Any, plies: list[list[int]]) -> float:
    states, wins = [peer.new_initial_state() for _ in range(_BATCH)], 0.0
    for ply, actions in enumerate(plies):
        for state, action in zip(states, actions, strict=True):
            state.apply_action(action)
            state.observation_tensor(0)
            wins += state.player_return(ply % 2)
        states = [state for state in states if not state.is_terminal()]
    return wins
