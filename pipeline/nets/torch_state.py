"""torch's global state and a module's mode, changed for one block; a `state_dict`'s checksum."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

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


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies, since safetensors refuses tied weights."""
    return {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}


def checksum(tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> str:
    """The SHA-256 of the metadata, and of each tensor's name, type, shape and bytes."""
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        # A copy, since `view` refuses the strides that a tensor of one number or none may have.
        flat = value.reshape(-1).clone(memory_format=torch.contiguous_format)
        digest.update(flat.view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
