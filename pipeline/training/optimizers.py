"""Optimisers and learning-rate schedules: those of `conf/train/`, or a user's."""

import math
from collections import defaultdict
from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple, cast

import torch
from lightning.pytorch.callbacks import Callback, GradientAccumulationScheduler
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LambdaLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from pipeline.errors import require, require_choice
from pipeline.runtime.usercode import Target
from pipeline.training.config import TrainConfig
from pipeline.training.plugins import options_with_mode

_BETAS = (0.9, 0.99)
_MUON_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.MultiheadAttention, nn.Embedding)
_WARM_UP = 0.1  # of the steps
_STEP_COUNTS = ("total_steps", "num_training_steps")  # as torch and Hugging Face name it


def make_optimizer(net: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    if isinstance(own := config.optimizer, Target):
        optimizer = own.resolve()(net.parameters(), lr=config.lr, **own.options)
        require(
            isinstance(optimizer, torch.optim.Optimizer),
            f"{own.path} gives {type(optimizer).__name__}. Name a torch.optim.Optimizer.",
        )
        return cast(torch.optim.Optimizer, optimizer)
    shared: dict[str, Any] = {"lr": config.lr, "weight_decay": config.weight_decay, "fused": True}
    if config.optimizer == "sgd":
        return torch.optim.SGD(net.parameters(), momentum=config.momentum, **shared)
    if config.optimizer == "muon":
        return Muon(net, betas=_BETAS, **shared)
    return torch.optim.AdamW(net.parameters(), betas=_BETAS, **shared)


def hidden_matrices(net: nn.Module) -> list[Tensor]:
    """The weights of all layers but embeddings and the first and last that the net declares."""
    layers = [layer for layer in net.modules() if isinstance(layer, _LAYERS)]
    inner = [layer for layer in layers[1:-1] if not isinstance(layer, nn.Embedding)]
    named = (each for layer in inner for each in layer.named_parameters(recurse=False))
    matrices = (weights for name, weights in named if name.endswith("weight") and weights.ndim > 1)
    return list(dict.fromkeys(matrices))  # tied weights count once


class Muon(torch.optim.AdamW):
    """Muon (Jordan and others, 2024) on the hidden weight matrices, and AdamW on the rest.

    torch's own Muon orthogonalises each matrix alone, in bfloat16. For small nets on a CPU, one
    float32 batch per shape is cheaper.
    """

    def __init__(self, net: nn.Module, **options: Any) -> None:
        super().__init__(net.parameters(), **options)
        self.by_shape: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
        for weights in hidden_matrices(net):
            self.by_shape[weights.shape].append(weights)

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None  # which makes the gradients
        for matrices in self.by_shape.values():
            if used := [weights for weights in matrices if weights.grad is not None]:
                self._muon_step(used)
        super().step()
        return loss

    @torch.no_grad()
    def _muon_step(self, matrices: list[Tensor]) -> None:
        lr, decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        directions = _orthogonalised(torch.stack(list(map(self._nesterov, matrices))).flatten(2))
        # Scaled to the size of an AdamW step, so that both take the same learning rate.
        size = 0.2 * max(directions.shape[1:]) ** 0.5 * lr
        for weights, direction in zip(matrices, directions, strict=True):
            weights.mul_(1 - lr * decay).sub_(direction.reshape(weights.shape), alpha=size)
            weights.grad = None  # so that AdamW passes it by

    def _nesterov(self, weights: Tensor) -> Tensor:
        state = self.state[weights]
        if not state:  # AdamW looks for `step` when state is loaded
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weights)}
        momentum = state["momentum"].mul_(_MUON_MOMENTUM).add_(weights.grad)
        update: Tensor = weights.grad + _MUON_MOMENTUM * momentum
        return update


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:  # the smaller Gram matrix is the cheaper one
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices


class Schedule(NamedTuple):
    scheduler: LRScheduler
    interval: str = "step"  # or `epoch`
    monitor: str | None = None  # the metric that a `ReduceLROnPlateau` follows


def optimizer_steps(batches: int, epochs: int, callbacks: Sequence[Callback]) -> int:
    """Lightning's `estimated_stepping_batches` does not know a `GradientAccumulationScheduler`."""
    for each in callbacks:
        if isinstance(each, GradientAccumulationScheduler):
            factors = map(each.get_accumulate_grad_batches, range(epochs))
            return sum(math.ceil(batches / factor) for factor in factors)
    return batches * epochs


def make_schedule(optimizer: Optimizer, config: TrainConfig, total_steps: int) -> Schedule:
    if isinstance(config.schedule, Target):
        return _users_schedule(optimizer, config.schedule, total_steps, config.epochs)

    def one_cycle(step: int) -> float:
        """A linear warm-up, and a cosine decay to zero."""
        if (done := (step + 0.5) / total_steps) < _WARM_UP:
            return done / _WARM_UP
        return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2

    factor = one_cycle if config.schedule == "one_cycle" else lambda _: 1
    return Schedule(LambdaLR(optimizer, factor))


def _users_schedule(
    optimizer: Optimizer, target: Target, total_steps: int, epochs: int
) -> Schedule:
    """`interval` and `monitor` are Lightning's keys, and the others are the scheduler's own."""
    make, options = target.resolve(), options_with_mode(target)
    accepted = signature(make).parameters
    monitor = options.pop("monitor", None)
    counts_steps = make is CyclicLR or any(key in accepted for key in _STEP_COUNTS)
    interval = options.pop("interval", None) or ("step" if counts_steps else "epoch")
    require_choice("train.schedule.interval", str(interval), ("epoch", "step"))
    length = total_steps if interval == "step" else epochs
    if not (make is OneCycleLR and "epochs" in options):
        options = {key: length for key in (*_STEP_COUNTS, "T_max") if key in accepted} | options
    scheduler = make(optimizer, **options)
    require(
        isinstance(scheduler, LRScheduler),
        f"{target.path} gives {type(scheduler).__name__}. Name a torch LRScheduler.",
    )
    if isinstance(scheduler, OneCycleLR):
        require(
            scheduler.total_steps >= length,
            f"{target.path} ends after {scheduler.total_steps:,} of the {length:,} steps. "
            "Leave its length out, and it is filled in.",
        )
    if isinstance(scheduler, ReduceLROnPlateau):
        require(interval == "epoch", f"{target.path} steps by epochs. Leave out its interval.")
        return Schedule(scheduler, interval, monitor or "val_loss")
    require(monitor is None, f"{target.path} follows no metric. Leave out its monitor.")
    return Schedule(scheduler, interval)
