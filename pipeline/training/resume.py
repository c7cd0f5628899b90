"""The checkpoint from which interrupted work goes on to the same weights."""

import hashlib
import io
import pickle
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint

from pipeline.runtime.files import write_bytes
from pipeline.runtime.progress import note
from pipeline.training.callbacks import LearningCurves


@dataclass(frozen=True)
class ResumeFile:
    """A line with the fingerprint and a checksum, and then what `torch.save` writes."""

    path: Path
    fingerprint: str  # of all that decides the weights, code included; another's file is ignored

    def save(self, state: dict[str, Any]) -> None:
        torch.save(state, buffer := io.BytesIO())
        write_bytes(self.path, self._header(buffer.getvalue()) + b"\n" + buffer.getvalue())

    def load(self) -> dict[str, Any] | None:
        """None if there is nothing to resume."""
        if not self.path.exists():
            return None
        header, _, content = self.path.read_bytes().partition(b"\n")
        if not header.startswith(f"{self.fingerprint} ".encode()):
            return None
        if header != self._header(content):
            note(f"{self.path} is damaged; training from the start.")
            return None
        try:
            state: dict[str, Any] = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        except pickle.UnpicklingError:
            note(f"{self.path} holds more than tensors and plain values; training from the start.")
            return None
        return state

    def _header(self, content: bytes) -> bytes:
        return f"{self.fingerprint} {hashlib.sha256(content).hexdigest()}".encode()


class Resume(Checkpoint):
    """Saves all of the Trainer's state after each epoch, and restores it.

    `Trainer.fit(ckpt_path=...)` would not do: it may skip the next epoch's first hooks.
    """

    def __init__(self, file: ResumeFile, curves: LearningCurves) -> None:
        self.file, self.curves, self.saved = file, curves, file.load()
        if self.saved:
            note(f"Resuming after epoch {self.saved['epochs']} of {len(curves.table)}.")

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (state := deepcopy(self.saved)) is None:  # DDP's processes share the original
            return
        pl_module.load_state_dict(state["weights"])
        for name, part in _stateful_parts(trainer).items():
            if saved := state["parts"].get(name):
                if isinstance(part, ModelCheckpoint):  # or it would follow a logger's new folder
                    part.dirpath = saved["dirpath"]
                part.load_state_dict(saved)
        trainer.fit_loop.restarting, trainer.should_stop = False, state["has_stopped"]

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not self.curves.has_diverged:
            self.file.save(
                {
                    "epochs": trainer.current_epoch + 1,
                    "has_stopped": trainer.should_stop,
                    "weights": pl_module.state_dict(),
                    "parts": {k: v.state_dict() for k, v in _stateful_parts(trainer).items()},
                }
            )


def _stateful_parts(trainer: Trainer) -> dict[str, Any]:
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    return {
        "optimizer": trainer.optimizers[0],
        "scheduler": trainer.lr_scheduler_configs[0].scheduler,
        "loop": trainer.fit_loop,
        **{each.state_key: each for each in callbacks},
    }
