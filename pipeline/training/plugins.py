"""The user's Lightning callbacks and loggers, and the metrics that they may monitor."""

from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import signature
from typing import Any

from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from pipeline.errors import require, suggestion
from pipeline.runtime.usercode import Target, calling
from pipeline.training.config import TrainConfig

MetricListener = Callable[[int, dict[str, float]], None]  # an epoch or a step, and its metrics

TRAINING_METRICS = ("train_loss", "train_loss_step", "train_accuracy")
VALIDATION_METRICS = ("val_loss", "val_accuracy")
CERTIFICATE_METRICS = ("mistakes", "unbeatable", "exploitability")


def make_callbacks(config: TrainConfig) -> list[Callback]:
    """Under DDP only the first `ModelCheckpoint` reports its best file, so one that has a best
    comes before the others."""
    require(
        all(each.options.get("make_pruning_permanent", True) for each in config.callbacks.values()),
        "A net's file holds no masks. Leave out make_pruning_permanent.",
    )
    callbacks = _instantiate(config.callbacks, "callbacks", Callback)
    return sorted(callbacks, key=lambda c: isinstance(c, ModelCheckpoint) and not c.monitor)


def make_loggers(config: TrainConfig) -> list[Logger]:
    return _instantiate(config.logger, "logger", Logger)


def _instantiate(targets: Mapping[str, Target], group: str, kind: type) -> list[Any]:
    made = []
    for name, target in targets.items():
        with calling(f"{group}.{name}, a {target.path},", "Check its keys."):
            made.append(target.resolve()(**options_with_mode(target)))
        require(
            isinstance(made[-1], kind),
            f"{group}.{name} gives {type(made[-1]).__name__}. Name a Lightning {kind.__name__}.",
        )
    return made


def options_with_mode(target: Target) -> dict[str, Any]:
    """Lightning and torch minimise what they monitor unless told otherwise, accuracy included."""
    is_maximised = str(target.options.get("monitor")).endswith(("accuracy", "unbeatable"))
    if is_maximised and "mode" in signature(target.resolve()).parameters:
        return {"mode": "max", **target.options}
    return dict(target.options)


def is_users(callback: Callback) -> bool:
    return not type(callback).__module__.startswith("lightning.")


def require_monitors(
    names: Collection[str], callbacks: Sequence[Callback], has_validation: bool, certifies: bool
) -> None:
    """Refuse to monitor a metric that will not be logged. A user's callback may log any."""
    logged = [*TRAINING_METRICS, *(VALIDATION_METRICS if has_validation else ())]
    logged += CERTIFICATE_METRICS if certifies else ()
    for name in sorted(set(names) - {*logged, "epoch", "step"}):
        require(
            name not in VALIDATION_METRICS,
            f"{name} needs a validation set. Use split=holdout, or monitor train_loss.",
        )
        require(any(map(is_users, callbacks)), f"{name} is not logged. {suggestion(name, logged)}")


class ListeningLogger(Logger):
    """Hands a listener, such as the MLflow run, whatever is logged beside the learning curves."""

    name = version = ""

    def __init__(self, listener: MetricListener, ignored: Collection[str]) -> None:
        super().__init__()
        self.listener, self.ignored = listener, ignored

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The run has them already."""

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        if others := {name: v for name, v in metrics.items() if name not in self.ignored}:
            self.listener(step or 0, others)
