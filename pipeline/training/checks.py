"""Refuse what cannot be trained, before any work is spent on it."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from pipeline.errors import require
from pipeline.game.boards import example_positions
from pipeline.game.policy import normalised
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net, meta_net
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.process import NO_CALLS_HOME, environment, quiet, require_memory
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import Target, calling
from pipeline.search.oracle import oracle
from pipeline.training.config import TrainConfig
from pipeline.training.data import Batch, Examples, PolicyDataModule
from pipeline.training.module import PolicyModule
from pipeline.training.optimizers import make_optimizer, make_schedule, optimizer_steps
from pipeline.training.plugins import make_callbacks, make_loggers, require_monitors
from pipeline.training.trainer import make_trainer, running

_BYTES_PER_WEIGHT = 16  # with its gradient and the optimiser's two moments


@torch_defaults()
def require_trainable(
    game: Game, architecture: Architecture, config: TrainConfig, has_values: bool
) -> None:
    net = (build_net if architecture.target else meta_net)(game, architecture)
    name, needed = architecture.name, _BYTES_PER_WEIGHT * net.parameter_count
    require_memory(needed, f"Training {name}", "Make it narrower or shallower.")
    require_values(net, config, has_values)
    require(
        config.workers == 1 or (net.built_in is not None and net.built_in.takes_workers),
        f"train.workers cannot share {name}. Use train.threads or train.devices.",
    )
    require(
        not (architecture.target and config.dropout),
        f"train.dropout is for the built-in nets. Set it to 0, and give {name} an nn.Dropout.",
    )
    require(
        all(getattr(v, "layout", None) == torch.strided for v in net.module.state_dict().values()),
        f"The state_dict of {name} cannot be saved. Keep only dense tensors in it.",
    )
    if architecture.target or any(isinstance(e, Target) for e in (config.loss, config.optimizer)):
        _fast_dev_run(build_net(game, architecture), config)
    with quiet(), environment(NO_CALLS_HOME):
        make_loggers(config)


def require_values(net: Net, config: TrainConfig, has_values: bool) -> None:
    asks_for_head = net.built_in and net.has_value_head and not config.init
    remedy = "set labels.values=true" if oracle(net.game).solves_openings else "use a smaller board"
    require(
        has_values or not (config.loss == "move_values" or asks_for_head),
        f"Values come from the solver, and {net.game} is past its limit. Leave out model.value and "
        f"train.loss=move_values, or {remedy}.",
    )


def checked_monitors(config: TrainConfig, has_validation: bool, certifies: bool) -> tuple[str, ...]:
    """The metrics that the user's callbacks and schedule follow, if all of them will be logged."""
    with quiet(), seeded(0):
        callbacks = make_callbacks(config)
        names = [getattr(each, "monitor", None) for each in callbacks]
        if isinstance(config.schedule, Target):
            remedy = "It is called with the optimizer and its keys."
            with calling(f"The schedule {config.schedule.path}", remedy):
                optimizer = make_optimizer(nn.Linear(1, 1), config)
                steps = optimizer_steps(config.steps_per_epoch or 1, config.epochs, callbacks)
                names.append(make_schedule(optimizer, config, steps).monitor)
    monitored = tuple(dict.fromkeys(name for name in names if isinstance(name, str)))
    require_monitors(monitored, callbacks, has_validation, certifies)
    return monitored


def _fast_dev_run(net: Net, config: TrainConfig) -> None:
    """One step and one validation on example boards, without the user's callbacks and schedule."""
    boards = example_positions(net.game)
    labels = normalised(net.game.legal_moves(boards)).astype(np.float32)
    examples = Examples(boards, labels, np.ones(len(boards)))
    rows = max(config.batch_size // config.devices, 1)
    config = replace(config, schedule="constant", callbacks={}, accelerator="cpu")
    config = replace(config, batch_size=rows, devices=1)
    data = PolicyDataModule(net.game, examples, None, config, 0)
    step = f"A training step of {net.architecture.name}, on a batch of {data.batch_size},"
    remedy = "Mend your code, or change the `train` keys."
    with seeded(0), calling(step, remedy), running(config):
        module = PolicyModule(net, data)
        _require_gradients(module, data.batches(0)[0])
        make_trainer(data, [], fast_dev_run=True).fit(module, data)


def _require_gradients(module: PolicyModule, batch: Batch) -> None:
    """What Lightning would let pass, or report in words that name no cause."""
    name, loss = type(module.net).__name__, module.config.loss
    scores = module(batch.boards)[0]
    require(
        scores.shape == batch.boards.shape and scores.requires_grad,
        f"In training mode {name} gave the shape {tuple(scores.shape)}, or scores that depend on "
        f"no weight that can learn. Return (n, {module.game.cells}), with no argmax or detach.",
    )
    if not isinstance(loss, Target):
        return
    contract = f"A loss maps (scores, illegal, labels), each (n, {module.game.cells}), to (n,)."
    with calling(f"The loss {loss.path}", contract):
        found = module.policy_loss(scores, batch.illegal, batch.targets)
        require(found.shape == (len(scores),), f"{loss.path} gave {found.shape}. {contract}")
        (gradient,) = torch.autograd.grad(found.sum(), scores)
    require(
        bool(found.isfinite().all() and gradient.isfinite().all()),
        f"{loss.path} or its gradient is not finite. Mask illegal moves with -1e9, not -inf.",
    )
    require(
        not any(p.requires_grad for k, p in module.named_parameters() if not k.startswith("net.")),
        f"{loss.path} has parameters, which would not be trained. Move them to the model.",
    )
