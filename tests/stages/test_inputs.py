"""Work is reused while its files are the same; with a user's code, only under `--resume`."""

import shutil
import sys
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.runtime.inputs import files_of
from tests.support import QUIET, REPO, read, write_files

TINY = ["game=2x3k3", "train.epochs=1", "train.steps_per_epoch=2", *QUIET]
OWN = """
from pathlib import Path
import numpy as np
import torch

def favour(boards, cell):
    return 1 + 9.0 * (np.arange(boards.shape[1]) == int(cell)) + 0 * boards

def from_key(game, boards, **keys):
    return favour(boards, Path(*keys.values()).read_text())

def from_code(game, boards):
    return favour(boards, Path("cell.txt").read_text())

class Sized(torch.nn.Sequential):
    def __init__(self, game, path):
        width = int(Path(path).read_text())
        super().__init__(torch.nn.Linear(game.cells, width), torch.nn.Linear(width, game.cells))

    def forward(self, boards):
        self.steps = getattr(self, "steps", 0) + torch.is_grad_enabled()
        if self.steps > 2 and Path("interrupt").exists():
            raise KeyboardInterrupt
        return super().forward(boards)
"""
SIZED = ["model=custom", "model._target_=own.Sized", "+model.path=width.txt"]


@pytest.fixture(autouse=True)
def own(scratch_folder, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # edits come within one second
    write_files({"own.py": OWN, "cell.txt": "1", "width.txt": "3"})
    yield
    sys.modules.pop("own", None)


def labeller(name, *keys):
    return ["labels=custom", f"labels._target_=own.{name}", *keys]


@pytest.fixture
def sweep(ttt):
    """Runs a sweep of one job. Gives whether it was reused, and what it reported."""

    def run(*arguments, command="run", afresh=False):
        model = [] if "model=custom" in arguments else ["model=logistic"]
        said = ttt(
            command,
            "-m",
            "name=s",
            *model,
            *TINY,
            "study.figures=[]",
            "study.by_length=[]",
            *arguments,
        ).err
        (job,) = pandas.read_csv("reports/sweeps/s/jobs.csv").job
        name = "teaching.json" if command == "teach" else "evaluation.json"
        assert ("Starting afresh" in said) == afresh
        return "1 are already done" in said, read(f"reports/jobs/{job}/{name}")

    return run


def test_a_sweep_with_a_users_labeller_starts_afresh_unless_it_is_resumed(sweep):
    labels = labeller("from_code")
    old = sweep(*labels)[1]
    Path("cell.txt").write_text("2")
    assert sweep(*labels, "--resume") == (True, old)
    reused, report = sweep(*labels, afresh=True)
    assert not reused and report["data_hash"] == _hash_of_labels_that_favour(2) != old["data_hash"]


def test_built_in_work_is_reused_without_a_flag_while_its_file_is_the_same(sweep):
    keys = ["labels=file", "labels.path=moves.csv", "split=all", "callbacks=lr_monitor"]
    reused = []
    for move in (1, 1, 2):
        write_files({"moves.csv": f"board,move\n......,{move}\nX.....,5\n"})
        reused.append(sweep(*keys)[0])
    assert reused == [False, True, False] and not sweep(*keys, "--force")[0]


@cache
def _hash_of_labels_that_favour(cell):
    Path("other.txt").write_text(str(cell))
    return api.dataset(*labeller("from_key", "+labels.p=other.txt"), game="2x3k3").digest


@pytest.mark.parametrize("key", ["source", "seed"])
def test_a_key_may_share_its_name_with_one_of_ours(key):
    data = api.dataset(*labeller("from_key", f"+labels.{key}=cell.txt"), game="2x3k3")
    assert data.labelling.settings[f"own_{key}"] == "cell.txt"


def test_a_sweep_follows_what_its_model_reads(sweep):
    for width in (3, 5):
        Path("width.txt").write_text(str(width))
        reused, report = sweep(*SIZED, afresh=width == 5)
        assert not reused and report["nets"]["custom"]["parameters"] == 13 * width + 6


def test_a_sweep_follows_the_net_that_teaching_starts_from(sweep, ttt):
    ttt("teach", "teach.rounds=1", "train.steps_per_epoch=1", "tracking=false")
    keys = ["game=3x3k3", "teach.sample=10", "teach.rounds=1", "teach.net=start.safetensors"]
    for root, unbeatable in ((REPO, True), (Path(), False)):
        shutil.copy(root / "checkpoints/taught-line.safetensors", "start.safetensors")
        reused, report = sweep(*keys, "model=line", command="teach")
        assert not reused and report["certificate"]["unbeatable"] is unbeatable


@pytest.mark.slow
def test_a_job_is_not_resumed_once_its_labels_were_replaced(sweep):
    labels, other = labeller("from_code"), "train.lr=0.5"
    sweep(*labels, other)
    Path("cell.txt").write_text("2")
    sweep(*labels, afresh=True)
    reused, report = sweep(*labels, other, "--resume", afresh=True)
    assert not reused and report["data_hash"] == _hash_of_labels_that_favour(2)


def test_a_file_that_changes_during_a_sweep_stops_it_and_files_nothing(ttt, monkeypatch):
    write_files({"moves.csv": "board,move\n......,1\nX.....,5\n"})
    edit = partial(write_files, {"moves.csv": "board,move\n......,2\nX.....,5\n"})
    monkeypatch.setattr("pipeline.sweeps.sweep.require_store", lambda *_: edit())
    ran = ttt("run", "-m", "labels=file", "labels.path=moves.csv", "split=all", *TINY, status=2)
    assert "changed during the sweep" in ran.err and not list(Path().rglob("*.parquet"))


def test_shards_of_a_users_labeller_are_reused_only_under_resume(ttt):
    def favourite(*flags):
        ttt("label", "game=2x3k3", *labeller("from_code"), "+labels.shards=2", *flags)
        return pandas.read_parquet("data/labels.parquet").probabilities[0].argmax()

    ttt("enumerate", "game=2x3k3")
    assert favourite() == 1
    Path("cell.txt").write_text("2")
    assert (favourite("--resume"), favourite()) == (1, 2)


@pytest.mark.parametrize("flag", ["--resume", "--force", "seed=0"])
def test_a_users_model_resumes_only_under_resume(flag, ttt):
    run = ["run", *SIZED, *TINY, "train.epochs=2"]
    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        ttt(*run)
    Path("interrupt").unlink()
    said = ttt(*run, flag).err
    assert ("Resuming" in said, "Starting afresh" in said) == (flag == "--resume", flag == "seed=0")


def _favourite(*keys):
    """By way of shards, which are kept."""
    api.train(*keys, "+labels.shards=2", "model=logistic", *TINY)
    return pandas.read_parquet("data/labels.parquet").probabilities[0].argmax()


def test_nothing_is_reused_from_code_that_has_no_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    notebook.label = lambda game, boards: np.eye(6)[[notebook.cell] * len(boards)] + 0.1
    notebook.bot = lambda board: (board.index if notebook.cell else board.rindex)(".") + 1
    traps = set()
    for notebook.cell in (0, 1):
        assert _favourite("labels=custom", "labels._target_=notebook.label") == notebook.cell
        traps.add(
            api.dataset("labels=traps", "labels.opponent=py:notebook:bot", game="2x3k3").digest
        )
    assert len(traps) == 2


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        ("py:bot:move:base=0", "bot.py"),
        ("puct:net=net.onnx:encoding=xo,simulations=5", "net.onnx net.onnx.data"),
        ("lr=0.1/epoch=3,9.ckpt:temperature=1", "lr=0.1/epoch=3,9.ckpt"),
        ("minimax:depth=2", ""),
    ],
)
def test_the_files_that_a_spec_names(spec, names):
    write_files(dict.fromkeys(["bot.py", "net.onnx", "net.onnx.data", "lr=0.1/epoch=3,9.ckpt"], ""))
    assert set(files_of(spec)) == set(map(Path, names.split()))
