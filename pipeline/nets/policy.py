"""A net as a policy."""

from copy import deepcopy
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import nn

from pipeline.game.boards import Boards
from pipeline.game.policy import Prediction, mask_scores
from pipeline.game.provenance import Provenance
from pipeline.nets.modules import ModulePolicy, input_for
from pipeline.nets.net import Net, net_outputs
from pipeline.nets.tensors import checksum, storable
from pipeline.nets.torch_state import evaluating
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import in_parallel

_ACTIVATIONS_PER_BATCH = 1 << 18  # keeps a layer's activations in the processor's cache


class NetPolicy(ModulePolicy):
    """A user's module has its outputs checked. A built-in net skips that, and runs on all cores."""

    def __init__(self, net: Net, provenance: Provenance = Provenance()) -> None:
        super().__init__(net.module, net.game, net.architecture.class_path, net.output, "scores")
        self.net = net
        self.lent_weights: str | None = None  # their checksum, once a caller has the module
        self.traits = replace(
            self.traits,
            symmetric=net.symmetric,
            knows_lines_only=net.built_in is not None and net.built_in.knows_lines_only,
            knows_live_lines_only=net.built_in is not None and net.built_in.knows_live_lines_only,
            provenance=provenance,
            is_external=not net.built_in,
        )

    def predict(self, boards: Boards) -> Prediction:
        scores, values = self._built_in(boards) if self.net.built_in else super().predict(boards)
        if values is None and self.net.output == "move_values":
            values = np.tanh(mask_scores(self.game, boards, scores).max(axis=1) / 2)
        return scores, values

    def _built_in(self, boards: Boards) -> Prediction:
        scores, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)
        batches = list(chunks(len(boards), self.batch_size))

        @torch.no_grad()
        def work(first: int, stop: int) -> None:
            """Each batch has one thread, so its scores do not depend on the number of cores."""
            for part in batches[first:stop]:
                own = net_outputs(self.module, input_for(self.module, boards[part]))
                scores[part] = own[0].cpu().numpy()
                if own[1] is not None:
                    values[part] = own[1].cpu().numpy()

        with evaluating(self.module):
            in_parallel(work, len(batches), grain=1)
        return scores, values.clip(-1, 1) if self.net.has_value_head else None

    def lend_module(self) -> nn.Module:
        """The caller may add hooks or replace layers, so equivariance is no longer assumed."""
        if self.lent_weights is None:
            self.lent_weights = checksum(storable(self.module.state_dict()), {})
        self.traits = replace(
            self.traits, symmetric=False, knows_lines_only=False, knows_live_lines_only=False
        )
        return self.module

    @property
    def was_changed(self) -> bool:
        """Whether its weights are no longer those that its provenance is of."""
        lent = self.lent_weights
        return lent is not None and lent != checksum(storable(self.module.state_dict()), {})

    def in_float64(self) -> "NetPolicy":
        """A float64 copy of a built-in net, so that rounding cannot change its moves."""
        if not self.net.built_in:
            return self
        return NetPolicy(replace(self.net, module=deepcopy(self.module).double()))

    @property
    def batch_size(self) -> int:
        module = self.net.built_in
        assert module is not None
        rows = ceil(self.game.cells * module.rows_kept) if module.keeps_cells else 1
        return max(
            _ACTIVATIONS_PER_BATCH // (module.width * rows), 64 if module.keeps_cells else 256
        )
