"""`train.save_every`: a net file every so many epochs."""

from dataclasses import dataclass, replace
from pathlib import Path

from lightning.pytorch import Callback, LightningModule, Trainer

from pipeline.game.provenance import Provenance
from pipeline.nets.file import save_net
from pipeline.nets.net import Net
from pipeline.runtime.files import remove


@dataclass(frozen=True)
class Snapshots:
    folder: Path
    provenance: Provenance

    def remove_after(self, epoch: int) -> None:
        """Such files are of another training."""
        found = self.folder.glob("epoch-[0-9]*.safetensors")
        numbers = {path: path.stem.removeprefix("epoch-") for path in found}
        remove(*(path for path, n in numbers.items() if n.isdecimal() and int(n) > epoch))


class SaveSnapshots(Callback):
    def __init__(self, net: Net, snapshots: Snapshots, every: int) -> None:
        self.net, self.snapshots, self.every = net, snapshots, every

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.snapshots.remove_after(trainer.current_epoch)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and (epoch := trainer.current_epoch + 1) % self.every == 0:
            path = self.snapshots.folder / f"epoch-{epoch:04}.safetensors"
            save_net(self.net, path, replace(self.snapshots.provenance, epoch=epoch).as_metadata())
