"""Work side by side in forked processes, which only a process of its own may start."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pipeline.runtime.forks import run_in_parallel
from tests.support import TTT, tracked_runs, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")

SETUP = """
import os, pathlib, time
from functools import partial
from pipeline.errors import InputError
from pipeline.runtime.forks import allow_forks, run_in_parallel
allow_forks()

def after(name):
    while not os.path.exists(name):
        time.sleep(0.01)
    return f"after {name}"

def touch(name):
    pathlib.Path(name).touch()
    return name

def slowly(name):
    time.sleep(1)
    return name
def die():
    os.kill(os.getpid(), 9)
def refuse():
    raise InputError("refused")
"""


def printed(works):
    code = f"{SETUP}\nfor result in run_in_parallel({works}, 2): print(result)"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


def test_works_overlap_and_their_results_come_in_order():
    ran = printed("[partial(after, 'c'), partial(touch, 'b'), partial(touch, 'c')]")
    assert ran.stdout.splitlines() == ["after c", "b", "c"]


def test_a_failure_comes_after_the_earlier_results_and_starts_no_more():
    ran = printed("[partial(slowly, 'a'), refuse, partial(touch, 'c')]")
    assert ran.stdout == "a\n" and "InputError: refused" in ran.stderr and not Path("c").exists()


def test_a_killed_process_is_an_error_and_no_wait():
    assert "was killed" in printed("[die, int]").stderr


def test_a_caller_of_the_library_is_never_forked():
    assert list(run_in_parallel([os.getpid] * 2, 2)) == [os.getpid()] * 2


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_training_outlives_the_command(number, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    command = [*TTT, "run", "models=[logistic,mlp]", "train.epochs=9999"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        for model in ("logistic", "mlp"):
            wait_for(job, f"checkpoints/resume/{model}*.ckpt")
        trainings = job.children()
        job.send_signal(number)
        said = job.communicate(timeout=60)[1]  # which ends only once no process holds the pipe
    assert len(trainings) >= 2 and not list(Path().rglob("*.safetensors"))
    if number == signal.SIGTERM:
        assert (said, job.returncode) == (b"ttt: Interrupted.\n", 143)
        assert {run.info.status for run in tracked_runs()[1]} == {"KILLED"}
