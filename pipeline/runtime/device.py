"""Where the nets that are loaded or made from here on will play."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.errors import require, require_choice

DEVICES = ("cpu", "cuda")

chosen_device = ContextVar("device", default="cpu")


def require_device(name: str) -> None:
    require_choice("device", name, DEVICES)
    if name == "cuda":
        import torch

        # Unlike `is_available`, this leaves the process fit to fork.
        require(torch.cuda.device_count() > 0, "torch finds no GPU here. Choose the device cpu.")


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """None keeps the present choice."""
    require_device(name or "cpu")
    before = chosen_device.set(name or chosen_device.get())
    try:
        yield
    finally:
        chosen_device.reset(before)
