"""Run one stage, or all of them, by name. Each stage is imported only when it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from pipeline.config.settings import Settings
from pipeline.runtime.device import on_device
from pipeline.runtime.files import require_writable
from pipeline.runtime.forks import can_fork, forked_pool, run_in_parallel
from pipeline.runtime.resources import memory_limit
from pipeline.search.kernels import thread_count
from pipeline.stages.workspace import Workspace
from pipeline.tracking.runs import close_abandoned_runs, close_runs_on_interruption
from pipeline.tracking.store import import_mlflow

DATA_STAGES = ("enumerate", "label", "split")

_BYTES_PER_TRAINING = 500_000_000  # beside its data


def run_stages(command: str, each: Sequence[Settings], workspace: Workspace) -> Iterator[str]:
    """Run the stages, and yield their messages. `each` has one entry per model."""
    stages = (*DATA_STAGES, "train", "evaluate") if command == "run" else (command,)
    for folder in {folder for stage in stages for folder in workspace.output_folders(stage)}:
        require_writable(folder)
    with _checking_the_store(command, each[0]):
        functions = {
            s: getattr(import_module(f"pipeline.stages.{s}"), f"{s}_stage") for s in stages
        }
    if command not in DATA_STAGES:
        close_runs_on_interruption(each[0].tracking_root)
    for stage, run_stage in functions.items():
        if stage == "train":
            tasks = [partial(run_stage, one, workspace) for one in each]
            yield from run_in_parallel(tasks, _parallel_trainings(each))
            continue
        with on_device(each[0].device):
            message = run_stage(each if stage == "evaluate" else each[0], workspace)
        yield message


def require_store(command: str, settings: Settings) -> None:
    """A store that cannot be reached stops a command before its work, and not after."""
    if settings.tracking_root and command not in DATA_STAGES:
        close_abandoned_runs(settings.tracking_root)


@contextmanager
def _checking_the_store(command: str, settings: Settings) -> Iterator[None]:
    """In a fork, so that later forks inherit no open database. It also hides the 2.6 s of making
    a new store behind the block's imports."""
    if command in ("run", "train") and settings.tracking_root and can_fork():
        import_mlflow()
        with forked_pool(1) as pool:
            check = pool.submit(require_store, command, settings)
            yield
            check.result()
    else:
        require_store(command, settings)
        yield


def _parallel_trainings(each: Sequence[Settings]) -> int:
    """How many nets can train side by side. A user's code may not survive a fork, nor CUDA."""
    from pipeline.training.trainer import may_have_touched_cuda

    first, config = each[0], each[0].train
    has_own_code = config.uses_hooks or not isinstance(config.loss, str)
    if has_own_code or any(one.model.target for one in each) or config.devices * config.threads > 1:
        return 1
    room = memory_limit() // (_BYTES_PER_TRAINING + first.positions.bytes_needed(first.rules))
    return 1 if may_have_touched_cuda(config) else min(thread_count() // config.workers, room)
