"""Running Lightning's Trainer: the devices, DDP, and restoring the global state that it changes."""

import logging
import multiprocessing
import signal
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessException

from pipeline.errors import RunError, require
from pipeline.nets.torch_state import torch_threads, without_denormals
from pipeline.runtime.process import environment, quiet
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import describe, local_imports
from pipeline.training.config import TrainConfig
from pipeline.training.module import PolicyModule

_STEPS_PER_LOG = 50  # Lightning's default
_QUIET_RANKS = {"PYTHONWARNINGS": "ignore", "TORCH_CPP_LOG_LEVEL": "ERROR"}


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


def run_trainer(
    module: PolicyModule, callbacks: list[Callback], loggers: list[Logger], folder: Path | None
) -> None:
    """Train for the epochs that are left. Callbacks may write to `folder`."""
    config, on_gpu = module.config, uses_gpu(module.config)
    with (
        _spawning_ranks() if config.devices > 1 else environment({}),
        local_imports(),
        torch_threads(config.threads),
        without_denormals(),
        _restoring_global_state(),
        tempfile.TemporaryDirectory() as empty_folder,
    ):
        with quiet():
            trainer = Trainer(
                accelerator="cuda" if on_gpu else "cpu",
                devices=config.devices,
                strategy=_SpawnedDDP() if config.devices > 1 else "auto",
                plugins=[LightningEnvironment()],  # inside a Slurm job, do not take over its ranks
                max_epochs=config.epochs,
                deterministic="warn" if on_gpu else None,
                callbacks=callbacks,
                logger=loggers or False,
                log_every_n_steps=min(_STEPS_PER_LOG, module.batches.steps),
                # Never the current folder: under Slurm, any hpc_ckpt_*.ckpt there is loaded.
                default_root_dir=folder or empty_folder,
                enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
                enable_progress_bar=any(isinstance(each, ProgressBar) for each in callbacks),
                enable_model_summary=False,
                num_sanity_val_steps=0,
                limit_val_batches=None if module.validation else 0,
                use_distributed_sampler=False,  # each rank validates on every row
            )
        try:
            with _without_advice() if config.callbacks else quiet():
                trainer.fit(module)
        except SystemExit as stop:
            # Lightning turns Ctrl-C and SIGTERM into an exit, the latter with status 0.
            cause = stop.__context__
            raise (cause if isinstance(cause, KeyboardInterrupt) else KeyboardInterrupt()) from None
        except ProcessException as error:
            last_line = str(error).strip().splitlines()[-1]
            raise RunError(f"A process of the training failed: {last_line}") from None


@contextmanager
def _without_advice() -> Iterator[None]:
    """The user's callbacks may speak, but Lightning's advice on our own loop is of no use."""
    with warnings.catch_warnings():
        for category in (PossibleUserWarning, FutureWarning, DeprecationWarning):
            warnings.filterwarnings("ignore", category=category, module="lightning")
        yield


@contextmanager
def _spawning_ranks() -> Iterator[None]:
    """Lightning leaves spawned ranks running when it is stopped, so they are ended here."""
    others, method = multiprocessing.active_children(), multiprocessing.get_start_method(True)
    # A new process is told its parent's method, and knows nothing of the one in a joblib worker.
    multiprocessing.set_start_method("spawn", force=True)
    try:
        with environment(_QUIET_RANKS | loopback_settings()):
            yield
    finally:
        for rank in set(multiprocessing.active_children()) - set(others):
            rank.kill()
        multiprocessing.set_start_method(method, force=True)


def loopback_settings() -> dict[str, str]:
    """Keeps the ranks' traffic on this machine. Each system has its own name for that interface."""
    interfaces = psutil.net_if_addrs().items()
    names = [name for name, found in interfaces if any(a.address == "127.0.0.1" for a in found)]
    return {"GLOO_SOCKET_IFNAME": names[0]} if names else {}


class _SpawnedDDP(DDPStrategy):
    """Spawned, so that only `fit` runs in several processes and the stage around it runs once."""

    def __init__(self) -> None:
        # A value head that no loss reads gets no gradient, hence the search for such weights.
        super().__init__(start_method="spawn", broadcast_buffers=False, find_unused_parameters=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first thing that runs in a rank's own process, which then stays quiet for good."""
        self.__dict__.update(state)
        logging.disable(logging.WARNING)


@contextmanager
def _restoring_global_state() -> Iterator[None]:
    """Restore what `Trainer.fit` changes: the signal handlers and torch's deterministic flags."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark, anomalies = torch.backends.cudnn.benchmark, torch.is_anomaly_enabled()
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark
        torch.set_anomaly_enabled(anomalies)
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)
