"""The global random generators that a user's code may draw from: Python's, numpy's and torch's."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed them all for the block, and then put them back. `seed` is below 2**32."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
            restore.enter_context(torch.random.fork_rng(devices=gpus))
        seed_all(seed)
        yield


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)


def rng_state() -> tuple[Any, ...]:
    """Of Python's and numpy's; a draw from either changes it."""
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2]


def torch_rng_state() -> bytes | None:
    torch = sys.modules.get("torch")
    return torch.get_rng_state().numpy().tobytes() if torch else None
