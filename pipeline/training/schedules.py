"""Learning-rate schedules: those of `conf/train/`, or one of torch's."""

import math
from collections.abc import Sequence
from inspect import signature
from typing import NamedTuple

from lightning.pytorch.callbacks import Callback, GradientAccumulationScheduler
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from pipeline.errors import require, require_choice
from pipeline.runtime.usercode import Target
from pipeline.training.config import TrainConfig
from pipeline.training.plugins import options_with_mode

_WARM_UP = 0.1  # of the steps
_STEP_COUNTS = ("total_steps", "num_training_steps")  # as torch and Hugging Face name it


class Schedule(NamedTuple):
    scheduler: LRScheduler
    interval: str = "step"  # or `epoch`
    monitor: str | None = None  # the metric that a `ReduceLROnPlateau` follows


def optimizer_steps(batches: int, epochs: int, callbacks: Sequence[Callback]) -> int:
    """Lightning's `estimated_stepping_batches` does not know a `GradientAccumulationScheduler`."""
    for each in callbacks:
        if isinstance(each, GradientAccumulationScheduler):
            factors = map(each.get_accumulate_grad_batches, range(epochs))
            return sum(math.ceil(batches / factor) for factor in factors)
    return batches * epochs


def make_schedule(optimizer: Optimizer, config: TrainConfig, total_steps: int) -> Schedule:
    if isinstance(config.schedule, str):
        return Schedule(BuiltInScheduler(optimizer, config.schedule, total_steps))
    return _users_schedule(optimizer, config.schedule, total_steps, config.epochs)


class BuiltInScheduler(LRScheduler):
    """Constant, or for `one_cycle` a linear warm-up and a cosine decay to zero."""

    def __init__(self, optimizer: Optimizer, name: str, total_steps: int) -> None:
        self.name, self.total_steps = name, total_steps
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        done = (self.last_epoch + 0.5) / self.total_steps  # torch's name for the step
        if self.name == "constant":
            return list(self.base_lrs)
        if done < _WARM_UP:
            return [lr * done / _WARM_UP for lr in self.base_lrs]
        cosine = math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))
        return [lr * (1 + cosine) / 2 for lr in self.base_lrs]


def _users_schedule(
    optimizer: Optimizer, target: Target, total_steps: int, epochs: int
) -> Schedule:
    """`interval` and `monitor` are Lightning's keys, and the others are the scheduler's own."""
    make, options = target.resolve(), options_with_mode(target)
    accepted = signature(make).parameters
    monitor = options.pop("monitor", None)
    counts_steps = make is CyclicLR or any(key in accepted for key in _STEP_COUNTS)
    interval = options.pop("interval", None) or ("step" if counts_steps else "epoch")
    require_choice("train.schedule.interval", str(interval), ("epoch", "step"))
    length = total_steps if interval == "step" else epochs
    if not (make is OneCycleLR and "epochs" in options):
        options = {key: length for key in (*_STEP_COUNTS, "T_max") if key in accepted} | options
    scheduler = make(optimizer, **options)
    require(
        isinstance(scheduler, LRScheduler),
        f"{target.path} gives {type(scheduler).__name__}. Name a torch LRScheduler.",
    )
    if isinstance(scheduler, OneCycleLR):
        require(
            scheduler.total_steps >= length,
            f"{target.path} ends after {scheduler.total_steps:,} of the {length:,} steps. "
            "Leave its length out, and it is filled in.",
        )
    if isinstance(scheduler, ReduceLROnPlateau):
        require(interval == "epoch", f"{target.path} steps by epochs. Leave out its interval.")
        return Schedule(scheduler, interval, monitor or "val_loss")
    require(monitor is None, f"{target.path} follows no metric. Leave out its monitor.")
    return Schedule(scheduler, interval)
