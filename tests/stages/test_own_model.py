"""A net from outside the package, through every stage."""

import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
import safetensors.torch
import torch

from pipeline import api
from pipeline.api import InputError
from tests.naive import NAIVE, as_boards
from tests.support import QUIET, TOY, child, read, store_uri, tracked_runs

pytestmark = pytest.mark.usefixtures("mine")

NET = "checkpoints/custom.safetensors"


def own(name):
    return ["model=custom", f"model._target_=mine.{name}"]


@pytest.mark.slow
def test_a_residual_net_goes_through_the_run_mlflow_and_export(ttt, tmp_path, monkeypatch):
    ttt("run", *own("Residual"), "+model.channels=5", *TOY)
    weights, figures = safetensors.torch.load_file(NET), read("reports/evaluation.json")
    assert len(weights["stem.bias"]) == 5
    assert weights["block.1.num_batches_tracked"] == 10  # no evaluation touched the statistics
    assert weights["fixed.num_batches_tracked"] == 0
    assert ">custom</h2>" in Path("reports/report.html").read_text()

    player, texts = api.load(f"{NET}:target=mine.Residual"), NAIVE.positions()
    boards = as_boards(texts)
    chosen = player.probabilities(boards) > 0
    wrong = sum(
        not set(np.flatnonzero(row)) <= set(NAIVE.optimal(text))
        for row, text in zip(chosen, texts, strict=True)
    )
    assert figures["nets"]["custom"]["certificate"]["mistakes"] == wrong
    assert not figures["nets"]["custom"]["certificate"]["uses_chance"]

    client, (run,) = tracked_runs()
    assert run.data.params["model._target_"] == "mine.Residual"
    curve = client.get_metric_history(run.info.run_id, "epoch/mistakes")
    assert [point.step for point in curve] == [1, 2] and curve[-1].value == wrong
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(tmp_path))
    address = f"runs:/{run.info.run_id}/model"
    with pytest.raises(InputError, match="model_config"):
        mlflow.pyfunc.load_model(address)
    model = mlflow.pyfunc.load_model(address, model_config={"target": "mine.Residual"})
    assert chosen[np.arange(len(boards)), model.predict(boards).argmax(axis=1)].all()

    assert f"runs:/{run.info.run_id}:target=" in ttt("certify", address, status=2).err.replace(
        "/model", ""
    )
    ttt("export", f"{NET}:target=mine.Residual", "--out", "out")
    assert read("out/certificate.json")["mistakes"] == pytest.approx(wrong, abs=8)


def test_the_file_runs_no_code_unless_the_user_names_the_class(ttt, mine):
    ttt("run", *own("Plain"), *TOY, *QUIET)
    Path("imported").unlink()
    del sys.modules["mine"]
    for command in (["certify", NET], ["export", NET, "--out", "out"], ["evaluate", *QUIET]):
        assert "class" in ttt(*command, status=2).err
    assert not Path("imported").exists()
    assert "do not fit" in ttt("certify", f"{NET}:target=mine.Awkward", status=2).err
    assert "MODULE" not in ttt("certify", f"{NET}:target=mine.Plain").err

    mine.write_text(mine.read_text().replace("nn.ReLU(), nn.Linear", "nn.Tanh( ), nn.Linear"))
    del sys.modules["mine"]
    assert "scores that it gave" in ttt("certify", f"{NET}:target=mine.Plain", status=2).err


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon"])
@pytest.mark.parametrize("name", ["Plain", "Residual", "Awkward"])
def test_each_optimiser_trains_each_net(name, optimizer):
    train_config = [f"train.optimizer={optimizer}", "train.epochs=2", "train.steps_per_epoch=20"]
    player = api.train(*own(name), *train_config, "train.lr=0.03", "game=2x3k3", *QUIET)
    first, last = np.loadtxt("reports/curves/custom.csv", delimiter=",", skiprows=1)[:, 1]
    assert last < first and not player.policy.traits.symmetric


def test_a_net_that_ends_in_a_softmax_learns_as_one_without_it(dataset):
    plain, normalised = (api.train(*own(n), *TOY, *QUIET) for n in ("Plain", "Normalised"))
    logits = torch.tensor(plain.scores(dataset.boards)).log_softmax(1)
    assert np.allclose(normalised.scores(dataset.boards), logits, atol=1e-3)


def test_prints_stay_out_of_the_json(ttt):
    ttt("run", *own("Awkward"), "game=2x3k3", *TOY, *QUIET)
    ran = ttt("certify", f"{NET}:target=mine.Awkward", "--json")
    assert ran.json["game"] == "2x3k3" and "building" in ran.err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (own("Transposed"), "returned the shape (9, 11) for boards of shape (11, 9)"),
        (own("Crashing"), "(mine.py, line"),
        (own("Detached"), "no weight that can learn"),
        (own("Absent"), "no class or function Absent"),
        (own("nothing"), "must take game="),
        (["model=custom", "model._target_=absent.Net"], "Importing absent failed"),
        (["model=custom", "model._target_=Net"], "give the module"),
        (["model=custom"], "model._target_ has no value"),
        ([*own("Plain"), "+model.depth=3"], "unexpected keyword argument 'depth'"),
        ([*own("Plain"), "model.width=3"], "+model.width=VALUE"),
        ([*own("Plain"), "+model.width={_target_:os.getpid}"], "nested _target_"),
        ([*own("Plain"), "train.dropout=0.1"], "nn.Dropout"),
        ([*own("Residual"), "train.batch_size=1"], "on a batch of 1"),
        (["model=transformer", "model.heads=5"], "divides model.width"),
        (["model=resnet", "+model.heads=5"], "Unknown key model.heads"),
    ],
)
def test_a_faulty_model_is_refused_before_any_work(overrides, message, ttt):
    ran = ttt("run", *overrides, status=2)
    assert message in ran.err and len(ran.err.splitlines()) == 1
    assert not Path("data").exists()


def test_a_failure_in_training_is_one_line(ttt):
    ran = ttt("run", *own("FailsLater"), *TOY, *QUIET, status=3)
    assert "(mine.py, line" in ran.err and not Path(NET).exists()


@pytest.mark.slow
def test_a_sweep_of_a_users_model_is_reused_only_under_resume(ttt, mine):
    mine.write_text(f"from helper import SCALE\n{mine.read_text()}")
    sweep = ["run", "-m", *own("Plain"), "+model.width=4,8", "game=2x3k3", *TOY, *QUIET]
    Path("helper.py").write_text("SCALE = 1")
    for flags, done in (([], 0), (["--resume"], 2), ([], 0)):
        assert f"{done} are already done" in ttt(*sweep, *flags).err
    del sys.modules["helper"]


@pytest.mark.slow
def test_two_models_of_one_kind_run_beside_a_users(ttt):
    models = ["models=[line,line_large,custom]", "model._target_=mine.Plain"]
    ttt("run", *models, "game=2x3k3", *TOY, *QUIET)
    sizes = {
        name: net["parameters"] for name, net in read("reports/evaluation.json")["nets"].items()
    }
    assert sizes == {"line": 2160, "line_large": 16736, "custom": 422}
    for command in ("evaluate", "run"):
        ttt(command, "model=line_large", "game=2x3k3", *TOY, *QUIET)
        assert read("reports/evaluation.json")["nets"]["line_large"]["parameters"] == 16736
    Path("checkpoints/line_large.safetensors").unlink()
    missing = ttt("evaluate", "model=line_large", "game=2x3k3", *QUIET, status=2)
    assert "line_large.safetensors" in missing.err
    assert ": custom" in ttt("evaluate", "game=2x3k3", *QUIET).err


@pytest.mark.slow
def test_a_users_labeller_labels(ttt):
    labels = ["labels=custom", "labels._target_=mine.lowest_cells", "+labels.count=2"]
    data = api.dataset(*labels)
    assert data.labels[0].tolist() == [0.5, 0.5, 0, 0, 0, 0, 0, 0, 0]
    ttt("run", *labels, "model=logistic", *TOY, *QUIET)
    assert read("reports/evaluation.json")["data_hash"] == data.digest
    noisy = [
        api.dataset(*labels[:1], "labels._target_=mine.noise", seed=s).labels for s in (0, 0, 1)
    ]
    assert np.array_equal(noisy[0], noisy[1]) and not np.array_equal(noisy[0], noisy[2])
    with pytest.raises(InputError, match="zero on every legal move"):
        api.dataset("labels=custom", "labels._target_=mine.nothing")


@pytest.mark.slow
def test_it_trains_under_ddp_and_in_a_launchers_workers():
    ran = child("run", *own("Residual"), "train.devices=2", "train.optimizer=muon", *TOY, *QUIET)
    assert (ran.returncode, ran.stderr) == (0, "")
    weights = safetensors.torch.load_file(NET)
    assert not torch.equal(weights["block.1.running_var"], torch.ones(6))
    ran = child("run", "-m", *own("Plain"), "seed=0,1", "hydra/launcher=joblib", *TOY, *QUIET)
    assert ran.returncode == 0, ran.stderr
