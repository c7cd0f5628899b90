"""Run one stage, or all of them, by name. Each stage is imported only when it is needed."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module

from pipeline.config.settings import Settings
from pipeline.runtime.device import on_device
from pipeline.runtime.files import require_writable
from pipeline.runtime.forks import run_in_parallel
from pipeline.runtime.process import memory_limit
from pipeline.search.kernels import thread_count
from pipeline.stages.workspace import DATA_STAGES, Workspace
from pipeline.tracking.runs import close_abandoned_runs, close_runs_on_interruption

_BYTES_PER_TRAINING = 500_000_000  # beside its data


def run_stages(command: str, each: Sequence[Settings], workspace: Workspace) -> Iterator[str]:
    """Run the stages, and yield their messages. `each` has one entry per model."""
    stages = (*DATA_STAGES, "train", "evaluate") if command == "run" else (command,)
    for folder in {folder for stage in stages for folder in workspace.output_folders(stage)}:
        require_writable(folder)
    require_store(command, each[0])
    for stage in stages:
        run_stage = getattr(import_module(f"pipeline.stages.{stage}"), f"{stage}_stage")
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
        close_runs_on_interruption(settings.tracking_root)


def _parallel_trainings(each: Sequence[Settings]) -> int:
    """How many nets can train side by side. A user's code may not survive a fork, nor CUDA."""
    from pipeline.training.devices import may_have_touched_cuda

    first, config = each[0], each[0].train
    has_user_code = config.targets or any(one.model.target for one in each)
    if has_user_code or config.devices * config.threads > 1:
        return 1
    room = memory_limit() // (_BYTES_PER_TRAINING + first.positions.bytes_needed(first.rules))
    return 1 if may_have_touched_cuda(config) else min(thread_count() // config.workers, room)
