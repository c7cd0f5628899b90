"""One job of a sweep, which makes only what no earlier or parallel job has made."""

import json
from pathlib import Path
from typing import Any

from pipeline.dataset.labels import load_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import load_split
from pipeline.errors import InputError
from pipeline.files import locked
from pipeline.nets.file import read_net_file
from pipeline.stages.run import DATA_STAGES, run_stages
from pipeline.stages.settings import Settings
from pipeline.stages.workspace import Workspace


def run_job(command: str, settings: Settings) -> None:
    workspace = Workspace.job(settings, command)
    with locked(workspace.reports / ".lock"):
        if job_outcome(command, settings) is not None:
            return
        stages = [command]
        if command == "run":
            _share_data(settings, workspace)
            stages = ["evaluate"] if _has_net(workspace.checkpoints) else ["train", "evaluate"]
        for stage in stages:
            list(run_stages(stage, [settings], workspace))


def job_outcome(command: str, settings: Settings) -> dict[str, Any] | None:
    """What a finished job wrote last; None if that or its net is absent or damaged."""
    workspace = Workspace.job(settings, command)
    name = "teaching.json" if command == "teach" else "evaluation.json"
    try:
        written: dict[str, Any] = json.loads((workspace.reports / name).read_text())
    except (OSError, ValueError):
        return None
    return written if _has_net(workspace.checkpoints) else None


def _has_net(folder: Path) -> bool:
    try:
        return bool(read_net_file(next(folder.glob("*.safetensors"))))
    except (StopIteration, InputError):
        return False


def _share_data(settings: Settings, workspace: Workspace) -> None:
    paths = (workspace.positions, workspace.labels, workspace.split)
    for stage, path in zip(DATA_STAGES, paths, strict=True):
        with locked(path.with_suffix(".lock")):
            try:
                positions = load_positions(workspace.positions, settings.rules)
                if stage != "enumerate":
                    (load_labels if stage == "label" else load_split)(path, positions)
            except InputError:  # absent or damaged
                list(run_stages(stage, [settings], workspace))
