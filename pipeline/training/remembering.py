"""An epoch's certificate and curves ask a net about much the same boards."""

import numpy as np

from pipeline.game.boards import Boards, board_keys
from pipeline.game.values import Prediction
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy


class RememberingPolicy(NetPolicy):
    """Asks a built-in net once about each board, so it holds only until the weights change."""

    def __init__(self, net: Net) -> None:
        super().__init__(net)
        self.keys = np.empty(0, np.int64)  # ascending
        self.answers = np.empty((0, net.game.cells + 1), np.float32)  # the scores, then any value

    def predict(self, boards: Boards) -> Prediction:
        if not self.net.built_in:  # a user's class is watched for changing its answers
            return super().predict(boards)
        keys = board_keys(boards)
        if (new := ~np.isin(keys, self.keys)).any():
            scores, values = super().predict(boards[new])
            answers = np.column_stack([scores, scores[:, 0] if values is None else values])
            self.keys, rows = np.unique(np.concatenate([self.keys, keys[new]]), return_index=True)
            self.answers = np.concatenate([self.answers, answers])[rows]
        answers = self.answers[np.searchsorted(self.keys, keys)]
        return answers[:, :-1], answers[:, -1] if self.net.gives_values else None
