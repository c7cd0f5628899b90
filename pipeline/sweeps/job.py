"""One job of a sweep, which makes only what no earlier or parallel job has made."""

import json
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.config.settings import Settings
from pipeline.dataset.labels import load_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.split import load_split
from pipeline.errors import InputError, RunError, require
from pipeline.nets.file import read_net_file
from pipeline.reporting.report import with_sweep_link
from pipeline.runtime.files import file_digest, locked, remove, write_text
from pipeline.runtime.inputs import ConfigWithInputs, Reuse, files_digest, is_user_code
from pipeline.stages.run import run_stages
from pipeline.stages.workspace import DATA_STAGES, Workspace
from pipeline.tracking.runs import StoredRun, copy_run, finished_runs

_FAILURE, _LABELS_HASH = "failure.txt", "labels.sha256"
_COPY_OF = "copy_of"


@dataclass(frozen=True)
class Job:
    """Its workspace is chosen once, before the launch, and goes with it to the worker."""

    command: str
    settings: Settings
    workspace: Workspace

    def run(self) -> None:
        with self._locked():
            if self.outcome() is not None:
                return
            remove(self.workspace.reports / _FAILURE)
            stages = [self.command]
            if self.command == "run":
                self._share_data()
                stages = ["evaluate"] if self._has_net() else ["train", "evaluate"]
            for stage in stages:
                self._run_stage(stage)

    def _run_stage(self, stage: str) -> None:
        """Its outputs are named by the hash that its files had when the sweep began."""
        for group, config in self.settings.job_configs(self.command).items():
            if isinstance(config, ConfigWithInputs) and not is_user_code(config):
                require(
                    files_digest(config.input_files()) == config.input_digest,
                    f"A file that `{group}` names changed during the sweep. Run it again.",
                )
        list(run_stages(stage, [self.settings], self.workspace))

    def outcome(self) -> dict[str, Any] | None:
        """What the finished job wrote last; None if that or its net is absent or damaged."""
        name = "teaching.json" if self.command == "teach" else "evaluation.json"
        try:
            written: dict[str, Any] = json.loads((self.workspace.reports / name).read_text())
        except (OSError, ValueError):
            return None
        return written if self._has_net() else None

    def record_failure(self, reason: str) -> None:
        """On disk, since a job may run in another process or on another machine."""
        with suppress(RunError, InputError, OSError):
            write_text(self.workspace.reports / _FAILURE, " ".join(reason.split()))

    def failure(self) -> str:
        path = self.workspace.reports / _FAILURE
        return path.read_text() if path.exists() else "It was killed, or never started."

    def discard(self, reuse: Reuse) -> bool:
        """Remove what an earlier sweep left and this one must not use. Says if there was any."""
        settings, workspace = self.settings, self.workspace
        stored = []
        if self.command == "run" and not reuse.allows(settings.labels):
            stored += [workspace.labels]
        configs = settings.job_configs(self.command).values()
        if not reuse.allows(*configs) or self._labels_were_replaced():
            stored += [workspace.reports, workspace.checkpoints]
        has_discarded = workspace.discard_unfinished(self.command, settings, reuse)
        if stored := [path for path in stored if path.exists()]:
            with self._locked():  # another sweep may be at work on it
                remove(*stored)
        return has_discarded or bool(stored)

    def link_report(self) -> None:
        path, settings = self.workspace.reports / "report.html", self.settings
        if path.exists():
            page = path.read_text(encoding="utf-8")
            if (linked := with_sweep_link(page, settings.job_title, settings.sweep or "")) != page:
                write_text(path, linked)

    def _locked(self) -> AbstractContextManager[None]:
        return locked(self.workspace.reports.with_name(f".{self.workspace.reports.name}.lock"))

    def _labels_were_replaced(self) -> bool:
        """By another sweep, after this job had trained on them."""
        labels, record = self.workspace.labels, self.workspace.reports / _LABELS_HASH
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
        for stage, path in zip(DATA_STAGES, workspace.data_files, strict=True):
            with locked(path.with_suffix(".lock")):
                try:
                    positions = load_positions(workspace.positions, self.settings.rules)
                    if stage != "enumerate":
                        (load_labels if stage == "label" else load_split)(path, positions)
                except InputError:  # absent or damaged
                    self._run_stage(stage)
        if self._labels_were_replaced():
            remove(workspace.checkpoints)
        write_text(self.workspace.reports / _LABELS_HASH, file_digest(workspace.labels))


def tag_runs(jobs: list[Job]) -> None:
    """Leave one run per job under the sweep's tag. A run has one such tag, so a job of two sweeps
    needs two runs."""
    first = jobs[0].settings
    if (root := first.tracking_root) is None:
        return

    def origin_of(run: StoredRun) -> str:
        return run.tags.get(_COPY_OF, run.run.id)

    tagged, current = finished_runs(root, "sweep", first.sweep or ""), set()
    for job in jobs:
        tags = job.workspace.tags(job.settings)
        for latest in finished_runs(root, "job", tags["job"])[:1]:  # none in another store
            current.add(origin := origin_of(latest))
            if origin not in map(origin_of, tagged):
                title = job.settings.title(job.net.stem)
                copy_run(root, latest, title, tags | {_COPY_OF: origin}, job.net)
    for earlier in (run for run in tagged if origin_of(run) not in current):
        earlier.run.set_tags({"sweep": f"{first.sweep}-superseded"})
