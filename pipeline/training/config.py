"""How a net is trained. Importing this needs neither torch nor Lightning."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pipeline.errors import require, require_choice, require_range
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.usercode import PLUGINS, TARGET, Target
from pipeline.runtime.validation import Count, Fraction, between, build, one_of, require_group

_BUILT_IN = {
    "loss": ("cross_entropy", "optimal_set", "ranking", "margin", "mse", "move_values"),
    "optimizer": ("adamw", "sgd", "muon"),
    "schedule": ("one_cycle", "constant"),
}


@dataclass(frozen=True)
class TrainConfig(ConfigWithInputs):
    """The keys of `conf/train/`, which holds their defaults and meanings, and the PLUGINS."""

    epochs: Count
    steps_per_epoch: Count | None
    batch_size: Count
    loss: str | Target
    optimizer: str | Target
    lr: float
    schedule: str | Target
    weight_decay: Annotated[float, between(0, 1000)]
    momentum: Fraction
    dropout: Annotated[float, between(0, 0.9)]
    clip: float | None
    augment: bool | None
    attempts: Count
    accelerator: Annotated[str, one_of("auto", "cpu", "gpu")]
    devices: Annotated[int, between(1, 64)]
    threads: Annotated[int, between(1, 1024)]
    workers: int
    precision: Annotated[str, one_of("float32", "bfloat16")]
    decisive: Annotated[float, between(1, 1_000_000)]
    value_weight: Annotated[float, between(0, 1000)]
    init: str | None
    save_every: Count | None
    callbacks: dict[str, Target] = field(default_factory=dict)
    logger: dict[str, Target] = field(default_factory=dict)

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], plugins: Mapping[str, Any]) -> "TrainConfig":
        """Build from the group `train`, and from the groups in PLUGINS."""
        values = dict(keys)
        for name in _BUILT_IN:
            if isinstance(values[name], Mapping):
                values[name] = _target(values[name], f"train.{name}")
        if isinstance(optimizer := values["optimizer"], Target):  # teaching decays `train.lr`
            values["lr"] = optimizer.options.pop("lr", values["lr"])
        for group in PLUGINS:
            require(group not in keys, f"Unknown key train.{group}. Write {group}.NAME.{TARGET}=.")
            entries = plugins.get(group) or {}
            require_group(entries, group)
            named = {str(name): entry for name, entry in entries.items() if entry is not None}
            require(TARGET not in named, f"Give it a name, as in {group}.NAME.{TARGET}=CLASS.")
            values[group] = {name: _target(each, f"{group}.{name}") for name, each in named.items()}
        return build(cls, values, "train.")

    def __post_init__(self) -> None:
        for name, choices in _BUILT_IN.items():
            if isinstance(chosen := getattr(self, name), str):
                require("." not in chosen, f"For your own, write train.{name}.{TARGET}={chosen}.")
                require_choice(f"train.{name}", chosen, choices)
        require_range("train.workers", self.workers, 1, min(self.batch_size, 1024))
        require(
            self.workers == 1 or (self.devices == 1 and not self.dropout),
            "train.workers goes with neither train.dropout nor train.devices. Use train.threads.",
        )
        require(0 < self.lr < 1e38, f"train.lr is {self.lr}; give a small number above 0.")
        require(self.clip is None or self.clip > 0, "train.clip must be above 0, or null.")
        require(
            self.attempts == 1 or not self.save_every,
            "train.save_every follows one training. Set train.attempts=1.",
        )

    @property
    def targets(self) -> list[Target]:
        """Every class or function that it names."""
        chosen = (getattr(self, name) for name in _BUILT_IN)
        own = [each for each in chosen if isinstance(each, Target)]
        return [*own, *self.callbacks.values(), *self.logger.values()]

    def inputs(self) -> list[Input]:
        return [self.init, *self.targets]

    def keys(self) -> dict[str, Any]:
        """As the group `train` would have them."""
        values = {name: getattr(self, name) for name in self.__annotations__ if name not in PLUGINS}
        return {name: v.keys() if isinstance(v, Target) else v for name, v in values.items()}

    def plugin_keys(self) -> dict[str, Any]:
        """As the groups in PLUGINS would have them, but for empty ones."""
        groups = {group: getattr(self, group) for group in PLUGINS if getattr(self, group)}
        return {g: {name: each.keys() for name, each in v.items()} for g, v in groups.items()}

    def for_labels(self, are_the_users: bool) -> "TrainConfig":
        """Settle `augment`. Augmenting a player's own moves would erase its habits."""
        return replace(self, augment=not are_the_users) if self.augment is None else self

    @property
    def has_plugins(self) -> bool:
        """Whether something may follow the logged metrics."""
        return isinstance(self.schedule, Target) or bool(self.callbacks or self.logger)

    @property
    def output(self) -> str:
        """The output activation that this loss trains the scores for."""
        return {"mse": "sigmoid", "move_values": "move_values"}.get(str(self.loss), "softmax")


def _target(keys: Any, name: str) -> Target:
    require(
        isinstance(keys, Mapping) and TARGET in keys,
        f"{name} names no class or function. Add {name}.{TARGET}=MODULE.NAME.",
    )
    # Hydra's `_partial_` says that more arguments follow, which goes without saying here.
    return Target.from_keys({k: v for k, v in keys.items() if k != "_partial_"}, name, passed=())
