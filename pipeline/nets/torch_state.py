"""torch's process-wide state and a module's mode, changed for one block and then put back."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed every global generator that a module may draw from. `seed` is below 2**32."""
    gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=gpus):
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed_all(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No dropout, fixed batch norm and no gradients. Each part gets its own mode back."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        # One thread, so that scores do not depend on the number of cores or on their load.
        with torch.no_grad(), torch_threads(1):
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
