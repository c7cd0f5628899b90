"""The pipeline's own Lightning callbacks: seeding, learning curves, snapshots and progress."""

from collections.abc import Callable, Mapping
from math import inf, isfinite, nan
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelPruning, WeightAveraging

from pipeline.game.policy import Policy
from pipeline.nets.net import Net, with_weights
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import bar
from pipeline.runtime.rng import seed_all
from pipeline.training.certify_callback import CertifyCallback
from pipeline.training.checkpoints import is_last_epoch
from pipeline.training.plugins import CERTIFICATE_METRICS, MetricListener

# Each curve, by the name under which it is logged.
CURVES = {
    "train_loss": "train_loss",
    "train_accuracy": "train_accuracy",
    "val_loss": "validation_loss",
    "val_accuracy": "validation_accuracy",
    **{name: name for name in CERTIFICATE_METRICS},
}


class Reseed(Callback):
    """Seeds the global RNGs for each epoch, so that dropout draws the same after a resume."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        seed_all(int(entropy.generate_state(1)[0]))


class CertifyNet(CertifyCallback):
    """For a net of the pipeline, which knows its game and may be equivariant."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        self.trained = net

    def policy(self, pl_module: LightningModule) -> Policy:
        return NetPolicy(self.trained)

    def metrics(self) -> dict[str, float]:
        gain = self.certificate.exploitability if self.certificate else None
        return super().metrics() | {"exploitability": nan if gain is None else gain}


class LearningCurves(Callback):
    """Keeps each epoch's logged metrics, and stops on a loss that is not finite."""

    def __init__(self, epochs: int) -> None:
        # A tensor, since DDP's processes then write to the same memory. NaN until an epoch ends.
        self.table = torch.full((epochs, len(CURVES)), nan)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = {name: float(v) for name, v in trainer.callback_metrics.items() if name in CURVES}
        if not isfinite(metrics["train_loss"] + metrics["train_accuracy"]):
            metrics["train_loss"], trainer.should_stop = inf, True
        if trainer.is_global_zero:  # weight averaging may add an epoch
            self.record(min(trainer.current_epoch + 1, len(self.table)), metrics)

    def record(self, epoch: int, metrics: Mapping[str, float]) -> None:
        """`epoch` counts from 1. Other metrics of that epoch stay as they are."""
        for column, name in enumerate(CURVES):
            if name in metrics:
                self.table[epoch - 1, column] = metrics[name]

    @property
    def rows(self) -> list[dict[str, float]]:
        """One for each epoch so far."""
        done, names = self.table[~self.table[:, 0].isnan()].tolist(), CURVES.values()
        return [
            {"epoch": epoch} | {k: float(f"{v:.6g}") for k, v in named if isfinite(v)}
            for epoch, named in enumerate((zip(names, row, strict=True) for row in done), 1)
        ]

    @property
    def is_finite(self) -> bool:
        return not self.table[:, 0].isinf().any()

    def state_dict(self) -> dict[str, Any]:
        return {"table": self.table}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.table.copy_(state_dict["table"])


class ReportEpoch(Checkpoint):
    """Hands each epoch's metrics to a listener, such as the MLflow run. As a `Checkpoint` it runs
    after the resume file is written, so that no epoch is reported twice. `fit` reports the last."""

    def __init__(self, listener: MetricListener, curves: LearningCurves) -> None:
        self.listener, self.curves = listener, curves

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not is_last_epoch(trainer):
            self.listener(trainer.current_epoch + 1, self.curves.rows[-1])


class SaveSnapshots(Callback):
    """`train.save_every`: the net as a checkpoint would hold it, every so many epochs."""

    def __init__(self, net: Net, save: Callable[[Net, int], None], every: int) -> None:
        self.net, self.save, self.every = net, save, every

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and (epoch := trainer.current_epoch + 1) % self.every == 0:
            checkpoint = {"state_dict": pl_module.state_dict()}
            for each in trainer.callbacks:  # type: ignore[attr-defined]
                if isinstance(each, WeightAveraging | ModelPruning):
                    each.on_save_checkpoint(trainer, pl_module, checkpoint)
            weights = {k.removeprefix("net."): v for k, v in checkpoint["state_dict"].items()}
            self.save(with_weights(self.net, weights), epoch)


class ProgressBar(Callback):
    """One bar over all the batches. Lightning's has one per epoch, and writes to stdout."""

    def __init__(self, name: str, epochs: int, steps: int) -> None:
        self.name, self.epochs, self.steps = name, epochs, steps
        self.bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.bar = bar(self.epochs * self.steps, f"train {self.name}", "step")
            self.bar.update(self.steps * trainer.current_epoch)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def teardown(self, *_: Any, **__: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_exception = teardown
