"""A batch's gradient from several threads, each of which takes some of its rows.

A small net's operations are too short for torch's own threads to share, and DDP's processes each
need a copy of the data. The parts are added in order, so timing decides nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor

Backward = Callable[[Sequence[Tensor]], Tensor]  # sets the weights' gradients, and gives the loss


@contextmanager
def in_workers(
    loss_of: Callable[..., Tensor], weights: Sequence[Tensor], workers: int, threads: int
) -> Iterator[Backward]:
    """`loss_of` takes a batch's tensors, and must be a sum over their rows."""

    def prepare() -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)

    def differentiate(*part: Tensor) -> tuple[Tensor, Sequence[Tensor | None]]:
        loss = loss_of(*part)
        return loss.detach(), torch.autograd.grad(loss, weights, allow_unused=True)

    def backward(batch: Sequence[Tensor]) -> Tensor:
        parts = list(pool.map(differentiate, *(tensor.chunk(workers) for tensor in batch)))
        for _, gradients in parts:
            for tensor, gradient in zip(weights, gradients, strict=True):
                if gradient is None:
                    continue
                if tensor.grad is None:  # a fused step needs the weights' strides
                    tensor.grad = torch.empty_like(tensor).copy_(gradient)
                else:
                    tensor.grad += gradient
        return torch.stack([loss for loss, _ in parts]).sum()

    with ThreadPoolExecutor(workers, initializer=prepare) as pool:
        yield backward
