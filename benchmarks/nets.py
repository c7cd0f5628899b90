"""Training and evaluation against bare torch loops."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from benchmarks.measure import Finding, seconds, side_by_side
from pipeline import api
from pipeline.dataset.bundle import Dataset
from pipeline.evaluation.accuracy import measure_accuracy
from pipeline.evaluation.certificate import certify
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import torch_threads
from pipeline.players.spec import load_player
from pipeline.stages.compose import Request
from pipeline.stages.settings import Settings
from pipeline.training.batches import Batches, Examples
from pipeline.training.fit import fit
from pipeline.training.losses import LOSSES
from pipeline.training.optimizers import make_optimizer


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
    train = partial(fit, settings.rules, settings.model, examples)
    train(replace(settings.train, epochs=1, steps_per_epoch=1), 0)  # torch's lazy imports
    times, mistakes = [], []
    for seed in range(5):
        nets = []
        times.append(seconds(lambda: nets.append(train(settings.train, seed).net)))  # noqa: B023
        mistakes.append(certify(PolicyPlayer(NetPolicy(nets[0]))).mistakes)
    with torch_threads(1):
        theirs = seconds(partial(_article_loop, _prepare("experiment=article")[2]))
    detail = f"article {theirs:.1f} s; ours at most {max(times):.2f} s, with {mistakes} mistakes"
    ratio = 0 if any(mistakes) else theirs / max(times)
    yield Finding(
        "MLP to 0 mistakes, speed over 25 epochs of the article's loop", detail, ratio, 10
    )


def _bare_steps(settings: Settings, examples: Examples) -> None:
    net, recipe = build_net(settings.rules, settings.model).module, settings.train
    optimizer, batches = make_optimizer(net, recipe), Batches(settings.rules, examples, recipe, 0)
    total = recipe.epochs * batches.steps
    torch.set_flush_denormal(True)
    for batches.epoch in range(recipe.epochs):
        for first, *block in batches:
            for step, (boards, illegal, labels, _, shares) in enumerate(
                zip(*block, strict=True), first
            ):
                optimizer.param_groups[0]["lr"] = recipe.rate(step, total)
                optimizer.zero_grad()
                (LOSSES[recipe.loss](net(boards), illegal, labels) @ shares).backward()
                optimizer.step()
    torch.set_flush_denormal(False)


def lightning_step() -> Iterator[Finding]:
    short = ("train.steps_per_epoch=100", "train.epochs=5", "train.dropout=0")
    for title, overrides in (
        ("MLP on 3x3k3", ["model=mlp"]),
        ("line net on 4x4k4", ["experiment=4x4"]),
    ):
        settings, _, examples = _prepare(*overrides, *short)
        through = partial(fit, settings.rules, settings.model, examples, settings.train, 0)
        with torch_threads(1):
            bare, ours = side_by_side(partial(_bare_steps, settings, examples), through)
        detail = (
            f"per step: bare {bare / 0.5:.2f} ms, through Lightning with curves {ours / 0.5:.2f} ms"
        )
        yield Finding(f"training step, {title}, speed over a bare loop", detail, bare / ours, 0.8)


def evaluation() -> Iterator[Finding]:
    settings, dataset, _ = _prepare("experiment=4x4")
    policy = load_player("pretrained", Game(4, 4, 4)).policy
    assert isinstance(policy, NetPolicy)
    boards = torch.from_numpy(dataset.positions.boards.astype(np.float32))

    def bare() -> None:
        with torch.no_grad(), torch_threads(1):
            for batch in boards.split(policy.batch_size):  # type: ignore[no-untyped-call]
                policy.module(batch)

    def ours() -> None:
        figures = measure_accuracy(policy, dataset, settings.evaluate.tolerances, 400).parts["all"]
        certify(PolicyPlayer(policy), graded=figures)

    bare_time, our_time = side_by_side(bare, ours, rounds=3)
    detail = f"forward passes {bare_time:.1f} s; every figure and the certificate {our_time:.1f} s"
    yield Finding(
        "evaluating 4x4k4, speed over bare forward passes", detail, bare_time / our_time, 0.7
    )
