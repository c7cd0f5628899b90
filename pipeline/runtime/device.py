"""Where nets play, and in what precision."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from operator import attrgetter

from pipeline.errors import require, require_choice

DEVICES = ("cpu", "cuda")

_OPERATORS = "cuda.matmul cudnn.conv cudnn.rnn mkldnn.matmul mkldnn.conv mkldnn.rnn"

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


@contextmanager
def full_precision() -> Iterator[None]:
    """No autocast, bfloat16 products or TF32, whatever a caller has chosen for its own work."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):  # whoever computes with it has imported it
            for device in ("cpu", "cuda", "mps"):
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
            # Per operator, since reading torch's older flags raises once one of these is set.
            for name in _OPERATORS.split():
                flags = attrgetter(name)(torch.backends)
                if flags.fp32_precision not in ("ieee", "none"):
                    stack.callback(setattr, flags, "fp32_precision", flags.fp32_precision)
                    flags.fp32_precision = "ieee"
        yield
