"""`train.workers`: data parallelism across threads, each of which takes some of a batch's rows.

A small net's operations are too short for torch's intra-op threads, and DDP's processes each need a
copy of the data. The gradients are summed in a fixed order, so the result is deterministic.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor

from pipeline.training.config import TrainConfig
from pipeline.training.data import Batch

Backward = Callable[[Batch], Tensor]  # sets the parameters' gradients, and gives the loss


@contextmanager
def threaded_backward(
    loss_of: Callable[[Batch], Tensor], parameters: Sequence[Tensor], config: TrainConfig
) -> Iterator[Backward]:
    """`loss_of` must be a sum over the batch's rows."""

    def init_thread() -> None:
        torch.set_num_threads(config.threads)
        torch.set_flush_denormal(True)

    def differentiate(*part: Tensor) -> tuple[Tensor, Sequence[Tensor | None]]:
        loss = loss_of(Batch(*part))
        return loss.detach(), torch.autograd.grad(loss, parameters, allow_unused=True)

    def backward(batch: Batch) -> Tensor:
        parts = list(pool.map(differentiate, *(tensor.chunk(config.workers) for tensor in batch)))
        for _, gradients in parts:
            for tensor, gradient in zip(parameters, gradients, strict=True):
                if gradient is None:
                    continue
                if tensor.grad is None:  # a fused step needs the parameter's strides
                    tensor.grad = torch.empty_like(tensor).copy_(gradient)
                else:
                    tensor.grad += gradient
        return torch.stack([loss for loss, _ in parts]).sum()

    with ThreadPoolExecutor(config.workers, initializer=init_thread) as pool:
        yield backward
