"""The state that lets an interrupted training go on to the same weights."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from pipeline.files import write_bytes
from pipeline.progress import note

_VERSION = 1


@dataclass(frozen=True)
class ResumeFile:
    path: Path
    fingerprint: str  # of all that decides the weights; another run's file is ignored

    def save(
        self, epochs: int, weights: dict[str, torch.Tensor], optimizer: dict[str, Any]
    ) -> None:
        tensors = {f"weights/{name}": value for name, value in weights.items()}
        for index, moments in optimizer["state"].items():
            tensors |= {f"{index}/{name}": v for name, v in moments.items() if v is not None}
        tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        metadata = {"run": f"{_VERSION} {self.fingerprint}", "epochs": str(epochs)}
        metadata["checksum"] = _checksum(tensors, metadata["epochs"])
        write_bytes(self.path, safetensors.torch.save(tensors, metadata))

    def load(
        self,
    ) -> tuple[int, dict[str, torch.Tensor], dict[int, dict[str, torch.Tensor]]] | None:
        """Epochs done, weights and optimiser moments; None if there is nothing to resume."""
        if not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, framework="pt") as stored:
                metadata = stored.metadata() or {}
            if metadata.get("run") != f"{_VERSION} {self.fingerprint}":
                return None
            tensors = safetensors.torch.load(self.path.read_bytes())
        except (safetensors.SafetensorError, OSError):
            metadata, tensors = {}, {}
        if metadata.get("checksum") != _checksum(tensors, metadata.get("epochs", "")):
            note(f"{self.path} is damaged; training from the start.")
            return None
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = value.clone()
        weights = groups.pop("weights")
        return int(metadata["epochs"]), weights, {int(i): group for i, group in groups.items()}


def _checksum(tensors: dict[str, torch.Tensor], epochs: str) -> str:
    checksum = zlib.crc32(epochs.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode() + tensors[name].numpy().tobytes(), checksum)
    return str(checksum)
