"""What happens around the optimisation: curves, the state for a resume, and progress.

None of it changes the weights.
"""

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
from pipeline.training.data import Batches, Block, Examples
from pipeline.training.losses import LOSSES
from pipeline.training.module import PolicyModule
from pipeline.training.remembering import RememberingPolicy
from pipeline.training.resume import ResumeFile, TrainingState

EpochListener = Callable[[int, dict[str, float]], None]

_CURVES = (
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
    "mistakes",
    "unbeatable",
)
_MOST_ROWS = 2048  # that a curve is measured on, so that curves cost little on large games


def misses(policy: NetPolicy, examples: Examples, with_values: bool = False) -> int:
    """Rows where some top move of the net is not a top move of the label, or its value is wrong."""
    scores, values = policy.predict(examples.boards)
    chosen = top_moves(policy.game, examples.boards, scores)
    missed = (chosen & ~top_moves(policy.game, examples.boards, examples.labels)).any(axis=1)
    if with_values and values is not None and examples.move_values is not None:
        missed |= ~is_right(values, examples.values())
    return int(missed.sum())


def _accuracy(policy: NetPolicy, examples: Examples) -> float:
    return 1 - misses(policy, examples) / len(examples)


class CertifyNet(CertifyCallback):
    """For a net of the pipeline, which knows its game and may be symmetric."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        self.trained = net
        self.latest: NetPolicy | None = None

    def policy(self, pl_module: LightningModule) -> Policy:
        self.latest = RememberingPolicy(self.trained)
        return self.latest


class Curves(Callback):
    """A row of figures per epoch. It stops a training that has diverged."""

    def __init__(
        self, net: Net, batches: Batches, validation: Examples | None, certifier: CertifyNet | None
    ) -> None:
        self.net, self.batches, self.certifier = net, batches, certifier
        self.training = batches.examples.spread(_MOST_ROWS)
        self.validation = validation.spread(_MOST_ROWS) if validation else None
        # A tensor, since DDP's processes then write to the same memory.
        self.table = torch.full((batches.config.epochs, len(_CURVES)), torch.nan)
        self.loss_sum = 0.0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.loss_sum += outputs["loss"].item()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        mean = torch.tensor(self.loss_sum / self.batches.steps, device=pl_module.device)
        figures, self.loss_sum = {"train_loss": float(trainer.strategy.reduce(mean))}, 0.0
        boards = self.training.boards[:64]
        finite = np.isfinite(
            NetPolicy(self.net).scores(boards)[self.net.game.legal_moves(boards)]
        ).all()
        if not (finite and np.isfinite(figures["train_loss"])):
            figures["train_loss"], trainer.should_stop = np.inf, True
        elif trainer.is_global_zero:
            figures |= self._measure()
        if trainer.is_global_zero:
            self.table[self.batches.epoch] = torch.tensor([figures.get(n, np.nan) for n in _CURVES])

    def _measure(self) -> dict[str, float]:
        policy = (self.certifier and self.certifier.latest) or NetPolicy(self.net)
        figures = {"train_accuracy": _accuracy(policy, self.training)}
        if held_out := self.validation:
            figures["validation_loss"] = self.policy_loss(policy, held_out)
            figures["validation_accuracy"] = _accuracy(policy, held_out)
        return figures | (self.certifier.figures() if self.certifier else {})

    def policy_loss(self, policy: NetPolicy, examples: Examples) -> float:
        """The mean loss of the moves, without that of a value head."""
        illegal = ~self.net.game.legal_moves(examples.boards)
        arrays = (policy.scores(examples.boards), illegal, examples.targets(self.batches.config))
        return LOSSES[self.batches.config.loss](*map(torch.tensor, arrays)).mean().item()

    @property
    def losses(self) -> torch.Tensor:
        """Per epoch: NaN if it never ran, and infinite if it diverged."""
        return self.table[:, 0]

    def row(self, epoch: int) -> dict[str, float]:
        values = zip(_CURVES, self.table[epoch].tolist(), strict=True)
        return {name: float(f"{value:.6g}") for name, value in values if np.isfinite(value)}


class Resume(Callback):
    """Saves the whole state after each epoch."""

    def __init__(self, file: ResumeFile, module: PolicyModule, curves: Curves) -> None:
        self.file, self.module, self.curves = file, module, curves

    def restore(self) -> None:
        if state := self.file.load():
            self.module.batches.epoch, self.module.moments = state.epochs, state.moments
            self.module.net.load_state_dict(state.weights)
            self.curves.table.copy_(state.curves)
            note(f"Resuming after epoch {state.epochs} of {self.module.config.epochs}.")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.should_stop:
            weights, moments = self.module.net.state_dict(), trainer.optimizers[0].state_dict()
            epochs = self.module.batches.epoch + 1
            self.file.save(TrainingState(epochs, weights, moments["state"], self.curves.table))


class Announce(Callback):
    """Hands each epoch's row to a listener, such as the MLflow run."""

    def __init__(self, listener: EpochListener, curves: Curves) -> None:
        self.listener, self.curves = listener, curves

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.should_stop:
            epoch = self.curves.batches.epoch
            self.listener(epoch + 1, self.curves.row(epoch))


class Progress(Callback):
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
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Block, index: int
    ) -> None:
        if self.bar is not None:
            self.bar.update(len(batch.boards))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self.teardown(trainer, pl_module, "fit")
