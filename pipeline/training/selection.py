"""Model selection: a `ModelCheckpoint` that monitors a metric chooses the trained net."""

import pickle
from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from pipeline.errors import RunError


class BestCheckpoint(Callback):
    """Marks each checkpoint with its run, since several runs may be given one `dirpath`."""

    def __init__(self, callbacks: Sequence[Callback], run: str) -> None:
        saving = (each for each in callbacks if isinstance(each, ModelCheckpoint))
        self.chooser = next((each for each in saving if each.monitor and each.save_top_k), None)
        self.run = run

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["run"] = self.run

    def restore(self, module: LightningModule) -> int | None:
        """Give the module its best weights, and return their epoch, from 1; None without any."""
        if not (self.chooser and (path := self.chooser.best_model_path)):
            return None
        try:
            checkpoint = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise RunError(
                f"{path} holds more than tensors and plain values, so it was not loaded. Give "
                "ModelCheckpoint save_weights_only=true."
            ) from None
        except (OSError, RuntimeError, EOFError):
            checkpoint = {}
        if checkpoint.get("run") != self.run:
            raise RunError(
                f"The best checkpoint, {path}, was removed or replaced. Leave out its dirpath, so "
                "that each net has its own, and train again with --force."
            )
        module.load_state_dict(checkpoint["state_dict"])
        return int(checkpoint["epoch"]) + 1
