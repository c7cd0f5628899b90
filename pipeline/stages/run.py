"""Run one stage, or all of them, by name. Each stage is imported only when it is needed."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from pipeline.mlflow_store import open_store
from pipeline.stages.settings import Settings
from pipeline.stages.workspace import Workspace

DATA_STAGES = ("enumerate", "label", "split")


def run_stages(command: str, each: Sequence[Settings], workspace: Workspace) -> Iterator[str]:
    """Do the work, and yield what each stage has to say. `each` has one entry per model."""
    require_store(command, each[0])
    for stage in (*DATA_STAGES, "train", "evaluate") if command == "run" else (command,):
        work = getattr(import_module(f"pipeline.stages.{stage}"), f"{stage}_stage")
        if stage == "evaluate":
            yield work(each, workspace)
        else:
            for settings in each if stage == "train" else each[:1]:
                yield work(settings, workspace)


def require_store(command: str, settings: Settings) -> None:
    """A store that cannot be reached stops a command before its work, and not after."""
    if settings.tracking_root and command not in DATA_STAGES:
        open_store(settings.tracking_root)
