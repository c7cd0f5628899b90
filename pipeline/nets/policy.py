"""A net as a policy."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from pipeline.game.boards import Boards
from pipeline.game.policy import Scores, Traits
from pipeline.nets.models import Net

_NUMBERS_PER_BATCH = 1 << 18  # keeps a layer's activations in the processor's cache


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class NetPolicy:
    def __init__(self, net: Net) -> None:
        self.net = net
        self.game = net.game
        self.traits = Traits(
            symmetric=net.architecture.symmetric,
            parameters=net.parameter_count,
            scale=net.architecture.output,
        )
        spatial = net.game.cells if net.architecture.kind in ("cnn", "line") else 1
        self.batch_size = max(_NUMBERS_PER_BATCH // (spatial * net.architecture.width), 256)

    def scores(self, boards: Boards) -> Scores:
        scores = np.empty(boards.shape, dtype=np.float32)
        device = next(self.net.parameters()).device
        # One thread, so that scores do not depend on the number of cores or on their load.
        with torch.no_grad(), torch_threads(1):
            for start in range(0, len(boards), self.batch_size):
                part = slice(start, start + self.batch_size)
                batch = torch.from_numpy(boards[part].astype(np.float32)).to(device)
                scores[part] = self.net(batch).cpu().numpy()
        return scores
