"""The optimisers that a recipe can name."""

from typing import Any

import torch
from torch import Tensor

from pipeline.nets.models import Net
from pipeline.training.recipe import Recipe

_BETAS = (0.9, 0.99)
_MUON_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def make_optimizer(net: Net, recipe: Recipe) -> torch.optim.Optimizer:
    shared: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay, "fused": True}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(net.parameters(), momentum=recipe.momentum, **shared)
    if recipe.optimizer == "muon":
        return Muon(net, betas=_BETAS, **shared)
    return torch.optim.AdamW(net.parameters(), betas=_BETAS, **shared)


class Muon(torch.optim.AdamW):
    """Muon (Jordan and others, 2024) on the inner weight matrices, and AdamW on the rest.

    An orthogonalised step gives rare patterns as much say as common ones. torch's own Muon
    treats each matrix alone, in bfloat16; for small nets on a CPU, one batch is far cheaper.
    """

    def __init__(self, net: Net, **options: Any) -> None:
        super().__init__(net.parameters(), **options)
        self.inner = [
            weights
            for name, weights in net.named_parameters()
            if weights.ndim > 1 and not name.startswith(("embed.", "hidden.0.", "head."))
        ]

    def step(self, closure: Any = None) -> Any:
        if self.inner:
            self._step_inner()
        return super().step(closure)

    @torch.no_grad()
    def _step_inner(self) -> None:
        rate, decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        gradients = torch.stack([w.grad for w in self.inner if w.grad is not None]).flatten(2)
        state = self.state[self.inner[0]]  # a net's inner matrices all have one shape
        state.setdefault("step", torch.zeros(()))  # AdamW looks for this when state is loaded
        state["momentum"] = _MUON_MOMENTUM * state.get("momentum", 0) + gradients
        directions = _orthogonalised(gradients + _MUON_MOMENTUM * state["momentum"])
        # Scaled to the size of an AdamW step, so that both take the same rate.
        size = 0.2 * directions.shape[2] ** 0.5 * rate
        for weights, direction in zip(self.inner, directions, strict=True):
            weights.mul_(1 - rate * decay).sub_(direction.view_as(weights), alpha=size)
            weights.grad = None  # so that AdamW passes it by


def _orthogonalised(matrices: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices
