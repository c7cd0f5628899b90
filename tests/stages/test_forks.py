"""Work side by side in forked processes, which only a process of its own may start."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pipeline.runtime.forks import can_fork
from tests.support import TTT, tracked_runs, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")

SETUP = """
import os, pathlib, time
from pipeline.errors import InputError
from pipeline.runtime.forks import allow_forks, side_by_side
allow_forks()

def after(name):
    while not os.path.exists(name):
        time.sleep(0.01)
    return f"after {name}"

def touch(name):
    pathlib.Path(name).touch()
    return name

def refuse():
    raise InputError("refused")
"""


def printed(works):
    code = f"{SETUP}\nfor result in side_by_side({works}, 2): print(result)"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


def test_works_overlap_and_their_results_come_in_order():
    ran = printed("[lambda: after('c'), lambda: touch('b'), lambda: touch('c')]")
    assert ran.stdout.splitlines() == ["after c", "b", "c"]


def test_a_failure_comes_after_the_earlier_results_and_starts_no_more():
    ran = printed("[lambda: time.sleep(1) or 'a', refuse, lambda: touch('c')]")
    assert ran.stdout == "a\n" and "InputError: refused" in ran.stderr and not Path("c").exists()


def test_a_killed_process_is_an_error_and_no_wait():
    assert "was killed" in printed("[lambda: os.kill(os.getpid(), 9), int]").stderr


def test_only_a_block_that_imports_spares_objects_from_collection():
    code = f"""{SETUP}
import gc
from pipeline.runtime.forks import importing_for_forks
for _ in range(2):
    gc.unfreeze()
    with importing_for_forks():
        import colorsys
    print(gc.get_freeze_count() > 0, gc.isenabled())
"""
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.splitlines() == ["True True", "False True"]


def test_a_caller_of_the_library_is_never_forked():
    assert not can_fork()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_training_outlives_the_command(number, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    command = [*TTT, "run", "models=[logistic,mlp]", "train.epochs=9999"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        for model in ("logistic", "mlp"):
            wait_for(job, f"checkpoints/resume/{model}*.state")
        trainings = job.children()
        job.send_signal(number)
        said = job.communicate(timeout=60)[1]  # which ends only once no process holds the pipe
    assert len(trainings) >= 2 and not list(Path().rglob("*.safetensors"))
    if number == signal.SIGTERM:
        assert (said, job.returncode) == (b"ttt: Interrupted.\n", 143)
        assert {run.info.status for run in tracked_runs()[1]} == {"KILLED"}
