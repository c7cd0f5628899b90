"""The interface for notebooks. `docs/python.md` holds more examples, which also run."""

import json
import os
import subprocess
import sys

import lightning
import numpy as np
import pytest
import torch
from torch import nn

from pipeline import api
from pipeline.game.notation import board_texts
from tests.naive import NAIVE, as_boards
from tests.support import QUIET, REPO, TOY, Scripted, read


class Oracle(nn.Module):
    """Perfect in evaluation mode, from the naive solver's table. Dropout spoils it in training."""

    def __init__(self):
        super().__init__()
        table, self.powers = torch.zeros(3**9, 9), 3.0 ** torch.arange(9)
        for text, board in zip(NAIVE.positions(), as_boards(NAIVE.positions()), strict=True):
            table[int((board + 1) @ self.powers.numpy()), NAIVE.optimal(text)] = 9
        self.table, self.dropout, self.other = nn.Parameter(table), nn.Dropout(0.5), nn.Identity()

    def forward(self, boards):
        return self.dropout(self.table[((boards + 1) @ self.powers).long()])


@pytest.fixture(scope="module")
def oracle():
    return Oracle()


def test_the_dataset_is_the_pipelines_and_needs_no_file(tmp_path):
    data = api.dataset("split.train_fraction=0.5", seed=3)
    assert not list(tmp_path.iterdir())
    for text, label, length in zip(
        board_texts(data.boards), data.labels, data.lengths, strict=True
    ):
        assert np.flatnonzero(label).tolist() == sorted(NAIVE.optimal(text))
        assert length == 9 - text.count(".")
    boards, labels = next(iter(torch.utils.data.DataLoader(data.to_torch("test"), 9999)))
    assert np.array_equal(boards, data.boards[data.split == "test"])
    assert (boards.dtype, labels.shape) == (torch.float32, boards.shape)

    net = api.train("model=mlp", "split.train_fraction=0.5", "seed=3", *TOY, *QUIET)
    found = api.evaluate(net, data)
    assert json.loads(json.dumps(found.as_json())) == read("reports/evaluation.json")["nets"]["mlp"]
    assert (found.held_out, api.evaluate(net, seed=0).held_out) == (True, False)


@pytest.mark.slow
def test_a_module_is_a_player_everywhere_and_is_left_as_found(oracle):
    oracle.train().other.eval()
    assert api.certify(oracle).perfect
    assert api.match(oracle, "random", games=50).b_wins == 0
    assert api.analyze("XX.OO....", player=oracle).move == 3
    assert api.evaluate(oracle).by_length("test")[0]["optimal"] == 1
    assert (oracle.training, oracle.dropout.training, oracle.other.training) == (True, True, False)
    assert api.load(oracle).scores([[1, 1, 0, -1, -1, 0, 0, 0, 0]])[0, 2] == 9
    assert api.certify(nn.Linear(6, 6).double(), game="2x3k3").parameters == 42


@pytest.mark.slow
def test_a_batch_function_is_a_player_on_arrays_or_tensors(oracle):
    oracle.eval()

    def on_arrays(boards):
        return oracle(torch.from_numpy(boards).float()).detach().numpy()

    def on_tensors(boards):
        return oracle(boards.float()), None

    for function, form in ((on_arrays, "array"), (on_tensors, "tensor")):
        assert api.certify(function).perfect and api.certify(function, board=form).perfect
    assert api.certify(lambda boards: np.zeros((len(boards), 9))).mistakes == 3191
    with pytest.raises(api.InputError, match=r"shape \(10, 3\)"):
        api.certify(lambda boards: boards[:, :3])


def test_a_per_board_function_takes_the_options_of_a_spec():
    def from_zero(grid):
        return divmod(NAIVE.optimal("".join(map("".join, grid)))[0], 3)

    assert api.certify(api.load(from_zero, board="grid", base=0)).perfect
    assert api.certify(from_zero, board="grid", base=0, chance=True).unbeatable is None
    with pytest.raises(api.InputError, match=r"base\?"):
        api.load(from_zero, bas=0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda scores: scores + 1e-6 * torch.rand(1),
        lambda scores: scores + 1e-6 * np.random.rand(),
        lambda scores, rng=np.random.default_rng(0): (
            scores + torch.tensor(99 * (rng.random(scores.shape) < 1e-4))
        ),
        lambda scores: scores if len(scores) > 1 else -scores,
    ],
)
def test_no_proof_for_scores_that_use_chance_or_the_batch(spoil, oracle):
    oracle.eval()
    found = api.certify(lambda boards: spoil(oracle(boards)), board="tensor")
    assert not found.unbeatable and found.uses_chance


@pytest.mark.parametrize("player", ["pretrained", "minimax", "random", "mcts", "q:games=5"])
@pytest.mark.parametrize(
    ("boards", "message"),
    [
        ("XO.......", "text"),
        (["100000000"], "text"),
        ([[None] * 9], "not numbers"),
        ([[0] * 9, [0]], "do not form an array"),
        ([0] * 9, "shape"),
        ([[0.5] + [0] * 8], "another number"),
        ([[255] + [0] * 8], "another number"),
        ([[np.nan] + [0] * 8], "another number"),
        ([[0] * 9, [1] + [0] * 8], "Board 1, .* is impossible"),
        ([[-1, -1, -1, 1, 1, 0, 0, 0, 0]], "finished"),
        ([[1, 1, 1, -1, -1, 0, -1, 0, 0]], "finished"),
        ([[-1, 1, -1, -1, 1, 1, 1, -1, -1]], "finished"),
    ],
)
def test_boards_that_are_no_positions_get_no_answer(player, boards, message):
    loaded = api.load(player)
    for ask in (loaded.probabilities, loaded.scores):
        with pytest.raises(api.InputError, match=message):
            ask(boards)


class Learner(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(9, 30), nn.BatchNorm1d(30), nn.Dropout(), nn.Linear(30, 9)
        )

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


def test_the_callback_logs_exact_figures_and_changes_no_weight(dataset):
    def trained(callbacks_for):
        torch.manual_seed(0)
        learner = Learner()
        trainer = lightning.Trainer(
            max_epochs=2, callbacks=callbacks_for(learner), logger=False, check_val_every_n_epoch=2
        )
        batches = torch.utils.data.DataLoader(dataset.to_torch(), 512, shuffle=True)
        trainer.fit(learner, batches, batches)
        return learner, trainer

    best = lightning.pytorch.callbacks.ModelCheckpoint(monitor="mistakes")
    learner, trainer = trained(lambda each: [api.CertifyCallback(each.net, game=api.Game()), best])
    assert trainer.callback_metrics["mistakes"] == api.certify(learner.net).mistakes
    assert trainer.callback_metrics["unbeatable"] == 0
    assert best.best_model_score == trainer.callback_metrics["mistakes"]
    alone = trained(lambda each: [])[0].state_dict()
    assert all(torch.equal(value, alone[name]) for name, value in learner.state_dict().items())


CALLER = """
import logging, os, random, signal, sys, warnings
import hydra, lightning, mlflow, numpy, omegaconf, torch
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

ConfigStore.instance().store("config", {"theirs": 1})
hydra.initialize(version_base="1.2")
omegaconf.OmegaConf.register_new_resolver("now", lambda: "theirs", replace=True)
mlflow.set_tracking_uri("sqlite:///theirs.db")
run = mlflow.start_run()
torch.set_num_threads(2)
torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)

def state():
    return dict(
        hydra=(GlobalHydra.instance().hydra, hydra.version.getbase(), hydra.compose("config")),
        resolver=omegaconf.OmegaConf.create({"a": "${now:}"}).a,
        mlflow=(mlflow.get_tracking_uri(), mlflow.active_run().info.run_id),
        environment=dict(os.environ),
        path=list(sys.path),
        logs=[logging.getLogger(n).level for n in ("", "lightning", "lightning.pytorch", "mlflow")],
        muted=logging.root.manager.disable,
        warns=[f for f in warnings.filters if "lightning" in str(f) or f[1:3] == (None, Warning)],
        signals=[signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)],
        torch=(torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()),
        dtype=torch.get_default_dtype(),
        random=(random.getstate(), numpy.random.get_state()[1].tolist()),
    )

before = state()
from pipeline import api
api.CertifyCallback
net = api.train("model=custom", "model._target_=mine.Residual", *sys.argv[1:])
api.evaluate(net, api.dataset())
after = state()
assert before == after, [name for name in before if before[name] != after[name]]
assert len(mlflow.search_runs()) == 1 and not mlflow.get_run(run.info.run_id).outputs.model_outputs
"""


@pytest.mark.slow
def test_the_callers_process_is_left_as_found(mine):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", CALLER, *TOY]
    ran = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert ran.returncode == 0, ran.stderr
    assert "GPU available" not in ran.stderr


def test_importing_the_api_loads_no_heavy_library():
    code = "import sys, pipeline.api; print({'torch', 'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=REPO) == "set()\n"


class NoDiagonals(api.Game):
    @property
    def lines(self):
        return super().lines[:6]


class NoCentre(api.Game):
    def legal_moves(self, boards):
        return super().legal_moves(boards) & (np.arange(9) != 4)


def _module_of(game):
    module = torch.nn.Linear(9, 9)
    module.game = game
    return module


@pytest.mark.parametrize("rules", [NoDiagonals, NoCentre])
@pytest.mark.parametrize(
    "call",
    [
        lambda game: api.certify("minimax", game=game),
        lambda game: api.certify(_module_of(game)),
        lambda game: api.certify(api.PolicyPlayer(Scripted(game, lambda text: 0))),
        lambda game: api.dataset(game=game),
        lambda game: api.evaluate("random", game=game),
        lambda game: api.analyze("X........", game=game),
        lambda game: api.match("random", "random", game=game),
        lambda game: api.CertifyCallback(game=game),
    ],
)
def test_a_game_with_rules_of_its_own_is_refused(rules, call):
    with pytest.raises(api.InputError, match=f"{rules.__name__} changes `l"):
        call(rules())


def test_a_subclass_that_keeps_the_rules_is_its_game():
    class Named(api.Game):
        def __str__(self):
            return "the small one"

    assert api.certify("minimax", game=Named(2, 3)).game == "2x3k3"


def test_numbers_and_lists_as_people_pass_them(ttt):
    assert api.Game().legal_moves([1, 0, -1, 0, 0, 0, 0, 0, 0]).sum() == 7
    with pytest.raises(api.InputError, match="whole number"):
        api.certify("random", sample=1.5)
    assert "too large" in ttt("certify", "random", "--sample", "9" * 30, status=2).err
