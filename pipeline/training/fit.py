"""Train one net on examples. The result depends on the arguments alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, isclose
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ProgressBar as LightningsBar
from lightning.pytorch.loggers import Logger

from pipeline.errors import InputError, RunError, is_out_of_memory, require
from pipeline.game.policy import is_right
from pipeline.game.provenance import UNKNOWN_METRIC
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.parts import ChannelDropout
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import torch_defaults
from pipeline.runtime.process import NO_CALLS_HOME, environment
from pipeline.runtime.progress import note
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import describe
from pipeline.training.callbacks import (
    CURVES,
    CertifyNet,
    LearningCurves,
    ProgressBar,
    ReportEpoch,
    Reseed,
    SaveSnapshots,
)
from pipeline.training.checkpoints import ResumeCheckpoint, restore_best
from pipeline.training.checks import checked_monitors, require_values
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples, PolicyDataModule
from pipeline.training.devices import with_supported_precision
from pipeline.training.module import PolicyModule, disagrees
from pipeline.training.plugins import (
    ListeningLogger,
    MetricListener,
    is_users,
    make_callbacks,
    make_loggers,
)
from pipeline.training.trainer import make_trainer, running

_DIVERGED_LOSS = 20  # with a built-in loss, guessing costs at most about 4
_MOST_ROWS_WITHOUT_RESTARTS = 50_000  # the count of errors is then only logged


@dataclass(frozen=True)
class Recipe:
    """All that decides a net's weights, apart from its examples."""

    game: Game
    architecture: Architecture
    config: TrainConfig
    seed: int = 0
    init: Net | None = None

    def new_net(self) -> Net:
        """With the weights that `init` has for it, and seeded ones for any others."""
        net = build_net(self.game, self.architecture, self.init.seed if self.init else self.seed)
        if self.init:
            net.module.load_state_dict(self.init.module.state_dict(), strict=False)
        for layer in net.module.modules():
            if isinstance(layer, ChannelDropout):
                layer.p = self.config.dropout
        return replace(net, output=self.config.output)


@dataclass(frozen=True)
class Monitoring:
    """What is measured and saved during training. Only a user's callback can act on it."""

    validation: Examples | None = None
    on_epoch: MetricListener | None = None
    resume: Path | None = None  # a checkpoint, named by all that decides the weights
    certify: bool = False  # after every epoch
    on_step: MetricListener | None = None  # for what the user's callbacks log
    parameters: Mapping[str, Any] = field(default_factory=dict)  # for the user's loggers
    folder: Path | None = None  # Lightning's `default_root_dir`
    on_snapshot: Callable[[tuple[str, ...], Net, int], None] | None = None  # as in a `FitResult`


class FitResult(NamedTuple):
    net: Net
    curves: list[dict[str, float]]  # one row of metrics per epoch
    monitored: tuple[str, ...] = ()  # as in `Provenance`, like the next
    epoch: int | None = None


@torch_defaults()
@environment(NO_CALLS_HOME)  # afterwards it also undoes what Lightning's `MLFlowLogger` sets there
def fit(recipe: Recipe, examples: Examples, monitoring: Monitoring = Monitoring()) -> FitResult:
    net, config, seed = recipe.new_net(), recipe.config, recipe.seed
    data = _data(net, examples, monitoring.validation, with_supported_precision(config), seed)
    monitored = checked_monitors(config, bool(monitoring.validation), monitoring.certify)
    with seeded(seed), _reporting_failures(net, config), running(config):
        module = PolicyModule(net, data, str(monitoring.resume))
        certifiers = [CertifyNet(net)] if monitoring.certify else []
        curves, own = LearningCurves(config.epochs), make_callbacks(config)
        # Each reads what those before it have logged. Lightning moves `Checkpoint`s to the end.
        callbacks: list[Callback] = [Reseed(seed), *certifiers, curves, *own]
        if monitoring.on_snapshot and config.save_every:
            save = partial(monitoring.on_snapshot, monitored)
            callbacks.append(SaveSnapshots(net, save, config.save_every))
        checkpoint = None
        if monitoring.resume:
            callbacks.append(resume := ResumeCheckpoint(monitoring.resume))
            checkpoint = resume.prepare(own, config.epochs)
        if monitoring.on_epoch:
            callbacks.append(ReportEpoch(monitoring.on_epoch, curves))
        if not any(isinstance(each, LightningsBar) for each in own):
            callbacks.append(ProgressBar(net.architecture.name, config.epochs, data.steps))

        trainer = make_trainer(data, callbacks, _loggers(config, monitoring), monitoring.folder)
        trainer.fit(module, data, ckpt_path=checkpoint, weights_only=True)

        epochs, last = len(curves.rows), trainer.callback_metrics
        _require_convergence(curves, last, config)
        has_stopped, has_other_weights = epochs < config.epochs, False
        if own:  # they may have left other weights than the last epoch's, as averaging does
            validator = make_trainer(data, [*certifiers], devices=1)
            validator.validate(module, data, verbose=False)
            final = {name: float(value) for name, value in validator.callback_metrics.items()}
            curves.record(epochs, final)
            losses = final["train_sample_loss"], float(last["train_sample_loss"])
            has_other_weights = not isclose(*losses, rel_tol=1e-4)
        if _may_have_chosen(own, has_stopped, has_other_weights):
            monitored += (UNKNOWN_METRIC,)
        epoch = restore_best(module, own, module.run)
    if monitoring.on_epoch:
        monitoring.on_epoch(epochs, curves.rows[-1])
    net.module.cpu().eval()
    epoch = epoch or (epochs if monitored or has_stopped else None)
    return FitResult(net, curves.rows, monitored, epoch)


def fit_with_restarts(
    recipe: Recipe, examples: Examples, monitoring: Callable[[int], Monitoring] | None = None
) -> tuple[FitResult, list[int]]:
    """The best of up to `train.attempts` seeds, and each one's count of wrong training rows.

    Tiny nets get stuck from most starts. Only training rows choose, so the test stays held out.
    """
    attempts, errors, own = recipe.config.attempts, list[int](), recipe
    checked = examples if attempts > 1 else examples.subsample(_MOST_ROWS_WITHOUT_RESTARTS)
    while len(errors) < attempts and 0 not in errors:
        result = fit(own, examples, monitoring(len(errors)) if monitoring else Monitoring())
        if (count := _count_errors(result.net, checked)) < min(errors, default=inf):
            best = result
        errors.append(count)
        if attempts > 1:
            note(f"Attempt {len(errors)}: {count:,} of {len(examples):,} training rows missed.")
        seed = np.random.default_rng([recipe.seed, len(errors)]).integers(2**31)
        own = replace(recipe, seed=int(seed))
    return best, errors


def _data(
    net: Net, examples: Examples, validation: Examples | None, config: TrainConfig, seed: int
) -> PolicyDataModule:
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
    data = PolicyDataModule(net.game, examples, validation, config, seed)
    require(
        data.batch_size >= config.devices,
        f"{config.devices} devices cannot share a batch of {data.batch_size}. Lower train.devices.",
    )
    return data


def _loggers(config: TrainConfig, monitoring: Monitoring) -> list[Logger]:
    loggers = make_loggers(config)
    for logger in loggers:
        logger.log_hyperparams(dict(monitoring.parameters))
    if monitoring.on_step and config.has_plugins:
        loggers.append(ListeningLogger(monitoring.on_step, (*CURVES, "train_sample_loss", "epoch")))
    return loggers


@contextmanager
def _reporting_failures(net: Net, config: TrainConfig) -> Iterator[None]:
    """Where the user's code or choice of classes takes part, a failure becomes one message."""
    try:
        yield
    except Exception as error:
        is_ours = net.built_in and not config.targets
        if is_ours or isinstance(error, InputError | RunError) or is_out_of_memory(error):
            raise
        raise RunError(
            f"Training {net.architecture.name} failed with {describe(error)}. No net was saved."
        ) from error


def _require_convergence(
    curves: LearningCurves, last: Mapping[str, Any], config: TrainConfig
) -> None:
    """The last epoch's mean alone cannot tell: in a short run it holds the first steps, and an
    untrained value head's error can be in the thousands. A user's loss has a scale of its own."""
    is_large = not any(last[name] < _DIVERGED_LOSS for name in ("train_loss", "train_sample_loss"))
    if not curves.is_finite or (is_large and isinstance(config.loss, str)):
        raise RunError(
            f"The loss diverged by epoch {len(curves.rows)}, so no net was saved. Lower train.lr "
            f"(now {config.lr:g}) or set train.clip=1."
        )


def _may_have_chosen(own: Sequence[Callback], has_stopped: bool, has_other_weights: bool) -> bool:
    """Whether a user's callback that names no `monitor` may have chosen the net, by any metric."""
    has_reason = any(getattr(each, "stopped_epoch", 0) for each in own)  # as `EarlyStopping` has
    is_silent = any(is_users(each) and not getattr(each, "monitor", None) for each in own)
    return is_silent and (has_other_weights or (has_stopped and not has_reason))


def _count_errors(net: Net, examples: Examples) -> int:
    """Rows where some top move of the net is not a top move of the label, or its value is wrong."""
    scores, values = NetPolicy(net).predict(examples.boards)
    wrong = disagrees(net.game, examples.boards, scores, examples.labels)
    if values is not None and examples.move_values is not None:
        wrong |= ~is_right(values, examples.move_values.max(axis=1))
    return int(wrong.sum())
