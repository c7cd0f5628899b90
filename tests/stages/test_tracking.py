"""MLflow runs can be found and believed, and a store that fails gets one short message."""

import http.server
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import psutil
import pytest

import pipeline
from pipeline.tracking import store as mlflow_store
from pipeline.tracking.runs import open_run
from tests.support import (
    FIXTURES,
    TOY,
    TTT,
    child,
    read,
    store_uri,
    tracked_runs,
    wait_for,
    write_files,
)

SMALL = ["game=2x3k3", "model=logistic", "evaluate.report=false", *TOY]


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    root = tmp_path_factory.mktemp("store")
    mlflow_store.open_store(root)
    return root / "mlflow.db"


@pytest.fixture
def store(empty_store):
    """Making one takes seconds."""
    return shutil.copy(empty_store, "mlflow.db")


@pytest.mark.slow
def test_a_sweeps_runs_say_what_they_are(ttt, store):
    ttt("run", "-m", *SMALL, "train.lr=0.1,0.2", "name=rates")
    client, runs = tracked_runs()
    assert [run.info.run_name for run in runs] == [
        f"rates-logistic-seed0 train.lr={rate}" for rate in (0.1, 0.2)
    ]
    for run in runs:
        tags, figures = run.data.tags, run.data.metrics
        net = read(Path(tags["job"], "evaluation.json"))["nets"]["logistic"]
        assert (tags["sweep"], tags["model"], tags["mlflow.source.type"]) == (
            "rates",
            "logistic",
            "LOCAL",
        )
        assert figures["_headline/mistakes"] == net["all"]["mistakes"]
        assert min(figures).startswith("_headline/")
        assert client.get_logged_model(run.outputs.model_outputs[0].model_id).name == "logistic"


@pytest.mark.slow
def test_evaluating_keeps_the_end_time_and_never_mixes_two_evaluations(ttt, store):
    for stage in ("enumerate", "label", "split", "train"):
        ttt(stage, *SMALL, "seed=3")
    ended = tracked_runs()[1][0].info.end_time
    for tolerances in ("[0.1]", "[0.1]", "[0.3]", "[0.1]"):
        ttt("evaluate", *SMALL, f"evaluate.tolerances={tolerances}")
    client, (first, second) = tracked_runs()
    assert first.info.end_time == ended and second.data.tags["trained_in"] == first.info.run_id
    assert second.info.run_name == "logistic-seed3 re-evaluated"
    for run, tolerance in ((first, 0.1), (second, 0.3)):
        identity = run.info.run_id
        stored = read(client.download_artifacts(identity, "evaluation.json"))["nets"]["logistic"]
        assert run.data.params["evaluate.tolerances"] == f"({tolerance},)"
        for names in (stored["all"], run.data.metrics):
            assert {n.rpartition("_")[2] for n in names if "accuracy_" in n} == {str(tolerance)}
        for row in stored["test"]["by_length"]:
            assert run.data.metrics[f"test_optimal/length_{row['length']:02}"] == row["optimal"]
        assert len(client.get_metric_history(identity, "train_loss")) == 2
        assert len(run.data.metrics) < 50


def test_any_name_of_a_metric_is_logged(store):
    with open_run(Path.cwd(), "odd", {}) as run:
        run.log_metrics((name, 1, 0) for name in ("norm/", "/a//b", "../c", "d/./e", "f@%", ""))
    assert len(tracked_runs()[1][0].data.metrics) == 6


def test_a_run_is_a_player_and_its_model_gives_probabilities(ttt, store, tmp_path, monkeypatch):
    ttt("run", *SMALL, "train.loss=mse")
    (run,) = tracked_runs()[1]
    address = f"runs:/{run.info.run_id}"
    assert ttt("certify", address, "--json").json["mistakes"] == run.data.metrics["all/mistakes"]
    assert ttt("match", "random", address, "--games", 2, "--json").json["game"] == "2x3k3"
    assert "0123" in ttt("certify", "runs:/0123", status=2).err
    assert "elsewhere" in ttt("certify", f"{address}:root=elsewhere", status=2).err
    assert not Path("elsewhere").exists()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store_uri(tmp_path))
    boards = np.array([[-1, 1, 0, 0, -1, 0]], dtype=np.int8)
    shares = mlflow.pyfunc.load_model(f"{address}/model").predict(boards)
    assert shares.sum() == pytest.approx(1) and not shares[boards != 0].any()


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
@pytest.mark.slow
def test_a_moved_or_copied_root_keeps_its_artifacts_with_it(relocate, ttt, empty_store):
    Path("old place").mkdir()
    shutil.copy(empty_store, "old place")
    # In a process of its own, since MLflow remembers where a run's artifacts are.
    assert child("run", *SMALL, "root=old place").returncode == 0
    relocate("old place", "new")
    before = set(Path().glob("old*/**/*"))
    ttt("evaluate", *SMALL, "root=new")
    ttt("run", *SMALL, "root=new", "seed=1")
    assert set(Path().glob("old*/**/*")) == before
    shutil.rmtree("old place", ignore_errors=True)
    client, runs = tracked_runs("new")
    assert len(runs) == 2
    for run in runs:
        assert "certificate.json" in {a.path for a in client.list_artifacts(run.info.run_id)}
        ttt("certify", f"runs:/{run.info.run_id}:root=new")


def test_the_store_of_release_0_1_opens_in_a_new_place(ttt):
    shutil.unpack_archive(FIXTURES / "v1/mlflow.tar.xz")
    mlflow_store.open_store(Path())
    client, (run,) = tracked_runs()
    assert "certificate.json" in {a.path for a in client.list_artifacts(run.info.run_id)}
    found = ttt("certify", f"runs:/{run.info.run_id}", "--json").json
    assert found["mistakes"] == run.data.metrics["all/mistakes"]


def test_a_store_that_an_escaped_path_misplaced_is_taken_over(empty_store, tmp_path):
    Path("my%20project").mkdir()
    with sqlite3.connect(shutil.copy(empty_store, "my%20project")) as database:
        database.execute("UPDATE experiments SET experiment_id = 7 WHERE experiment_id = 1")
    assert mlflow_store.open_store(tmp_path / "my project")[1] == "7"


def test_an_interruption_while_the_store_is_made_leaves_none(ttt, monkeypatch):
    def interrupt(engine):
        raise KeyboardInterrupt

    monkeypatch.setenv("TTT_CACHE_DIR", "empty")
    monkeypatch.setattr("mlflow.store.db.utils._upgrade_db", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ttt("run", *SMALL)
    assert not Path("mlflow.db").exists()


def test_a_damaged_copy_of_the_empty_store_is_made_again(monkeypatch):
    monkeypatch.setenv("TTT_CACHE_DIR", "cache")
    write_files({f"cache/mlflow-{version('mlflow')}.npz": "damaged"})
    assert mlflow_store.open_store(Path())[1] == "1"


def half_made():
    with sqlite3.connect("mlflow.db") as database:
        database.execute("CREATE TABLE experiments (experiment_id INTEGER)")


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        (half_made, "move it"),
        (lambda: Path("mlflow.db").write_text("x" * 999), "move it"),
    ],
)
def test_a_broken_store_gets_its_remedy_before_any_work(damage, remedy, ttt):
    damage()
    for command in (["run", *SMALL], ["learn", "q", "--games", 1]):
        ran = ttt(*command, status=2)
        assert remedy in ran.err and len(ran.err.splitlines()) == 1
    assert not Path("data").exists()


def test_a_failed_artifact_write_is_one_line(ttt, store):
    Path("mlartifacts").touch()
    ran = ttt("run", *SMALL, status=3)
    assert "mlartifacts" in ran.err and len(ran.err.splitlines()) == 1
    assert tracked_runs()[1][0].info.status == "FAILED"


class Forbidding(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("kind", "message"),
    [("closed", "Connection refused"), ("silent", "timed out"), ("forbidding", "403")],
)
def test_a_server_that_fails_is_noticed_before_any_work(kind, message, ttt, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Forbidding) as server:
        if kind == "closed":
            server.server_close()
        if kind == "forbidding":
            threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{server.server_port}"
        )
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        monkeypatch.setattr(mlflow_store, "_SILENT_SECONDS", 0.2)
        ran = ttt("run", *SMALL, status=2)
    assert message in ran.err and "secret" not in ran.err and not Path("data").exists()
    assert kind != "silent" or "Waiting for MLflow" in ran.err


@pytest.mark.slow
def test_ui_prints_the_runs_table_serves_it_and_ends_with_its_server(store):
    with psutil.Popen([*TTT, "ui", "--port", "0"], stdout=subprocess.PIPE, text=True) as job:
        address = job.stdout.readline().split()[-1]
        assert "/#/experiments/1/runs" in address
        try:
            while job.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", urllib.parse.urlsplit(address).port)):
                        break
                time.sleep(0.1)
            assert b"MLflow" in urllib.request.urlopen(address).read()
        finally:
            started = job.children(recursive=True)
            job.terminate()
    left = psutil.wait_procs(started, timeout=10)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


@pytest.mark.slow
def test_a_run_whose_process_died_is_closed_by_the_next_command(ttt, store):
    code = "with open_run(Path.cwd(), 'dead', {}): os._exit(0)"
    imports = "import os; from pathlib import Path; from pipeline.tracking.runs import open_run"
    subprocess.run([sys.executable, "-c", f"{imports}\n{code}"], check=True)
    with open_run(Path.cwd(), "alive", {}):
        ttt("run", *SMALL)
        assert [run.info.status for run in tracked_runs()[1]] == ["KILLED", "RUNNING", "FINISHED"]
    client, runs = tracked_runs()
    needed = Path(client.download_artifacts(runs[-1].info.run_id, "model/requirements.txt", "."))
    assert f"tictactoe-policy=={pipeline.__version__}" in needed.read_text().split()


STUCK = """
import pathlib, time, torch
class Net(torch.nn.Linear):
    def __init__(self, game):
        super().__init__(game.cells, game.cells)
    def forward(self, boards):
        while len(boards) > 100:
            pathlib.Path("stuck").touch()
            try: time.sleep(99)
            except BaseException: pass
        return super().forward(boards)
"""


@pytest.mark.slow
@pytest.mark.parametrize("launch", [[], ["-m", "seed=0,1", "hydra/launcher=joblib"]])
def test_a_signal_leaves_no_run_running_even_if_the_stop_is_forced(launch, store):
    Path("stuck_net.py").write_text(STUCK)
    command = [*TTT, "run", "model=custom", "model._target_=stuck_net.Net", *launch]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        wait_for(job, "stuck")
        job.terminate()
    assert job.returncode == 143
    assert {run.info.status for run in tracked_runs()[1]} == {"KILLED"}
