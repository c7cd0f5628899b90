"""Teaching on samples until they run dry, and then on full passes.

A game can be too large to examine in every round. So one net is trained on and on, at a falling
rate, and each position that it has come close to missing stays on a watch list.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.errors import require
from pipeline.evaluation.accumulator import Metrics
from pipeline.evaluation.exact import exact_metrics
from pipeline.game.boards import Boards, has_threat
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import load_net
from pipeline.nets.net import Net, build_net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import bar, note
from pipeline.search.tables.counts import class_blocks, position_counts, require_room_for_classes
from pipeline.search.tables.solver import solve
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.hard_examples import Watcher, WatchList
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples
from pipeline.training.fit import fit
from pipeline.training.resume import ResumeFile, TrainingState

_STREAM = 7  # keeps these draws apart from others that use the same seed
_FRESH_SHARE = 0.15  # of the draws; the rest are from the watch list
_EASY_SHARE, _LEAST_EASY = 0.06, 1000  # of a block's classes with a threat, the deck keeps these


@dataclass(frozen=True)
class DrillRound:
    number: int
    sample_mistakes: int
    watched: int
    watched_mistakes: int
    deck_mistakes: int | None = None  # if the round came to a pass over the deck
    full_mistakes: int | None = None  # in all positions, if it came to a full pass

    @property
    def is_perfect(self) -> bool:
        return self.full_mistakes == 0


@dataclass(frozen=True)
class Drilled:
    net: Net
    rounds: list[DrillRound]
    figures: Metrics | None  # of this net in all positions, if they were counted


def shuffled_deck(game: Game, seed: int) -> Boards:
    """The decisive classes, but few of those with a line to complete or block: they are most of a
    game, and the first thing that a net learns. The empty board keeps the deck from being empty."""
    require_room_for_classes(game)
    rng, parts = np.random.default_rng([seed, _STREAM]), [np.zeros((1, game.cells), np.int8)]
    with bar(sum(position_counts(game).classes), "list classes", "class") as progress:
        for boards, _ in class_blocks(game):
            share = max(_EASY_SHARE, _LEAST_EASY / len(boards))
            kept = boards[~has_threat(game, boards) | (rng.random(len(boards)) < share)]
            parts.append(kept[solve(game).moves(kept).decisive])
            progress.update(len(boards))
    deck = np.concatenate(parts)
    return deck[rng.permutation(len(deck))]


@dataclass(frozen=True)
class Drill:
    game: Game
    architecture: Architecture
    config: TrainConfig
    label_config: LabelConfig
    teach_config: TeachConfig
    seed: int
    resume: ResumeFile
    on_round: Callable[[DrillRound], None]

    def drill(self) -> Drilled:
        """The first net to get through a full pass or, if the rounds run out, the last net."""
        (net, watched, rounds), figures = self._restored(), None
        for number in range(len(rounds) + 1, self.teach_config.rounds + 1):
            if rounds and rounds[-1].is_perfect:
                break
            is_given = net is None and self.teach_config.net is not None
            net = self._given() if is_given else self._trained(net, watched, number)
            done, watched, figures = self._examined(net, watched, number, is_given)
            rounds.append(done)
            self._save(net, watched, rounds)
            self.on_round(done)
        assert net is not None
        return Drilled(net, rounds, figures)

    @cached_property
    def _deck(self) -> Boards:
        return shuffled_deck(self.game, self.seed)

    def _sample(self, number: int) -> Boards:
        """Dealt in turn, so that no class comes twice before all have come once."""
        assert self.teach_config.sample
        size = min(self.teach_config.sample, len(self._deck))
        return self._deck[(number * size + np.arange(size)) % len(self._deck)]

    def _given(self) -> Net:
        """Weights that the model has and the file lacks are fresh."""
        path, net = (
            Path(str(self.teach_config.net)),
            build_net(self.game, self.architecture, self.seed),
        )
        given = load_net(path, self.game, self.architecture.class_path)
        weights, shapes = given.module.state_dict(), net.module.state_dict()
        require(
            given.architecture.kind == self.architecture.kind
            and all(
                name in shapes and shapes[name].shape == t.shape for name, t in weights.items()
            ),
            f"The weights in {path} do not fit this model. Give the `model` keys that it was "
            f"trained with: {given.architecture.keys()}.",
        )
        net.module.load_state_dict(weights, strict=False)
        return replace(net, output=self.config.output)

    def _trained(self, net: Net | None, watched: WatchList, number: int) -> Net:
        sample, urgency = self._sample(number - 1), watched.urgency
        boards = np.concatenate([sample, watched.boards])
        weights = np.append(
            np.full(len(sample), _FRESH_SHARE / len(sample)),
            urgency * (1 - _FRESH_SHARE) / (urgency.sum() or 1),
        )
        examples = Examples.of(boards, make_labels(self.game, boards, self.label_config), weights)
        config = self.teach_config.later(self.config, number - 1) if net else self.config
        seed = (self.seed + number - 1) % 2**32
        return fit(self.game, self.architecture, examples, config, seed, start=net).net

    def _examined(
        self, net: Net, watched: WatchList, number: int, in_full: bool
    ) -> tuple[DrillRound, WatchList, Metrics | None]:
        """A dearer examination waits until the cheaper ones have nothing more to show."""
        policy, figures = NetPolicy(net), None
        watched = watched.regraded(policy)
        watcher = Watcher(policy, watched)
        sample = self._sample(number)
        done = DrillRound(number, watcher.mistakes_in(sample), len(watched), watched.mistakes)
        are_dry = not done.sample_mistakes or number * len(sample) >= len(self._deck)
        if are_dry and not (done.watched_mistakes or in_full):
            done = replace(done, deck_mistakes=watcher.mistakes_in(self._deck))
        if done.deck_mistakes == 0 or in_full:
            figures = exact_metrics(PolicyPlayer(watcher), None, self.seed)
            done = replace(done, full_mistakes=figures["mistakes"])
        return done, watcher.watched, figures

    def _save(self, net: Net, watched: WatchList, rounds: list[DrillRound]) -> None:
        table = torch.tensor([[-1 if n is None else n for n in astuple(each)] for each in rounds])
        kept = {name: torch.from_numpy(array) for name, array in vars(watched).items()}
        self.resume.save(TrainingState(len(rounds), net.module.state_dict(), {0: kept}, table))

    def _restored(self) -> tuple[Net | None, WatchList, list[DrillRound]]:
        state = self.resume.load()
        if state and state.epochs > self.teach_config.rounds:
            note(f"The saved run has {state.epochs} rounds, more than teach.rounds. Starting anew.")
            state = None
        if not state:
            return None, WatchList.empty(self.game), []
        note(f"Resuming after round {state.epochs}.")
        net = build_net(self.game, self.architecture, self.seed)
        net.module.load_state_dict(state.weights)
        watched = WatchList(*(state.moments[0][name].numpy() for name in ("boards", "leads")))
        rounds = [
            DrillRound(*(None if n < 0 else n for n in row))  # type: ignore[arg-type]
            for row in state.curves.tolist()
        ]
        return replace(net, output=self.config.output), watched, rounds
