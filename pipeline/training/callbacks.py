"""The pipeline's own Lightning callbacks: seeding, learning curves, logging and progress."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from pipeline.game.policy import Policy
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import bar
from pipeline.runtime.rng import seed_all
from pipeline.training.certify_callback import CertifyCallback
from pipeline.training.data import Batches, BatchGroup, Examples
from pipeline.training.metrics import batch_metrics
from pipeline.training.module import PolicyModule

EpochListener = Callable[[int, dict[str, float]], None]  # the epoch, from 1, and its metrics

CURVES = (
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
    "mistakes",
    "unbeatable",
)
_MOST_ROWS = 2048  # that a curve is measured on, so that curves cost little on large games


def _steps_in(batch: Any) -> int:
    return len(batch.stacked.boards) if isinstance(batch, BatchGroup) else 1


class Reseed(Callback):
    """Seeds the global RNGs for each group of batches, so that dropout draws the same after a
    resume, and whether or not the steps are grouped."""

    def __init__(self, batches: Batches) -> None:
        self.batches, self.step = batches, 0

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.step = 0
        self._seed(trainer)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self.step % self.batches.steps_per_group == 0:
            self._seed(trainer)
        self.step += _steps_in(batch)

    def _seed(self, trainer: Trainer) -> None:
        step = trainer.current_epoch * self.batches.steps + self.step
        entropy = np.random.SeedSequence([self.batches.seed, step, trainer.global_rank])
        seed_all(int(entropy.generate_state(1)[0]))


class CertifyNet(CertifyCallback):
    """For a net of the pipeline, which knows its game and may be equivariant."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        self.trained = net

    def policy(self, pl_module: LightningModule) -> Policy:
        return NetPolicy(self.trained)


class LearningCurves(Callback):
    """Records each epoch's metrics, and stops on a non-finite loss."""

    def __init__(
        self, module: PolicyModule, validation: Examples | None, certifier: CertifyNet | None
    ) -> None:
        self.module, self.certifier = module, certifier
        parts = {"train": module.batches.examples, "validation": validation}
        self.samples = {
            part: examples.subsample(_MOST_ROWS).in_order(module.game, module.config)[0]
            for part, examples in parts.items()
            if examples
        }
        # A tensor, since DDP's processes then write to the same memory. NaN until an epoch ends.
        self.table = torch.full((module.config.epochs, len(CURVES)), torch.nan)
        self.loss_sum, self.steps = 0.0, 0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.loss_sum += outputs["loss"].item()
        self.steps += _steps_in(batch)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        mean = torch.tensor(self.loss_sum / max(self.steps, 1), device=pl_module.device)
        self.loss_sum, self.steps = 0.0, 0
        metrics = {f"{p}_{k}": v for p in self.samples for k, v in self.measure(p).items()}
        metrics["train_loss"] = float(trainer.strategy.reduce(mean))
        if not np.isfinite([metrics["train_loss"], metrics["train_accuracy"]]).all():
            metrics["train_loss"], trainer.should_stop = np.inf, True
        pl_module.log_dict({name: metrics[name] for name in ("train_loss", "train_accuracy")})
        metrics |= self.certifier.metrics() if self.certifier else {}
        if trainer.is_global_zero:  # a callback may add an epoch, as weight averaging does
            row = min(trainer.current_epoch, len(self.table) - 1)
            self.table[row] = torch.tensor([metrics.get(name, np.nan) for name in CURVES])

    def measure(self, part: str) -> dict[str, float]:
        batch = self.module.transfer_batch_to_device(self.samples[part], self.module.device, 0)
        return batch_metrics(self.module.trained, self.module.policy_loss, batch)

    @property
    def losses(self) -> list[float]:
        """Of the epochs so far. The last is infinite if training diverged."""
        return [loss for loss in self.table[:, 0].tolist() if not np.isnan(loss)]

    @property
    def has_diverged(self) -> bool:
        return bool(self.table[:, 0].isinf().any())

    def row(self, epoch: int) -> dict[str, float]:
        """`epoch` counts from 1."""
        values = zip(CURVES, self.table[epoch - 1].tolist(), strict=True)
        return {name: float(f"{value:.6g}") for name, value in values if np.isfinite(value)}

    def state_dict(self) -> dict[str, Any]:
        return {"table": self.table}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.table.copy_(state_dict["table"])


class ReportEpoch(Checkpoint):
    """Hands each epoch's metrics to a listener, such as the MLflow run. As a `Checkpoint` it runs
    after the resume file is written, so that no epoch is reported twice."""

    def __init__(self, listener: EpochListener, curves: LearningCurves) -> None:
        self.listener, self.curves = listener, curves

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not self.curves.has_diverged:
            epoch = len(self.curves.losses)
            self.listener(epoch, self.curves.row(epoch))


class ProgressBar(Callback):
    """A bar over the optimiser's steps."""

    def __init__(self, name: str, batches: Batches) -> None:
        self.name, self.batches = name, batches
        self.bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.bar = bar(self.batches.total_steps, f"train {self.name}", "step")
            self.bar.update(self.batches.steps * trainer.current_epoch)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, _: int
    ) -> None:
        if self.bar is not None:
            self.bar.update(_steps_in(batch))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, _: BaseException) -> None:
        self.teardown(trainer, pl_module, "fit")
