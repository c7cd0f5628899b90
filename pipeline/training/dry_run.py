"""A dry run, which refuses what cannot be trained before any work is spent on it."""

from typing import Any

import torch
from torch import nn

from pipeline.errors import require
from pipeline.game.boards import example_boards, example_positions
from pipeline.game.policy import uniform_over
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net, meta_net, net_outputs
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.process import quiet
from pipeline.runtime.resources import gigabytes, memory_limit
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import Target, calling
from pipeline.search.oracle import oracle
from pipeline.training.config import TrainConfig
from pipeline.training.losses import make_loss
from pipeline.training.optimizers import make_optimizer
from pipeline.training.plugins import make_callbacks, make_loggers, monitored_by, require_monitors
from pipeline.training.schedules import make_schedule

_BYTES_PER_WEIGHT = 16  # with its gradient and the optimiser's two moments


@torch_defaults()
def require_trainable(
    game: Game, architecture: Architecture, config: TrainConfig, has_values: bool
) -> None:
    net = (build_net if architecture.target else meta_net)(game, architecture)
    name = architecture.class_path or f"this {architecture.kind}"
    needed = _BYTES_PER_WEIGHT * net.parameter_count
    require(
        needed <= memory_limit(),
        f"Training {name} needs about {gigabytes(needed)} of memory, and the limit here is "
        f"{gigabytes(memory_limit())}. Make it narrower or shallower.",
    )
    require_values(net, config, has_values)
    require(
        config.workers == 1 or (net.built_in is not None and net.built_in.takes_workers),
        f"The workers of train.workers would get in each other's way in {name}. Use "
        "train.threads or train.devices.",
    )
    if architecture.target:
        _dry_run_step(net, name, config)
    if isinstance(config.loss, Target):
        _dry_run_loss(game, config.loss)
    if isinstance(config.optimizer, Target):
        module = build_net(game, architecture).module
        _dry_run_optimizer(module, game, config, config.optimizer)
    with quiet():
        make_loggers(config)


def checked_monitors(
    config: TrainConfig, has_validation: bool, certifies: bool, total_steps: int
) -> tuple[str, ...]:
    """The metrics that the user's callbacks and schedule follow, if all of them will be logged."""
    with quiet(), seeded(0):
        callbacks = make_callbacks(config)
        names = monitored_by(callbacks)
        if isinstance(config.schedule, Target):
            names += filter(None, [_dry_run_schedule(config, config.schedule, total_steps)])
    require_monitors(names, callbacks, has_validation, certifies)
    return tuple(dict.fromkeys(names))


def require_values(net: Net, config: TrainConfig, has_values: bool) -> None:
    asks_for_head = net.built_in and net.has_value_head and not config.init
    remedy = "set labels.values=true" if oracle(net.game).solves_openings else "use a smaller board"
    require(
        has_values or not (config.loss == "move_values" or asks_for_head),
        f"Values come from the solver, and {net.game} is past its limit. Leave out model.value and "
        f"train.loss=move_values, or {remedy}.",
    )


def _dry_run_step(net: Net, name: str, config: TrainConfig) -> None:
    module = net.module
    require(
        not config.dropout,
        f"train.dropout reaches the built-in nets only. Set train.dropout=0, and give {name} its "
        "own nn.Dropout.",
    )
    require(
        all(
            getattr(value, "layout", None) == torch.strided
            for value in module.state_dict().values()
        ),
        f"The state_dict of {name} cannot be saved. Keep only dense tensors in it.",
    )
    rows = max(config.batch_size // config.devices, 1)
    boards = torch.tensor(example_boards(net.game)[:rows], dtype=torch.float32)
    step = f"A training step of {name}, on a batch of {len(boards)},"
    remedy = "Mend the class, or change the `train` keys."
    with seeded(0), calling(step, remedy):
        scores = net_outputs(module, boards)[0]
        require(
            scores.shape == boards.shape,
            f"In training mode {name} returned the shape {tuple(scores.shape)}. It must map boards "
            f"of shape (n, {net.game.cells}) to scores of that shape.",
        )
        require(
            scores.requires_grad,
            f"The scores of {name} depend on no weight that can learn. Return them without argmax, "
            "detach or no_grad.",
        )
        scores[boards == 0].sum().backward()  # type: ignore[no-untyped-call]
        if isinstance(config.optimizer, str):
            make_optimizer(module, config).step()


def _dry_run_loss(game: Game, target: Target) -> None:
    boards = example_positions(game)
    legal, scores = game.legal_moves(boards), torch.zeros(boards.shape, requires_grad=True)
    labels = torch.tensor(uniform_over(legal), dtype=torch.float32)
    contract = f"A loss maps (scores, illegal, labels), each (n, {game.cells}), to the shape (n,)."
    with seeded(0), calling(f"The loss {target.path}", contract):
        loss = make_loss(target)
        found = loss(scores.clone(), torch.tensor(~legal), labels)
        shape = tuple(found.shape) if isinstance(found, torch.Tensor) else type(found).__name__
        require(
            shape == (len(boards),),
            f"For {len(boards)} rows {target.path} gave {shape}. {contract}",
        )
        require(
            found.requires_grad and found.dtype == torch.float32,
            f"{target.path} must give float32 with a gradient. Use no argmax, detach or numpy.",
        )
        found.sum().backward()  # type: ignore[no-untyped-call]
    require(
        bool(found.isfinite().all() and scores.grad is not None and scores.grad.isfinite().all()),
        f"{target.path} or its gradient is not finite. Mask illegal moves with -1e9, not -inf.",
    )
    require(
        not isinstance(loss, nn.Module) or not any(p.requires_grad for p in loss.parameters()),
        f"{target.path} has parameters, which would not be trained. Move them to the model.",
    )


def _dry_run_optimizer(module: nn.Module, game: Game, config: TrainConfig, target: Target) -> None:
    boards = torch.tensor(example_boards(game), dtype=torch.float32)

    def closure() -> Any:
        module.zero_grad()
        loss = net_outputs(module, boards)[0][boards == 0].square().mean()
        loss.backward()  # type: ignore[no-untyped-call]
        return loss.detach()

    remedy = "It is called with the net's parameters, lr= and its other keys."
    with seeded(0), calling(f"The optimizer {target.path}", remedy):
        make_optimizer(module, config).step(closure)


def _dry_run_schedule(config: TrainConfig, target: Target, total_steps: int) -> str | None:
    """Gives the metric that it monitors."""
    with calling(f"The schedule {target.path}", "It is called with the optimizer and its keys."):
        optimizer = make_optimizer(nn.Linear(1, 1), config)
        schedule = make_schedule(optimizer, config, total_steps)
        if schedule.monitor is None:
            schedule.scheduler.step()
    return schedule.monitor
