"""Lightning callbacks for learning curves, checkpoints and progress. None changes the weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from pipeline.game.policy import Policy, top_moves
from pipeline.game.values import is_right
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import bar, note
from pipeline.training.certify_callback import CertifyCallback
from pipeline.training.data import Batches, BatchGroup, Examples
from pipeline.training.losses import LOSSES
from pipeline.training.module import PolicyModule
from pipeline.training.resume import Checkpoint, ResumeFile

EpochListener = Callable[[int, dict[str, float]], None]  # the epoch, from 1, and its metrics

_METRICS = (
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
    "mistakes",
    "unbeatable",
)
_MOST_ROWS = 2048  # that a curve is measured on, so that curves cost little on large games


def count_errors(policy: NetPolicy, examples: Examples, with_values: bool = False) -> int:
    """Rows where some top move of the net is not a top move of the label, or its value is wrong."""
    scores, values = policy.predict(examples.boards)
    chosen = top_moves(policy.game, examples.boards, scores)
    wrong = (chosen & ~top_moves(policy.game, examples.boards, examples.labels)).any(axis=1)
    if with_values and values is not None and examples.move_values is not None:
        wrong |= ~is_right(values, examples.move_values.max(axis=1))
    return int(wrong.sum())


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
        self, net: Net, batches: Batches, validation: Examples | None, certifier: CertifyNet | None
    ) -> None:
        self.net, self.batches, self.certifier = net, batches, certifier
        self.training = batches.examples.subsample(_MOST_ROWS)
        self.validation = validation.subsample(_MOST_ROWS) if validation else None
        # A tensor, since DDP's processes then write to the same memory.
        self.table = torch.full((batches.config.epochs, len(_METRICS)), torch.nan)
        self.loss_sum = 0.0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.loss_sum += outputs["loss"].item()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        mean = torch.tensor(self.loss_sum / self.batches.steps, device=pl_module.device)
        loss, self.loss_sum = float(trainer.strategy.reduce(mean)), 0.0
        boards, epoch = self.training.boards[:64], self.batches.epoch
        scores = NetPolicy(self.net).scores(boards)[self.net.game.legal_moves(boards)]
        if not (np.isfinite(loss) and np.isfinite(scores).all()):
            self.losses[epoch], trainer.should_stop = np.inf, True
        elif trainer.is_global_zero:
            metrics = {"train_loss": loss} | self._measure()
            self.table[epoch] = torch.tensor([metrics.get(name, np.nan) for name in _METRICS])

    def _measure(self) -> dict[str, float]:
        policy = NetPolicy(self.net)
        metrics = {"train_accuracy": 1 - count_errors(policy, self.training) / len(self.training)}
        if held_out := self.validation:
            metrics["validation_loss"] = self.policy_loss(held_out)
            metrics["validation_accuracy"] = 1 - count_errors(policy, held_out) / len(held_out)
        return metrics | (self.certifier.metrics() if self.certifier else {})

    def policy_loss(self, examples: Examples) -> float:
        """The mean loss of the moves, without that of a value head."""
        config, boards = self.batches.config, examples.boards
        scores, illegal = NetPolicy(self.net).scores(boards), ~self.net.game.legal_moves(boards)
        tensors = map(torch.tensor, (scores, illegal, examples.targets(config)))
        return LOSSES[config.loss](*tensors).mean().item()

    @property
    def losses(self) -> torch.Tensor:
        """Per epoch: NaN if it never ran, and infinite if it diverged."""
        return self.table[:, 0]

    def row(self, epoch: int) -> dict[str, float]:
        values = zip(_METRICS, self.table[epoch].tolist(), strict=True)
        return {name: float(f"{value:.6g}") for name, value in values if np.isfinite(value)}


class SaveCheckpoint(Callback):
    """Saves the weights, the optimiser's state and the curves after each epoch."""

    def __init__(self, file: ResumeFile, module: PolicyModule, curves: LearningCurves) -> None:
        self.file, self.module, self.curves = file, module, curves

    def restore(self) -> None:
        if saved := self.file.load():
            self.module.batches.epoch = saved.progress
            self.module.net.load_state_dict(saved.tensors.pop("weights"))
            self.curves.table.copy_(saved.tensors.pop("curves")["table"])
            self.module.optimizer_state = {int(i): state for i, state in saved.tensors.items()}
            note(f"Resuming after epoch {saved.progress} of {self.module.config.epochs}.")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.should_stop:
            per_parameter = trainer.optimizers[0].state_dict()["state"]
            tensors = {str(index): state for index, state in per_parameter.items()}
            tensors["weights"] = self.module.net.state_dict()
            tensors["curves"] = {"table": self.curves.table}
            self.file.save(Checkpoint(self.module.batches.epoch + 1, tensors))


class LogMetrics(Callback):
    """Hands each epoch's metrics to a listener, such as the MLflow run."""

    def __init__(self, listener: EpochListener, curves: LearningCurves) -> None:
        self.listener, self.curves = listener, curves

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.should_stop:
            epoch = self.curves.batches.epoch
            self.listener(epoch + 1, self.curves.row(epoch))


class ProgressBar(Callback):
    """A bar over the optimiser's steps."""

    def __init__(self, name: str, batches: Batches) -> None:
        self.name, self.batches = name, batches
        self.bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            steps = self.batches.steps
            self.bar = bar(steps * self.batches.config.epochs, f"train {self.name}", "step")
            self.bar.update(steps * self.batches.epoch)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: BatchGroup, _: int
    ) -> None:
        if self.bar is not None:
            self.bar.update(len(batch.stacked.boards))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, _: BaseException) -> None:
        self.teardown(trainer, pl_module, "fit")
