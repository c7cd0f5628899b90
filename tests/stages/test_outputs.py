"""A command replaces or removes only what the product wrote, and never its own input."""

import shutil
from pathlib import Path

import pytest

from pipeline import api
from tests.support import FIXTURES, QUIET, REPO, TOY, write_files

SMALL = ["game=2x3k3", "model=mlp", "tracking=false", *TOY]
TEACH = ["teach", "teach.rounds=1", "teach.prune_rounds=0", *SMALL]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "path"),
    [
        (["enumerate"], "reports/metrics.json"),
        (["enumerate"], "reports/plots/loss.csv"),
        (["enumerate"], "reports/summary.txt/notes.txt"),
        (["run", *SMALL], "data/labels.parquet"),
        (["run", *SMALL], "checkpoints/mlp.safetensors"),
        (["run", *SMALL], "checkpoints/mlp-epochs/epoch-0001.safetensors"),
        (["run", *SMALL], "reports/curves/mlp.csv"),
        (["run", "-m", "name=s", *SMALL], "reports/sweeps/s/jobs.csv"),
        (TEACH, "reports/teaching_set.png"),
        (["grade", "random", "--out", "out"], "out/grades.csv"),
        (["export", "pretrained", "--out", "out"], "out/example.html"),
        (["match", "random", "random", "--out", "games.csv"], "games.csv"),
        (["learn", "q"], "checkpoints/q.json"),
    ],
)
def test_a_users_file_stops_the_command_before_any_work(command, path, ttt):
    write_files({path: '{"epoch": 1, "accuracy": 0.9}'})
    before, said = files(), ttt(*command, status=2).err
    assert files() == before and str(Path(path).parent).strip(".") in said
    assert "--out" in said or ("root=" in said and "name=" in said)


def test_other_files_beside_the_outputs_stay_and_the_outputs_are_replaced(ttt):
    write_files(dict.fromkeys(["reports/plots/mine.png", "checkpoints/mlp-epochs/notes"], "mine"))
    before = files()
    for seed in (0, 1):
        ttt("run", *SMALL, f"seed={seed}", "evaluate.per_position=true", "train.save_every=1")
        ttt(*TEACH, f"seed={seed}")
        ttt("grade", "checkpoints/mlp-epochs", "--out", "grades")
        ttt("match", "random", "random", "--games", 2, "--out", "games.csv")
    assert before.items() <= files().items()

    before = files()
    for command in (
        ["run", *SMALL, "labels=file", "labels.path=reports/per_position.csv"],
        [*TEACH, "teach.set=./reports/teaching_set.csv"],
    ):
        assert "reads reports/" in ttt(*command, status=2).err
    assert "reports/report.html" in ttt("grade", "random", "--out", "reports", status=2).err
    assert files() == before


def test_the_api_keeps_a_users_file_too():
    write_files({"work/data/split.parquet": "mine"})
    with pytest.raises(api.InputError, match="root="):
        api.train(*SMALL, root="work")


@pytest.mark.parametrize("release", ["606843c", "6178fdd"])
def test_an_earlier_releases_root_takes_new_results(release, ttt):
    shutil.unpack_archive(FIXTURES / f"roots/{release}.tar.xz")
    before = files()
    ttt("run", *SMALL, *QUIET, "seed=1")
    ttt(*TEACH, "seed=1")
    ttt("run", "-m", "name=s", *SMALL, *QUIET)
    for name in ("metrics.json", "teaching.json", "sweeps/s/jobs.csv"):
        assert Path("reports", name).read_bytes() != before[Path("reports", name)]


def test_the_outputs_that_git_holds_are_the_products_own(ttt):
    for name in ("reports/metrics.json", "reports/teaching_set.csv", "reports/teaching_set.png"):
        write_files({name: ""})
        shutil.copy(REPO / name, name)
    ttt("enumerate")
    assert "Set: reports/teaching_set.csv" in ttt(*TEACH).out


def test_fine_tuning_replaces_no_ancestor(ttt):
    def tune(init, *keys):
        ttt("run", f"train.init=checkpoints/{init}.safetensors", *SMALL, *QUIET, *keys)

    ttt("run", *SMALL, *QUIET)
    tune("mlp")
    tune("mlp", "name=apart")
    before = {path: content for path, content in files().items() if path.suffix == ".safetensors"}
    for init in ("mlp-finetuned", "mlp-finetuned", "apart/mlp"):
        tune(init)
    assert before.items() <= files().items()
    assert len(list(Path("checkpoints").glob("*.safetensors"))) == 4
