"""Training and evaluation against bare torch loops."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import Finding, seconds, side_by_side
from pipeline import api
from pipeline.config.compose import Request
from pipeline.config.settings import Settings
from pipeline.dataset.dataset import Dataset
from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.accuracy import measure_accuracy
from pipeline.evaluation.certify.certifier import certify
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import torch_threads
from pipeline.players.spec import load_player
from pipeline.search.kernels import in_parallel, thread_count
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples, PolicyDataModule
from pipeline.training.fit import FitResult, Recipe, fit
from pipeline.training.losses import make_loss
from pipeline.training.optimizers import make_optimizer, make_schedule

_SIDE, _PRODUCTS = 768, 64


def _prepare(*overrides: str) -> tuple[Settings, Dataset, Examples]:
    settings = Request(overrides).settings()[0]
    dataset = api.dataset(*overrides)
    examples = Examples(dataset.boards, dataset.labels, dataset.weights)
    return settings, dataset, examples.take(dataset.split == "train")


def _article_loop(examples: Examples) -> None:
    net = nn.Sequential(
        nn.Linear(9, 36), nn.ReLU(), nn.Linear(36, 36), nn.ReLU(), nn.Linear(36, 9), nn.Sigmoid()
    )
    optimizer, loss = torch.optim.SGD(net.parameters(), lr=0.1), nn.MSELoss()
    pairs = list(
        zip(torch.tensor(examples.boards).float(), torch.tensor(examples.labels), strict=True)
    )
    for _ in range(25):
        for index in torch.randperm(len(pairs)).tolist():
            board, label = pairs[index]
            optimizer.zero_grad()
            loss(net(board), label).backward()
            optimizer.step()


def perfect_mlp() -> Iterator[Finding]:
    settings, _, examples = _prepare("experiment=quick")

    def train(config: TrainConfig, seed: int) -> FitResult:
        return fit(Recipe(settings.rules, settings.model, config, seed), examples)

    train(replace(settings.train, epochs=1, steps_per_epoch=1), 0)  # torch's lazy imports
    times, mistakes = [], []
    for seed in range(5):
        nets = []
        times.append(seconds(lambda: nets.append(train(settings.train, seed).net)))  # noqa: B023
        mistakes.append(certify(PolicyPlayer(NetPolicy(nets[0]))).certificate.mistakes)
    with torch_threads(1):
        theirs = seconds(partial(_article_loop, _prepare("experiment=article")[2]))
    detail = f"article {theirs:.1f} s; ours at most {max(times):.2f} s, with {mistakes} mistakes"
    assert not any(mistakes), detail
    yield Finding(
        "MLP to 0 mistakes, speed over 25 epochs of the article's loop", detail, theirs / max(times)
    )


def _bare_steps(settings: Settings, examples: Examples) -> None:
    net, config = build_net(settings.rules, settings.model).module, settings.train
    optimizer = make_optimizer(net, config)
    data = PolicyDataModule(settings.rules, examples, None, config, 0)
    scheduler = make_schedule(optimizer, config, data.steps * config.epochs).scheduler
    loss = make_loss(config.loss)
    torch.set_flush_denormal(True)
    for batches in map(data.batches, range(config.epochs)):
        for boards, illegal, labels, _, weights, _ in map(batches.__getitem__, range(data.steps)):
            optimizer.zero_grad()
            torch.autograd.backward(loss(net(boards), illegal, labels) @ weights)
            optimizer.step()
            scheduler.step()
    torch.set_flush_denormal(False)


def lightning_step() -> Iterator[Finding]:
    short = ("train.steps_per_epoch=100", "train.epochs=5", "train.dropout=0")
    for title, overrides in (
        ("MLP on 3x3k3", ["model=mlp"]),
        ("line net on 4x4k4", ["experiment=4x4"]),
    ):
        settings, _, examples = _prepare(*overrides, *short)
        through = partial(fit, Recipe(settings.rules, settings.model, settings.train), examples)
        with torch_threads(1):
            bare, ours = side_by_side(partial(_bare_steps, settings, examples), through)
        detail = (
            f"per step: bare {bare / 0.5:.2f} ms, through Lightning with curves {ours / 0.5:.2f} ms"
        )
        yield Finding(f"training step, {title}, speed over a bare loop", detail, bare / ours)


def evaluation() -> Iterator[Finding]:
    settings, dataset, _ = _prepare("experiment=4x4")
    policy = load_player("pretrained", Game(4, 4, 4)).policy
    assert isinstance(policy, NetPolicy)

    def bare() -> None:
        policy.scores(dataset.positions.boards)

    def ours() -> None:
        metrics = measure_accuracy(policy, dataset, settings.evaluate.tolerances, 400).parts["all"]
        certify(PolicyPlayer(policy), metrics=metrics)

    bare_time, our_time = side_by_side(bare, ours, rounds=3)
    detail = f"forward passes {bare_time:.1f} s; every metric and the certificate {our_time:.1f} s"
    yield Finding("evaluating 4x4k4, speed over bare forward passes", detail, bare_time / our_time)


def throughput() -> Iterator[Finding]:
    """Both on all cores. A net's work is counted as that of its matrix products alone."""
    matrix = torch.randn(_SIDE, _SIDE)

    def multiply() -> None:
        with torch_threads(1):
            in_parallel(lambda a, b: [matrix @ matrix for _ in range(a, b)], _PRODUCTS, grain=1)

    for name, count in (("4x4k4", 100_000), ("connect4", 4000)):
        game = Game.parse(name)
        policy = load_player("pretrained", game).policy
        assert isinstance(policy, NetPolicy)
        boards = np.resize(sample_positions(game, 20, seed=0)[0], (count, game.cells))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            policy.module(torch.zeros(1, game.cells))
        products, passes = side_by_side(multiply, partial(policy.scores, boards))
        peak, each = 2 * _SIDE**3 * _PRODUCTS / products, counter.get_total_flops()
        detail = (
            f"{count / passes:,.0f} positions a second of {each / 1e6:.2f} MFLOP each, where "
            f"{thread_count()} threads multiply large matrices at {peak / 1e9:.0f} GFLOP/s"
        )
        work = f"pretrained on {name}, share of what matrix multiplication allows"
        yield Finding(work, detail, count * each / passes / peak)
