"""The LightningModule: the forward pass, the loss and the optimiser step."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from pipeline.nets.net import net_outputs, scores_and_values
from pipeline.nets.parts import BuiltInNet
from pipeline.runtime.rng import seeded
from pipeline.training.data import Batch, Batches, BatchGroup
from pipeline.training.losses import LOSSES, outcome_loss, value_loss
from pipeline.training.optimizers import learning_rate, make_optimizer
from pipeline.training.workers import Backward, threaded_backward


class PolicyModule(LightningModule):
    """Optimises manually, on a group of batches per `training_step`: Lightning's bookkeeping for
    one step costs about as much as the whole step of a small net."""

    def __init__(self, net: nn.Module, batches: Batches) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.batches, self.config = net, batches, batches.config
        self.optimizer_state: dict[int, dict[str, Tensor]] = {}  # per parameter, when resuming

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor | None]:
        return net_outputs(self.net, boards)

    def training_step(self, group: BatchGroup) -> Tensor:
        """One optimiser step per batch of the group. Gives the sum of their losses."""
        optimizer, losses = self.trainer.optimizers[0], []  # without Lightning's wrapper
        total_steps = self.batches.steps * self.config.epochs
        # Seeded per group, so that dropout draws the same after a resume.
        seed = np.random.SeedSequence([self.batches.seed, group.first_step, self.global_rank])
        with seeded(int(seed.generate_state(1)[0])), self._backward_pass() as backward:
            for step, batch in enumerate(group.batches, group.first_step):
                optimizer.param_groups[0]["lr"] = learning_rate(self.config, step, total_steps)
                optimizer.zero_grad()
                losses.append(backward(batch))
                if self.config.clip:
                    nn.utils.clip_grad_norm_(self.parameters(), self.config.clip, foreach=True)
                optimizer.step()
        return torch.stack(losses).sum()

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the rows' policy losses, plus that of any value heads."""
        boards, illegal, targets, move_values, weights = batch
        in_bfloat16 = self.config.precision == "bfloat16"
        with torch.autocast(boards.device.type, torch.bfloat16) if in_bfloat16 else nullcontext():
            output = self.net(boards.clone())  # a user's net may write to its input
        scores, values = scores_and_values(output, len(boards))
        loss = LOSSES[self.config.loss](scores, illegal, targets) @ weights
        if values is not None and self.batches.examples.move_values is not None:
            value_errors = value_loss(values, move_values.amax(1))
            loss = loss + self.config.value_weight * value_errors @ weights
            if isinstance(self.net, BuiltInNet) and len(output) > 2:  # outcome logits come third
                loss = loss + outcome_loss(output[2].float(), illegal, move_values) @ weights
        return loss

    def _backward_pass(self) -> AbstractContextManager[Backward]:
        if self.config.workers > 1:  # threads that share a batch, and not a loader's workers
            return threaded_backward(self.loss, list(self.parameters()), self.config)
        return nullcontext(self._backward)

    def _backward(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        # Only DDP needs Lightning's hooks, which would make an MLP's step a seventh longer.
        (self.manual_backward if self.batches.world_size > 1 else Tensor.backward)(loss)
        return loss.detach()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer, parameters = make_optimizer(self.net, self.config), list(self.parameters())
        if self.optimizer_state:
            state = {
                index: {name: _copy_like(parameters[index], value) for name, value in saved.items()}
                for index, saved in self.optimizer_state.items()
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return optimizer

    def on_fit_start(self) -> None:
        self.batches.rank, self.batches.world_size = self.global_rank, self.trainer.world_size
        torch.set_num_threads(self.config.threads)

    def on_train_epoch_end(self) -> None:
        self.batches.epoch += 1  # Lightning calls this after the callbacks' hooks


def _copy_like(parameter: Tensor, state: Tensor) -> Tensor:
    """A copy, since DDP's processes share the original. A fused step needs the same strides."""
    is_per_weight = state.shape == parameter.shape
    return torch.empty_like(parameter).copy_(state) if is_per_weight else state.clone()
