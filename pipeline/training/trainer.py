"""Lightning's Trainer: its settings, DDP, and restoring the global state that it changes."""

import logging
import signal
import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import active_children, get_start_method, set_start_method
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessException

from pipeline.errors import RunError
from pipeline.nets.torch_state import torch_threads, without_denormals
from pipeline.runtime.process import environment, quiet
from pipeline.runtime.usercode import local_imports
from pipeline.training.config import TrainConfig
from pipeline.training.data import PolicyDataModule
from pipeline.training.devices import uses_gpu

_STEPS_PER_LOG = 50  # Lightning's default
_QUIET_RANKS = {"PYTHONWARNINGS": "ignore", "TORCH_CPP_LOG_LEVEL": "ERROR"}


def make_trainer(
    data: PolicyDataModule,
    callbacks: list[Callback],
    loggers: Sequence[Logger] = (),
    folder: Path | None = None,
    **changes: Any,
) -> Trainer:
    """Callbacks may write to `folder`."""
    config, on_gpu = data.config, uses_gpu(data.config)
    devices = changes.pop("devices", config.devices)
    with quiet():
        return Trainer(
            accelerator="cuda" if on_gpu else "cpu",
            devices=devices,
            strategy=_SpawnedDDP() if devices > 1 else "auto",
            plugins=[LightningEnvironment()],  # inside a Slurm job, do not take over its ranks
            max_epochs=config.epochs,
            gradient_clip_val=config.clip,
            deterministic="warn" if on_gpu else None,
            callbacks=callbacks,
            logger=list(loggers) or False,
            log_every_n_steps=min(_STEPS_PER_LOG, data.steps),
            # Never the current folder: under Slurm, any hpc_ckpt_*.ckpt there is loaded.
            default_root_dir=folder or Path(tempfile.gettempdir(), uuid4().hex),
            enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
            enable_progress_bar=any(isinstance(each, ProgressBar) for each in callbacks),
            enable_model_summary=False,
            num_sanity_val_steps=0,
            inference_mode=False,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,  # the data module shares out each batch
            **changes,
        )


@contextmanager
def running(config: TrainConfig) -> Iterator[None]:
    """The state of the process in which a Trainer runs. Afterwards it is as it was."""
    with ExitStack() as stack, local_imports(), torch_threads(config.threads), without_denormals():
        _restore_on_exit(stack)
        if config.devices > 1:
            # A new process is told its parent's method, and knows nothing of a joblib worker's.
            stack.callback(set_start_method, get_start_method(True), force=True)
            set_start_method("spawn", force=True)
            stack.enter_context(environment(_QUIET_RANKS | loopback_settings()))
            stack.callback(_end_ranks, others=active_children())
        # The user's callbacks may speak, but Lightning's advice on our own loop is of no use.
        stack.enter_context(warnings.catch_warnings() if config.callbacks else quiet())
        for category in (PossibleUserWarning, FutureWarning, DeprecationWarning):
            warnings.filterwarnings("ignore", category=category, module="lightning")
        try:
            yield
        except SystemExit as stop:
            # Lightning turns Ctrl-C and SIGTERM into an exit, the latter with status 0.
            cause = stop.__context__
            raise (cause if isinstance(cause, KeyboardInterrupt) else KeyboardInterrupt()) from None
        except ProcessException as error:
            last_line = str(error).strip().splitlines()[-1]
            raise RunError(f"A process of the training failed: {last_line}") from None


def _restore_on_exit(stack: ExitStack) -> None:
    """What `Trainer.fit` changes: torch's deterministic flags and the signal handlers."""
    is_deterministic, cudnn = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    stack.callback(torch.use_deterministic_algorithms, is_deterministic, warn_only=warn_only)
    stack.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
    stack.callback(torch.set_anomaly_enabled, torch.is_anomaly_enabled())
    for number in (signal.SIGINT, signal.SIGTERM):
        handler = signal.getsignal(number)
        if handler is not None and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, number, handler)


def _end_ranks(others: Sequence[Any]) -> None:
    """Lightning leaves spawned ranks running when it is stopped."""
    for rank in set(active_children()) - set(others):
        rank.kill()


def loopback_settings() -> dict[str, str]:
    """Keeps the ranks' traffic on this machine. Each system has its own name for that interface."""
    interfaces = psutil.net_if_addrs().items()
    names = [name for name, found in interfaces if any(a.address == "127.0.0.1" for a in found)]
    return {"GLOO_SOCKET_IFNAME": names[0]} if names else {}


class _SpawnedDDP(DDPStrategy):
    """Spawned, so that only `fit` runs in several processes and the stage around it runs once."""

    def __init__(self) -> None:
        # A value head that no loss reads gets no gradient, hence the search for such weights.
        super().__init__(start_method="spawn", find_unused_parameters=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first thing that runs in a rank's own process, which then stays quiet for good."""
        self.__dict__.update(state)
        logging.disable(logging.WARNING)
