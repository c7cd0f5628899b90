import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from pipeline.api import Game, RunError
from pipeline.config.compose import Request
from pipeline.dataset.labels import make_labels
from pipeline.game.notation import board_texts
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import build_net
from pipeline.training.checkpoints import load_checkpoint
from pipeline.training.data import Examples
from pipeline.training.fit import Monitoring, Recipe, fit
from pipeline.training.losses import make_loss
from pipeline.training.optimizers import make_optimizer
from tests.support import ARCHITECTURES, QUIET, epoch_of, label_config, train_config

SHORT = train_config(epochs=4, steps_per_epoch=6)


@pytest.fixture
def examples(dataset):
    every = Examples(
        dataset.positions.boards, dataset.labelling.probabilities, dataset.splitting.sampling
    )
    return every.take(every.weights > 0)


def flat(net):
    return torch.cat([weights.detach().flatten() for weights in net.module.state_dict().values()])


def test_the_losses_give_the_values_worked_out_by_hand():
    scores, boards = torch.tensor([[9.0, 0, 0, np.log(2)]]).float(), torch.tensor([[1.0, 0, 0, 0]])
    labels = torch.tensor([[0, 0.5, 0, 0.5]])
    assert make_loss("cross_entropy")(scores, boards != 0, labels).item() == pytest.approx(
        np.log(8) / 2
    )
    assert make_loss("optimal_set")(scores, boards != 0, labels).item() == pytest.approx(
        -np.log(0.75)
    )
    overlap = np.log(1 + 1 * (1 + 1 / 2))
    assert make_loss("ranking")(scores, boards != 0, labels).item() == pytest.approx(
        overlap / 10 - np.log(0.75)
    )
    assert make_loss("mse")(scores, boards != 0, labels).item() == pytest.approx(
        (1 + 0.25 + 1 / 36) / 4, abs=1e-3
    )


def test_augmented_batches_keep_their_labels_and_balance_the_lengths(examples):
    block = epoch_of(Game(), examples, train_config(steps_per_epoch=70))
    boards = block.boards.reshape(-1, 9).numpy().astype(np.int8)
    assert np.array_equal(
        block.targets.reshape(-1, 9), make_labels(Game(), boards, label_config()).probabilities
    )
    assert np.bincount((boards != 0).sum(axis=1)) / len(boards) == pytest.approx(1 / 9, abs=0.002)


def test_an_epoch_without_a_step_count_sees_each_row_once(examples):
    even = replace(examples, weights=np.ones(len(examples)))
    block = epoch_of(Game(), even, train_config(steps_per_epoch=None, augment=False))
    seen = block.boards[block.loss_weights > 0].numpy().astype(np.int8)
    assert sorted(board_texts(seen)) == sorted(board_texts(examples.boards))


def test_the_articles_recipe_equals_its_loop_in_plain_torch(examples):
    (settings,) = Request(["experiment=article"]).settings()
    article, few = (
        replace(settings.train, epochs=2),
        replace(examples, weights=np.ones(len(examples))).take(np.arange(0, 3000, 50)),
    )
    assert (settings.train.epochs, settings.labels.kind, settings.split.by) == (
        20,
        "mcts",
        "position",
    )
    net = build_net(Game(), settings.model)
    assert net.parameter_count == 2025
    optimizer = torch.optim.SGD(net.module.parameters(), lr=0.3)
    for epoch in range(2):
        block = epoch_of(Game(), few, article, epoch=epoch)
        for board, label in zip(block.boards, block.targets, strict=True):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(net.module(board).sigmoid(), label).backward()
            optimizer.step()
    assert torch.allclose(
        flat(fit(Recipe(Game(), settings.model, article), few).net), flat(net), atol=1e-5
    )


@pytest.mark.parametrize("sizes", [(16, 16), (8, 24), (24, 8)])
def test_our_muon_step_is_close_to_torchs(sizes):
    first = nn.Sequential(nn.Linear(9, sizes[0]), nn.Linear(*sizes), nn.Linear(sizes[1], 9))
    nets = [first, copy.deepcopy(first)]
    ours = make_optimizer(nets[0], train_config(optimizer="muon", lr=0.1, weight_decay=0.1))
    theirs = torch.optim.Muon([nets[1][1].weight], 0.1, 0.1, adjust_lr_fn="match_rms_adamw")
    before = nets[0][1].weight.detach().clone()
    for gradient in torch.randn(3, *before.shape, generator=torch.Generator().manual_seed(0)):
        for net, optimizer in zip(nets, (ours, theirs), strict=True):
            net[1].weight.grad = gradient.clone()
            optimizer.step()
    a, b = (net[1].weight.detach() - before for net in nets)
    assert (a - b).norm() < 0.05 * b.norm()


def test_a_short_last_batch_is_filled_with_a_fair_sample(examples):
    few = replace(examples, weights=np.ones(len(examples))).take(np.arange(33))
    block = epoch_of(Game(), few, train_config(steps_per_epoch=None, batch_size=32, augment=False))
    assert len(block.boards[1].unique(dim=0)) == 32 and block.loss_weights[1].count_nonzero() == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimizer": "muon", "dropout": 0.2, "loss": "ranking"},
        {"optimizer": "sgd", "momentum": 0.9},
    ],
)
@pytest.mark.parametrize("own", [False, True])
def test_an_interrupted_training_resumes_to_the_same_weights(
    options, own, examples, tmp_path, mine
):
    def stop(epoch, figures):
        if epoch == 2:
            raise KeyboardInterrupt

    architecture = Architecture("custom", {}, "mine.Residual") if own else ARCHITECTURES[2]
    arguments = (Recipe(Game(), architecture, replace(SHORT, **options), 1), examples)
    resume, epochs = tmp_path / "state.ckpt", []
    with pytest.raises(KeyboardInterrupt):
        fit(*arguments, Monitoring(examples, stop, resume))
    resumed = fit(*arguments, Monitoring(examples, lambda epoch, _: epochs.append(epoch), resume))
    whole = fit(*arguments, Monitoring(examples))
    assert epochs == [3, 4]
    assert torch.equal(flat(resumed.net), flat(whole.net))
    assert resumed.curves == whole.curves
    content = resume.read_bytes()
    middle = content.index(b"archive/data.pkl") + 200
    resume.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
    assert load_checkpoint(resume) is None


@pytest.mark.parametrize("architecture", ARCHITECTURES[1:])
def test_dropout_changes_training(architecture, examples):
    a, b = (
        fit(Recipe(Game(), architecture, replace(SHORT, dropout=p)), examples).net for p in (0, 0.3)
    )
    assert not torch.allclose(flat(a), flat(b))


def test_seeds_matter_and_zero_is_a_seed(examples):
    a, b, c = (
        flat(fit(Recipe(Game(), ARCHITECTURES[1], SHORT, seed), examples).net) for seed in (0, 0, 1)
    )
    assert torch.equal(a, b) and not torch.equal(a, c)


@pytest.mark.parametrize(
    "options", [{"optimizer": "sgd", "lr": 1e9}, {"lr": 1e3, "weight_decay": 0}]
)
def test_a_diverged_loss_is_an_error(options, examples):
    with pytest.raises(RunError, match="diverged"):
        fit(Recipe(Game(), ARCHITECTURES[1], replace(SHORT, **options)), examples)


def test_ranks_share_out_each_batch(examples):
    whole = epoch_of(Game(), examples, SHORT)
    for rank in range(2):
        part = epoch_of(Game(), examples, SHORT, rank=rank, world_size=2)
        assert torch.equal(part.boards, whole.boards[:, rank::2])


def test_the_quick_mlp_makes_no_mistake(ttt):
    ttt("run", "experiment=quick", *QUIET)
    assert ttt("certify", "checkpoints/quick/mlp.safetensors", "--json").json["mistakes"] == 0
