"""How a net is trained. Importing this needs neither torch nor Lightning."""

from dataclasses import dataclass

from pipeline.errors import require, require_choice, require_range

_LOSSES = ("cross_entropy", "optimal_set", "ranking", "mse", "move_values")


@dataclass(frozen=True)
class TrainConfig:
    """The keys of `conf/train/`, which holds their defaults and meanings."""

    epochs: int
    steps_per_epoch: int | None
    batch_size: int
    loss: str
    optimizer: str
    lr: float
    schedule: str
    weight_decay: float
    momentum: float
    dropout: float
    clip: float | None
    augment: bool
    attempts: int
    accelerator: str
    devices: int
    threads: int
    workers: int
    precision: str
    decisive: float
    value_weight: float

    def __post_init__(self) -> None:
        require_choice("train.loss", self.loss, _LOSSES)
        require_choice("train.optimizer", self.optimizer, ("adamw", "sgd", "muon"))
        require_choice("train.schedule", self.schedule, ("one_cycle", "constant"))
        require_choice("train.accelerator", self.accelerator, ("auto", "cpu", "gpu"))
        for name in ("epochs", "steps_per_epoch", "batch_size", "attempts"):
            if getattr(self, name) is not None:
                require_range(f"train.{name}", getattr(self, name), 1, 1_000_000)
        require_range("train.devices", self.devices, 1, 64)
        require_range("train.threads", self.threads, 1, 1024)
        require_range("train.workers", self.workers, 1, min(self.batch_size, 1024))
        require_choice("train.precision", self.precision, ("float32", "bfloat16"))
        require_range("train.decisive", self.decisive, 1, 1_000_000)
        require_range("train.value_weight", self.value_weight, 0, 1000)
        require(
            self.workers == 1 or (self.devices == 1 and not self.dropout),
            "train.workers goes with neither train.dropout nor train.devices. Use train.threads.",
        )
        require_range("train.weight_decay", self.weight_decay, 0, 1000)
        require_range("train.dropout", self.dropout, 0, 0.9)
        require_range("train.momentum", self.momentum, 0, 1)
        require(0 < self.lr < 1e38, f"train.lr is {self.lr}; give a small number above 0.")
        require(self.clip is None or self.clip > 0, "train.clip must be above 0, or null.")

    @property
    def output(self) -> str:
        """The output activation that this loss trains the scores for."""
        return {"mse": "sigmoid", "move_values": "move_values"}.get(self.loss, "softmax")
