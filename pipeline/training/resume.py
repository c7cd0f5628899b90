"""The state that lets an interrupted training go on to the same weights."""

from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from pipeline.nets.tensors import checksum, storable
from pipeline.runtime.files import write_bytes
from pipeline.runtime.progress import note

_VERSION = 2


@dataclass(frozen=True)
class TrainingState:
    epochs: int  # that are done
    weights: dict[str, Tensor]
    moments: dict[int, dict[str, Tensor]]  # the optimiser's, by the weights' index
    curves: Tensor


@dataclass(frozen=True)
class ResumeFile:
    path: Path
    fingerprint: str  # of all that decides the weights; another run's file is ignored

    def save(self, state: TrainingState) -> None:
        groups = {"weights": state.weights, "curves": {"table": state.curves}}
        groups |= {str(index): moments for index, moments in state.moments.items()}
        tensors = storable(
            {
                f"{group}/{name}": value
                for group, members in groups.items()
                for name, value in members.items()
                if value is not None
            }
        )
        metadata = {"run": f"{_VERSION} {self.fingerprint}", "epochs": str(state.epochs)}
        metadata["checksum"] = checksum(tensors, metadata)
        write_bytes(self.path, safetensors.torch.save(tensors, metadata))

    def load(self) -> TrainingState | None:
        """None if there is nothing to resume."""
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
        if metadata.pop("checksum", None) != checksum(tensors, metadata):
            note(f"{self.path} is damaged; training from the start.")
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value.clone()
        weights, curves = groups.pop("weights"), groups.pop("curves")["table"]
        moments = {int(index): group for index, group in groups.items()}
        return TrainingState(int(metadata["epochs"]), weights, moments, curves)
