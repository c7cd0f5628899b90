"""Train one net on examples. The result depends on the arguments alone."""

from collections.abc import Callable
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
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import describe
from pipeline.training.callbacks import (
    CertifyNet,
    EpochListener,
    LearningCurves,
    LogMetrics,
    ProgressBar,
    SaveCheckpoint,
    count_errors,
)
from pipeline.training.config import TrainConfig
from pipeline.training.data import Batches, Examples
from pipeline.training.dry_run import require_values
from pipeline.training.module import PolicyModule
from pipeline.training.resume import ResumeFile
from pipeline.training.trainer import run_trainer, with_supported_precision

_DIVERGED_LOSS = 20  # guessing costs at most about 4
_MOST_ROWS_WITHOUT_RESTARTS = 50_000  # the count of errors is then only logged


@dataclass(frozen=True)
class Monitoring:
    """What is measured and saved during training. None of it changes the weights."""

    validation: Examples | None = None
    on_epoch: EpochListener | None = None
    resume: ResumeFile | None = None
    certify: bool = False  # after every epoch


@dataclass(frozen=True)
class FitResult:
    net: Net
    curves: list[dict[str, float]]  # one row of metrics per epoch


@torch_defaults()
def fit(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    config: TrainConfig,
    seed: int,
    monitoring: Monitoring = Monitoring(),
    init: Net | None = None,
) -> FitResult:
    """Train a new net, from seeded weights or from a copy of those of `init`."""
    net = replace(build_net(game, architecture, init.seed if init else seed), output=config.output)
    if init:
        net.module.load_state_dict(init.module.state_dict())
    for layer in net.module.modules():
        if isinstance(layer, ChannelDropout):
            layer.p = config.dropout
    batches = _batches(net, examples, with_supported_precision(config), seed)
    pl_module = PolicyModule(net.module, batches)

    # Each callback reads what those before it have measured.
    certifier = CertifyNet(net) if monitoring.certify else None
    curves = LearningCurves(net, batches, monitoring.validation, certifier)
    saver = SaveCheckpoint(monitoring.resume, pl_module, curves) if monitoring.resume else None
    logger = LogMetrics(monitoring.on_epoch, curves) if monitoring.on_epoch else None
    progress = ProgressBar(architecture.class_path or architecture.kind, batches)
    callbacks: list[Callback | None] = [certifier, curves, saver, logger, progress]
    if saver:
        saver.restore()
    try:
        if batches.epoch < config.epochs:
            run_trainer(pl_module, [each for each in callbacks if each])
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
    return FitResult(net, [{"epoch": n + 1, **curves.row(n)} for n in range(config.epochs)])


def fit_with_restarts(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    config: TrainConfig,
    seed: int,
    monitoring_of: Callable[[int], Monitoring] = lambda attempt: Monitoring(),
) -> tuple[FitResult, list[int]]:
    """The best of up to `train.attempts` seeds, and each one's count of wrong training rows.

    Tiny nets get stuck from most starts. Only training rows choose, so the test stays held out.
    """
    best, errors = None, list[int]()
    checked = examples if config.attempts > 1 else examples.subsample(_MOST_ROWS_WITHOUT_RESTARTS)
    for attempt in range(config.attempts):
        own_seed = int(np.random.default_rng([seed, attempt]).integers(2**31)) if attempt else seed
        result = fit(game, architecture, examples, config, own_seed, monitoring_of(attempt))
        count = count_errors(NetPolicy(result.net), checked, with_values=True)
        if not errors or count < min(errors):
            best = result
        errors.append(count)
        if config.attempts > 1:
            note(f"Attempt {attempt + 1}: {count:,} of {len(examples):,} training rows missed.")
        if count == 0:
            break
    assert best is not None
    return best, errors


def _batches(net: Net, examples: Examples, config: TrainConfig, seed: int) -> Batches:
    require_values(net, config, examples.move_values is not None)
    if net.symmetric:  # an equivariant net gains nothing from augmentation
        config = replace(config, augment=False)
    if config.loss in ("optimal_set", "ranking") and not net.has_value_head:
        # Where every legal move is a top move these losses are zero, so sampling is wasted there.
        decisive = examples.decisive(net.game)
        examples = examples.take(decisive) if decisive.any() else examples
    elif config.decisive != 1:
        factors = np.where(examples.decisive(net.game), config.decisive, 1)
        examples = replace(examples, weights=examples.weights * factors)
    batches = Batches(net.game, examples, config, seed)
    require(
        batches.batch_size >= config.devices,
        f"A batch of {batches.batch_size} cannot be shared by {config.devices} devices. "
        "Lower train.devices.",
    )
    return batches


def _has_diverged(curves: LearningCurves) -> bool:
    """The last epoch's mean alone cannot tell: in a short run it holds the first steps, and an
    untrained value head's error can be in the thousands. So the final policy loss counts too."""
    mean = float(curves.losses[-1])
    return not np.isfinite(mean) or not (
        mean < _DIVERGED_LOSS or curves.policy_loss(curves.training) < _DIVERGED_LOSS
    )
