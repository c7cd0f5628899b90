"""The Lightning module. It optimises; the callbacks keep curves, resume and show progress."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from pipeline.nets.net import net_outputs, scores_and_values
from pipeline.nets.parts import BuiltInNet
from pipeline.runtime.rng import seeded
from pipeline.training.data import Batches, Block
from pipeline.training.losses import LOSSES, outcome_loss, value_loss
from pipeline.training.optimizers import make_optimizer, take_step
from pipeline.training.workers import Backward, in_workers


class PolicyModule(LightningModule):
    """Takes a block of batches per `training_step`, because Lightning's bookkeeping for a step
    costs about as much as the whole step of a small net."""

    def __init__(self, net: nn.Module, batches: Batches) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.batches, self.config = net, batches, batches.config
        self.moments: dict[int, dict[str, Any]] = {}  # the optimiser's state, when resuming

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor | None]:
        return net_outputs(self.net, boards)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = make_optimizer(self.net, self.config)
        if self.moments:
            weights = list(self.net.parameters())
            state = {
                index: {name: _copy_like(weights[index], value) for name, value in moments.items()}
                for index, moments in self.moments.items()
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return optimizer

    def on_fit_start(self) -> None:
        self.batches.rank, self.batches.ranks = self.global_rank, self.trainer.world_size
        torch.set_num_threads(self.config.threads)

    def training_step(self, block: Block) -> Tensor:
        """The sum of the block's losses."""
        optimizer, weights = self.trainer.optimizers[0], list(self.net.parameters())
        total_steps, losses = self.batches.steps * self.config.epochs, []
        # Seeded per block, so that dropout draws the same after a resume.
        seed = np.random.SeedSequence([self.batches.seed, block.first_step, self.global_rank])
        with seeded(int(seed.generate_state(1)[0])), self._differentiating(weights) as backward:
            for step, batch in enumerate(zip(*block[1:], strict=True)):
                rate = self.config.rate(block.first_step + step, total_steps)
                optimizer.param_groups[0]["lr"] = rate
                for tensor in weights:
                    tensor.grad = None
                losses.append(backward(batch))
                if self.config.clip:
                    torch.nn.utils.clip_grad_norm_(weights, self.config.clip, foreach=True)
                take_step(optimizer)
        return torch.stack(losses).sum()

    def _differentiating(self, weights: list[nn.Parameter]) -> AbstractContextManager[Backward]:
        if self.config.workers > 1:
            return in_workers(self._loss, weights, self.config.workers, self.config.threads)
        return nullcontext(self._backward)

    def _backward(self, batch: Sequence[Tensor]) -> Tensor:
        loss = self._loss(*batch)
        (self.manual_backward if self.batches.ranks > 1 else Tensor.backward)(loss)
        return loss.detach()

    def _loss(
        self, boards: Tensor, illegal: Tensor, labels: Tensor, exact: Tensor, shares: Tensor
    ) -> Tensor:
        is_halved = self.config.precision == "bfloat16"
        with torch.autocast(boards.device.type, torch.bfloat16) if is_halved else nullcontext():
            answer = self.net(boards.clone())
        scores, values = scores_and_values(answer, len(boards))
        loss = LOSSES[self.config.loss](scores, illegal, labels) @ shares
        if values is not None and self.batches.examples.move_values is not None:
            loss = loss + self.config.value_weight * value_loss(values, exact.amax(1)) @ shares
            if isinstance(self.net, BuiltInNet) and len(answer) > 2:
                loss = loss + outcome_loss(answer[2].float(), illegal, exact) @ shares
        return loss

    def on_train_epoch_end(self) -> None:
        self.batches.epoch += 1  # Lightning calls this after the callbacks' hooks


def _copy_like(weights: Tensor, moment: Tensor) -> Tensor:
    """A copy, since DDP's processes share the original. A fused step needs the weights' strides."""
    return (
        torch.empty_like(weights).copy_(moment) if moment.shape == weights.shape else moment.clone()
    )
