"""Train one net from fresh weights. The result depends on the arguments alone."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy

from pipeline.errors import RunError, require
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.models import Net, build_net
from pipeline.nets.policy import torch_threads
from pipeline.progress import note
from pipeline.training.batches import Batches, Examples
from pipeline.training.module import PolicyModule, Watch
from pipeline.training.optimizers import make_optimizer
from pipeline.training.recipe import Recipe

# Guessing costs at most about 4. A net that ends above this has blown up, finite or not.
_DIVERGED_LOSS = 20

# Set on import so that DDP's processes, which import this file afresh, are quiet too.
for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"lightning\.")


@dataclass(frozen=True)
class Fitted:
    net: Net
    curves: list[dict[str, float]]  # one row per epoch


def fit(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    watch: Watch | None = None,
) -> Fitted:
    architecture = replace(architecture, output="sigmoid" if recipe.loss == "mse" else "softmax")
    if architecture.symmetric:
        recipe = replace(recipe, augment=False)
    if recipe.loss in ("optimal_set", "ranking"):
        # Where every legal move is a top move these losses are zero, so a draw would be wasted.
        telling = (top_moves(examples.boards, examples.labels) != (examples.boards == 0)).any(
            axis=1
        )
        examples = examples.take(telling) if telling.any() else examples
    batches = Batches(game, examples, recipe, seed)
    require(
        batches.size >= recipe.devices,
        f"A batch of {batches.size} cannot be shared by {recipe.devices} devices. "
        "Lower train.devices.",
    )
    module = PolicyModule(build_net(game, architecture, seed), batches, watch or Watch())
    _resume(module)
    if batches.epoch < recipe.epochs:
        with torch_threads(recipe.threads), _without_denormals():
            _run(_trainer(recipe, recipe.epochs - batches.epoch), module)
    losses = module.curves[:, 0].cpu()
    if not losses[-1] < _DIVERGED_LOSS:
        raise RunError(
            f"The loss diverged by epoch {int((~losses.isnan()).sum())}, so no net was saved. "
            f"Lower train.lr (now {recipe.lr:g}) or set train.clip=1."
        )
    curves = [{"epoch": epoch + 1, **module.figures(epoch)} for epoch in range(recipe.epochs)]
    return Fitted(module.net.cpu().eval(), curves)


def _resume(module: PolicyModule) -> None:
    state = module.watch.resume.load() if module.watch.resume else None
    if state:
        module.batches.epoch, weights, moments = state
        module.load_state_dict(weights)
        fresh = make_optimizer(module.net, module.recipe).state_dict()
        module.optimizer_state = fresh | {"state": moments}
        note(f"Resuming after epoch {module.batches.epoch} of {module.recipe.epochs}.")


def uses_gpu(recipe: Recipe) -> bool:
    """Refuses a recipe that asks for more devices than there are."""
    gpus = torch.cuda.device_count() * (recipe.accelerator != "cpu" and torch.cuda.is_available())
    require(
        gpus > 0 or recipe.accelerator != "gpu", "No GPU was found. Use train.accelerator=auto."
    )
    require(
        not 0 < gpus < recipe.devices,
        f"train.devices is {recipe.devices}, more than the {gpus} GPUs here. Lower it.",
    )
    return gpus > 0


def _trainer(recipe: Recipe, epochs: int) -> Trainer:
    on_gpu = uses_gpu(recipe)
    strategy: Any = "auto"
    if recipe.devices > 1:
        # Spawned, so that only `fit` runs in several processes and the stage around it runs once.
        strategy = DDPStrategy(start_method="spawn", broadcast_buffers=False)
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    return Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=recipe.devices,
        strategy=strategy,
        plugins=[LightningEnvironment()],  # inside a Slurm job, do not take over its ranks
        max_epochs=epochs,
        deterministic=True if on_gpu else None,
        barebones=True,
    )


def _run(trainer: Trainer, module: PolicyModule) -> None:
    try:
        trainer.fit(module, module.batches)
    except SystemExit as stop:
        # Lightning turns Ctrl-C and SIGTERM into an exit, the latter with status 0.
        cause = stop.__context__
        raise (cause if isinstance(cause, KeyboardInterrupt) else KeyboardInterrupt()) from None


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Flush denormal numbers, which a well-fitted net is full of and a CPU is slow at."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
