"""A net as a policy."""

from dataclasses import replace

import numpy as np

from pipeline.game.boards import Boards
from pipeline.game.policy import Scores
from pipeline.nets.modules import ModulePolicy, input_for
from pipeline.nets.net import Net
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

    def scores(self, boards: Boards) -> Scores:
        if (module := self.net.built_in) is None:
            return super().scores(boards)
        scores = np.empty(boards.shape, dtype=np.float32)
        with evaluating(module):
            for start in range(0, len(boards), self.batch_size):
                part = slice(start, start + self.batch_size)
                scores[part] = module(input_for(module, boards[part])).cpu().numpy()
        return scores

    @property
    def batch_size(self) -> int:
        module = self.net.built_in
        assert module is not None
        numbers = module.width * (self.game.cells if module.keeps_cells else 1)
        return max(_NUMBERS_PER_BATCH // numbers, 256)
