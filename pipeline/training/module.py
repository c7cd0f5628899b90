"""The LightningModule: the forward pass, the loss and the optimiser step."""

from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from pipeline.nets.net import Net, net_outputs, scores_and_values
from pipeline.nets.parts import BuiltInNet
from pipeline.training.data import Batch, Batches, BatchGroup, Examples, SingleBatches
from pipeline.training.losses import make_loss, outcome_loss, value_loss
from pipeline.training.metrics import batch_metrics
from pipeline.training.optimizers import make_optimizer
from pipeline.training.schedules import make_schedule
from pipeline.training.workers import ThreadedLoss


class PolicyModule(LightningModule):
    """Trains `net` with one optimiser step per batch, and validates it after each epoch."""

    def __init__(
        self, net: Net, batches: Batches, validation: Examples | None, workers: Executor | None
    ) -> None:
        super().__init__()
        self.trained, self.net, self.game = net, net.module, net.game
        self.batches, self.validation, self.config = batches, validation, batches.config
        self.policy_loss, self.workers = make_loss(self.config.loss), workers

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor | None]:
        return net_outputs(self.net, boards)

    def training_step(self, batch: Any) -> Tensor:
        loss = self.loss(batch)
        self.log("train_loss_step", loss)
        return loss

    def validation_step(self, batch: Batch) -> None:
        metrics = batch_metrics(self.trained, self.policy_loss, batch)
        self.log_dict({f"val_{k}": v for k, v in metrics.items()}, batch_size=len(batch.boards))

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the rows' policy losses, plus that of any value heads."""
        if self.workers is None:
            return self._loss(batch)
        parts, learning = batch.chunk(self.config.workers), self._learning_parameters()
        loss: Tensor = ThreadedLoss.apply(self.workers, self._loss, parts, *learning)  # type: ignore[no-untyped-call]
        return loss

    def _loss(self, batch: Batch) -> Tensor:
        boards, illegal, targets, move_values, weights = batch
        in_bfloat16 = self.config.precision == "bfloat16"
        with torch.autocast(boards.device.type, torch.bfloat16) if in_bfloat16 else nullcontext():
            output = self.net(boards.clone())  # a user's net may write to its input
        scores, values = scores_and_values(output, len(boards))
        loss = self.policy_loss(scores, illegal, targets) @ weights
        if values is not None and self.batches.examples.move_values is not None:
            value_errors = value_loss(values, move_values.amax(1))
            loss = loss + self.config.value_weight * value_errors @ weights
            if isinstance(self.net, BuiltInNet) and len(output) > 2:  # outcome logits come third
                loss = loss + outcome_loss(output[2].float(), illegal, move_values) @ weights
        return loss

    def _learning_parameters(self) -> list[nn.Parameter]:
        return [each for each in self.net.parameters() if each.requires_grad]

    def train_dataloader(self) -> Batches | SingleBatches:
        return SingleBatches(self.batches)

    def val_dataloader(self) -> Any:
        batches: Any = self.validation.in_order(self.game, self.config) if self.validation else []
        return DataLoader(batches, batch_size=None)

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.net, self.config)
        self.schedule = make_schedule(optimizer, self.config, self.batches.total_steps)
        return {"optimizer": optimizer, "lr_scheduler": self.schedule._asdict()}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.net.parameters(), self.config.clip, foreach=True)

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if self.schedule.monitor is None:
            scheduler.step()

    def on_fit_start(self) -> None:
        self.batches.rank, self.batches.world_size = self.global_rank, self.trainer.world_size
        torch.set_num_threads(self.config.threads)

    def on_train_epoch_start(self) -> None:
        self.batches.epoch = self.current_epoch

    def on_train_epoch_end(self) -> None:
        # Lightning would take this step only after the checkpoint, and a resume would lose it.
        scheduler: Any = self.schedule.scheduler
        if self.schedule.monitor in self.trainer.callback_metrics:
            scheduler.step(self.trainer.callback_metrics[self.schedule.monitor])


class GroupedPolicyModule(PolicyModule):
    """The same steps to the same weights, but many per `training_step`, for when nothing watches
    them. Lightning's bookkeeping for one step costs about as much as a small net's whole step."""

    def __init__(self, net: Net, batches: Batches, workers: Executor | None) -> None:
        super().__init__(net, batches, None, workers)
        self.automatic_optimization = False

    def train_dataloader(self) -> Batches:
        return self.batches

    def training_step(self, group: BatchGroup) -> Tensor:
        """Gives the sum of the batches' losses."""
        optimizer, losses = self.trainer.optimizers[0], []  # without Lightning's wrapper
        # Only DDP needs Lightning's hooks, which would make an MLP's step a seventh longer.
        backward = self.manual_backward if self.batches.world_size > 1 else Tensor.backward
        for batch in group.batches:
            optimizer.zero_grad()
            backward(loss := self.loss(batch))
            self.configure_gradient_clipping()
            optimizer.step()
            self.schedule.scheduler.step()
            losses.append(loss.detach())
        return torch.stack(losses).sum()
