"""Train one net, afresh or on from `start`. The result depends on the arguments alone."""

from dataclasses import dataclass, replace

import numpy as np
from lightning.pytorch import Callback

from pipeline.errors import InputError, RunError, is_out_of_memory, require
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.parts import ChannelDropout
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.usercode import describe
from pipeline.training.callbacks import (
    Announce,
    CertifyNet,
    Curves,
    EpochListener,
    Progress,
    Resume,
)
from pipeline.training.config import TrainConfig
from pipeline.training.data import Batches, Examples
from pipeline.training.dry_run import require_values
from pipeline.training.module import PolicyModule
from pipeline.training.resume import ResumeFile
from pipeline.training.trainer import run_trainer, within_reach

# Guessing costs at most about 4. A net that ends above this has blown up, finite or not.
_DIVERGED_LOSS = 20


@dataclass(frozen=True)
class Monitoring:
    """What is looked at and kept during training. None of it changes the weights."""

    validation: Examples | None = None
    on_epoch: EpochListener | None = None
    resume: ResumeFile | None = None
    certify: bool = False  # after every epoch


@dataclass(frozen=True)
class Fitted:
    net: Net
    curves: list[dict[str, float]]  # one row per epoch


@torch_defaults()
def fit(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    config: TrainConfig,
    seed: int,
    monitoring: Monitoring = Monitoring(),
    start: Net | None = None,
) -> Fitted:
    net = build_net(game, architecture, start.seed if start else seed)
    if start:
        net.module.load_state_dict(start.module.state_dict())
    net = replace(net, output=config.output)
    for part in net.module.modules():
        if isinstance(part, ChannelDropout):
            part.share = config.dropout
    module = PolicyModule(net.module, _batches(net, examples, within_reach(config), seed))
    curves, callbacks = _callbacks(net, module, monitoring)
    try:
        if module.batches.epoch < config.epochs:
            run_trainer(module, callbacks)
    except Exception as error:
        if net.built_in or isinstance(error, InputError | RunError) or is_out_of_memory(error):
            raise
        failure = f"Training {architecture.class_path} failed with {describe(error)}."
        raise RunError(f"{failure} No net was saved.") from error
    if _has_diverged(curves):
        raise RunError(
            f"The loss diverged by epoch {int((~curves.losses.isnan()).sum())}, so no net was "
            f"saved. Lower train.lr (now {config.lr:g}) or set train.clip=1."
        )
    net.module.cpu().eval()
    return Fitted(net, [{"epoch": n + 1, **curves.row(n)} for n in range(config.epochs)])


def _has_diverged(curves: Curves) -> bool:
    """The last epoch's mean alone cannot tell: in a short run it holds the first steps, and an
    untrained value head's error can be in the thousands. So the final net's moves decide."""
    mean = float(curves.losses[-1])
    if not np.isfinite(mean):
        return True
    return mean >= _DIVERGED_LOSS and not (
        curves.policy_loss(NetPolicy(curves.net), curves.training) < _DIVERGED_LOSS
    )


def _batches(net: Net, examples: Examples, config: TrainConfig, seed: int) -> Batches:
    require_values(net, config, examples.move_values is not None)
    if net.symmetric:
        config = replace(config, augment=False)
    if config.loss in ("optimal_set", "ranking") and not net.has_value_head:
        # Where every legal move is a top move these losses are zero, so a draw would be wasted.
        decisive = examples.decisive(net.game)
        examples = examples.take(decisive) if decisive.any() else examples
    elif config.decisive != 1:
        times = np.where(examples.decisive(net.game), config.decisive, 1)
        examples = replace(examples, weights=examples.weights * times)
    batches = Batches(net.game, examples, config, seed)
    require(
        batches.size >= config.devices,
        f"A batch of {batches.size} cannot be shared by {config.devices} devices. "
        "Lower train.devices.",
    )
    return batches


def _callbacks(
    net: Net, module: PolicyModule, monitoring: Monitoring
) -> tuple[Curves, list[Callback]]:
    """In the order that they depend on each other. A saved state is restored here."""
    certifier = CertifyNet(net) if monitoring.certify else None
    curves = Curves(net, module.batches, monitoring.validation, certifier)
    callbacks = [certifier, curves] if certifier else list[Callback]([curves])
    if monitoring.resume:
        callbacks.append(resume := Resume(monitoring.resume, module, curves))
        resume.restore()
    if monitoring.on_epoch:
        callbacks.append(Announce(monitoring.on_epoch, curves))
    name = net.architecture.class_path or net.architecture.kind
    return curves, [*callbacks, Progress(name, module.batches)]
