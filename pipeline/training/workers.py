"""`train.workers`: data parallelism across threads, each of which takes some of a batch's rows.

A small net's operations are too short for torch's intra-op threads, and DDP's processes each need a
copy of the data. The gradients are summed in a fixed order, so the result is deterministic.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.training.config import TrainConfig
from pipeline.training.data import Batch


def threaded_loss(
    loss_of: Callable[[Batch], Tensor], batch: Batch, net: nn.Module, config: TrainConfig
) -> Tensor:
    pool, parts = _pool(config.workers, config.threads), batch.chunk(config.workers)
    parameters = [each for each in net.parameters() if each.requires_grad]
    loss: Tensor = _ThreadedLoss.apply(pool, loss_of, parts, *parameters)  # type: ignore[no-untyped-call]
    return loss


@cache
def _pool(workers: int, threads: int) -> Executor:
    """Not kept in the LightningModule, which weight averaging copies."""

    def init_thread() -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(workers, initializer=init_thread)


class _ThreadedLoss(torch.autograd.Function):
    """A loss that is a sum over rows. Each thread differentiates its own rows at once, and
    `backward` hands on the sum of their gradients."""

    @staticmethod
    def forward(
        ctx: Any,
        pool: Executor,
        loss_of: Callable[[Batch], Tensor],
        parts: Sequence[Batch],
        *parameters: Tensor,
    ) -> Tensor:
        def differentiate(part: Batch) -> tuple[Tensor, Sequence[Tensor | None]]:
            loss = loss_of(part)
            return loss.detach(), torch.autograd.grad(loss, parameters, allow_unused=True)

        losses, gradients = zip(*pool.map(differentiate, parts), strict=True)
        ctx.gradients = list(zip(*gradients, strict=True))  # per parameter, one for each part
        return torch.stack(losses).sum()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        used = ([each for each in parts if each is not None] for parts in ctx.gradients)
        sums = (reduce(torch.add, parts) * upstream[0] if parts else None for parts in used)
        return None, None, None, *sums
