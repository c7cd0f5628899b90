"""`train.init`, `train.save_every`, and what is then still held out."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from tests.support import FIXTURES, QUIET, TOY, read, tracked_runs

STILL = ["train.lr=1e-12", "train.weight_decay=0"]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    root = tmp_path_factory.mktemp("parent")
    api.train("model=mlp", "model.width=7", *TOY, *QUIET, root=root)
    return root / "checkpoints/mlp.safetensors"


def net_of(name):
    (net,) = read(f"reports/{name}/evaluation.json")["nets"].values()
    return net


def test_the_new_net_starts_as_its_parent_and_stands_alone(ttt, parent, dataset):
    shutil.copy(parent, "my net.safetensors")
    ttt("run", "train.init=my net.safetensors", *STILL, *TOY, *QUIET)
    Path("my net.safetensors").unlink()
    assert [path.name for path in Path("checkpoints").glob("*.safetensors")] == ["mlp.safetensors"]
    child, before = (
        api.load(n).scores(dataset.boards) for n in ("checkpoints/mlp.safetensors", parent)
    )
    assert np.allclose(child, before, atol=1e-6)


@pytest.mark.slow
def test_only_a_line_of_nets_on_one_split_is_held_out(ttt, parent):
    def tune(name, init, *keys):
        out = ttt("run", f"name={name}", f"train.init={init}", *keys, *TOY, *QUIET).out
        text = " ".join(out.split())
        assert ("no net trained on" in text) != ("not held out" in text)
        assert net_of(name)["held_out"] == ("no net trained on" in text)
        return net_of(name)["held_out"]

    assert tune("labels", parent, "labels.moves=fastest")
    assert not tune("seed", parent, "seed=1")
    assert not tune("again", "checkpoints/seed/mlp.safetensors", "seed=1")
    assert not tune("shipped", "pretrained")
    assert api.evaluate("checkpoints/again/mlp.safetensors", seed=1).held_out is False


@pytest.mark.slow
def test_a_sweep_over_starting_nets_says_that_its_folds_are_not_held_out(ttt, parent):
    old = FIXTURES / "v1/line.safetensors"
    folds = "split=fold", "split.folds=2", "split.fold=0,1"
    ran = ttt("run", "-m", f"train.init={parent},{old}", *folds, *TOY, *QUIET)
    assert "not held out" in ran.out and "Held-out" not in ran.out
    assert len(list(Path("checkpoints/jobs").glob("*/line.safetensors"))) == 2


@pytest.mark.slow
def test_a_parent_is_never_overwritten_and_old_epochs_are_not_shown(ttt):
    ttt(
        "run",
        "model=mlp",
        "train.epochs=4",
        "train.steps_per_epoch=2",
        "train.save_every=2",
        *QUIET,
    )
    graded = ttt("grade", "checkpoints/mlp-epochs", "--json", "--out", "curve").lines
    assert [Path(row["player"]).stem for row in graded] == ["epoch-0002", "epoch-0004"]
    assert graded[1]["mistakes"] == net_of("")["all"]["mistakes"] and list(
        Path("curve").glob("*.png")
    )
    kept = {path: path.read_bytes() for path in Path("checkpoints").rglob("*.safetensors")}
    for init in ("mlp.safetensors", "mlp-epochs/epoch-0002.safetensors"):
        assert "mlp-finetuned" in ttt("train", f"train.init=checkpoints/{init}", *TOY, *QUIET).out
    assert all(path.read_bytes() == content for path, content in kept.items())
    ttt("train", "model=mlp", "train.save_every=1", *TOY, *QUIET)
    assert sorted(path.stem for path in Path("checkpoints/mlp-epochs").iterdir()) == [
        "epoch-0001",
        "epoch-0002",
    ]
    ttt("train", "model=mlp", *TOY, *QUIET)
    assert not list(Path("checkpoints").glob("mlp-epochs/*"))


def test_a_users_class_is_imported_only_when_it_is_named(ttt, mine):
    api.train("model=custom", "model._target_=mine.Plain", "+model.width=5", "name=a", *TOY, *QUIET)
    init = "train.init=checkpoints/a/custom.safetensors"
    assert "target=mine.Plain" in ttt("run", init, status=2).err
    assert "104 parameters" in ttt("run", f"{init}:target=mine.Plain", *TOY, *QUIET).out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("train.init=minimax", "not a net to train"),
        ("train.init=absent.safetensors", "There is no file"),
        ("train.init=PARENT model=cnn", "its own architecture"),
        ("train.init=PARENT model=mlp model.width=8", "its own architecture"),
        ("train.init=PARENT game=3x4k3", "plays 3x3k3"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_before_the_work(keys, message, ttt, parent):
    assert message in ttt("run", *keys.replace("PARENT", str(parent)).split(), status=2).err
    assert not Path("data").exists()


def test_teaching_starts_from_a_net(ttt):
    keys = "teach.goal=unbeatable", "teach.games=10", "train.steps_per_epoch=1", *STILL
    assert "in 1 round" in ttt("teach", "train.init=pretrained", *keys, "tracking=false").out


@pytest.mark.slow
def test_training_starts_from_an_mlflow_run(ttt):
    ttt("run", "model=logistic", "root=here", *TOY)
    run = tracked_runs("here")[1][0].info.run_id
    ttt("run", f"train.init=runs:/{run}", "root=here", "name=b", *TOY)
    assert read("here/reports/b/evaluation.json")["nets"]["logistic"]["held_out"]
