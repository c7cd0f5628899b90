import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import safetensors.torch
import torch

from tests.support import QUIET, TOY, TTT, child, store_uri, tracked_runs, wait_for

SHARDED = ["labels=mcts", "labels.shards=4"]


def finished_runs(uri):
    client, runs = tracked_runs(uri=uri)
    for run in runs:
        assert run.info.status == "FINISHED" and "all/optimal" in run.data.metrics
        assert len(client.get_metric_history(run.info.run_id, "train_loss")) == 2
        assert "certificate.json" in {a.path for a in client.list_artifacts(run.info.run_id)}
    return runs


@pytest.fixture
def server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    process = psutil.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        for started in [*process.children(recursive=True), process]:
            started.kill()
        process.wait()


@pytest.mark.slow
def test_four_parallel_jobs_log_without_loss_to_a_fresh_store_and_to_a_server(server, tmp_path):
    sweep = ["run", "-m", "seed=0,1,2,3", "model=logistic", "evaluate.report=false", *TOY]
    sweep += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4"]
    for root, environment in (("embedded", {}), ("served", {"MLFLOW_TRACKING_URI": server})):
        ran = child(*sweep, f"root={root}", env=os.environ | environment)
        assert ran.returncode == 0, ran.stderr
    for uri in (store_uri(tmp_path / "embedded"), server):
        assert sorted(run.data.params["seed"] for run in finished_runs(uri)) == list("0123")
    assert not Path("served/mlflow.db").exists()
    served, run = os.environ | {"MLFLOW_TRACKING_URI": server}, finished_runs(server)[0]
    ran = child("certify", f"runs:/{run.info.run_id}", "--json", env=served)
    assert json.loads(ran.stdout)["mistakes"] == run.data.metrics["all/mistakes"]


@pytest.mark.slow
def test_submitit_makes_only_the_missing_shards_and_they_equal_unsharded_labels(ttt):
    ttt("enumerate")
    ttt("label", "labels=mcts")
    whole = Path("data/labels.parquet").read_bytes()
    Path("data/labels.parquet").unlink()
    for shard in (0, 2):
        ttt("label", *SHARDED, f"labels.shard={shard}")
    ran = child("label", "-m", *SHARDED, "hydra/launcher=submitit_local")
    assert ran.returncode == 0, ran.stderr
    assert len(list(Path("multirun").rglob("*_result.pkl"))) == 2
    assert Path("data/labels.parquet").read_bytes() == whole


@pytest.mark.slow
def test_a_killed_worker_loses_only_its_own_shard(ttt):
    labels = [*SHARDED, "labels.shards=8", "labels.iterations=5000"]
    ttt("enumerate")
    command = [*TTT, "label", "-m", *labels, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not (done := list(Path("data").glob("shards/*/*/*.parquet"))):
            time.sleep(0.005)
        stamp = done[0].stat().st_mtime_ns
        next(c for c in job.children() if "LokyProcess" in " ".join(c.cmdline())).kill()
        messages = job.communicate()[1]
    assert job.returncode == 0 and "A worker was killed" in messages, messages
    assert done[0].stat().st_mtime_ns == stamp
    sharded = Path("data/labels.parquet").read_bytes()
    ttt("label", *labels, "labels.shards=1")
    assert Path("data/labels.parquet").read_bytes() == sharded


@pytest.mark.slow
def test_ddp_shards_each_batch_and_gives_one_run_and_one_net(ttt, tmp_path):
    # Plain SGD, whose step shows a wrong share of the batch at once.
    train_config = [
        "model=mlp",
        "train.optimizer=sgd",
        "train.lr=0.3",
        "train.accelerator=cpu",
        *TOY,
    ]
    ran = child("run", "root=two", "train.devices=2", "evaluate.report=false", *train_config)
    assert (ran.returncode, ran.stderr) == (0, "")
    ttt("run", "root=one", *train_config, *QUIET)
    (net,) = Path("two").glob("checkpoints/**/*.*")
    two, one = (safetensors.torch.load_file(p) for p in (net, "one/checkpoints/mlp.safetensors"))
    assert all(torch.allclose(two[name], one[name], atol=1e-5) for name in one)
    # Equal bits would mean that each process had summed the whole batch.
    assert not all(torch.equal(two[name], one[name]) for name in one)
    assert len(finished_runs(store_uri(tmp_path / "two"))) == 1


@pytest.mark.slow
def test_sigterm_ends_every_rank_and_the_resumed_run_ends_on_the_same_weights():
    arguments = ["run", "model=mlp", "train.devices=2", "train.epochs=8", *QUIET]
    with psutil.Popen([*TTT, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        wait_for(job, "checkpoints/resume/*.ckpt")
        ranks = job.children(recursive=True)
        job.send_signal(signal.SIGTERM)
        assert (job.communicate()[1], job.returncode) == (b"ttt: Interrupted.\n", 143)
    left = psutil.wait_procs(ranks, timeout=10)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert "Resuming after epoch" in child(*arguments).stderr
    assert child(*arguments, "root=whole").returncode == 0
    net = Path("checkpoints/mlp.safetensors")
    assert net.read_bytes() == ("whole" / net).read_bytes()


@pytest.mark.slow
def test_ddp_runs_inside_a_joblib_worker():
    sweep = ["run", "-m", "seed=0,1", "train.devices=2", "model=logistic", *TOY, *QUIET]
    ran = child(*sweep, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", timeout=600)
    assert ran.returncode == 0, ran.stderr
