"""An earlier result is reused only while the files and modules that made it are the same."""

import importlib
import shutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.runtime.inputs import files_named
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

def from_helper(game, boards):
    from lazy_helper import CELL
    return favour(boards, CELL)

def from_code(game, boards):
    return favour(boards, Path("cell.txt").read_text())

def edited_meanwhile(game, boards, path):
    if Path("edit").exists():
        Path("edit").unlink()
        Path(path).write_text("4")
    return from_key(game, boards, path=path)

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
    for name in ("own", "lazy_helper"):
        sys.modules.pop(name, None)


def labeller(name, *keys):
    return ["labels=custom", f"labels._target_=own.{name}", *keys]


@pytest.fixture
def sweep(ttt, monkeypatch):
    """Runs a sweep of one job. Gives whether it was reused, and what it reported."""
    for drawing in ("charts_figure", "save_figure", "render_page"):  # half of a tiny sweep's time
        monkeypatch.setattr(f"pipeline.sweeps.report.{drawing}", lambda *_, **__: "")

    def run(*arguments, command="run"):
        model = [] if "model=custom" in arguments else ["model=logistic"]
        said = ttt(command, "-m", "name=s", *model, *TINY, *arguments).err
        sys.modules.pop("lazy_helper", None)  # as in the next command's process
        (job,) = pandas.read_csv("reports/sweeps/s/jobs.csv").job
        name = "teaching.json" if command == "teach" else "evaluation.json"
        return "1 are already done" in said, read(f"reports/jobs/{job}/{name}")

    return run


@pytest.mark.parametrize(
    ("labels", "file", "text"),
    [
        (labeller("from_key", "+labels.path=cell.txt"), "cell.txt", "{}"),
        (labeller("from_helper"), "lazy_helper.py", "CELL = {}"),
    ],
)
@pytest.mark.slow
def test_a_sweep_follows_what_its_labeller_reads(labels, file, text, sweep):
    found = []
    for cell in (1, 1, 2, 1):
        Path(file).write_text(text.format(cell))
        found.append(sweep(*labels))
    reused, reports = zip(*found, strict=True)
    assert reused == (False, True, False, True)
    assert reports[0] == reports[1] == reports[3]
    assert reports[2]["data_hash"] == _hash_of_labels_that_favour(2) != reports[0]["data_hash"]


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
        reused, report = sweep(*SIZED)
        assert not reused and report["nets"]["custom"]["parameters"] == 13 * width + 6


def test_a_sweep_follows_the_net_that_teaching_starts_from(sweep, ttt):
    ttt("teach", "teach.rounds=1", "train.steps_per_epoch=1", "tracking=false")
    keys = ["game=3x3k3", "teach.sample=10", "teach.rounds=1", "teach.net=start.safetensors"]
    for root, unbeatable in ((REPO, True), (Path(), False)):
        shutil.copy(root / "checkpoints/taught-line.safetensors", "start.safetensors")
        reused, report = sweep(*keys, "model=line", command="teach")
        assert not reused and report["certificate"]["unbeatable"] is unbeatable


@pytest.mark.slow
def test_force_remakes_labels_whose_input_cannot_be_seen(sweep):
    labels, other = labeller("from_code"), "train.lr=0.5"
    old = sweep(*labels)[1]
    sweep(*labels, other)
    Path("cell.txt").write_text("2")
    assert sweep(*labels) == (True, old)
    for arguments in (["--force"], [other]):  # the other job had trained on the same labels
        reused, report = sweep(*labels, *arguments)
        assert not reused and report["data_hash"] == _hash_of_labels_that_favour(2)


@pytest.mark.slow
def test_a_job_whose_input_changed_under_it_is_not_reused(sweep):
    labels = labeller("edited_meanwhile", "+labels.path=cell.txt")
    Path("edit").touch()
    assert sweep(*labels)[1]["data_hash"] == _hash_of_labels_that_favour(4)
    Path("cell.txt").write_text("1")
    reused, report = sweep(*labels)
    assert not reused and report["data_hash"] == _hash_of_labels_that_favour(1)


@pytest.mark.slow
def test_shards_follow_their_inputs_and_force(ttt):
    def favourite(labels, *flags):
        ttt("label", "game=2x3k3", *labels, "+labels.shards=2", *flags)
        return pandas.read_parquet("data/labels.parquet").probabilities[0].argmax()

    ttt("enumerate", "game=2x3k3")
    named, hidden = labeller("from_key", "+labels.path=cell.txt"), labeller("from_code")
    assert favourite(named) == favourite(hidden) == 1
    Path("cell.txt").write_text("2")
    assert (favourite(named), favourite(hidden), favourite(hidden, "--force")) == (2, 1, 2)


@pytest.mark.parametrize(
    ("width", "flags", "resumes"), [("3", [], True), ("03", [], False), ("3", ["--force"], False)]
)
def test_a_resume_follows_what_the_model_reads_and_force(width, flags, resumes, ttt):
    run = ["run", *SIZED, *TINY, "train.epochs=2"]
    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        ttt(*run)
    Path("interrupt").unlink()
    Path("width.txt").write_text(width)
    assert ("Resuming" in ttt(*run, *flags).err) == resumes


def _favourite(*keys):
    """By way of shards, which are kept."""
    api.train(*keys, "+labels.shards=2", "model=logistic", *TINY)
    return pandas.read_parquet("data/labels.parquet").probabilities[0].argmax()


def test_a_module_that_was_not_reloaded_files_nothing_under_its_new_hash(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own.py").write_text(f"{OWN}\ndef fixed(game, boards): return favour(boards, 1)")
    assert _favourite(*labeller("fixed")) == 1
    Path("own.py").write_text(f"{OWN}\ndef fixed(game, boards): return favour(boards, 2)")
    assert _favourite(*labeller("fixed")) == 1
    importlib.reload(sys.modules["own"])
    assert _favourite(*labeller("fixed")) == 2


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


def test_two_modules_that_swap_their_contents_are_a_change(sweep):
    for first, second in ("12", "21"):
        write_files({"a.py": first, "b.py": second, "lazy_helper.py": "import a, b\nCELL = 1"})
        assert not sweep(*labeller("from_helper"))[0]
        del sys.modules["a"], sys.modules["b"]


SOURCES = {
    "bot.py": "import os, numpy, first\ndef move(board):\n    from pack.deep import inner\n",
    "first.py": "import importlib\nimportlib.import_module('second')",
    "second.py": "this is no Python",
    "pack/__init__.py": "",
    "pack/deep/inner.py": "from .. import beside\nfrom ..absent import nothing",
    "pack/beside.py": "import bot",
    "pack/unused.py": "",
    "away/script.py": "import neighbour",
    "away/neighbour.py": "",
    "logs/a.csv": "",
    "logs/old/b.csv": "",
    "logs/.hidden": "",
    "lr=0.1/epoch=3,9.ckpt": "",
    "net.onnx": "",
    "net.onnx.data": "",
}
OF_BOT = "bot.py first.py second.py pack/__init__.py pack/deep/inner.py pack/beside.py"


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ("py:bot:move:base=0", OF_BOT),
        ("bot.move", OF_BOT),
        ("py:away/script.py:move", "away/script.py away/neighbour.py"),
        ("puct:net=net.onnx:encoding=xo,simulations=5", "net.onnx net.onnx.data"),
        ({"a": [1, "logs"]}, "logs/a.csv logs/old/b.csv"),
        ("logs/*.csv", "logs/a.csv"),
        ("logs/[a]?csv", "logs/a.csv"),
        ("bot:move", OF_BOT),
        ("puct:net=py:bot:move", OF_BOT),
        ("lr=0.1/epoch=3,9.ckpt:temperature=1", "lr=0.1/epoch=3,9.ckpt"),
        (["bot", ".", "/", "", "0.5", "numpy.ones", "x" * 5000], ""),
    ],
)
def test_the_files_that_a_value_names(value, names):
    write_files(SOURCES)
    assert {path.resolve() for path in files_named(value)} == {
        Path(name).resolve() for name in names.split()
    }
    assert not {"bot", "pack", "first"} & sys.modules.keys()
