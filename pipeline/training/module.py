"""The Lightning module. It optimises; the callbacks keep curves, resume and show progress."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from pipeline.generators import seeded
from pipeline.nets.net import net_outputs
from pipeline.training.batches import Batches, Block
from pipeline.training.losses import LOSSES, value_loss
from pipeline.training.optimizers import make_optimizer


class PolicyModule(LightningModule):
    """Takes a block of batches per `training_step`, because Lightning's bookkeeping for a step
    costs about as much as the whole step of a small net."""

    def __init__(self, net: nn.Module, batches: Batches) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.batches, self.recipe = net, batches, batches.recipe
        self.moments: dict[int, dict[str, Any]] = {}  # the optimiser's state, when resuming

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor | None]:
        return net_outputs(self.net, boards)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = make_optimizer(self.net, self.recipe)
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
        torch.set_num_threads(self.recipe.threads)

    def training_step(self, block: Block) -> Tensor:
        """The sum of the block's losses."""
        optimizer, loss_of = self.trainer.optimizers[0], LOSSES[self.recipe.loss]
        weights = list(self.net.parameters())
        backward = self.manual_backward if self.batches.ranks > 1 else Tensor.backward
        total_steps, losses = self.batches.steps * self.recipe.epochs, []
        # Seeded per block, so that dropout draws the same after a resume.
        seed = np.random.SeedSequence([self.batches.seed, block.first_step, self.global_rank])
        with seeded(int(seed.generate_state(1)[0])):
            for step, (boards, illegal, labels, exact, shares) in enumerate(
                zip(*block[1:], strict=True)
            ):
                rate = self.recipe.rate(block.first_step + step, total_steps)
                optimizer.param_groups[0]["lr"] = rate
                for tensor in weights:
                    tensor.grad = None
                scores, values = self.forward(boards)
                loss = loss_of(scores, illegal, labels) @ shares
                if values is not None and self.batches.examples.move_values is not None:
                    loss = loss + value_loss(values, exact) @ shares
                backward(loss)
                if self.recipe.clip:
                    torch.nn.utils.clip_grad_norm_(weights, self.recipe.clip, foreach=True)
                optimizer.step()
                losses.append(loss.detach())
        return torch.stack(losses).sum()

    def on_train_epoch_end(self) -> None:
        self.batches.epoch += 1  # Lightning calls this after the callbacks' hooks


def _copy_like(weights: Tensor, moment: Tensor) -> Tensor:
    """A copy, since DDP's processes share the original. A fused step needs the weights' strides."""
    return (
        torch.empty_like(weights).copy_(moment) if moment.shape == weights.shape else moment.clone()
    )
