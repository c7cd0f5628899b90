"""Train one net on examples. The result depends on the arguments alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ProgressBar as LightningsBar
from lightning.pytorch.loggers import Logger

from pipeline.errors import InputError, RunError, is_out_of_memory, require
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.parts import ChannelDropout
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.progress import note
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import describe
from pipeline.training.callbacks import (
    CertifyNet,
    EpochListener,
    LearningCurves,
    ProgressBar,
    ReportEpoch,
    Reseed,
)
from pipeline.training.config import TrainConfig
from pipeline.training.data import Batches, Examples
from pipeline.training.dry_run import checked_monitors, require_values
from pipeline.training.metrics import count_errors
from pipeline.training.module import GroupedPolicyModule, PolicyModule
from pipeline.training.plugins import ListeningLogger, StepListener, make_callbacks, make_loggers
from pipeline.training.resume import Resume, ResumeFile
from pipeline.training.selection import BestCheckpoint
from pipeline.training.snapshots import SaveSnapshots, Snapshots
from pipeline.training.trainer import run_trainer, with_supported_precision
from pipeline.training.workers import worker_threads

_DIVERGED_LOSS = 20  # with a built-in loss, guessing costs at most about 4
_MOST_ROWS_WITHOUT_RESTARTS = 50_000  # the count of errors is then only logged


@dataclass(frozen=True)
class Monitoring:
    """What is measured and saved during training. Only a user's callback can act on it."""

    validation: Examples | None = None
    on_epoch: EpochListener | None = None
    resume: ResumeFile | None = None
    certify: bool = False  # after every epoch
    on_step: StepListener | None = None  # for what the user's callbacks log
    parameters: Mapping[str, Any] = field(default_factory=dict)  # for the user's loggers
    folder: Path | None = None  # Lightning's `default_root_dir`
    snapshots: Snapshots | None = None


@dataclass(frozen=True)
class FitResult:
    net: Net
    curves: list[dict[str, float]]  # one row of metrics per epoch
    monitored: tuple[str, ...] = ()  # as in `Provenance`, like the next
    epoch: int | None = None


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
    validation = monitoring.validation
    monitored = checked_monitors(config, bool(validation), monitoring.certify, batches.total_steps)
    with seeded(seed), worker_threads(config) as workers:
        module = (
            PolicyModule(net, batches, validation, workers)
            if config.uses_hooks
            else GroupedPolicyModule(net, batches, workers)
        )
        certifier = CertifyNet(net) if monitoring.certify else None
        curves, own = LearningCurves(module, validation, certifier), make_callbacks(config)
        best = BestCheckpoint(own, monitoring.resume.fingerprint if monitoring.resume else "")
        callbacks = _callbacks(curves, [*own, best], monitoring, monitored)
        _run(module, callbacks, _loggers(config, monitoring), monitoring.folder)

    epochs = len(curves.losses)
    if _has_diverged(curves):
        raise RunError(
            f"The loss diverged by epoch {epochs}, so no net was saved. Lower train.lr (now "
            f"{config.lr:g}) or set train.clip=1."
        )
    epoch = best.restore(module) or (epochs if monitored or epochs < config.epochs else None)
    net.module.cpu().eval()
    rows = [{"epoch": n, **curves.row(n)} for n in range(1, epochs + 1)]
    return FitResult(net, rows, monitored, epoch)


def fit_with_restarts(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    config: TrainConfig,
    seed: int,
    monitoring_of: Callable[[int], Monitoring] = lambda attempt: Monitoring(),
    init: Net | None = None,
) -> tuple[FitResult, list[int]]:
    """The best of up to `train.attempts` seeds, and each one's count of wrong training rows.

    Tiny nets get stuck from most starts. Only training rows choose, so the test stays held out.
    """
    best, errors = None, list[int]()
    checked = examples if config.attempts > 1 else examples.subsample(_MOST_ROWS_WITHOUT_RESTARTS)
    for attempt in range(config.attempts):
        own_seed = int(np.random.default_rng([seed, attempt]).integers(2**31)) if attempt else seed
        result = fit(game, architecture, examples, config, own_seed, monitoring_of(attempt), init)
        count = count_errors(result.net, checked)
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


def _callbacks(
    curves: LearningCurves,
    own: Sequence[Callback],
    monitoring: Monitoring,
    monitored: tuple[str, ...],
) -> list[Callback]:
    """Each reads what those before it have measured. Lightning moves `Checkpoint`s to the end."""
    net, batches = curves.module.trained, curves.module.batches
    callbacks = [Reseed(batches), *filter(None, [curves.certifier]), curves, *own]
    if (snapshots := monitoring.snapshots) and (every := batches.config.save_every):
        provenance = replace(snapshots.provenance, monitored=monitored)
        callbacks.append(SaveSnapshots(net, replace(snapshots, provenance=provenance), every))
    if monitoring.resume:
        callbacks.append(Resume(monitoring.resume, curves))
    if monitoring.on_epoch:
        callbacks.append(ReportEpoch(monitoring.on_epoch, curves))
    if not any(isinstance(each, LightningsBar) for each in own):
        callbacks.append(ProgressBar(net.architecture.class_path or net.architecture.kind, batches))
    return callbacks


def _loggers(config: TrainConfig, monitoring: Monitoring) -> list[Logger]:
    loggers = make_loggers(config)
    for logger in loggers:
        logger.log_hyperparams(dict(monitoring.parameters))
    return [*loggers, ListeningLogger(monitoring.on_step)] if config.uses_hooks else []


def _run(
    module: PolicyModule, callbacks: list[Callback], loggers: list[Logger], folder: Path | None
) -> None:
    """Where the user's code takes part, its failure becomes one message."""
    net, config = module.trained, module.config
    is_ours = net.built_in and isinstance(config.loss, str) and not config.uses_hooks
    try:
        run_trainer(module, callbacks, loggers, folder)
    except Exception as error:
        if is_ours or isinstance(error, InputError | RunError) or is_out_of_memory(error):
            raise
        name = net.architecture.class_path or f"the {net.architecture.kind}"
        raise RunError(
            f"Training {name} failed with {describe(error)}. No net was saved."
        ) from error


def _has_diverged(curves: LearningCurves) -> bool:
    """The last epoch's mean alone cannot tell: in a short run it holds the first steps, and an
    untrained value head's error can be in the thousands. So the final policy loss counts too."""
    if curves.has_diverged or not isinstance(curves.module.config.loss, str):
        return curves.has_diverged  # a user's loss has a scale of its own
    is_large = min(curves.losses[-1:], default=0) >= _DIVERGED_LOSS
    return is_large and not curves.measure("train")["loss"] < _DIVERGED_LOSS
