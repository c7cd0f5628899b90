"""Where a run reads and writes, under its root."""

import filecmp
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.settings import SNAPSHOTS, TAUGHT, Settings
from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import load_labels, save_labels
from pipeline.dataset.positions import load_positions, save_positions
from pipeline.dataset.split import load_split, save_split
from pipeline.game.rules import Game
from pipeline.runtime.files import (
    clear_partials,
    file_digest,
    locked,
    remove,
    scratch_beside,
    value_digest,
)
from pipeline.runtime.inputs import code_digest, fingerprint

_DATA = ("positions", "labels", "split")
# Under `reports/`. The first of each marks a finished stage.
_EVALUATION_FILES = (
    "evaluation.json",
    "report.html",
    "summary.txt",
    "metrics.json",
    "accuracy_by_length.csv",
    "per_position.csv",
    "plots/accuracy.csv",
    "plots/loss.csv",
)
SET_FILES = ("teaching_set.csv", "teaching_set.png")
_TEACHING_FILES = ("teaching.json", *SET_FILES, "teaching_rounds.csv")


@dataclass(frozen=True)
class Workspace:
    positions: Path
    labels: Path
    split: Path
    shards: Path
    checkpoints: Path
    reports: Path

    @classmethod
    def single(cls, settings: Settings) -> "Workspace":
        """The fixed places of a lone run. Without a name, these are DVC's outputs."""
        data, checkpoints, reports = map(settings.folder, ("data", "checkpoints", "reports"))
        positions, labels, split = (data / f"{kind}.parquet" for kind in _DATA)
        return cls(positions, labels, split, data / "shards", checkpoints, reports)

    @classmethod
    def job(cls, settings: Settings, command: str) -> "Workspace":
        """A sweep job's places, named by all that decides their contents, so that equal work
        is shared and found again."""
        root, data = Path(settings.root), settings.data_fingerprints()
        positions, labels, split = (
            root / "data" / "shared" / f"{kind}-{fingerprint(data[kind], code_digest())}.parquet"
            for kind in _DATA
        )
        configs = settings.job_configs(command) | data
        made_by = fingerprint(*configs.values(), settings.extra, settings.tracking, code_digest())
        name = f"{command}-{settings.model_name}-seed{settings.seed}-{made_by[:10]}"
        checkpoints, reports = (root / top / "jobs" / name for top in ("checkpoints", "reports"))
        return cls(positions, labels, split, root / "data" / "shards", checkpoints, reports)

    def output_folders(self, stage: str) -> list[Path]:
        data = self.positions.parent
        return {
            "enumerate": [data],
            "label": [data, self.reports],
            "split": [data],
            "evaluate": [self.reports],
        }.get(stage, [self.checkpoints, self.reports])

    def shard_folder(self, settings: Settings) -> Path:
        return self.shards / fingerprint(settings.labels.identity(settings.seed), code_digest())

    def resume_path(self, net_name: str, part: object) -> Path:
        return self.checkpoints / "resume" / f"{net_name}-{part}.state"

    def clear_resume_files(self, net_name: str) -> None:
        for path in self.checkpoints.glob("resume/*.state"):
            if path.stem.rpartition("-")[0] == net_name:
                remove(path)

    def net(self, model_name: str) -> Path:
        return self.checkpoints / f"{model_name}.safetensors"

    def snapshots(self, model_name: str) -> Path:
        return self.checkpoints / f"{model_name}{SNAPSHOTS}"

    def lightning_folder(self, model_name: str) -> Path:
        """Where callbacks write, unless they are told otherwise."""
        return self.checkpoints / "lightning" / model_name

    def curves(self, model_name: str) -> Path:
        return self.reports / "curves" / f"{model_name}.csv"

    @property
    def audit(self) -> Path:
        return self.reports / "label_audit.json"

    def tags(self, settings: Settings) -> dict[str, str]:
        """What leads from an MLflow run back to these files."""
        tags = {"model": settings.model_name}
        if settings.sweep:
            tags |= {
                "sweep": settings.sweep,
                "job": self.reports.relative_to(settings.root).as_posix(),
            }
        return tags

    @contextmanager
    def claimed(self, settings: Settings) -> Iterator[None]:
        """For a lone run, which would otherwise report a net that another has just written."""
        if settings.labels.shard is not None:  # shards are made side by side, in their own files
            yield
            return
        lock = Path(settings.root, f".run{'-' + settings.name if settings.name else ''}.lock")
        with locked(lock, "Waiting for another run here. With name=NAME, both can run at once."):
            folders = (self.positions.parent, self.checkpoints / "resume", self.checkpoints)
            for folder in (*folders, self.reports / "curves", self.reports / "plots", self.reports):
                clear_partials(folder)
            yield

    @contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """Like `atomic`. If the contents change, the reports on the old ones go first."""
        with scratch_beside(path) as scratch:
            yield scratch
            if not (path.exists() and filecmp.cmp(path, scratch, shallow=False)):
                remove(*self._reports_on(path))
            os.replace(scratch, path)

    def clear_evaluation(self) -> None:
        remove(*(self.reports / name for name in _EVALUATION_FILES))

    def _reports_on(self, path: Path) -> list[Path]:
        evaluation = [self.reports / name for name in _EVALUATION_FILES]
        if path in (self.positions, self.labels):
            return [*evaluation, self.audit]
        if path == self.split:
            return evaluation
        if path.stem.startswith(TAUGHT):
            return [self.reports / name for name in _TEACHING_FILES]
        try:
            is_reported = path.stem in json.loads(evaluation[0].read_text())["nets"]
        except (OSError, ValueError, KeyError, TypeError):
            is_reported = True
        return [*(evaluation if is_reported else []), self.curves(path.stem)]

    def save_dataset(self, dataset: Dataset, settings: Settings) -> None:
        """In place of the stages enumerate, label and split."""
        with self.replacing(self.positions) as path:
            save_positions(dataset.positions, path, settings.positions, settings.seed)
        with self.replacing(self.labels) as path:
            save_labels(dataset.labelling, path, dataset.positions)
        with self.replacing(self.split) as path:
            save_split(dataset.splitting, path, dataset.positions)

    def load_dataset(self, game: Game) -> Dataset:
        positions = load_positions(self.positions, game)
        labels, split = load_labels(self.labels, positions), load_split(self.split, positions)
        return Dataset(positions, labels, split)


def net_tag(root: Path, net: Path) -> str:
    """By which `evaluate` finds the run that trained a net, also after the root has moved."""
    return value_digest([net.relative_to(root).as_posix(), file_digest(net)])


def display_path(path: Path) -> str:
    """A path as a person would type it here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
