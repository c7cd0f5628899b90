"""A net as a policy."""

from copy import deepcopy
from dataclasses import replace
from math import ceil
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from pipeline.game.batch_policy import BatchOptions
from pipeline.game.boards import Boards
from pipeline.game.identity import cache_key
from pipeline.game.policy import TIE, Prediction, Scores, Values, mask_scores, top_moves
from pipeline.game.provenance import Provenance
from pipeline.nets.modules import ModulePolicy, input_for
from pipeline.nets.net import Net, scores_and_values
from pipeline.nets.parts import BuiltInNet
from pipeline.nets.torch_state import checksum, evaluating, storable
from pipeline.runtime.device import chosen_device, on_device
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import in_parallel

_ACTIVATIONS_PER_BATCH = 1 << 18  # keeps a layer's activations in the processor's cache
_GPU_BATCH_FACTOR = 128  # a layer's activations then take 128 MB
_FEWEST_FOR_A_GPU = 16
_NEAR_TIE = 20 * TIE


class NetPolicy(ModulePolicy):
    """A user's module has its outputs checked. A built-in net skips that, and runs on all cores."""

    def __init__(self, net: Net, provenance: Provenance = Provenance()) -> None:
        name = net.architecture.class_path or ""
        super().__init__(net.module, net.game, name, BatchOptions(outputs="scores"))
        self.net, self.device = net, chosen_device.get()
        self.copy: BuiltInNet | None = None  # of the module, on that device
        self.exposed_checksum: str | None = None  # of its weights, once a caller has the module
        self.traits = replace(
            self.traits,
            scale=net.output,
            symmetric=net.symmetric,
            knows_lines_only=net.built_in is not None and net.built_in.knows_lines_only,
            knows_live_lines_only=net.built_in is not None and net.built_in.knows_live_lines_only,
            provenance=provenance,
            is_external=not net.built_in,
        )

    def predict(self, boards: Boards) -> Prediction:
        values: Values | None
        if not self.net.built_in:
            scores, values = super().predict(boards)
        else:
            on_gpu = self.device != "cpu" and len(boards) >= _FEWEST_FOR_A_GPU
            scores, values = self.forward(boards, on_gpu=on_gpu)
            if on_gpu:  # where rounding could decide a move or a value, the CPU's answer counts
                is_close = top_moves(self.game, boards, scores, _NEAR_TIE).sum(axis=1) > 1
                is_close |= np.abs(np.abs(values) - 0.5) < _NEAR_TIE
                scores[is_close], values[is_close] = self.forward(boards[is_close])
            values = values.clip(-1, 1) if self.net.has_value_head else None
        if values is None and self.net.output == "move_values":
            values = np.tanh(mask_scores(self.game, boards, scores).max(axis=1) / 2)
        return scores, values

    def forward(
        self, boards: Boards, *more: NDArray[Any], on_gpu: bool = False
    ) -> tuple[Scores, Values]:
        """A built-in net's outputs, with zeros if it has no values. `more` are further inputs."""
        module = cast(BuiltInNet, self.module)
        if on_gpu:
            module = self.copy = self.copy or deepcopy(module).to(self.device)
            module.load_state_dict(self.module.state_dict())  # which a caller may have changed
        # A caller that has the module may have added hooks, which a kernel would pass by.
        forward = module if self.exposed_checksum else module.for_inference()
        rows = ceil(boards.shape[1] * module.rows_kept) if module.keeps_cells else 1
        size = max(
            _ACTIVATIONS_PER_BATCH // (module.width * rows), 64 if module.keeps_cells else 256
        )
        batches = list(chunks(len(boards), size * (_GPU_BATCH_FACTOR if on_gpu else 1)))
        scores, values = np.empty(boards.shape, np.float32), np.zeros(len(boards), np.float32)

        @torch.no_grad()
        def work(first: int, stop: int) -> None:
            """Each batch has one thread, so its scores do not depend on the number of cores."""
            for part in batches[first:stop]:
                inputs = input_for(module, boards[part])
                others = (torch.from_numpy(each[part]).to(inputs.device) for each in more)
                own_scores, own_values = scores_and_values(forward(inputs, *others), len(inputs))
                scores[part] = own_scores.cpu().numpy()
                values[part] = 0 if own_values is None else own_values.cpu().numpy()

        with evaluating(module):
            in_parallel(work, len(batches), grain=1, threads=1 if on_gpu else None)
        return scores, values

    def expose_module(self) -> nn.Module:
        """The caller may add hooks or replace layers, so equivariance is no longer assumed."""
        if self.exposed_checksum is None:
            self.exposed_checksum = checksum(storable(self.module.state_dict()), {})
        self.traits = replace(self.traits, symmetric=False)
        return self.module

    @property
    def was_changed(self) -> bool:
        """Whether its weights are no longer those that its provenance is of."""
        exposed = self.exposed_checksum
        return exposed is not None and exposed != checksum(storable(self.module.state_dict()), {})

    @property
    def weights_hash(self) -> str | None:
        """Of all that decides a built-in net's scores, unless a caller has the module."""
        if not self.net.built_in or self.exposed_checksum:
            return None
        architecture = repr(sorted(self.net.architecture.keys().items()))
        keys = {"game": cache_key(self.game), "architecture": architecture}
        return checksum(storable(self.module.state_dict()), keys)

    def in_float64(self) -> "NetPolicy":
        """A float64 copy of a built-in net, so that rounding cannot change its moves."""
        if not self.net.built_in:
            return self
        with on_device(self.device):
            return NetPolicy(replace(self.net, module=deepcopy(self.module).double()))
