"""What is measured of a net on examples, while it trains."""

import numpy as np
import torch

from pipeline.game.boards import Boards, Mask
from pipeline.game.policy import Scores, top_moves
from pipeline.game.rules import Game
from pipeline.game.values import is_right
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.training.data import Batch, Examples
from pipeline.training.losses import Loss


def batch_metrics(net: Net, loss: Loss, batch: Batch) -> dict[str, float]:
    """In evaluation mode: the mean `loss` of the moves, and the `accuracy`. NaN if it diverged."""
    boards, targets = batch.boards.cpu().numpy().astype(np.int8), batch.targets.cpu().numpy()
    scores = NetPolicy(net).scores(boards)
    if not np.isfinite(scores[net.game.legal_moves(boards)]).all():
        return {"loss": np.nan, "accuracy": np.nan}
    with torch.no_grad():
        losses = loss(torch.tensor(scores, device=batch.boards.device), *batch[1:3])
    accuracy = 1 - _disagrees(net.game, boards, scores, targets).mean()
    return {"loss": losses.mean().item(), "accuracy": float(accuracy)}


def count_errors(net: Net, examples: Examples) -> int:
    """Rows where some top move of the net is not a top move of the label, or its value is wrong."""
    scores, values = NetPolicy(net).predict(examples.boards)
    wrong = _disagrees(net.game, examples.boards, scores, examples.labels)
    if values is not None and examples.move_values is not None:
        wrong |= ~is_right(values, examples.move_values.max(axis=1))
    return int(wrong.sum())


def _disagrees(game: Game, boards: Boards, scores: Scores, labels: Scores) -> Mask:
    return np.asarray((top_moves(game, boards, scores) & ~top_moves(game, boards, labels)).any(1))
