"""A net as a policy."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from pipeline.game.boards import Boards
from pipeline.game.policy import mask_scores
from pipeline.game.values import Assessment
from pipeline.nets.modules import ModulePolicy, input_for
from pipeline.nets.net import Net, net_outputs
from pipeline.nets.torch_state import evaluating

_NUMBERS_PER_BATCH = 1 << 18  # keeps a layer's activations in the processor's cache


class NetPolicy(ModulePolicy):
    """A built-in net is spared the checks that a user's module gets."""

    def __init__(self, net: Net, data_hash: str | None = None) -> None:
        super().__init__(net.module, net.game, net.architecture.class_path, net.output, "scores")
        self.net = net
        self.traits = replace(
            self.traits, symmetric=net.symmetric, data_hash=data_hash, is_foreign=not net.built_in
        )

    def assess(self, boards: Boards) -> Assessment:
        scores, values = self._built_in(boards) if self.net.built_in else super().assess(boards)
        if values is None and self.net.output == "move_values":
            values = np.tanh(mask_scores(self.game, boards, scores).max(axis=1) / 2)
        return scores, values

    def _built_in(self, boards: Boards) -> Assessment:
        scores, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)
        with evaluating(self.module):
            for start in range(0, len(boards), self.batch_size):
                part = slice(start, start + self.batch_size)
                own_scores, own_values = net_outputs(
                    self.module, input_for(self.module, boards[part])
                )
                scores[part] = own_scores.cpu().numpy()
                if own_values is not None:
                    values[part] = own_values.cpu().numpy()
        return scores, values.clip(-1, 1) if self.net.has_value_head else None

    def refined(self) -> "NetPolicy":
        """A built-in net in double precision, whose rounding does not reach its answers."""
        if not self.net.built_in:
            return self
        return NetPolicy(replace(self.net, module=deepcopy(self.module).double()))

    @property
    def batch_size(self) -> int:
        module = self.net.built_in
        assert module is not None
        numbers = module.width * (self.game.cells if module.keeps_cells else 1)
        return max(_NUMBERS_PER_BATCH // numbers, 256)
