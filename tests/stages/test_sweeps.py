import re
import statistics
from pathlib import Path

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.config.compose import Request
from pipeline.config.resolve import conf_folder
from pipeline.config.settings import StudyConfig
from pipeline.sweeps import report as study_report
from pipeline.sweeps.study import Outcome
from tests.support import QUIET, TOY, read

STUDIES = sorted(path.stem for path in conf_folder().glob("experiment/study_*.yaml"))
STUDIES.remove("study_games")  # of `ttt teach`, and run in tests/teaching/test_generalist.py


def stamps(pattern):
    return {path: path.stat().st_mtime_ns for path in Path().glob(pattern)}


@pytest.mark.slow
def test_jobs_keep_their_own_outputs_and_share_data(ttt):
    ttt("enumerate")
    alone = stamps("data/*.parquet")
    arguments = ("run", "model=mlp,cnn", "seed=0,1,2", "name=s", "-m", *TOY, *QUIET)
    table = ttt(*arguments).out.splitlines()
    nets = stamps("checkpoints/jobs/*/*.safetensors")
    assert len({path.read_bytes() for path in nets}) == 6
    shared = [path.name.split("-")[0] for path in Path("data/shared").glob("*.parquet")]
    assert sorted(shared) == ["labels", "positions", "split", "split", "split"]
    assert (
        stamps("data/*.parquet") == alone
        and not stamps("checkpoints/*.*")
        and not stamps("reports/*.*")
    )
    shares = pandas.read_csv("reports/sweeps/s/jobs.csv").query("model == 'cnn'")["test.optimal"]
    assert f"{shares.mean():.2%} ± {100 * statistics.stdev(shares):.2f}" in table[2]

    links = re.findall(r'<li><a href="(.*?)"', Path("reports/sweeps/s/summary.html").read_text())
    assert len(set(links)) == 6 and all(Path("reports/sweeps/s", link).is_file() for link in links)

    lost = next(iter(nets))
    lost.write_bytes(lost.read_bytes()[:-1])
    again = ttt(*arguments)
    assert again.reused == 5 and again.out.splitlines() == table
    assert [
        p for p, stamp in stamps("checkpoints/jobs/*/*.safetensors").items() if stamp != nets[p]
    ] == [lost]


@pytest.mark.slow
def test_a_failed_job_fails_the_sweep_and_keeps_the_others(ttt):
    ran = ttt("run", "-m", "train.lr=1e9,0.01", "train.optimizer=sgd", *TOY, *QUIET, status=3)
    assert "1 of 2 jobs" in ran.err and "diverged" in ran.err
    assert "Error executing" not in ran.err
    assert (
        re.search(r"1 job .*train.lr=1\S* failed", " ".join(ran.out.split())) and "seeds" in ran.out
    )
    (outcome,) = stamps("reports/jobs/*/evaluation.json")
    outcome.write_text("{")
    again = ttt(
        "run", "-m", "train.lr=0.01", "train.optimizer=sgd", "+study.figures=[game.x]", *TOY, *QUIET
    )
    assert again.reused == 0 and "game.x" in again.err


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.slow
def test_each_study_runs_at_toy_size(study, ttt):
    declared = Request([f"experiment={study}"]).declared
    assert declared.pop("seed") in ("0,1,2,3,4", "range(20)")
    (first, values), *others = ((key, text.split(",")) for key, text in declared.items())
    toy = [f"{first}={values[0]},{values[1]}", *(f"{key}={each[0]}" for key, each in others)]
    ttt("run", f"experiment={study}", *toy, "seed=0", *TOY, *QUIET)
    jobs = pandas.read_csv(f"reports/sweeps/{study}/jobs.csv")
    assert len(jobs) == 2 and set(
        Request([f"experiment={study}"]).settings()[0].study.figures
    ) <= set(jobs)
    assert Path(f"reports/sweeps/{study}/summary.png").stat().st_size > 10_000


def test_teaching_sweeps_list_every_seed(ttt):
    ran = ttt(
        "teach", "-m", "seed=0,1", "teach.rounds=1", "train.steps_per_epoch=2", "tracking=false"
    )
    assert "4 4 (median 4)" in ran.out


@pytest.mark.slow
def test_a_changed_teaching_set_is_a_new_job(ttt):
    for count, text in enumerate(("X........\n", "X........\n....X....\n"), 1):
        Path("set.csv").write_text(text)
        ran = ttt("teach", "-m", "teach.set=set.csv", "train.steps_per_epoch=2", "tracking=false")
        assert f"{count} (median {count})" in ran.out


@pytest.mark.slow
def test_cross_validation_holds_every_class_out_once_and_pools_the_folds(ttt):
    arguments = ["run", "experiment=crossval", "model=logistic", "split.folds=3", *TOY, *QUIET]
    ttt(*arguments)
    held_out, right = np.zeros(4520, dtype=int), np.zeros(4520)
    for fold, job in pandas.read_csv("reports/sweeps/crossval/jobs.csv")[
        ["split.fold", "job"]
    ].values:
        data = api.dataset("split=fold", "split.folds=3", f"split.fold={fold}")
        figures, test = read(f"reports/jobs/{job}/evaluation.json"), data.split == "test"
        assert figures["data_hash"] == data.digest and figures["split"]["leak"] == 0
        net = api.load(f"checkpoints/jobs/{job}/logistic.safetensors")
        right[test] = (net.probabilities(data.boards) * (data.labels > 0)).sum(axis=1)[test]
        held_out += test
    assert (held_out == 1).all()
    table = pandas.read_csv("reports/sweeps/crossval/held_out.csv").query("player == 'logistic'")
    assert table.positions.tolist() == [1, 9, 72, 252, 756, 1140, 1372, 696, 222, 4520]
    expected = [*(right[data.lengths == length].mean() for length in range(9)), right.mean()]
    assert table.optimal.tolist() == pytest.approx(expected)

    assert "folds" in ttt(*arguments, "split.fold=0,1").err
    assert not Path("reports/sweeps/crossval/held_out.csv").exists()


@pytest.mark.slow
def test_each_setting_keeps_its_own_baseline_and_tolerance(ttt):
    small = ["game=2x3k3", "model=logistic", "name=s", *TOY, *QUIET]
    ttt("run", "experiment=crossval", "split.folds=2", "labels=minimax,mcts", *small)
    table = pandas.read_csv("reports/sweeps/s/held_out.csv").query("length == 'all'")
    assert table[table.player.str.startswith("win-or-block")]["accuracy_0.1"].nunique() == 2
    text = ttt("run", "-m", "evaluate.tolerances=[0.1],[0.3]", "labels=mcts", *small).out
    assert "within 0.1" in text and "within 0.3" in text


def test_a_baseline_is_not_averaged_over_games():
    def outcome(game, model, share):
        written = {
            "test": {"optimal": 1.0},
            "baselines": {"win-or-block": {"test": {"optimal": share}}},
        }
        return Outcome({"model": model, "game": game}, 0, written, "")

    outcomes = [outcome(g, m, s) for g, s in (("a", 0.9), ("b", 0.5)) for m in ("mlp", "cnn")]
    lines = study_report._chart(StudyConfig(), outcomes, "test.optimal").series
    assert [list(line.points.values()) for line in lines if line.is_baseline] == [
        [0.9, 0.9],
        [0.5, 0.5],
    ]


@pytest.mark.slow
def test_a_sweep_over_a_sample_names_it_and_leads_with_decisive_positions(ttt):
    sample = ["positions.store=games", "positions.per_length=100", "split=fold", "split.folds=2"]
    said = ttt("run", "-m", "split.fold=0,1", *sample, *TOY, *QUIET).out
    assert said.index("test optimal if decisive") < said.index("all optimal")
    assert "mixed skill" in said and "numbers of rows" in " ".join(said.split())
