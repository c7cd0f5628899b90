"""Nothing is lost, and nothing stale looks finished."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from pipeline.api import Game, InputError
from pipeline.game.boards import empty_board
from pipeline.nets.file import load_net
from pipeline.runtime.files import atomic, locked
from pipeline.search.kernels import kernel
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.training import devices, trainer
from tests.support import FIXTURES, QUIET, TOY, TTT, child, read, train_config, write_files

SMALL = ["game=2x3k3", "tracking=false", *TOY]
REPORTS = ("report.html", "summary.txt", "metrics.json", "evaluation.json", "plots/accuracy.csv")


def reports():
    return [name for name in REPORTS if Path("reports", name).exists()]


def test_a_requested_model_is_evaluated_or_its_absence_is_an_error(ttt):
    ttt("run", "model=logistic", *SMALL, *QUIET)
    for models in ("models=[cnn,line]", "models=[logistic,cnn]", "model=cnn"):
        assert "checkpoints/cnn" in ttt("evaluate", models, *SMALL, status=2).err
    ttt("evaluate", *SMALL, *QUIET)
    assert list(read("reports/evaluation.json")["nets"]) == ["logistic"]
    ran = ttt("evaluate", "model=logistic", "model.encoding=signed", *SMALL, status=2)
    assert "model.encoding" in ran.err


@pytest.mark.slow
def test_a_report_goes_when_what_it_is_of_changes_and_not_before(ttt):
    run = ["run", "model=mlp", *SMALL, "evaluate.max_drawn=0"]
    diverging = ["train.optimizer=sgd", "train.lr=1e9"]
    ttt(*run)
    ttt(*run, *diverging, status=3)
    ttt("train", "model=logistic", *SMALL)
    assert reports() == list(REPORTS)
    for change in (
        ["train", "model=mlp", "train.lr=0.5"],
        ["split", "seed=1"],
        ["label", "labels=mcts"],
    ):
        ttt(*run, *QUIET)
        ttt(*change, *SMALL)
        assert reports() == [], change
    ttt(*run, *QUIET)
    ttt(*run, *diverging, "game=2x4k3", status=3)
    assert reports() == []


def test_a_sweep_that_fails_leaves_no_older_summary(ttt):
    sweep = ["run", "-m", "name=s", "train.optimizer=sgd", *SMALL, *QUIET]
    ttt(*sweep)
    ttt(*sweep, "train.lr=1e9", status=3)
    assert not list(Path("reports/sweeps/s").glob("*summary*"))


def test_partial_files_of_dead_processes_are_cleared_and_live_ones_kept(ttt):
    code = "import os, pathlib, pipeline.runtime.files as f\n"
    code += "with f.atomic(pathlib.Path('reports/x')) as p:"
    subprocess.run([sys.executable, "-c", f"{code} p.touch(); os._exit(0)"], check=True)
    write_files({"checkpoints/.mlp.safetensors.0123abcd.partial": "", "data/.mine.partial": ""})
    assert len(list(Path().rglob("*.partial"))) == 3
    with atomic(Path("data/live")) as live:
        live.touch()
        ttt("enumerate")
        assert set(Path().rglob("*.partial")) == {live, Path("data/.mine.partial")}


@pytest.mark.slow
def test_a_second_run_waits_for_the_first():
    with locked(Path(".run.lock")):
        assert child("enumerate", "name=apart").returncode == 0
        second = subprocess.Popen([*TTT, "enumerate"], stderr=subprocess.PIPE, text=True)
        assert "Waiting for another run" in second.stderr.readline()
        assert not Path("data/positions.parquet").exists()
    assert second.communicate()[1] == "" and Path("data/positions.parquet").exists()


def test_no_flipped_byte_of_a_net_goes_unnoticed():
    sound, path = (FIXTURES / "v2/transformer.safetensors").read_bytes(), Path("net.safetensors")
    for place in range(0, len(sound), 3):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        with pytest.raises(InputError):
            load_net(path)


def test_an_interruption_ends_a_search_that_would_take_hours(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    game, search = Game(8, 8, 5), UctConfig(1_000_000, 1_000_000)
    root_visits(game, empty_board(game), UctConfig(), 0)  # compiled by now
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        root_visits(game, empty_board(game), search, 0)


def test_a_signal_ends_a_command_even_if_its_code_swallows_the_interruption():
    bot = "import pathlib, time\ndef move(board):\n  pathlib.Path('asked').touch()\n  while True:\n"
    write_files({"stubborn.py": f"{bot}    try: time.sleep(99)\n    except BaseException: pass\n"})
    with psutil.Popen([*TTT, "certify", "py:stubborn:move"], stderr=subprocess.PIPE) as job:
        while not Path("asked").exists():
            time.sleep(0.01)
        time.sleep(0.1)
        job.terminate()
        assert (job.communicate(timeout=60)[1], job.returncode) == (b"ttt: Interrupted.\n", 143)


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_a_failed_write_names_its_file_and_exits_3():
    ran = child("enumerate", preexec_fn=limited(resource.RLIMIT_FSIZE, 2000))
    assert ran.returncode == 3 and "Cannot write" in ran.stderr
    assert "data/positions.parquet: File too large" in ran.stderr and not os.listdir("data")


def test_a_closed_or_full_standard_output_is_not_status_1():
    assert child("solve", preexec_fn=lambda: os.close(1)).returncode == 0
    with open("/dev/full", "w") as full:
        ran = subprocess.run([*TTT, "solve"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 3 and len(ran.stderr.splitlines()) == 1


def test_a_failed_allocation_or_any_surprise_is_not_status_1(ttt, monkeypatch):
    monkeypatch.setattr("pipeline.commands.solve.solve", lambda game: torch.empty(1 << 50))
    assert "memory" in ttt("solve", status=3).err
    code = "from pipeline import cli; cli.dispatch = lambda words: 1 / 0; exit(cli.main())"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 3 and "Unexpected ZeroDivisionError" in ran.stderr


@pytest.mark.parametrize("damage", [lambda b: b[:50], lambda b: b[:-900] + b"?" + b[-899:]])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_rebuilt(damage, suffix):
    write_files({"doubling.py": "def double(x):\n    return 2 * x\n"})
    space = {}
    exec(
        compile(Path("doubling.py").read_text(), str(Path("doubling.py").absolute()), "exec"), space
    )
    space["double"].__module__ = __name__
    kernel(space["double"])(1)
    (path,) = Path().rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        again = kernel(space["double"])
        assert again(21) == 42 and sum(again.stats.cache_hits.values()) == hits


def test_a_gpu_that_torch_cannot_use_leaves_training_on_the_cpu(monkeypatch, capsys):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(devices, "_usable_gpus", devices._usable_gpus.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert not devices.uses_gpu(train_config()) and "CPU" in capsys.readouterr().err
    with pytest.raises(InputError, match="No GPU"):
        devices.uses_gpu(train_config(accelerator="gpu"))


def test_ddp_finds_the_loopback_interface_by_its_address(monkeypatch):
    addresses = {"Ethernet": "192.0.2.1", "Loopback Pseudo-Interface 1": "127.0.0.1"}
    found = {name: [SimpleNamespace(address=address)] for name, address in addresses.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: found)
    assert trainer.loopback_settings() == {"GLOO_SOCKET_IFNAME": "Loopback Pseudo-Interface 1"}


def test_nets_are_not_forked_once_an_unusable_gpu_was_tried(ttt, monkeypatch):
    asked = []
    monkeypatch.setattr(devices, "_usable_gpus", lambda: 0)
    monkeypatch.setattr("pipeline.stages.run.thread_count", lambda: 2)
    monkeypatch.setattr("pipeline.stages.run.run_in_parallel", lambda _, n: asked.append(n) or [])
    for has_gpu in (False, True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda has_gpu=has_gpu: has_gpu)
        ttt("train", *SMALL)
    assert asked == [2, 1]


def test_another_projects_slurm_checkpoint_is_not_loaded(ttt, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_JOB_NAME", "job")
    torch.save({"state_dict": {}}, "hpc_ckpt_1.ckpt")
    assert "Trained logistic" in ttt("run", "model=logistic", *SMALL, *QUIET).out


@pytest.mark.parametrize("model", ["live", "graph"])
@pytest.mark.parametrize("steps", [2, 9])
def test_a_short_trial_of_a_value_head_saves_its_net(model, steps, ttt):
    short = ["train.epochs=1", f"train.steps_per_epoch={steps}"]
    ttt("run", f"model={model}", "model.value=true", *short, *QUIET)
    assert "value_accuracy" in read("reports/evaluation.json")["nets"][model]["all"]


@pytest.mark.parametrize(
    ("command", "work"),
    [
        ("grade random --out file/out", "pipeline.commands.grade.load_each"),
        ("learn q --out file/out/q.json", "pipeline.commands.learn.new_learner"),
        ("export pretrained --out file/out", "pipeline.exporting.export.write_onnx"),
        ("run root=root tracking=false", "pipeline.stages.enumerate.enumerate_stage"),
        ("run -m root=root tracking=false", "pipeline.sweeps.sweep._launch"),
    ],
)
def test_an_output_that_cannot_be_written_stops_a_command_at_once(command, work, ttt, monkeypatch):
    write_files({"file": "", "root/reports": ""})
    monkeypatch.setattr(work, lambda *_: pytest.fail("the work began"))
    assert "Cannot write" in ttt(*command.split(), status=3).err
