"""Run one stage, or all of them, by name. Each stage is imported only when it is needed."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from filelock import FileLock

from pipeline.dataset.labels import load_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import load_split
from pipeline.errors import InputError, require
from pipeline.search.layout import require_solvable
from pipeline.stages.settings import Settings
from pipeline.stages.workspace import Workspace

_DATA_STAGES = ("enumerate", "label", "split")


def require_runnable(command: str, settings: Settings) -> None:
    game = settings.rules
    if command in ("run", "label"):
        settings.require_feasible()
    if command == "run":
        require(settings.labels.shard is None, "labels.shard is for `ttt label`. Leave it out.")
    if command == "teach":
        require(settings.labels.kind == "minimax", "Teaching asks the solver. Use labels=minimax.")
        require_solvable(game)
        require(
            settings.positions.coverage(game) != "sample",
            f"Teaching examines every class, and {game} has too many to hold by default. "
            "Use a smaller board, or positions.store=classes if the memory is there.",
        )


def run_stages(command: str, each: Sequence[Settings], workspace: Workspace) -> Iterator[str]:
    """Do the work, and yield what each stage has to say. `each` has one entry per model."""
    for stage in (*_DATA_STAGES, "train", "evaluate") if command == "run" else (command,):
        work = getattr(import_module(f"pipeline.stages.{stage}"), f"{stage}_stage")
        if stage == "evaluate":
            yield work(each, workspace)
        else:
            for settings in each if stage == "train" else each[:1]:
                yield work(settings, workspace)


def run_job(command: str, settings: Settings) -> None:
    """One job of a sweep, which makes only what no earlier or parallel job has made."""
    workspace = Workspace.job(settings, command)
    workspace.reports.mkdir(parents=True, exist_ok=True)
    with FileLock(workspace.reports / ".lock"):
        if job_outcome(command, settings).exists():
            return
        stages = [command]
        if command == "run":
            _share_data(settings, workspace)
            stages = (
                ["evaluate"]
                if workspace.net(settings.model.kind).exists()
                else ["train", "evaluate"]
            )
        for stage in stages:
            list(run_stages(stage, [settings], workspace))


def job_outcome(command: str, settings: Settings) -> Path:
    """The file that a job writes last."""
    name = "teaching.json" if command == "teach" else "evaluation.json"
    return Workspace.job(settings, command).reports / name


def _share_data(settings: Settings, workspace: Workspace) -> None:
    workspace.positions.parent.mkdir(parents=True, exist_ok=True)
    paths = (workspace.positions, workspace.labels, workspace.split)
    for stage, path in zip(_DATA_STAGES, paths, strict=True):
        with FileLock(path.with_suffix(".lock")):
            try:
                positions = load_positions(workspace.positions, settings.rules)
                if stage != "enumerate":
                    (load_labels if stage == "label" else load_split)(path, positions)
            except InputError:  # absent or damaged
                list(run_stages(stage, [settings], workspace))
