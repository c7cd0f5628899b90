"""Hard-example mining: train, find where the net errs, and train on with those positions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.errors import require
from pipeline.game.boards import Boards
from pipeline.nets.net import Net, with_weights
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.files import atomic, remove
from pipeline.runtime.progress import note
from pipeline.teaching.config import TeachConfig
from pipeline.training.checkpoints import load_checkpoint
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, Recipe, fit

Round = dict[str, Any]  # a row of teaching_rounds.csv: `number`, and the miner's counts
_LEAST_LR = 0.02  # as a fraction of `train.lr`
_TEMPERATURE = 2.5  # at 1, the same few mistakes are memorised and others take their place


class Miner(ABC):
    """Finds a net's hard examples. Rounds are numbered from 1."""

    second_lr: float | None = None  # as a fraction of `train.lr`; by default `teach.decay`

    def __init__(
        self, recipe: Recipe, config: TeachConfig, labels: LabelConfig, start: Boards | None = None
    ) -> None:
        self.recipe, self.config, self.labels, self.start = recipe, config, labels, start
        self.game, self.seed = recipe.game, recipe.seed
        self.state: dict[str, NDArray[Any]] = {}  # all that it has found, for the checkpoint

    def examples(self, boards: Boards, weights: NDArray[np.float64]) -> Examples:
        return Examples.of(boards, make_labels(self.game, boards, self.labels), weights)

    @abstractmethod
    def training_set(self, number: int) -> Examples | None:
        """What to train on in this round; None leaves the first round's net as it is."""

    @abstractmethod
    def mine(self, policy: NetPolicy, number: int) -> Round:
        """Add the net's hard examples to the state, and count its errors."""

    def is_solved(self, last: Round) -> bool:
        return 0 in (last.get("failures"), last.get("full_mistakes"))

    def best_round(self, rounds: list[Round]) -> Round:
        return min(rounds, key=lambda each: each["failures"])

    def counts(self, best: Round) -> dict[str, int]:
        """For teaching.json."""
        return {"failures": best["failures"]} if "failures" in best else {}


def sampling_weights(new: int, fraction: float, margins: NDArray[Any]) -> NDArray[np.float64]:
    """`new` rows share a `fraction` of the draws. A hard example, given by its margin, weighs about
    the chance that the net errs there at a temperature."""
    hardness = 1 / (1 + np.exp(margins.clip(0, 60).astype(np.float64) / _TEMPERATURE))
    of_hard = hardness * (1 - fraction) / (hardness.sum() or 1)
    return np.append(np.full(new, fraction / new), of_hard)


def mine(
    miner: Miner, resume_file: Callable[[str], Path], on_round: Callable[[Round, Net], None]
) -> tuple[Net, list[Round]]:
    """Train and mine in turn until the miner finds no error or `teach.rounds` run out.

    Gives the best round's net, and every round. `resume_file` gives a checkpoint by its name.
    """
    checkpoint, config = resume_file("mining"), miner.config
    nets, rounds = _restore(checkpoint, miner)
    while len(rounds) < config.rounds and not (rounds and miner.is_solved(rounds[-1])):
        number = len(rounds) + 1
        nets["last"] = _train(miner, number, nets.get("last"), resume_file(f"round{number}"))
        rounds.append({"number": number} | miner.mine(NetPolicy(nets["last"]), number))
        if miner.best_round(rounds) is rounds[-1]:
            nets["best"] = nets["last"]
        weights = {name: net.module.state_dict() for name, net in nets.items()}
        found = {name: torch.from_numpy(array) for name, array in miner.state.items()}
        with atomic(checkpoint) as scratch:
            torch.save({"rounds": rounds, "nets": weights, "miner": found}, scratch)
        remove(resume_file(f"round{number}"))
        on_round(rounds[-1], nets["last"])
    return nets["best"], rounds


def _train(miner: Miner, number: int, last: Net | None, resume: Path) -> Net:
    recipe, teach, own = miner.recipe, miner.config, miner.config.round(number)
    if last:
        factor = max((miner.second_lr or teach.decay) * teach.decay ** (number - 2), _LEAST_LR)
        lr, steps = own.lr or recipe.config.lr * factor, own.steps or teach.steps
        config = replace(recipe.config, epochs=1, steps_per_epoch=steps, lr=lr)
        recipe = replace(recipe, config=config, seed=(recipe.seed + number - 1) % 2**32, init=last)
    is_given = number == 1 and teach.net
    examples = None if is_given else miner.training_set(number)
    return fit(recipe, examples, Monitoring(resume=resume)).net if examples else recipe.new_net()


def _restore(checkpoint: Path, miner: Miner) -> tuple[dict[str, Net], list[Round]]:
    if (saved := load_checkpoint(checkpoint)) is None:
        return {}, []
    if (done := len(saved["rounds"])) > miner.config.rounds:
        note(f"The saved run has {done} rounds, more than teach.rounds. Starting anew.")
        return {}, []
    note(f"Resuming after round {done}.")
    miner.state = {name: tensor.numpy() for name, tensor in saved["miner"].items()}
    new = miner.recipe.new_net()
    return {name: with_weights(new, each) for name, each in saved["nets"].items()}, saved["rounds"]


def require_same_weights(stored: Net, net: Net, path: str) -> None:
    """`net` may have more of them."""
    weights, own = stored.module.state_dict(), net.module.state_dict()
    require(
        stored.architecture.kind == net.architecture.kind
        and all(name in own and own[name].shape == each.shape for name, each in weights.items()),
        f"The weights in {path} do not fit this model. Give the `model` keys that it was "
        f"trained with: {stored.architecture.keys()}.",
    )
