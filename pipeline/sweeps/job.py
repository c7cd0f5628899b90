"""One job of a sweep, which makes only what no earlier or parallel job has made."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.config.settings import Settings
from pipeline.dataset.labels import load_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import load_split
from pipeline.errors import InputError
from pipeline.nets.file import read_net_file
from pipeline.runtime.files import file_digest, locked, remove, write_text
from pipeline.runtime.inputs import ConfigWithInputs
from pipeline.runtime.progress import note
from pipeline.stages.run import DATA_STAGES, run_stages
from pipeline.stages.stale import discard_if_stale, discard_partial_work, mark_stale
from pipeline.stages.workspace import Workspace


@dataclass(frozen=True)
class Job:
    """Its workspace is chosen once, before the launch, and goes with it to the worker."""

    command: str
    settings: Settings
    workspace: Workspace

    def run(self) -> None:
        settings, workspace = self.settings, self.workspace
        with locked(workspace.reports.with_name(f".{workspace.reports.name}.lock")):
            if self.outcome() is not None:
                return
            with ExitStack() as watches:
                for group, config in settings.job_configs(self.command).items():
                    if isinstance(config, ConfigWithInputs):
                        watches.enter_context(
                            config.watching_inputs(partial(self._mark_stale, group))
                        )
                stages = [self.command]
                if self.command == "run":
                    self._share_data()
                    stages = ["evaluate"] if self._has_net() else ["train", "evaluate"]
                for stage in stages:
                    list(run_stages(stage, [settings], workspace))

    def outcome(self) -> dict[str, Any] | None:
        """What the finished job wrote last; None if that or its net is absent or damaged."""
        name = "teaching.json" if self.command == "teach" else "evaluation.json"
        try:
            written: dict[str, Any] = json.loads((self.workspace.reports / name).read_text())
        except (OSError, ValueError):
            return None
        return written if self._has_net() else None

    def discard_stale_outputs(self, force: bool) -> None:
        """Remove what an earlier sweep left and this one must not use; with `force`, all of it."""
        workspace = self.workspace
        data = (workspace.positions, workspace.labels, workspace.split)
        discard_if_stale(*data, workspace.checkpoints, workspace.reports)
        if force:
            discard_partial_work(self.command, self.settings, workspace)
            if self.command == "run":
                remove(workspace.labels)
        if force or self._labels_were_replaced():
            remove(workspace.reports, workspace.checkpoints)

    def _mark_stale(self, group: str) -> None:
        workspace = self.workspace
        note(f"A file that `{group}` names changed during the sweep, so this job is not reused.")
        data = {"labels": [workspace.labels], "split": [workspace.split]}
        data["positions"] = [workspace.positions, workspace.labels, workspace.split]
        mark_stale(*data.get(group, []), workspace.checkpoints, workspace.reports)

    @property
    def _labels_hash_file(self) -> Path:
        return self.workspace.reports / "labels.sha256"

    def _labels_were_replaced(self) -> bool:
        """By another sweep's `--force`, after this job had trained on them."""
        labels, record = self.workspace.labels, self._labels_hash_file
        return labels.exists() and record.exists() and record.read_text() != file_digest(labels)

    @property
    def net(self) -> Path:
        """Of a job that has trained."""
        return next(self.workspace.checkpoints.glob("*.safetensors"))

    def _has_net(self) -> bool:
        try:
            return bool(read_net_file(self.net))
        except (StopIteration, InputError):
            return False

    def _share_data(self) -> None:
        workspace = self.workspace
        paths = (workspace.positions, workspace.labels, workspace.split)
        for stage, path in zip(DATA_STAGES, paths, strict=True):
            with locked(path.with_suffix(".lock")):
                try:
                    positions = load_positions(workspace.positions, self.settings.rules)
                    if stage != "enumerate":
                        (load_labels if stage == "label" else load_split)(path, positions)
                except InputError:  # absent or damaged
                    list(run_stages(stage, [self.settings], workspace))
        if self._labels_were_replaced():
            remove(workspace.checkpoints)
        write_text(self._labels_hash_file, file_digest(workspace.labels))
