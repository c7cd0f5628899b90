"""Teaching on samples until they run dry, and then on full passes.

A game can be too large to examine in every round. So one net is trained on and on, at a falling
rate, and each position that it has come close to missing stays on a watch list.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
import torch

from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.examination import examine
from pipeline.evaluation.tally import Figures
from pipeline.game.boards import Boards, board_keys, first_of_each
from pipeline.game.policy import Policy, PolicyPlayer, Scores, margins, top_moves, uniform_over
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.policy import NetPolicy
from pipeline.progress import note
from pipeline.search.solver import solve
from pipeline.training.batches import Examples
from pipeline.training.fit import fit
from pipeline.training.recipe import Recipe
from pipeline.training.resume import ResumeFile, TrainingState
from pipeline.training.syllabus import Syllabus

_STREAM = 7  # keeps these draws apart from others that use the same seed
_NEAR = 4.0  # a right move that leads the best wrong one by less than this is a near miss
_MOST_WATCHED = 2_000_000
_FRESH_SHARE = 0.3  # of the draws; the rest are from the watch list
_RATE_DECAY, _LEAST_RATE = 0.8, 0.02  # as shares of train.lr


@dataclass(frozen=True)
class DrillRound:
    number: int
    sample_mistakes: int
    watched: int
    watched_mistakes: int
    full_mistakes: int | None = None  # in all positions, if the round came to a full pass

    @property
    def is_perfect(self) -> bool:
        return self.full_mistakes == 0


@dataclass(frozen=True)
class Drilled:
    net: Net
    rounds: list[DrillRound]
    figures: Figures | None  # of this net in all positions, if they were counted


@dataclass(frozen=True)
class _Graded:
    boards: Boards
    leads: Scores  # of the best right move over the best wrong one; 0 or less for a mistake

    @classmethod
    def of(cls, game: Game, boards: Boards, scores: Scores) -> "_Graded":
        right = solve(game).moves(boards).optimal
        leads = margins(game, boards, scores, right)
        close = np.flatnonzero((leads > 0) & (leads < _NEAR))
        tied = (top_moves(game, boards[close], scores[close]) & ~right[close]).any(axis=1)
        leads[close[tied]] = 0
        return cls(boards, leads)

    @property
    def mistakes(self) -> int:
        return int((self.leads <= 0).sum())

    def near_misses(self) -> "_Graded":
        return _Graded(self.boards[self.leads < _NEAR], self.leads[self.leads < _NEAR])


def _narrowest(parts: list[_Graded]) -> _Graded:
    """Each board once, and no more than can be watched."""
    boards, leads = np.concatenate([p.boards for p in parts]), np.hstack([p.leads for p in parts])
    rows = first_of_each(board_keys(boards))
    rows = rows[np.argsort(leads[rows], kind="stable")[:_MOST_WATCHED]]
    return _Graded(boards[rows], leads[rows])


class _Watching:
    """A policy that keeps its near misses while it is examined."""

    def __init__(self, policy: Policy, watched: _Graded) -> None:
        self.policy, self.game, self.traits = policy, policy.game, policy.traits
        self.parts, self.count = [watched], len(watched.boards)

    def scores(self, boards: Boards) -> Scores:
        scores = self.policy.scores(boards)
        self.parts.append(_Graded.of(self.game, boards, scores).near_misses())
        self.count += len(self.parts[-1].boards)
        if self.count > 2 * _MOST_WATCHED:
            self.parts, self.count = [_narrowest(self.parts)], _MOST_WATCHED
        return scores


@dataclass(frozen=True)
class Drill:
    game: Game
    architecture: Architecture
    recipe: Recipe
    syllabus: Syllabus
    seed: int
    resume: ResumeFile
    on_round: Callable[[DrillRound], None]

    def drill(self) -> Drilled:
        """The first net to get through a full pass or, if the rounds run out, the last net."""
        net, watched, rounds = self._restored()
        sample, figures = self._sample(len(rounds)), None
        for number in range(len(rounds) + 1, self.syllabus.rounds + 1):
            if rounds and rounds[-1].is_perfect:
                break
            net = self._trained(net, sample, watched, number)
            policy, sample, figures = NetPolicy(net), self._sample(number), None
            fresh, known = (
                _Graded.of(self.game, boards, policy.scores(boards))
                for boards in (sample, watched.boards)
            )
            done = DrillRound(number, fresh.mistakes, len(known.boards), known.mistakes)
            watched = _narrowest([known, fresh.near_misses()])
            if not watched.mistakes:
                watching = _Watching(policy, watched)
                figures = examine(PolicyPlayer(watching), None, self.seed)
                watched = _narrowest(watching.parts)
                done = replace(done, full_mistakes=figures["mistakes"])
            rounds.append(done)
            self._save(net, watched, rounds)
            self.on_round(done)
        assert net is not None
        return Drilled(net, rounds, figures)

    def _sample(self, number: int) -> Boards:
        """The decisive positions of a fresh sample, or all of it if it has none."""
        assert self.syllabus.sample
        seed = int(np.random.default_rng([self.seed, _STREAM, number]).integers(2**32))
        boards = sample_positions(self.game, self.syllabus.sample, seed)[0]
        decisive = solve(self.game).moves(boards).decisive
        return boards[decisive] if decisive.any() else boards

    def _trained(self, net: Net | None, sample: Boards, watched: _Graded, number: int) -> Net:
        boards = np.concatenate([sample, watched.boards])
        urgency = 1 / (1 + np.exp(np.clip(watched.leads, 0, _NEAR), dtype=np.float64))
        weights = np.append(
            np.full(len(sample), _FRESH_SHARE / len(sample)),
            urgency * (1 - _FRESH_SHARE) / (urgency.sum() or 1),
        )
        exact = solve(self.game).moves(boards)
        labels = uniform_over(exact.optimal).astype(np.float32)
        recipe, seed = self.recipe, (self.seed + number - 1) % 2**32
        if net:
            rate = recipe.lr * max(_RATE_DECAY ** (number - 1), _LEAST_RATE)
            recipe = replace(recipe, epochs=1, steps_per_epoch=self.syllabus.steps, lr=rate)
        examples = Examples(boards, labels, weights, exact.values)
        return fit(self.game, self.architecture, examples, recipe, seed, start=net).net

    def _save(self, net: Net, watched: _Graded, rounds: list[DrillRound]) -> None:
        table = torch.tensor([[-1 if n is None else n for n in astuple(each)] for each in rounds])
        kept = {name: torch.from_numpy(array) for name, array in vars(watched).items()}
        self.resume.save(TrainingState(len(rounds), net.module.state_dict(), {0: kept}, table))

    def _restored(self) -> tuple[Net | None, _Graded, list[DrillRound]]:
        if not (state := self.resume.load()):
            nothing = np.empty((0, self.game.cells), np.int8), np.empty(0, np.float32)
            return None, _Graded(*nothing), []
        note(f"Resuming after round {state.epochs}.")
        net = build_net(self.game, self.architecture, self.seed)
        net.module.load_state_dict(state.weights)
        watched = _Graded(*(state.moments[0][name].numpy() for name in ("boards", "leads")))
        rounds = [
            replace(DrillRound(*counts), full_mistakes=None if full < 0 else full)
            for *counts, full in state.curves.tolist()
        ]
        return replace(net, output=self.recipe.output), watched, rounds
