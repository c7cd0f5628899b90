"""torch's process-wide state and a module's mode, changed for one block and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from pipeline.runtime.device import full_precision


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Single precision and gradients, whatever a caller has chosen for its own work."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False):
            yield
    finally:
        torch.set_default_dtype(before)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode, no gradients, one thread and full precision. Each submodule's mode is put back."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        # One thread, so that scores do not depend on the number of cores or on their load.
        with torch.no_grad(), torch_threads(1), full_precision():
            yield
    finally:
        module.train(modes[module])
        for part, training in modes.items():
            part.training = training


@contextmanager
def without_denormals() -> Iterator[None]:
    """Flush denormal numbers, which a well-fitted net is full of and a CPU is slow at."""
    flushed_before = torch.tensor(1e-40, dtype=torch.float32).mul(2).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
