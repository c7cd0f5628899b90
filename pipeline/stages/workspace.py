"""Where a run reads and writes, under its root."""

import filecmp
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
from pipeline.runtime.inputs import Reuse, code_digest, fingerprint
from pipeline.runtime.outputs import DATA, NET, PNG, require_replaceable

DATA_STAGES = ("enumerate", "label", "split")

_DATA = ("positions", "labels", "split")
# Under `reports/`, each with the pattern that it is known by. The first marks a finished stage.
_EVALUATION_FILES = {
    "evaluation.json": rb'\A\{\s*"format_version".*"data_hash".*"baselines"',
    "report.html": rb"<title>(How well the nets play|Policy report,) |\ANo report: evaluate",
    "summary.txt": rb"\nwin-or-block +(\(baseline\) +)?-  ",
    "metrics.json": rb'"win-or-block": \{\s*"(test|all)_',
    "accuracy_by_length.csv": rb"\A(part,)?length,[^\n]*,win-or-block",
    "per_position.csv": rb"\Anet,board,length,part,top_move,right,weight\s",
    "plots/accuracy.csv": rb"\Aplayer,length,share,.*\nwin-or-block,",
    "plots/loss.csv": rb"\Aplayer,epoch,loss(,panel)?\n|\A\n\Z",
}
SET_FILES = {"teaching_set.csv": rb"\Aboard\n[XO.\n]+\Z", "teaching_set.png": PNG}
_TEACHING_FILES = {
    "teaching.json": rb'\A\{\s*"format_version".*"rounds".*"certificate"',
    "teaching_rounds.csv": rb"\Anumber,(phase|walked|sample_mistakes|classes),",
    **SET_FILES,
}
_AUDIT = rb'\A\{\s*"format_version".*"exhaustive".*"audit"'
_CURVES = (
    rb"\Aepoch,train_loss,train_accuracy(,(validation_\w+|mistakes|unbeatable|exploitability))*\n"
)
_SNAPSHOT = re.compile(r"(epoch-|round)\d+\.safetensors")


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
        if stage in DATA_STAGES:
            return [self.positions.parent, *([self.reports] if stage == "label" else [])]
        return [self.reports] if stage == "evaluate" else [self.checkpoints, self.reports]

    def shard_folder(self, settings: Settings) -> Path:
        return self.shards / fingerprint(settings.labels.identity(settings.seed), code_digest())

    def resume_path(self, net_name: str, *identity: Any) -> Path:
        """`identity` is all that decides the weights, so that no other work is resumed."""
        name = f"{net_name}-{fingerprint(*identity, code_digest())}.ckpt"
        return self.checkpoints / "resume" / name

    def resume_files(self, net_name: str) -> list[Path]:
        return list(self.checkpoints.glob(f"resume/{net_name}-{'[0-9a-f]' * 16}.ckpt"))

    def discard_unfinished(self, command: str, settings: Settings, reuse: Reuse) -> bool:
        """Remove the shards and resume files that are not to be taken up. Says if any were."""
        found: list[Path] = []
        if command in ("run", "label") and not reuse.allows(settings.labels):
            shard = "*" if settings.labels.shard is None else settings.labels.shard
            found += self.shard_folder(settings).glob(f"*/{shard}-of-*")
        trains = command in ("run", "train", "teach")
        if trains and not reuse.allows(settings.model, settings.train):
            found += self.resume_files(settings.net_name(command))
        remove(*found)
        return bool(found)

    def net(self, model_name: str) -> Path:
        return self.checkpoints / f"{model_name}.safetensors"

    def snapshots(self, model_name: str) -> Path:
        return self.checkpoints / f"{model_name}{SNAPSHOTS}"

    def snapshot_files(self, model_name: str) -> list[Path]:
        return [p for p in self.snapshots(model_name).glob("*") if _SNAPSHOT.fullmatch(p.name)]

    def curves(self, model_name: str) -> Path:
        return self.reports / "curves" / f"{model_name}.csv"

    @property
    def audit(self) -> Path:
        return self.reports / "label_audit.json"

    def tags(self, settings: Settings) -> dict[str, str]:
        """What leads from an MLflow run back to these files."""
        job = self.reports.relative_to(settings.root).as_posix()
        of_sweep = {"sweep": settings.sweep, "job": job} if settings.sweep else {}
        return {"model": settings.model_name} | of_sweep

    @contextmanager
    def claimed(self, command: str, each: Sequence[Settings], reuse: Reuse) -> Iterator[None]:
        """For a lone run, which would otherwise report a net that another has just written."""
        settings = each[0]
        for one in each:
            require_replaceable(self._outputs(command, one), one.input_files(command))
        lock = Path(settings.root, f".run{'-' + settings.name if settings.name else ''}.lock")
        waiting = "Waiting for another run here. With name=NAME, both can run at once."
        # Shards are made side by side, in their own files.
        with locked(lock, waiting) if settings.labels.shard is None else nullcontext():
            folders = (self.positions.parent, self.checkpoints / "resume", self.checkpoints)
            for folder in (*folders, self.reports / "curves", self.reports / "plots", self.reports):
                clear_partials(folder)
            discarded = [self.discard_unfinished(command, one, reuse) for one in each]
            reuse.explain(any(discarded))
            yield

    def _outputs(self, command: str, settings: Settings) -> dict[Path, bytes]:
        """Every file that the command may replace or remove, with its pattern."""
        name, found = settings.net_name(command), {}
        for stage, path in zip(DATA_STAGES, self.data_files, strict=True):
            if command in ("run", stage):
                found[path] = DATA
        if command in ("run", "enumerate", "label"):
            found[self.audit] = _AUDIT
        if command in ("run", "train", "teach"):
            found |= dict.fromkeys([self.net(name), *self.snapshot_files(name)], NET)
        if command in ("run", "train"):
            found[self.curves(name)] = _CURVES
        reports = _TEACHING_FILES if command == "teach" else _EVALUATION_FILES
        return found | {self.reports / file: pattern for file, pattern in reports.items()}

    @property
    def data_files(self) -> tuple[Path, Path, Path]:
        return self.positions, self.labels, self.split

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
