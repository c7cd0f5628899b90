"""A dry run, which refuses a model that cannot be trained before any work is spent on it."""

import torch

from pipeline.errors import require
from pipeline.game.boards import example_boards
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net, meta_net, net_outputs
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.resources import gigabytes, memory_limit
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import calling
from pipeline.training.config import TrainConfig
from pipeline.training.optimizers import make_optimizer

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


def require_values(net: Net, config: TrainConfig, has_values: bool) -> None:
    require(
        has_values or not (config.loss == "move_values" or (net.built_in and net.has_value_head)),
        f"Values come from the solver, and {net.game} is past its limit. Leave out model.value and "
        "train.loss=move_values, or use a smaller board.",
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
        make_optimizer(module, config).step()
