import re
import signal
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest

from pipeline import api
from pipeline.config.resolve import conf_folder
from pipeline.game.policy import display_scores
from tests.support import QUIET, TOY, TTT, read, store_uri, tracked_runs, wait_for

# `ttt`, with an import of `pipeline.reading` made to fail: the default run needs none of it.
WITHOUT_READERS = (
    "import sys; sys.modules['pipeline.reading'] = None; from pipeline import cli; exit(cli.main())"
)


def outputs(root):
    files = [p for top in ("data", "checkpoints", "reports") for p in Path(root, top).rglob("*")]
    return {path.relative_to(root): path.read_bytes() for path in files if path.is_file()}


def test_a_run_is_quiet_repeatable_and_tracked(ttt, tmp_path, dataset, monkeypatch):
    root, few = tmp_path / "it's a root, 100% é=1", "evaluate.max_drawn=10"
    command = [sys.executable, "-c", WITHOUT_READERS, "run", f"root={root}", *TOY, few]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.rstrip().endswith("reports/report.html")
    assert [path.name for path in tmp_path.iterdir()] == [root.name]
    ttt("run", "root=again", "tracking=false", *TOY, few)
    assert outputs(root) == outputs("again")

    report = (root / "reports/report.html").read_text()
    assert not re.search(r"<link|src=|url\((?!#)", report)
    assert report.count("<svg") == 7 and report.count("the move that lost</figcaption>") == 3
    assert ran.stdout.count("parameters  optimal") == 1 and "The best net is" in ran.stdout
    for header in set(re.findall(r"<th title=[^>]*>([^<]*)", report)):
        assert re.search(rf"<dt>{re.escape(header)}:</dt> <dd>\w", report), header

    client, runs = tracked_runs(root)
    assert sorted(run.data.params["model.kind"] for run in runs) == ["cnn", "line", "mlp"]
    run, figures = runs[0], read(root / "reports/evaluation.json")
    identity, kind = run.info.run_id, run.data.params["model.kind"]
    assert run.info.status == "FINISHED"
    assert run.data.params["data_hash"] == figures["data_hash"]
    assert run.data.metrics["test/optimal"] == figures["nets"][kind]["test"]["optimal"]
    assert len(client.get_metric_history(identity, "train_loss")) == 2
    assert sum(name.startswith("test_optimal/length") for name in run.data.metrics) == 8
    assert {"certificate.json", "config.json", "report.html"} <= {
        a.path for a in client.list_artifacts(identity)
    }
    if (conf_folder().parent / ".git").exists():
        assert len(run.data.tags["mlflow.source.git.commit"]) == 40
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(root))
    boards, policy = (
        dataset.positions.boards[:7],
        api.load(f"{root}/checkpoints/{kind}.safetensors").policy,
    )
    predicted = mlflow.pyfunc.load_model(f"runs:/{identity}/model").predict(boards)
    assert np.allclose(predicted, display_scores(policy, boards, policy.scores(boards)))


@pytest.mark.slow
def test_nothing_assumes_a_square_or_nine_cells(ttt):
    by_length = "[" + ",".join(["0.2"] * 12) + "]"
    ttt(
        "run",
        "game=3x4k3",
        "labels=mcts",
        "labels.iterations=10",
        f"evaluate.tolerances=[0,{by_length}]",
        "models=[cnn,line]",
        "tracking=false",
        *TOY,
    )
    figures = read("reports/evaluation.json")["nets"]["cnn"]
    assert figures["all"]["positions"] == 79_563 and len(figures["all"]["by_length"]) == 12
    assert figures["all"]["accuracy_by_length"] > figures["all"]["accuracy_0"]
    assert Path("reports/report.html").stat().st_size < 1_500_000


@pytest.mark.slow
def test_a_large_board_is_sampled_and_says_so(ttt):
    ran = ttt("run", "game=4x5k4", "positions.per_length=20", "model=line", "tracking=false", *TOY)
    figures = read("reports/evaluation.json")
    assert "Sampled" in ran.out and not figures["exhaustive"]
    assert figures["nets"]["line"]["test"]["optimal_interval"]
    assert {"test_optimal_interval", "mistakes_in_sample"} <= set(
        read("reports/metrics.json")["line"]
    )
    assert "line_low" in Path("reports/accuracy_by_length.csv").read_text()
    assert figures["nets"]["line"]["certificate"]["losing_line"]


def test_past_the_solvers_limit_mcts_labels_still_train_a_net(ttt):
    ttt(
        "run",
        "game=7x7k4",
        "labels=mcts",
        "labels.iterations=60",
        "labels.playouts=1",
        "positions.per_length=6",
        "model=line",
        "tracking=false",
        *TOY,
    )
    assert "Exact metrics are not available" in Path("reports/report.html").read_text()
    assert read("reports/evaluation.json")["nets"]["line"]["certificate"] is None
    ttt("match", "checkpoints/line.safetensors", "random", "--games", 3, "--no-exact")


def test_a_net_is_not_tested_on_a_split_that_it_did_not_train_on(ttt):
    ttt("run", "model=logistic", *TOY, *QUIET)
    ttt("split", "seed=1")
    assert "another split" in ttt("evaluate", *QUIET, status=2).err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("trian.lr=1", "Did you mean train.lr"),
        ("+train.rate=1", "Unknown key train.rate"),
        ("model=mpl", "Choose from|Did you mean"),
        ("labels.iterations=5", "needs labels=mcts"),
        ("labels=mcts labels.iterations=0", "from 1 to"),
        ("game=3x3k4", "impossible"),
        ("game=33", "is not a game"),
        ("game=6x6k4", "needs about .* GB"),
        ("game=4x5k4 positions.store=positions", "needs about .* GB"),
        ("split.train_fraction=1.5", "at most 1"),
        ("split.train_fraction=0", "above 0"),
        ("train.lr=fast", "must be a number"),
        ("train.lr=nan", "must be a number"),
        ("train.lr=" + "9" * 400, "must be a number"),
        ("train.epochs=1.5", "whole number"),
        ("seed=-1", "seed"),
        ("seed=${nothing}", "nothing"),
        ("name=../up", "letters"),
        ("evaluate.tolerances=[[0.1,0.2]]", "needs 9 numbers"),
        ("model=mlp,cnn", "Add -m"),
        ("model", "KEY=VALUE"),
        ("--fast", "no flag"),
        ("model=[mlp,cnn]", "takes one of"),
        ("split=0.8", "takes one of"),
        ("labels=null", "takes one of"),
        ("split.train_fraction=0.0001", "would train"),
        ("model=cnn model.width=8192 model.depth=64", "needs about .* GB"),
        ("-m models=[cnn],[line]", "model=mlp,cnn"),
        ("-m seed=0,0", "different values"),
        ("-m seed=range(0,0)", "different values"),
        ("-m seed=0,1 split.train_fraction=0.5,2", "at most 1"),
        ("-m seed=0,1 hydra/launcher=nothing", "hydra/launcher"),
    ],
)
def test_bad_settings_are_refused_before_any_work(overrides, message, ttt, tmp_path):
    ran = ttt("run", *overrides.split(), status=2)
    assert re.search(message, ran.err) and len(ran.err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_override_that_the_data_contradicts_is_not_ignored(ttt):
    for stage in ("enumerate", "label", "split"):
        ttt(stage)
    for override in ("split=all", "labels=mcts"):
        assert "other settings" in ttt("train", override, status=2).err
    ttt(
        "train",
        "model=logistic",
        "split=holdout",
        "labels=minimax",
        "experiment=null",
        *TOY,
        *QUIET,
    )


def test_a_diverged_run_exits_non_zero_and_saves_no_net(ttt):
    ran = ttt("run", "model=mlp", "train.optimizer=sgd", "train.lr=1e9", *TOY, *QUIET, status=3)
    assert "diverged" in ran.err
    assert not list(Path("checkpoints").rglob("*.safetensors"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
def test_a_signal_exits_non_zero_and_the_next_run_resumes(number, ttt):
    arguments = ["run", "model=logistic", "train.epochs=15", *QUIET]
    with subprocess.Popen(
        [*TTT, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as job:
        wait_for(job, "checkpoints/resume/*.ckpt")
        job.send_signal(number)
        assert (job.communicate()[1], job.returncode) == ("ttt: Interrupted.\n", 128 + number)
    assert not list(Path().rglob("*.safetensors")) and not Path("reports/metrics.json").exists()
    assert ttt(*arguments).resumed_after
    ttt(*arguments, "root=whole")
    assert outputs(".") == outputs("whole")
