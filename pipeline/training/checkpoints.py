"""Lightning's checkpoints: the one that an interrupted training goes on from, and the best one."""

import pickle
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint, ModelPruning

from pipeline.errors import RunError
from pipeline.runtime.files import writing
from pipeline.runtime.progress import note


def load_checkpoint(path: Path) -> dict[str, Any] | None:
    """None if it is absent or of no use. Nothing in it is run."""
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:  # torch does not look at the checksums
                return dict(torch.load(path, "cpu", weights_only=True))
    except pickle.UnpicklingError:
        note(f"{path} holds more than tensors and plain values, so it was not loaded.")
        return None
    except (zipfile.BadZipFile, RuntimeError, EOFError):
        pass
    note(f"{path} is damaged, so it was not loaded.")
    return None


def is_last_epoch(trainer: Trainer) -> bool:
    return trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs


class ResumeCheckpoint(Checkpoint):
    """Saves after every epoch but the last: from there, no callback would finish its work."""

    def __init__(self, path: Path) -> None:
        self.path, self.pruned_weights = path, None

    def prepare(self, callbacks: Sequence[Callback], epochs: int) -> Path | None:
        """The `ckpt_path` for `Trainer.fit`."""
        if (saved := load_checkpoint(self.path)) is None:
            return None
        note(f"Resuming after epoch {saved['epoch'] + 1} of {epochs}.")
        for each in callbacks:
            if isinstance(each, ModelCheckpoint):  # or it would follow a logger's new folder
                each.dirpath = saved["callbacks"][each.state_key]["dirpath"]
        return self.path

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not is_last_epoch(trainer):
            with writing(self.path):
                trainer.save_checkpoint(self.path, weights_only=False)

    # `ModelPruning` leaves its masks out of a checkpoint.

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if _pruners(trainer):
            checkpoint["pruned_weights"] = pl_module.state_dict()

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.pruned_weights = checkpoint.get("pruned_weights")

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.pruned_weights:
            for pruner in _pruners(trainer):  # pruning once makes room for the masks
                pruner.on_validation_epoch_end(trainer, pl_module)
                pruner.on_train_epoch_end(trainer, pl_module)
            pl_module.load_state_dict(self.pruned_weights)


def _pruners(trainer: Trainer) -> list[ModelPruning]:
    return [each for each in trainer.callbacks if isinstance(each, ModelPruning)]  # type: ignore[attr-defined]


def restore_best(module: LightningModule, callbacks: Sequence[Callback], run: str) -> int | None:
    """Give the module the best weights of the first `ModelCheckpoint` that monitors a metric, and
    return their epoch, from 1. `run` marks them, since several runs may share one `dirpath`."""
    saving = (each for each in callbacks if isinstance(each, ModelCheckpoint))
    path = next((each.best_model_path for each in saving if each.monitor and each.save_top_k), "")
    if not path:
        return None
    checkpoint = load_checkpoint(Path(path)) or {}
    if checkpoint.get("run") != run:
        raise RunError(
            f"The best checkpoint, {path}, cannot be loaded, or was removed or replaced. Leave out "
            "its dirpath, or give it save_weights_only=true, and train again with --force."
        )
    module.load_state_dict(checkpoint["state_dict"])
    return int(checkpoint["epoch"]) + 1
