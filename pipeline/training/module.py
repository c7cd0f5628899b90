"""The LightningModule: the forward pass, the loss and the optimiser."""

from contextlib import nullcontext
from math import nan
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pipeline.game.boards import Boards, Mask
from pipeline.game.policy import Scores, top_moves
from pipeline.game.rules import Game
from pipeline.nets.net import Net, scores_and_values
from pipeline.nets.parts import BuiltInNet
from pipeline.training.data import Batch, PolicyDataModule
from pipeline.training.losses import make_loss, outcome_loss, value_loss
from pipeline.training.optimizers import make_optimizer, make_schedule, optimizer_steps
from pipeline.training.workers import threaded_loss


class PolicyModule(LightningModule):
    def __init__(self, net: Net, data: PolicyDataModule, run: str = "") -> None:
        """`run` marks its checkpoints."""
        super().__init__()
        self.net, self.game, self.config, self.run = net.module, net.game, data.config, run
        self.steps_per_epoch, self.has_values = data.steps, data.examples.move_values is not None
        self.policy_loss = make_loss(self.config.loss)

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor | None]:
        return scores_and_values(self.net(boards.clone()), len(boards))

    def training_step(self, batch: Batch) -> Tensor:
        if self.config.workers > 1:
            loss = threaded_loss(self.loss, batch, self.net, self.config)
        else:
            loss = self.loss(batch)
        self.log("train_loss", loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=1)
        if self.config.has_plugins:  # which alone could read it
            self.log("train_loss_step", loss)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        scores = scores_and_values(self.net(*batch.inputs), len(batch.boards))[0]
        loss = self.policy_loss(scores, batch.illegal, batch.targets) @ batch.loss_weights
        accuracy = nan
        if scores[~batch.illegal].isfinite().all():
            arrays = (each.cpu().numpy() for each in (batch.boards, scores, batch.targets))
            accuracy = 1 - disagrees(self.game, *arrays).mean()
        names = [("train_sample_loss", "train_accuracy"), ("val_loss", "val_accuracy")]
        self.log_dict(
            dict(zip(names[dataloader_idx], (loss, float(accuracy)), strict=True)),
            sync_dist=True,
            add_dataloader_idx=False,
            batch_size=len(batch.boards),
        )

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the rows' policy losses, plus that of any value heads."""
        boards, illegal, targets, move_values, weights, _ = batch
        # Not Lightning's `precision`, which would round the losses and the metrics too.
        in_bfloat16 = self.config.precision == "bfloat16"
        with torch.autocast(boards.device.type, torch.bfloat16) if in_bfloat16 else nullcontext():
            output = self.net(*batch.inputs)
        scores, values = scores_and_values(output, len(boards))
        loss = self.policy_loss(scores, illegal, targets) @ weights
        if values is not None and self.has_values:
            value_errors = value_loss(values, move_values.amax(1))
            loss = loss + self.config.value_weight * value_errors @ weights
            if isinstance(self.net, BuiltInNet) and len(output) > 2:  # outcome logits come third
                loss = loss + outcome_loss(output[2].float(), illegal, move_values) @ weights
        return loss

    def configure_optimizers(self) -> Any:
        optimizer, config = make_optimizer(self.net, self.config), self.config
        steps = optimizer_steps(self.steps_per_epoch, config.epochs, self.trainer.callbacks)  # type: ignore[attr-defined]
        schedule = make_schedule(optimizer, config, steps)
        return {"optimizer": optimizer, "lr_scheduler": schedule._asdict()}

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    def on_train_epoch_end(self) -> None:
        # Lightning would take this step only after the checkpoint, and a resume would lose it.
        for each in self.trainer.lr_scheduler_configs:
            if isinstance(each.scheduler, ReduceLROnPlateau):
                each.scheduler.step(self.trainer.callback_metrics[str(each.monitor)])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["run"] = self.run

    def on_fit_start(self) -> None:
        torch.set_num_threads(self.config.threads)  # again, in each of DDP's processes


def disagrees(game: Game, boards: Boards, scores: Scores, labels: Scores) -> Mask:
    """(n,): whether some top move of the scores is not a top move of the label."""
    return np.asarray((top_moves(game, boards, scores) & ~top_moves(game, boards, labels)).any(1))
