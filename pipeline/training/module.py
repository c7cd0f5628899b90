"""The Lightning module: optimisation steps, and the figures taken after each epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule

from pipeline.game.policy import top_moves
from pipeline.nets.models import Net
from pipeline.nets.policy import NetPolicy
from pipeline.progress import bar
from pipeline.training.batches import Batches, Block, Examples
from pipeline.training.losses import LOSSES
from pipeline.training.optimizers import make_optimizer
from pipeline.training.resume import ResumeFile

CURVES = ("train_loss", "train_accuracy", "validation_loss", "validation_accuracy")

_WATCHED_ROWS = 2048


@dataclass(frozen=True)
class Watch:
    """What is looked at and kept during training. None of it changes the weights."""

    validation: Examples | None = None
    on_epoch: Callable[[int, dict[str, float]], None] | None = None
    resume: ResumeFile | None = None


def misses(net: Net, examples: Examples) -> int:
    """Rows where some top move of the net is not a top move of the label."""
    chosen = top_moves(examples.boards, NetPolicy(net).scores(examples.boards))
    return int((chosen & ~top_moves(examples.boards, examples.labels)).any(axis=1).sum())


class PolicyModule(LightningModule):
    """Takes a block of batches per `training_step`, because Lightning's bookkeeping for a step
    costs about as much as the whole step of a small net."""

    curves: torch.Tensor

    def __init__(self, net: Net, batches: Batches, watch: Watch) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.net, self.batches, self.watch, self.recipe = net, batches, watch, batches.recipe
        # A buffer, so that it is saved for a resume and returns from DDP's processes.
        self.register_buffer("curves", torch.full((self.recipe.epochs, len(CURVES)), torch.nan))
        self.optimizer_state: dict[str, Any] | None = None
        self.loss_sum = 0.0

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = make_optimizer(self.net, self.recipe)
        if self.optimizer_state:
            optimizer.load_state_dict(self.optimizer_state)
        return optimizer

    def on_fit_start(self) -> None:
        self.batches.rank, self.batches.ranks = self.global_rank, self.trainer.world_size
        torch.set_num_threads(self.recipe.threads)
        self.total_steps = self.batches.steps * self.recipe.epochs
        self.progress = bar(self.total_steps, f"train {self.net.architecture.kind}", "step")
        if self.trainer.is_global_zero:
            self.progress.update(self.batches.steps * self.batches.epoch)
        else:
            self.progress.close()

    def teardown(self, stage: str) -> None:
        self.progress.close()

    def training_step(self, block: Block) -> None:
        optimizer, loss_of = self.trainer.optimizers[0], LOSSES[self.recipe.loss]
        weights = list(self.net.parameters())
        backward = self.manual_backward if self.batches.ranks > 1 else torch.Tensor.backward
        seed = np.random.SeedSequence([self.batches.seed, block.first_step, self.global_rank])
        generator = torch.Generator(self.device).manual_seed(int(seed.generate_state(1)[0]))
        losses = []
        for step, (boards, labels, shares) in enumerate(zip(*block[1:], strict=True)):
            rate = self.recipe.rate(block.first_step + step, self.total_steps)
            optimizer.param_groups[0]["lr"] = rate
            for tensor in weights:
                tensor.grad = None
            loss = (
                loss_of(self.net(boards, self._keep(len(boards), generator)), boards, labels)
                @ shares
            )
            backward(loss)
            if self.recipe.clip:
                torch.nn.utils.clip_grad_norm_(weights, self.recipe.clip, foreach=True)
            optimizer.step()
            losses.append(loss.detach())
        self.loss_sum += torch.stack(losses).sum().item()
        self.progress.update(len(losses))

    def _keep(self, rows: int, generator: torch.Generator) -> torch.Tensor | None:
        """Dropout's factors, from a generator of our own so that a resume draws the same ones."""
        if not self.recipe.dropout:
            return None
        shape = (self.net.architecture.depth, rows, self.net.architecture.width)
        draws = torch.rand(shape, generator=generator, device=self.device)
        return (draws >= self.recipe.dropout) / (1 - self.recipe.dropout)

    def on_train_epoch_end(self) -> None:
        epoch = self.batches.epoch
        loss = torch.tensor(self.loss_sum / self.batches.steps, device=self.device)
        self.curves[epoch, 0] = self.trainer.strategy.reduce(loss)
        self.batches.epoch, self.loss_sum = epoch + 1, 0.0
        if not (self.curves[epoch, 0].isfinite() and self._scores_are_finite()):
            self.curves[epoch, 0] = torch.inf
            self.trainer.should_stop = True
        elif self.trainer.is_global_zero:
            self._record(epoch)

    def _scores_are_finite(self) -> bool:
        boards = _spread(self.batches.examples).boards[:64]
        return bool(np.isfinite(NetPolicy(self.net).scores(boards)).all())

    def _record(self, epoch: int) -> None:
        self.curves[epoch, 1] = self._accuracy(_spread(self.batches.examples))
        if self.watch.validation:
            examples = _spread(self.watch.validation)
            boards = torch.tensor(examples.boards, dtype=torch.float32, device=self.device)
            labels = torch.tensor(examples.labels, device=self.device)
            with torch.no_grad():
                losses = LOSSES[self.recipe.loss](self.net(boards), boards, labels)
            self.curves[epoch, 2], self.curves[epoch, 3] = losses.mean(), self._accuracy(examples)
        if self.watch.resume:
            optimizer = self.trainer.optimizers[0].state_dict()
            self.watch.resume.save(epoch + 1, self.state_dict(), optimizer)
        if self.watch.on_epoch:
            self.watch.on_epoch(epoch + 1, self.figures(epoch))

    def figures(self, epoch: int) -> dict[str, float]:
        values = zip(CURVES, self.curves[epoch].tolist(), strict=True)
        return {name: float(f"{value:.6g}") for name, value in values if np.isfinite(value)}

    def _accuracy(self, examples: Examples) -> float:
        return 1 - misses(self.net, examples) / len(examples)


def _spread(examples: Examples) -> Examples:
    """At most `_WATCHED_ROWS` rows, evenly spaced, so that curves cost little on large games."""
    count = min(len(examples), _WATCHED_ROWS)
    return examples.take(np.arange(count) * len(examples) // count)
