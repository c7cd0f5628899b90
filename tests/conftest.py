import gc
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass

# Before numpy and torch load: two test workers share the cores, and nothing may call home.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "DVC_NO_ANALYTICS": "1"}
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each `ttt` process compiles the package

import pytest
from hypothesis import settings

from pipeline import cli
from pipeline.runtime.process import NO_CALLS_HOME, collect_seldom
from tests.support import REPO, make_dataset

os.environ |= NO_CALLS_HOME
collect_seldom()

SLOWEST = "run bots browser files recipes export every_option survival variants grade hydra docs"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that the workers finish together."""
    slow = [f"test_{name}.py" for name in SLOWEST.split()]
    items.sort(key=lambda item: [*slow, item.path.name].index(item.path.name))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TTT_CACHE_DIR"] = str(tmp_path_factory.mktemp("solved"))
    gc.freeze()  # what the imports made is never garbage


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def mine(tmp_path):
    """A user's module `mine` in the current folder, not yet imported."""
    yield shutil.copy(REPO / "tests/users_code.py", tmp_path / "mine.py")
    sys.modules.pop("mine", None)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def reused(self):
        """How many of a sweep's jobs were not run again."""
        return int(re.search(r"(\d+) are already done", self.err)[1])

    @property
    def resumed_after(self):
        """The epoch or the round."""
        return int(re.search(r"Resuming after \w+ (\d+)", self.err)[1])


@pytest.fixture
def ttt(capsys):
    """Run a command in this process, and check its exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        ran = Ran(cli.run([str(word) for word in arguments]), *capsys.readouterr())
        assert status is None or ran.status == status, ran.err
        return ran

    return run


@pytest.fixture(scope="session")
def dataset():
    return make_dataset()
