"""The handlers of the page's requests. Results and values come from here, never the browser."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from itertools import pairwise
from math import isnan
from random import Random
from threading import Lock
from typing import Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.evaluation.certify.certificate import SEATS, Certificate, Loss, stored_certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.game.boards import Boards, empty_board
from pipeline.game.drawing import drawing
from pipeline.game.lines import cells_of
from pipeline.game.notation import Board, describe_rules, next_cell
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, Scores, display_scores, top_moves
from pipeline.players.learners.games import Episode, states_of
from pipeline.players.learners.logistic import LogisticLearner, LogisticOptions
from pipeline.players.searchers import MctsOptions, MctsPolicy
from pipeline.players.spec import moves_first
from pipeline.reading.legality import held_lines, judge, play_move
from pipeline.reporting.text import consequence, ends_in_a_loss, explain, verdict
from pipeline.runtime.validation import build
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves
from pipeline.ui.requests import (
    LIMITS,
    Line,
    MoveRequest,
    PlayerRequest,
    SearchChoices,
    SearchRequest,
    ViewRequest,
)

_GRAPH_POINTS = 200
_MAX_CELLS_COUNTED_IN_FULL = 12
_SAMPLE_PER_LENGTH = 200
_SEARCHED_PER_LENGTH, _BUDGET = 20, 2000  # on a game without a table
_SECONDS_FOR_DISTANCES = 0.3
_MOST_COUNTED = 100_000
_CACHE_SIZE = 4096  # positions; each request brings its whole game


class GameService:
    def __init__(
        self, names: Sequence[str], players: Sequence[PolicyPlayer], seed: int | None = None
    ) -> None:
        offered = dict(zip(names, players, strict=True))  # the page tells players apart by name
        self.names, self.players = list(offered), list(offered.values())
        self.game = players[0].policy.game
        self.exact = oracle(self.game).solves_openings
        if self.exact:
            oracle(self.game).moves(empty_board(self.game))  # so that the first request is quick
        solve = partial(oracle(self.game).moves, seconds=_SECONDS_FOR_DISTANCES)
        self.exact_moves = lru_cache(_CACHE_SIZE)(lambda board: solve(board.position()))
        self.is_mistake = lru_cache(_CACHE_SIZE)(self._is_mistake)
        self.certificates: dict[str, dict[str, Any]] = {}
        self.certifying = Lock()
        self.proofs = [stored_certificate(player) for player in self.players]
        self.seed = Random().getrandbits(64) if seed is None else seed
        self.times_asked = Counter[str]()

    def config(self) -> dict[str, Any]:
        players = [
            {"id": index, "name": name, "moves_first": moves_first(name)}
            | {"search": _choices_of(self.players[index].policy)}
            for index, name in enumerate(self.names)
        ]
        game, drawn = self.game, drawing(self.game)
        return {
            **{key: getattr(game, key) for key in ("rows", "columns", "k", "gravity", "move_word")},
            "game": str(game),
            "rules": describe_rules(game) if game.variant or game.listed else "",
            "title": str(game) if game.listed else None,
            "drawing": drawn and drawn._asdict(),
            "x_begins": game.has_sides,
            "stacks": game.stacks.tolist(),
            "exact": self.exact,
            "certifies": self.exact,
            "players": players,
            "limits": LIMITS,
        }

    def view(self, request: ViewRequest) -> dict[str, Any]:
        boards = self._replay(request.line)
        board = boards[-1]
        history = [
            {"cell": move, "mark": at.to_move, "mistake": self.exact and self.is_mistake(at, move)}
            for move, at in zip(request.line.moves, boards, strict=False)
        ]
        cells: list[dict[str, Any]] = [{"mark": mark} for mark in board.text]
        for line in (each for side in "XO" for each in held_lines(self.game, board.text, side)):
            for cell in cells_of(line):
                cells[cell]["winning" if self.game.line_result > 0 else "losing"] = True
        if self.exact and board.to_move:
            _add_exact_values(cells, self.exact_moves(board))
        covers = (self._cover(*seat, request.line, boards) for seat in request.seats.items())
        answer: dict[str, Any] = {"to_move": board.to_move, "result": board.result, "cells": cells}
        answer |= {"history": history, "cover": " ".join(filter(None, covers))}
        adviser = None
        if request.adviser is not None:
            adviser = self._player(request.adviser, request.search).policy
        if request.demonstrations is not None:
            learner, answer["won_games"] = self._train_learner(request.demonstrations)
            adviser = learner.policy() if learner.has_learned else None
        if adviser and board.to_move:
            try:
                _add_scores(cells, adviser, board)
            except InputError as error:  # still show the board if a bot fails
                answer["problem"] = str(error)
        return answer

    def move(self, request: MoveRequest) -> dict[str, Any]:
        player = self._player(request.player, request.search)
        position = self._replay(request.line)[-1].position()
        scores, graph, rng = None, None, self._rng(request)
        if isinstance(player.policy, MctsPolicy):
            scores, graph = _search(player.policy, position, rng)
        cell = player.moves(position, rng, scores)[0]
        return {"cell": self.game.move_names[cell], "graph": graph}

    def search(self, request: SearchRequest) -> dict[str, Any]:
        policy: Policy = self._searcher(request.search or SearchChoices())
        if request.player is not None:
            policy = self._player(request.player, request.search).policy
        if not isinstance(policy, MctsPolicy):
            raise InputError("That player does not search. Choose an MCTS player.")
        position = self._replay(request.line)[-1].position()
        return {"graph": _search(policy, position, self._rng(request))[1]}

    def certificate(self, request: PlayerRequest) -> dict[str, Any]:
        player, key = self._player(request.player, request.search), request.model_dump_json()
        require(self.exact, f"{self.game} is past the solver's limit, so there is no certificate.")
        with self.certifying:  # one at a time, and once each: on a large board this is heavy work
            if key not in self.certificates:
                small = self.game.cells <= _MAX_CELLS_COUNTED_IN_FULL
                sample = _SAMPLE_PER_LENGTH if oracle(self.game).has_table else _SEARCHED_PER_LENGTH
                plan = make_plan(self.game, sample=None if small else sample, budget=_BUDGET)
                found = certify(player, plan).certificate
                shown = found.shown_loss and _for_review(found, found.shown_loss)
                gist = f"{verdict(found, shown['line'] if shown else None)}."
                if found.unbeatable:
                    self.proofs[request.player] = found
                sentences = [each.replace("`", "") for each in explain(found)]
                for_page = {"sentences": sentences, "gist": gist, "shown": shown}
                self.certificates[key] = found.as_json() | for_page
        return self.certificates[key]

    def _cover(self, mark: str, index: int, line: Line, boards: list[Board]) -> str:
        """Whether a seated player's proof, if it has one, is of the game on the board."""
        player = self._player(index)
        if (proof := self.proofs[index]) is None:
            return ""
        played = zip(boards, line.moves, strict=False)
        own = [
            (at, next_cell(self.game, at.text, move)) for at, move in played if at.to_move == mark
        ]
        if line.setup.strip("."):
            why = "it began from a set-up position"
        elif proof.value == (-1 if line.first == mark else 1):
            why = f"it is of games in which the player moves {SEATS[proof.value < 0]}"
        elif not all(player.possible_moves(at.position())[0, cell] for at, cell in own):
            why = f"a move of {mark} was not its own"
        else:
            return f"The proof of {self.names[index]} covers this game."
        return f"The proof of {self.names[index]} does not cover this game: {why}."

    def _rng(self, request: MoveRequest | SearchRequest) -> np.random.Generator:
        """By the seed, the request and how often it has come, so that other requests change no
        game, and the next game is another."""
        if len(self.times_asked) > _MOST_COUNTED:
            self.times_asked.clear()
        self.times_asked[key := repr(request)] += 1
        return np.random.default_rng([self.seed, self.times_asked[key], *key.encode()])

    def _is_mistake(self, board: Board, move: int) -> bool:
        optimal = oracle(self.game).moves(board.position(), distances=False).optimal
        return not optimal[0, next_cell(self.game, board.text, move)]

    def _replay(self, line: Line) -> list[Board]:
        cells = self.game.cells
        setup = line.setup or "." * cells
        require(len(setup) == cells, f"setup needs {cells} cells, not {len(setup)}.")
        boards = [judge(self.game, setup, when_equal=line.first)]
        for move in line.moves:
            boards.append(play_move(self.game, boards[-1], move))
        return boards

    def _player(self, index: int, choices: SearchChoices | None = None) -> PolicyPlayer:
        require(index < len(self.players), f"There is no player {index}. See /api/config.")
        player = self.players[index]
        if choices and isinstance(player.policy, MctsPolicy):
            return PolicyPlayer(self._searcher(choices), player.temperature)
        return player

    def _searcher(self, choices: SearchChoices) -> MctsPolicy:
        options = build(MctsOptions, choices.model_dump(exclude={"start"}))
        return MctsPolicy(self.game, options, {s.cell: s.score for s in choices.start}, seed=None)

    def _train_learner(self, lines: Sequence[Line]) -> tuple[LogisticLearner, int]:
        """A learner that has seen these games, and how many of them were won."""
        learner, won = LogisticLearner(self.game, LogisticOptions(steps=100), Random(0)), 0
        for line in lines:
            boards = self._replay(line)
            if line.moves and boards[-1].result in ("X", "O"):
                states = [states_of(before.position())[0] for before, _ in pairwise(boards)]
                played = zip(boards, line.moves, strict=False)
                cells = [next_cell(self.game, before.text, move) for before, move in played]
                learner.learn(Episode([], states, cells, self.game.winner((len(cells) - 1) % 2)))
                won += 1
        return learner, won


def _for_review(found: Certificate, loss: Loss) -> dict[str, Any]:
    heading = "Losing line" if ends_in_a_loss(found, loss.line) else "Drawn line of a won game"
    return asdict(loss) | {"heading": heading, "consequence": f"the move that {consequence(loss)}"}


def _choices_of(policy: Policy) -> dict[str, Any] | None:
    if not isinstance(policy, MctsPolicy):
        return None
    start = [{"cell": move, "score": score} for move, score in policy.start.items()]
    return asdict(policy.options) | {"start": start}


def _add_exact_values(cells: list[dict[str, Any]], exact: ExactMoves) -> None:
    for cell in np.flatnonzero(exact.legal).tolist():
        cells[cell] |= {
            "value": int(exact.values[0, cell]),
            "distance": int(exact.distances[0, cell]) if exact.has_distances else None,
            "mistake": not exact.optimal[0, cell],
        }


def _add_scores(cells: list[dict[str, Any]], policy: Policy, board: Board) -> None:
    position = board.position()
    scores = policy.scores(position)
    numbers = display_scores(policy, position, scores)[0]
    top = top_moves(policy.game, position, scores)[0]
    legal = np.flatnonzero(policy.game.legal_moves(position))
    is_value = policy.traits.shows_values
    low = numbers[legal][np.isfinite(numbers[legal])].min() if is_value else 0
    span = (numbers[legal].max() - low) or 1
    for cell in legal.tolist():
        cells[cell] |= {
            "opinion": format(numbers[cell], "+.2f" if is_value else ".0%"),
            "shade": float(max(numbers[cell] - low, 0) / span),
            "top": bool(top[cell]),
        }


def _search(policy: MctsPolicy, position: Boards, rng: np.random.Generator) -> tuple[Scores, Any]:
    """The visits, and a graph of each move's estimate from 0 to 1, with None until it is tried."""
    game = policy.game
    trace = np.full((policy.options.iterations, game.cells), np.nan, dtype=np.float32)
    visits = policy.scores(position, rng, trace)
    count = 0 if np.isnan(trace[-1]).all() else len(trace)  # a greedy win or block has no search
    kept = np.unique(np.linspace(0, count - 1, min(count, _GRAPH_POINTS)).astype(int))
    halves = (trace[kept].T.astype(float) / 2 + 0.5).round(4)
    estimates = [[None if isnan(value) else value for value in row] for row in halves.tolist()]
    moves = [
        {
            "cell": game.move_names[cell],
            "visits": int(visits[0, cell]),
            "estimates": estimates[cell],
        }
        for cell in game.stacks.ravel().tolist()
        if visits[0, cell]
    ]
    return visits, {"iterations": (kept + 1).tolist(), "moves": moves}
