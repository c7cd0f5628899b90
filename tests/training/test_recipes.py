"""The user's loss, optimiser, schedule, callbacks and loggers."""

import csv
import os
from pathlib import Path

import mlflow
import numpy as np
import pytest
import torch
import yaml
from mlflow import MlflowClient

from pipeline import api
from pipeline.config.compose import Request
from pipeline.nets.file import read_metadata
from pipeline.nets.net import build_net
from pipeline.training.checkpoints import load_checkpoint
from pipeline.training.data import Examples, PolicyDataModule
from pipeline.training.fit import Monitoring, Recipe, fit
from pipeline.training.losses import make_loss
from tests import users_callbacks
from tests.support import ARCHITECTURES, QUIET, TOY, Planted, read, tracked_runs, write_files

MLP, CNN = ARCHITECTURES[1:3]
SHORT = ["model=mlp", "train.epochs=4", "train.steps_per_epoch=6"]
COUNTING = "callbacks.count._target_=tests.users_callbacks.Counting"
SCHEDULES = "train.schedule._target_=torch.optim.lr_scheduler"
LIGHTNINGS = "_target_=lightning.pytorch.callbacks"
CALLBACK = "_target_:lightning.pytorch.callbacks"
ACCUMULATION = f"callbacks.a={{{CALLBACK}.GradientAccumulationScheduler,scheduling:{{0:4}}}}"
SWA = f"callbacks.a={{{CALLBACK}.StochasticWeightAveraging,swa_lrs:0.01}}"
PRUNING = f"callbacks.a={{{CALLBACK}.ModelPruning,pruning_fn:l1_unstructured,amount:0.2}}"
NET = Path("checkpoints/mlp.safetensors")


def config(*overrides):
    return Request([*SHORT, *overrides]).settings()[0].train


@pytest.fixture(scope="module")
def parts(dataset):
    every = Examples(dataset.boards, dataset.labels, dataset.weights)
    return every.take(dataset.split == "train"), every.take(dataset.split == "validation")


@pytest.fixture
def train(parts):
    def run(config, architecture=MLP, **monitoring):
        return fit(
            Recipe(api.Game(), architecture, config, 1),
            parts[0],
            Monitoring(parts[1], **monitoring),
        )

    users_callbacks.SEEN.clear()
    users_callbacks.RATES.clear()
    return run


def flat(module):
    return torch.cat([each.flatten() for each in module.state_dict().values()])


@pytest.mark.parametrize(
    "keys",
    [
        ["train.optimizer=muon", "train.dropout=0.2", "train.clip=0.1", "train.batch_size=9000"],
        ["train.workers=2", "train.batch_size=32"],
    ],
)
def test_a_callback_sees_every_step_and_the_weights_stay_the_same(keys, train):
    alone, watched = train(config(*keys), CNN), train(config(*keys, COUNTING), CNN)
    assert torch.equal(flat(alone.net.module), flat(watched.net.module))
    seen = users_callbacks.SEEN
    assert (seen["batches"], seen["global_step"], seen["gradients"]) == (24, 24, 24)
    assert (seen["epochs"], seen["validations"]) == (4, 4)
    assert (watched.monitored, watched.epoch) == ((), None)


def test_torchs_optimizer_and_schedule_train_as_in_a_plain_loop(train, parts):
    adam = "train.optimizer={_target_:torch.optim.Adam,_partial_:true,lr:0.02,eps:0.001}"
    own = config(adam, f"{SCHEDULES}.StepLR", "train.schedule.step_size=2")
    net = build_net(api.Game(), MLP, 1).module
    optimizer = torch.optim.Adam(net.parameters(), lr=0.02, eps=0.001)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
    data = PolicyDataModule(api.Game(), parts[0], None, own, 1)
    for epoch in range(4):
        for boards, illegal, labels, *_ in data.batches(epoch):
            optimizer.zero_grad()
            make_loss("cross_entropy")(net(boards), illegal, labels).mean().backward()
            optimizer.step()
        scheduler.step()
    assert torch.allclose(flat(train(own).net.module), flat(net), atol=1e-5)


def test_one_cycle_spans_the_training_and_a_plateau_follows_validation(train):
    train(config(f"{SCHEDULES}.OneCycleLR", "train.schedule.max_lr=0.1", COUNTING))
    rates = users_callbacks.RATES
    assert len(set(rates)) == 24 and max(rates) > 0.09 and rates[-1] < 1e-5
    rates.clear()
    never_better = "+train.schedule.threshold=0.99", "+train.schedule.patience=0"
    result = train(config(f"{SCHEDULES}.ReduceLROnPlateau", *never_better, COUNTING))
    assert rates[::6] == pytest.approx([0.01, 0.01, 0.001, 0.0001])
    assert result.monitored == ("val_loss",)


def test_under_accumulation_the_schedule_runs_its_course_and_the_loss_is_whole(train):
    still = ["train.lr=1e-9", "train.steps_per_epoch=18"]
    accumulated = train(config(*still, ACCUMULATION, COUNTING))
    rates = list(users_callbacks.RATES)
    assert len(rates) == 4 * 5 and max(rates) > 0.99e-9 and rates[-1] < 1e-11
    losses = [[row["train_loss"] for row in r.curves] for r in (accumulated, train(config(*still)))]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        (
            [f"{SCHEDULES}.OneCycleLR", "train.schedule.max_lr=1", "train.schedule.interval=epoch"],
            0,
        ),
        ([f"{SCHEDULES}.CosineAnnealingLR"], 0.005 * (1 + np.cos(np.pi * 3 / 4))),
        (["train.schedule._target_=tests.users_callbacks.linear_decay"], 0.01 / 24),
    ],
)
def test_a_schedule_is_told_how_often_it_will_step(keys, last, train):
    train(config(*keys, COUNTING))
    assert users_callbacks.RATES[-1] == pytest.approx(last, abs=1e-5)


@pytest.mark.parametrize("name", ["ema", "swa", "pruned without resets"])
def test_the_last_curve_and_snapshot_are_of_the_net_that_is_kept(name, ttt):
    ttt("run", *SHORT, *QUIET, *RESUMED[name], "train.save_every=2")
    *_, last = csv.DictReader(Path("reports/curves/mlp.csv").read_text().splitlines())
    net = read("reports/evaluation.json")["nets"]["mlp"]
    assert float(last["mistakes"]) == net["all"]["mistakes"] and net["held_out"]
    assert float(last["exploitability"]) == pytest.approx(net["certificate"]["exploitability"])
    snapshot = api.load("checkpoints/mlp-epochs/epoch-0004.safetensors")
    assert name == "swa" or torch.equal(flat(snapshot.module), flat(api.load(NET).module))


def test_under_ema_every_epochs_curve_is_of_the_averaged_net(ttt):
    ttt("run", *SHORT, *QUIET, *RESUMED["ema"], "train.save_every=2")
    rows = list(csv.DictReader(Path("reports/curves/mlp.csv").read_text().splitlines()))
    found = api.certify("checkpoints/mlp-epochs/epoch-0002.safetensors")
    assert float(rows[1]["mistakes"]) == found.mistakes


@pytest.mark.parametrize("more", [[], ["callbacks.model_checkpoint.save_weights_only=true"]])
def test_monitoring_an_accuracy_keeps_its_highest(more, train, tmp_path):
    keys = "callbacks=model_checkpoint", "callbacks.model_checkpoint.monitor=val_accuracy"
    result = train(config(*keys, *more), folder=tmp_path)
    accuracies = [row["validation_accuracy"] for row in result.curves]
    assert accuracies[result.epoch - 1] == max(accuracies) > min(accuracies)


@pytest.mark.slow
def test_a_users_mlflow_logger_leaves_the_pipelines_runs_in_their_store(ttt, request):
    request.addfinalizer(lambda: mlflow.set_tracking_uri(None))  # which that logger sets
    logger = "logger.m._target_=lightning.pytorch.loggers.MLFlowLogger"
    ttt("run", "model=logistic", *TOY, logger, "logger.m.tracking_uri='sqlite:///own.db'")
    (run,) = tracked_runs(uri=f"sqlite:///{Path('mlflow.db').absolute()}")[1]
    assert "test/optimal" in run.data.metrics and "MLFLOW_TRACKING_URI" not in os.environ
    assert MlflowClient("sqlite:///own.db").get_experiment_by_name("tictactoe-policy") is None


@pytest.mark.slow
def test_under_ddp_the_ranks_follow_one_metric_and_take_one_rate(ttt, mine):
    keys = [f"{SCHEDULES}.ReduceLROnPlateau", "train.schedule.patience=0", "train.devices=2"]
    keys += ["model=custom", "model._target_=mine.Residual", "train.lr=0.1"]
    ttt("run", *SHORT[1:], *QUIET, *keys, "callbacks.a._target_=tests.users_callbacks.PerRank")
    first, second = (Path(f"rank{rank}.txt").read_text().splitlines() for rank in (0, 1))
    assert first == second and len(first) == 4


def test_a_loss_is_a_function_or_a_class_with_its_keys(train, mine):
    def weights(*keys):
        return flat(train(config("train.optimizer=sgd", "train.weight_decay=0", *keys)).net.module)

    plain = weights()
    assert torch.equal(weights("train.loss._target_=mine.smoothed"), plain)
    assert not torch.equal(weights("train.loss={_target_:mine.smoothed,amount:0.5}"), plain)
    large = ("+train.loss._target_=mine.Scaled", "+train.loss.factor=100", "train.lr=0.0001")
    assert torch.allclose(weights(*large), plain, atol=1e-5)  # and is not taken for divergence


RESUMED = {
    "plateau": [
        f"{SCHEDULES}.ReduceLROnPlateau",
        "train.schedule.threshold=0.9",
        "train.schedule.patience=0",
    ],
    "steps": [f"{SCHEDULES}.MultiStepLR", "train.schedule.milestones=[1,3]", "train.dropout=0.2"],
    "closure": ["train.optimizer={_target_:torch.optim.LBFGS,max_iter:2}"],
    "stopped": [
        "callbacks=early_stopping",
        "callbacks.early_stopping.monitor=train_loss",
        "callbacks.early_stopping.mode=max",
        "callbacks.early_stopping.patience=2",
    ],
    "accumulated": [ACCUMULATION],
    "ema": [f"callbacks.a.{LIGHTNINGS}.EMAWeightAveraging", "callbacks.a.decay=0.9"],
    "swa": [SWA, "callbacks.a.swa_epoch_start=1"],
    "later swa": [SWA, "callbacks.a.swa_epoch_start=3"],
    "pruned": [PRUNING],
    "pruned without resets": [PRUNING, "callbacks.a.use_lottery_ticket_hypothesis=false"],
    "best": [
        "callbacks=model_checkpoint",
        "callbacks.model_checkpoint.monitor=train_loss",
        "callbacks.model_checkpoint.mode=max",
        "logger=csv",
    ],
}


@pytest.mark.parametrize("name", RESUMED)
def test_a_resumed_training_ends_as_a_whole_one(name, train, tmp_path):
    def interrupt(epoch, metrics):
        if epoch == 2:
            raise KeyboardInterrupt

    own, resume = config(*RESUMED[name], COUNTING), tmp_path / "state.ckpt"
    with pytest.raises(KeyboardInterrupt):
        train(own, on_epoch=interrupt, resume=resume, folder=tmp_path)
    resumed = train(own, resume=resume, folder=tmp_path)
    seen, rates = dict(users_callbacks.SEEN), list(users_callbacks.RATES)
    finished = train(own, resume=resume, folder=tmp_path)
    users_callbacks.SEEN.clear()
    users_callbacks.RATES.clear()
    whole = train(own, folder=tmp_path / "whole")
    assert (seen, rates) == (users_callbacks.SEEN, users_callbacks.RATES)
    assert whole.epoch == {"plateau": 4, "stopped": 3, "best": 1}.get(name, whole.epoch)
    assert whole.monitored or whole.epoch is None
    for other in (resumed, finished):
        assert torch.equal(flat(other.net.module), flat(whole.net.module))
        assert other._replace(net=whole.net) == whole


def test_a_resume_file_runs_no_code(tmp_path, capsys):
    torch.save({"weights": Planted()}, tmp_path / "state")
    assert load_checkpoint(tmp_path / "state") is None and not Path("planted").exists()
    assert "was not loaded" in capsys.readouterr().err


def test_lightnings_callbacks_and_logger_work_and_the_report_says_who_chose(ttt):
    groups = "callbacks=[early_stopping,model_checkpoint,lr_monitor]", "logger=csv"
    worst = [f"callbacks.{name}.mode=max" for name in ("early_stopping", "model_checkpoint")]
    keys = [*SHORT, *groups, *worst, "callbacks.early_stopping.patience=2", "train.save_every=1"]
    out = " ".join(ttt("run", *keys).out.split())
    chosen = "epoch 1, were chosen by validation (val_loss)"
    assert chosen in out and chosen in Path("reports/report.html").read_text()
    assert "no curve chooses anything" not in Path("reports/report.html").read_text()
    net = read("reports/evaluation.json")["nets"]["mlp"]
    assert (net["held_out"], net["chosen_by"], net["epoch"]) == (True, ["val_loss"], 1)
    first, *_, last = sorted(Path("checkpoints/mlp-epochs").iterdir())
    assert last.name == "epoch-0003.safetensors"
    assert torch.equal(flat(api.load(NET).module), flat(api.load(first).module))

    folder = Path("reports/lightning_logs/version_0")
    assert [path.name for path in folder.glob("checkpoints/*")] == ["epoch=0-step=6.ckpt"]
    assert yaml.safe_load((folder / "hparams.yaml").read_text())["train"]["epochs"] == 4
    rows = list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))
    curves = list(csv.DictReader(Path("reports/curves/mlp.csv").read_text().splitlines()))
    for logged, curve in (("val_loss", "validation_loss"), ("train_loss", "train_loss")):
        values = [float(row[logged]) for row in rows if row[logged]]
        assert values == pytest.approx([float(row[curve]) for row in curves], rel=1e-4)
    client, (run,) = tracked_runs()
    assert len(client.get_metric_history(run.info.run_id, "lr-AdamW")) == 3
    assert run.data.params["callbacks.early_stopping.patience"] == "2"


def test_a_net_chosen_by_its_mistakes_is_not_held_out(ttt):
    keys = "callbacks=early_stopping", "callbacks.early_stopping.monitor=mistakes"
    out = " ".join(ttt("run", "model=mlp", *keys, *TOY, *QUIET).out.split())
    assert "chosen by mistakes" in out and "not held out" in out
    assert api.evaluate(NET).held_out is False


@pytest.mark.parametrize(
    ("keys", "held_out"),
    [
        (["callbacks.a._target_=tests.users_callbacks.StopsOnMistakes"], False),
        (["callbacks.a._target_=tests.users_callbacks.KeepsMostMistakes"], False),
        ([*RESUMED["stopped"], COUNTING], True),
    ],
)
def test_a_callback_that_may_have_chosen_by_the_test_says_so(keys, held_out, ttt):
    ttt("run", *SHORT, *QUIET, *keys)
    assert read("reports/evaluation.json")["nets"]["mlp"]["held_out"] is held_out


def test_a_users_callback_may_stop_the_training_and_its_failure_is_one_message(ttt):
    run = ("run", *SHORT, *QUIET)
    out = ttt(*run, "callbacks.own._target_=tests.users_callbacks.Stopping").out
    assert "epoch 2" in out and read("reports/evaluation.json")["nets"]["mlp"]["epoch"] == 2
    failed = ttt(*run, "+callbacks.own._target_=tests.users_callbacks.Failing", status=3).err
    assert "KeyError: 'late' (users_callbacks.py" in failed


def test_a_replaced_best_checkpoint_is_not_taken(train, tmp_path):
    def replace_it(epoch, metrics):
        torch.save({"run": "another"}, "shared/best.ckpt")

    keys = [f"callbacks.model_checkpoint.{k}" for k in ("dirpath=shared", "filename=best")]
    with pytest.raises(api.RunError, match="removed or replaced"):
        train(config("callbacks=model_checkpoint", *keys), on_epoch=replace_it)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("+trainer.max_epochs=1", "the group `train`"),
        ("+ckpt_path=last.ckpt", "is no setting"),
        ("+optimizer._target_=torch.optim.Adam", "is no setting"),
        (f"{PRUNING} callbacks.a.make_pruning_permanent=false", "holds no masks"),
        ("train.loss=mine.smoothed", "train.loss._target_=mine.smoothed"),
        ("train.loss._target_=mine.averaged", "to (n,)"),
        ("train.loss._target_=mine.masked_badly", "not finite"),
        ("train.loss._target_=mine.absent", "no class or function absent"),
        ("train.loss._target_=torch.nn.CrossEntropyLoss", "maps (scores, illegal, labels)"),
        ("train.optimizer.eps=0.1", "names no class"),
        ("train.optimizer._target_=torch.optim.Adam train.optimizer.beta=1", "beta"),
        (
            "train.optimizer._target_=torch.optim.Adam train.weight_decay=0",
            "optimizer.weight_decay",
        ),
        (f"{SCHEDULES}.StepLR", "step_size"),
        (
            f"{SCHEDULES}.OneCycleLR train.schedule.max_lr=1 train.schedule.total_steps=9",
            "ends after",
        ),
        (f"{SCHEDULES}.ReduceLROnPlateau split=all", "needs a validation set"),
        (f"+callbacks.{LIGHTNINGS}.EarlyStopping", "Give it a name"),
        (f"+callbacks.a.{LIGHTNINGS}.EarlyStopping", "monitor"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val/loss", "mean val_loss?"),
        ("callbacks=early_stopping callbacks.early_stopping.mode=least", "mode"),
        ("callbacks=model_checkpoint split=position", "needs a validation set"),
        ("callbacks.a._target_=torch.nn.ReLU", "Lightning Callback"),
        ("logger.a._target_=torch.nn.ReLU", "Lightning Logger"),
        ("train.save_every=1 train.attempts=2", "train.attempts=1"),
    ],
)
def test_a_mistake_in_the_recipe_is_refused_before_the_work(keys, message, ttt, mine):
    assert message in ttt("run", "model=mlp", *keys.split(), status=2).err
    assert not Path("data").exists() and not Path("mlflow.db").exists()


@pytest.mark.slow
def test_a_sweep_follows_the_losss_code_and_its_net_imports_nothing(ttt, mine):
    source = "from mine import smoothed\ndef loss(*a, amount):\n    return smoothed(*a, amount)\n"
    write_files({"own_loss.py": source})
    keys = "train.loss._target_=own_loss.loss", "train.loss.amount=0,0.5"
    sweep = ("run", "-m", "model=mlp", *keys, *TOY, *QUIET)
    ttt(*sweep)
    nets = list(Path("checkpoints/jobs").glob("*/mlp.safetensors"))
    assert not np.array_equal(*(flat(api.load(net).module) for net in nets))
    assert ttt(*sweep, "--resume").reused == 2
    write_files({"own_loss.py": f"{source}# edited\n"})
    assert ttt(*sweep, "--resume").reused == 0
    Path("own_loss.py").unlink()
    assert "own_loss.loss" in read_metadata(nets[0])["training"] and api.load(nets[0])


def test_teaching_takes_a_loss_and_an_optimizer_but_no_callbacks(ttt, mine):
    teach = ("teach", "teach.rounds=1", "train.steps_per_epoch=2", "tracking=false")
    ttt(*teach, "train.loss._target_=mine.smoothed", "train.optimizer._target_=torch.optim.Adam")
    assert "callbacks" in ttt(*teach, COUNTING, status=2).err


@pytest.mark.slow
def test_callbacks_choose_the_same_net_under_ddp(ttt):
    keys = ["callbacks=[model_checkpoint,lr_monitor]", "callbacks.model_checkpoint.mode=max"]
    ttt("run", *SHORT, *QUIET, *keys, "train.devices=2", "name=two")
    ttt("run", *SHORT, *QUIET, *keys)
    one, two = (flat(api.load(f"checkpoints/{n}mlp.safetensors").module) for n in ("", "two/"))
    assert torch.allclose(one, two, atol=1e-3)
    assert read("reports/two/evaluation.json")["nets"]["mlp"]["epoch"] == 1
