"""Hard-example mining: train, find where the net errs, and train on with those positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.errors import require
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, with_weights
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.files import atomic, remove
from pipeline.runtime.progress import note
from pipeline.teaching.config import TeachConfig
from pipeline.training.checkpoints import load_checkpoint
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, fit, starting_net

Round = dict[str, Any]  # a row of teaching_rounds.csv: `number`, and the miner's counts

LEAST_LR_FACTOR = 0.02  # to which `teach.decay` takes the learning rate


class TrainingSet(NamedTuple):
    boards: Boards
    weights: NDArray[np.float64]  # for sampling
    labels: NDArray[Any] | None = None  # by default the solver's
    move_values: NDArray[np.int8] | None = None  # like the next, as in `Examples`
    live_lines: NDArray[np.int32] | None = None


class Miner(Protocol):
    """Finds a net's hard examples. Rounds are numbered from 1."""

    state: dict[str, NDArray[Any]]  # all that it has found, which the checkpoint holds

    def training_set(self, number: int) -> TrainingSet | None:
        """What to train on in this round; None leaves the first round's net as it is."""

    def lr_factor(self, number: int) -> float:
        """This round's learning rate as a fraction of `train.lr`, from round 2 on."""

    def mine(self, policy: NetPolicy, number: int) -> Round:
        """Add the net's hard examples to the state, and count its errors."""

    def is_solved(self, last: Round) -> bool: ...

    def best_round(self, rounds: list[Round]) -> Round: ...


@dataclass(frozen=True)
class NetTrainer:
    """All that decides a net's training, apart from its positions."""

    game: Game
    architecture: Architecture
    config: TrainConfig
    labels: LabelConfig
    seed: int
    init: Net | None = None

    def examples(
        self,
        boards: Boards,
        weights: NDArray[np.float64],
        labels: NDArray[Any] | None = None,
        *others: Any,
    ) -> Examples:
        if labels is not None:
            return Examples(boards, labels.astype(np.float32), weights, *others)
        return Examples.of(boards, make_labels(self.game, boards, self.labels), weights)

    def new_net(self) -> Net:
        return starting_net(self.game, self.architecture, self.config, self.seed, self.init)


def mine(
    miner: Miner,
    trainer: NetTrainer,
    config: TeachConfig,
    resume_file: Callable[[str], Path],
    on_round: Callable[[Round, Net], None],
) -> tuple[Net, list[Round]]:
    """Train and mine in turn until the miner finds no error or `teach.rounds` run out.

    Gives the best round's net, and every round. `resume_file` gives a checkpoint by its name.
    """
    checkpoint = resume_file("mining")
    nets, rounds = _restore(checkpoint, miner, trainer, config.rounds)
    while len(rounds) < config.rounds and not (rounds and miner.is_solved(rounds[-1])):
        number = len(rounds) + 1
        if number == 1 and config.net:
            nets["last"] = trainer.new_net()
        else:
            within = resume_file(f"round{number}")
            nets["last"] = _train(miner, trainer, config, number, nets.get("last"), within)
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


def _train(
    miner: Miner,
    trainer: NetTrainer,
    teach: TeachConfig,
    number: int,
    last: Net | None,
    resume: Path,
) -> Net:
    config, seed = trainer.config, (trainer.seed + number - 1) % 2**32
    if last:
        own = teach.round(number)
        lr = own.lr or config.lr * miner.lr_factor(number)
        config = replace(config, epochs=1, steps_per_epoch=own.steps or teach.steps, lr=lr)
    if (training_set := miner.training_set(number)) is None:
        return trainer.new_net()
    init = last or trainer.init
    examples, monitoring = trainer.examples(*training_set), Monitoring(resume=resume)
    return fit(trainer.game, trainer.architecture, examples, config, seed, monitoring, init).net


def _restore(
    checkpoint: Path, miner: Miner, trainer: NetTrainer, most_rounds: int
) -> tuple[dict[str, Net], list[Round]]:
    if (saved := load_checkpoint(checkpoint)) is None:
        return {}, []
    if (done := len(saved["rounds"])) > most_rounds:
        note(f"The saved run has {done} rounds, more than teach.rounds. Starting anew.")
        return {}, []
    note(f"Resuming after round {done}.")
    miner.state = {name: tensor.numpy() for name, tensor in saved["miner"].items()}
    nets = {name: with_weights(trainer.new_net(), each) for name, each in saved["nets"].items()}
    return nets, saved["rounds"]


def require_same_weights(stored: Net, net: Net, path: str) -> None:
    """`net` may have more of them."""
    weights, own = stored.module.state_dict(), net.module.state_dict()
    require(
        stored.architecture.kind == net.architecture.kind
        and all(name in own and own[name].shape == each.shape for name, each in weights.items()),
        f"The weights in {path} do not fit this model. Give the `model` keys that it was "
        f"trained with: {stored.architecture.keys()}.",
    )
