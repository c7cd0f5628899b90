"""What several test files share."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pipeline.api import Game
from pipeline.config.compose import Request
from pipeline.dataset import dataset
from pipeline.game.notation import board_texts
from pipeline.game.policy import Traits
from pipeline.nets.architecture import Architecture
from pipeline.search.mcts.uct import root_visits
from pipeline.search.oracle import oracle
from pipeline.search.tables import layout

REPO = Path(__file__).parents[1]
FIXTURES = REPO / "tests" / "fixtures"
INPUTS = Path(os.environ.get("TTT_TEST_INPUTS") or REPO.parent / "shared" / "inputs")
CASES = INPUTS / "cases"
needs_inputs = pytest.mark.skipif(not INPUTS.exists(), reason="the shared inputs are absent")
TTT = [sys.executable, "-m", "pipeline"]

TOY = ["train.epochs=2", "train.steps_per_epoch=5"]
QUIET = ["tracking=false", "evaluate.report=false"]
DEFAULTS = Request([]).settings()[0]
TOLERANCES = DEFAULTS.evaluate.tolerances

# Each gives the default settings of one group, with the named changes.
positions_config, label_config, split_config, train_config = (
    partial(replace, getattr(DEFAULTS, group))
    for group in ("positions", "labels", "split", "train")
)


def built_in(kind, width, depth, encoding="planes", **more):
    return Architecture(kind, {"width": width, "depth": depth, "encoding": encoding, **more})


WITH_JAVASCRIPT = [
    Architecture("logistic", {"encoding": "planes"}),
    built_in("mlp", 12, 2, "signed"),
    built_in("cnn", 4, 2),
    built_in("line", 5, 2, shared=False),
    built_in("line", 4, 3, "signed", shared=True),
]
LIVE = Architecture("live", {"width": 6, "depth": 3})  # for the plain rules only
GRAPH = Architecture("graph", {"width": 6, "depth": 3, "neighbours": True})  # likewise
ARCHITECTURES = [
    *WITH_JAVASCRIPT,
    built_in("resnet", 4, 1),
    Architecture("transformer", {"width": 8, "depth": 2, "heads": 2, "widening": 2.0}),
]


def make_dataset(game=Game(), store="auto", labels=DEFAULTS.labels, seed=0):
    positions = positions_config(store=store, per_length=150)
    return dataset.make_dataset(game, positions, labels, DEFAULTS.split, seed)


@contextmanager
def without_tables():
    """Small games then take Connect Four's path, and their tables can check it afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "solver_bytes", lambda game: 1 << 60)
        oracle.cache_clear()
        try:
            yield
        finally:
            oracle.cache_clear()


def epoch_of(game, examples, config, seed=0, epoch=0, **rank):
    """An epoch's batches as one, with the step as the first dimension."""
    import torch

    from pipeline.training.data import Batch, PolicyDataModule

    batches = PolicyDataModule(game, examples, None, config, seed).batches(epoch, **rank)
    return Batch(*map(torch.stack, zip(*(batch[:-1] for batch in batches), strict=True)))


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read(path):
    return json.loads(Path(path).read_text())


def tracked_runs(root=".", uri=None):
    """A client of the root's store, and its runs, the oldest first."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or os.environ.get("MLFLOW_TRACKING_URI") or store_uri(root))
    experiment = client.get_experiment_by_name("tictactoe-policy").experiment_id
    return client, client.search_runs([experiment])[::-1]


def wait_for(job, pattern):
    while job.poll() is None and not list(Path().glob(pattern)):
        time.sleep(0.005)


def child(*arguments, **options):
    """`ttt` in a process of its own."""
    return subprocess.run([*TTT, *map(str, arguments)], capture_output=True, text=True, **options)


class Scripted:
    """A policy whose top moves are the cells, from 0, that `choose` gives for a board's text."""

    traits = Traits()

    def __init__(self, game, choose):
        self.game, self.choose = game, choose

    def scores(self, boards):
        scores = np.zeros(boards.shape, dtype=np.float32)
        for row, text in zip(scores, board_texts(boards), strict=True):
            row[self.choose(text)] = 1
        return scores


class Planted:
    """Unpickling this would create the file `planted`."""

    def __reduce__(self):
        return open, ("planted", "w")


def store_uri(root):
    return f"sqlite:///{Path(root).absolute() / 'mlflow.db'}"


def traced_search(game, board, search, **start):
    """The visits, and each move's value after each iteration."""
    trace = np.full((search.iterations, game.cells), np.nan, dtype=np.float32)
    return root_visits(game, board[None], search, 0, trace=trace, **start)[0], trace
