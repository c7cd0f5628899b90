"""The checkpoint from which interrupted work goes on to the same weights.

Lightning's own is a pickle, so this one is a safetensors file.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from pipeline.nets.tensors import checksum, storable
from pipeline.runtime.files import write_bytes
from pipeline.runtime.progress import note


@dataclass(frozen=True)
class Checkpoint:
    progress: Any  # anything that JSON holds, such as the number of finished epochs
    tensors: dict[str, dict[str, Tensor]]  # in named groups, such as a net's state_dict


@dataclass(frozen=True)
class ResumeFile:
    path: Path
    fingerprint: str  # of all that decides the weights, code included; another's file is ignored

    def save(self, checkpoint: Checkpoint) -> None:
        tensors = storable(
            {
                f"{group}/{name}": value
                for group, members in checkpoint.tensors.items()
                for name, value in members.items()
                if value is not None
            }
        )
        progress = json.dumps(checkpoint.progress)
        metadata = {"format_version": "3", "run": self.fingerprint, "progress": progress}
        metadata["checksum"] = checksum(tensors, metadata)
        write_bytes(self.path, safetensors.torch.save(tensors, metadata))

    def load(self) -> Checkpoint | None:
        """None if there is nothing to resume."""
        if not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, framework="pt") as stored:
                metadata = stored.metadata() or {}
            if metadata.get("run") != self.fingerprint:
                return None
            tensors = safetensors.torch.load(self.path.read_bytes())
        except (safetensors.SafetensorError, OSError):
            metadata, tensors = {}, {}
        if metadata.pop("checksum", None) != checksum(tensors, metadata):
            note(f"{self.path} is damaged; training from the start.")
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value.clone()
        return Checkpoint(json.loads(metadata["progress"]), groups)
