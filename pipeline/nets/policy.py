"""A net as a policy."""

from copy import deepcopy
from dataclasses import replace
from math import ceil
from typing import cast

import numpy as np
import torch
from torch import nn

from pipeline.game.boards import Boards
from pipeline.game.identity import cache_key
from pipeline.game.policy import TIE, Prediction, mask_scores, top_moves
from pipeline.game.provenance import Provenance
from pipeline.nets.modules import ModulePolicy, input_for
from pipeline.nets.net import Net, net_outputs
from pipeline.nets.parts import BuiltInNet
from pipeline.nets.tensors import checksum, storable
from pipeline.nets.torch_state import evaluating
from pipeline.runtime.device import chosen_device, full_precision, on_device
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import in_parallel

_ACTIVATIONS_PER_BATCH = 1 << 18  # keeps a layer's activations in the processor's cache
_GPU_BATCH_FACTOR = 128  # a layer's activations then take 128 MB
_FEWEST_FOR_A_GPU = 16
_NEAR_TIE = 20 * TIE


class NetPolicy(ModulePolicy):
    """A user's module has its outputs checked. A built-in net skips that, and runs on all cores."""

    def __init__(self, net: Net, provenance: Provenance = Provenance()) -> None:
        super().__init__(net.module, net.game, net.architecture.class_path, net.output, "scores")
        self.net, self.device = net, chosen_device.get()
        self.copy: nn.Module | None = None  # of the module, on that device
        self.exposed_checksum: str | None = None  # of its weights, once a caller has the module
        self.traits = replace(
            self.traits,
            symmetric=net.symmetric,
            knows_lines_only=net.built_in is not None and net.built_in.knows_lines_only,
            knows_live_lines_only=net.built_in is not None and net.built_in.knows_live_lines_only,
            provenance=provenance,
            is_external=not net.built_in,
        )

    def predict(self, boards: Boards) -> Prediction:
        if not self.net.built_in:
            scores, values = super().predict(boards)
        else:
            is_worth_it = self.device != "cpu" and len(boards) >= _FEWEST_FOR_A_GPU
            scores, values = self._on_gpu(boards) if is_worth_it else self._built_in(boards)
        if values is None and self.net.output == "move_values":
            values = np.tanh(mask_scores(self.game, boards, scores).max(axis=1) / 2)
        return scores, values

    def _built_in(self, boards: Boards) -> Prediction:
        scores, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)
        batches = list(chunks(len(boards), self.batch_size))
        # A caller that has the module may have added hooks, which a kernel would pass by.
        forward = (
            self.module if self.exposed_checksum else cast(BuiltInNet, self.module).for_inference()
        )

        @torch.no_grad()
        def work(first: int, stop: int) -> None:
            """Each batch has one thread, so its scores do not depend on the number of cores."""
            for part in batches[first:stop]:
                own = net_outputs(forward, input_for(self.module, boards[part]))
                scores[part] = own[0].cpu().numpy()
                if own[1] is not None:
                    values[part] = own[1].cpu().numpy()

        with evaluating(self.module):
            in_parallel(work, len(batches), grain=1)
        return scores, values.clip(-1, 1) if self.net.has_value_head else None

    def _on_gpu(self, boards: Boards) -> Prediction:
        """Where rounding could decide a move or a value, the CPU's answer counts."""
        self.copy = self.copy or deepcopy(self.module).to(self.device).eval()
        self.copy.load_state_dict(self.module.state_dict())  # which a caller may have changed
        scores, values = np.empty(boards.shape, np.float32), np.zeros(len(boards), np.float32)
        with torch.no_grad(), full_precision():
            for part in chunks(len(boards), self.batch_size * _GPU_BATCH_FACTOR):
                own = net_outputs(self.copy, input_for(self.copy, boards[part]))
                scores[part] = own[0].cpu().numpy()
                if own[1] is not None:
                    values[part] = own[1].cpu().numpy()
        is_close = top_moves(self.game, boards, scores, _NEAR_TIE).sum(axis=1) > 1
        is_close |= np.abs(np.abs(values) - 0.5) < _NEAR_TIE
        scores[is_close], settled = self._built_in(boards[is_close])
        if settled is None:
            return scores, None
        values[is_close] = settled
        return scores, values.clip(-1, 1)

    def expose_module(self) -> nn.Module:
        """The caller may add hooks or replace layers, so equivariance is no longer assumed."""
        if self.exposed_checksum is None:
            self.exposed_checksum = checksum(storable(self.module.state_dict()), {})
        self.traits = replace(
            self.traits, symmetric=False, knows_lines_only=False, knows_live_lines_only=False
        )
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
        keys = {
            "game": cache_key(self.game),
            "architecture": repr(sorted(self.net.architecture.keys().items())),
        }
        return checksum(storable(self.module.state_dict()), keys)

    def in_float64(self) -> "NetPolicy":
        """A float64 copy of a built-in net, so that rounding cannot change its moves."""
        if not self.net.built_in:
            return self
        with on_device(self.device):
            return NetPolicy(replace(self.net, module=deepcopy(self.module).double()))

    @property
    def batch_size(self) -> int:
        module = self.net.built_in
        assert module is not None
        rows = ceil(self.game.cells * module.rows_kept) if module.keeps_cells else 1
        return max(
            _ACTIVATIONS_PER_BATCH // (module.width * rows), 64 if module.keeps_cells else 256
        )
