"""The user's Lightning callbacks and loggers, and the metrics that they may monitor."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from pipeline.errors import InputError, require, suggestion
from pipeline.game.provenance import OF_THE_GAME
from pipeline.runtime.usercode import Target, calling
from pipeline.training.callbacks import CURVES
from pipeline.training.config import TrainConfig

T = TypeVar("T")
StepListener = Callable[[int, dict[str, float]], None]  # the optimiser's step, and its metrics

OF_TRAINING = ("train_loss", "train_loss_step", "train_accuracy")
OF_VALIDATION = ("val_loss", "val_accuracy")


def make_callbacks(config: TrainConfig) -> list[Callback]:
    """Under DDP only the first `ModelCheckpoint` reports its best file, so one that has a best
    comes before the others."""
    callbacks = _instantiate(config.callbacks, "callbacks", Callback)
    return sorted(callbacks, key=lambda c: isinstance(c, ModelCheckpoint) and not c.monitor)


def make_loggers(config: TrainConfig) -> list[Logger]:
    return _instantiate(config.logger, "logger", Logger)  # type: ignore[type-abstract]


def _instantiate(targets: Mapping[str, Target], group: str, kind: type[T]) -> list[T]:
    made = []
    for name, target in targets.items():
        make = target.resolve()
        with calling(f"{group}.{name}, a {target.path},", "Check its keys."):
            made.append(make(**target.options))
        require(
            isinstance(made[-1], kind),
            f"{group}.{name} gives {type(made[-1]).__name__}. Name a lightning.pytorch "
            f"{kind.__name__}.",
        )
    return made


def monitored_by(callbacks: Sequence[Callback]) -> list[str]:
    names = (getattr(each, "monitor", None) for each in callbacks)
    return [name for name in names if isinstance(name, str)]


def require_monitors(
    names: Collection[str], callbacks: Sequence[Callback], has_validation: bool, certifies: bool
) -> None:
    """Refuse to monitor a metric that will not be logged."""
    known = [*OF_TRAINING, *OF_VALIDATION * has_validation, *OF_THE_GAME * certifies]
    ours = (*known, "epoch", "step")
    has_own_code = any(not type(c).__module__.startswith("lightning.") for c in callbacks)
    for name in (name for name in names if name not in ours):
        require(
            name not in OF_VALIDATION,
            f"{name} needs a validation set, and this split has none. Use split=holdout, or "
            "monitor train_loss.",
        )
        if not has_own_code:  # which may log any name
            raise InputError(f"No metric {name} is logged. {suggestion(name, known)}")


class ListeningLogger(Logger):
    """Hands a listener, such as the MLflow run, whatever callbacks log beside the curves."""

    def __init__(self, listener: StepListener | None) -> None:
        super().__init__()
        self.listener = listener

    @property
    def name(self) -> str:
        return ""

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run has them already."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        others = {name: v for name, v in metrics.items() if name not in (*CURVES, "epoch")}
        if self.listener and others:
            self.listener(step or 0, others)
