"""The optimisers that a recipe can name."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.training.config import TrainConfig

_BETAS = (0.9, 0.99)
_MUON_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.MultiheadAttention, nn.Embedding)


def make_optimizer(net: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    shared: dict[str, Any] = {"lr": config.lr, "weight_decay": config.weight_decay, "fused": True}
    if config.optimizer == "sgd":
        return torch.optim.SGD(net.parameters(), momentum=config.momentum, **shared)
    if config.optimizer == "muon":
        return Muon(net, betas=_BETAS, **shared)
    return torch.optim.AdamW(net.parameters(), betas=_BETAS, **shared)


def take_step(optimizer: torch.optim.Optimizer) -> None:
    """`optimizer.step()`. AdamW's checks cost a small net more than its arithmetic does, so in the
    plain case its kernel is called without them."""
    group = optimizer.param_groups[0]
    weights = group["params"]
    is_plain = type(optimizer) is torch.optim.AdamW and len(optimizer.state) == len(weights)
    if is_plain and all(w.is_cpu and w.dtype == torch.float32 for w in weights):
        gradients = [w.grad for w in weights]
        if all(gradient is not None for gradient in gradients):
            return _adamw_step(group, gradients, [optimizer.state[w] for w in weights])
    optimizer.step()


def _adamw_step(group: dict[str, Any], gradients: list[Any], states: list[dict[str, Any]]) -> None:
    means, squares, steps = ([s[key] for s in states] for key in ("exp_avg", "exp_avg_sq", "step"))
    options = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
    options["beta1"], options["beta2"] = group["betas"]
    torch._foreach_add_(steps, 1)
    torch._fused_adamw_(group["params"], gradients, means, squares, [], steps, **options)


def inner_matrices(net: nn.Module) -> list[Tensor]:
    """The weights of all layers but embeddings and the first and last that the net declares."""
    layers = [layer for layer in net.modules() if isinstance(layer, _LAYERS)]
    inner = [layer for layer in layers[1:-1] if not isinstance(layer, nn.Embedding)]
    matrices = (
        weights
        for layer in inner
        for name, weights in layer.named_parameters(recurse=False)
        if name.endswith("weight") and weights.ndim > 1
    )
    return list(dict.fromkeys(matrices))  # tied weights count once


class Muon(torch.optim.AdamW):
    """Muon (Jordan and others, 2024) on the inner weight matrices, and AdamW on the rest.

    An orthogonalised step gives rare patterns as much say as common ones. torch's own Muon
    treats each matrix alone, in bfloat16; for small nets on a CPU, one batch per shape is cheaper.
    """

    def __init__(self, net: nn.Module, **options: Any) -> None:
        super().__init__(net.parameters(), **options)
        self.by_shape: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
        for weights in inner_matrices(net):
            self.by_shape[weights.shape].append(weights)

    def step(self, closure: Any = None) -> Any:
        for alike in self.by_shape.values():
            if used := [weights for weights in alike if weights.grad is not None]:
                self._step_inner(used)
        return super().step(closure)

    @torch.no_grad()
    def _step_inner(self, alike: list[Tensor]) -> None:
        rate, decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        directions = _orthogonalised(torch.stack(list(map(self._nesterov, alike))).flatten(2))
        # Scaled to the size of an AdamW step, so that both take the same rate.
        size = 0.2 * max(directions.shape[1:]) ** 0.5 * rate
        for weights, direction in zip(alike, directions, strict=True):
            weights.mul_(1 - rate * decay).sub_(direction.reshape(weights.shape), alpha=size)
            weights.grad = None  # so that AdamW passes it by

    def _nesterov(self, weights: Tensor) -> Tensor:
        state = self.state[weights]
        if not state:  # AdamW looks for `step` when state is loaded
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weights)}
        momentum = state["momentum"].mul_(_MUON_MOMENTUM).add_(weights.grad)
        ahead: Tensor = weights.grad + _MUON_MOMENTUM * momentum
        return ahead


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
