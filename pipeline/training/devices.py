"""Which devices and which precision a training can have here."""

from dataclasses import replace
from functools import cache

import torch

from pipeline.errors import require
from pipeline.runtime.process import quiet
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import describe
from pipeline.training.config import TrainConfig


def uses_gpu(config: TrainConfig) -> bool:
    """Whether training will be on a GPU. Refuses more devices than there are."""
    gpus = 0 if config.accelerator == "cpu" else _usable_gpus()
    require(
        gpus > 0 or config.accelerator != "gpu",
        "No GPU that this build of torch can use was found. Use train.accelerator=auto.",
    )
    require(
        not 0 < gpus < config.devices,
        f"train.devices is {config.devices}, more than the {gpus} GPUs here. Lower it.",
    )
    return gpus > 0


def may_have_touched_cuda(config: TrainConfig) -> bool:
    """A forked process could then not start Lightning, even if the GPU proved unusable."""
    with quiet():
        is_probed = config.accelerator != "cpu" and torch.cuda.is_available()
    return is_probed or torch.cuda.is_initialized()  # type: ignore[no-untyped-call]


def with_supported_precision(config: TrainConfig) -> TrainConfig:
    """In float32 where bfloat16 would be emulated, which is many times slower."""
    if config.precision == "float32" or _has_bfloat16(uses_gpu(config)):
        return config
    note("torch finds no bfloat16 in this processor, so training is in float32.")
    return replace(config, precision="float32")


def _has_bfloat16(on_gpu: bool) -> bool:
    if on_gpu:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    found = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return any(found.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@cache
def _usable_gpus() -> int:
    """torch lists a GPU as available even when its build has no kernels for one so old."""
    with quiet():
        if not torch.cuda.is_available():
            return 0
        try:
            torch.ones(1, device="cuda").add(1).item()
        except (RuntimeError, AssertionError) as error:
            note(f"The GPU cannot be used, so training is on the CPU: {describe(error)}.")
            return 0
    return torch.cuda.device_count()
