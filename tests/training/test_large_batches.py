"""Workers, bfloat16, decisive rows and the outcome head."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.api import Game
from pipeline.nets.net import build_net
from pipeline.training import devices
from pipeline.training.data import Examples
from pipeline.training.fit import Recipe, _data, fit
from pipeline.training.losses import outcome_loss
from tests.support import built_in, epoch_of, make_dataset, train_config

GAME = Game.parse("4x4k4-gravity")
LINE = built_in("line", 8, 2, shared=False, value=True, outcomes=True, message_scale=0.25)


@pytest.fixture(scope="module")
def examples():
    data = make_dataset(GAME, "games")
    return Examples.of(data.boards, data.labelling, data.positions.weights)


def trained(examples, **changes):
    settings = train_config(epochs=1, steps_per_epoch=8, optimizer="sgd", lr=0.05, **changes)
    net = fit(Recipe(GAME, LINE, settings), examples).net
    return torch.cat([weights.detach().flatten() for weights in net.module.parameters()])


def test_workers_take_the_steps_of_one_thread_and_repeat_exactly(examples):
    alone, shared = trained(examples), trained(examples, workers=3)
    assert torch.allclose(alone, shared, atol=1e-5)
    assert torch.equal(shared, trained(examples, workers=3))


def test_bfloat16_only_rounds_and_is_dropped_where_it_is_slow(examples, monkeypatch, capsys):
    exact = trained(examples)
    monkeypatch.setattr(devices, "_has_bfloat16", lambda on_gpu: True)
    rounded = trained(examples, precision="bfloat16")
    assert rounded.dtype == torch.float32 and 0 < (rounded - exact).abs().max() < 0.02
    monkeypatch.setattr(devices, "_has_bfloat16", lambda on_gpu: False)
    assert torch.equal(trained(examples, precision="bfloat16"), exact)
    assert "no bfloat16" in capsys.readouterr().err


def test_decisive_rows_are_drawn_more_often(examples):
    def odds(times):
        settings = train_config(steps_per_epoch=100, decisive=times)
        block = epoch_of(
            GAME, _data(build_net(GAME, LINE), examples, None, settings, 0).examples, settings
        )
        best = block.move_values.amax(2, keepdim=True)
        share = ((block.move_values < best) & ~block.illegal).any(2).float().mean()
        return share / (1 - share)

    assert odds(5) / odds(1) == pytest.approx(5, rel=0.05)


def test_the_outcome_loss_is_cross_entropy_over_the_legal_moves():
    logits = torch.tensor(np.random.default_rng(0).normal(size=(1, 4, 3)))
    exact = torch.tensor([[1.0, -2, -1, 0]])
    expected = torch.nn.functional.cross_entropy(logits[0, [0, 2, 3]], torch.tensor([2, 0, 1]))
    assert outcome_loss(logits, exact < -1, exact).item() == pytest.approx(expected.item())


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["model=resnet", "train.workers=2"], "train.workers"),
        (["train.workers=2", "train.dropout=0.1"], "train.workers"),
        (["model=line", "model.outcomes=true"], "model.value=true"),
        (["model=line", "model.message_scale=0.5"], "message_scale"),
    ],
)
def test_what_does_not_go_together_is_refused(overrides, words):
    with pytest.raises(api.InputError, match=words):
        api.train(*overrides)


def test_a_value_head_is_not_left_untrained_by_labels_without_values(examples):
    with pytest.raises(api.InputError, match="Values come from the solver"):
        trained(replace(examples, move_values=None))
