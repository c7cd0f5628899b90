"""The package as users get it: from a wheel, outside the checkout, and read-only."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import REPO, TOY, child


@pytest.mark.slow
def test_the_wheel_runs_anywhere_and_compiles_only_once(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=REPO,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
    tracked = {
        p.relative_to(REPO)
        for p in (REPO / "pipeline").rglob("*.*")
        if "__pycache__" not in p.parts
    }
    assert all(("site" / path).exists() for path in tracked)
    # A file in its place blocks numba's folder as a read-only install does, even for root.
    Path("site/pipeline/search/__pycache__").touch()
    Path("site/pipeline/conf/train/default.yaml").write_text(
        (REPO / "conf/train/default.yaml").read_text().replace("lr: 0.01", "lr: 0.0123")
    )
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "site"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    environment.pop("NUMBA_CACHE_DIR", None)

    ran = child("run", "root=work", "model=cnn", "tracking=false", *TOY, env=environment)
    assert ran.returncode == 0, ran.stderr
    assert b"0.0123" in Path("work/checkpoints/cnn.safetensors").read_bytes()
    assert Path("work/reports/report.html").exists()

    again = child(
        "certify",
        "pretrained",
        "--require",
        "perfect",
        env=environment | {"NUMBA_DEBUG_CACHE": "1"},
    )
    assert again.returncode == 0 and "data loaded" in again.stdout and "saved" not in again.stdout

    homeless = environment | {"XDG_CACHE_HOME": os.devnull, "HOME": os.devnull}
    assert child("match", "random", "random", env=homeless).returncode == 0


def test_nothing_calls_home_by_default():
    code = (
        "import os, sys; from pipeline import cli; sys.argv[1:] = ['--version']; cli.main();"
        "print(*(v for k, v in os.environ.items() if 'TELEMETRY' in k))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env={}, text=True)
    assert output.endswith("\ntrue 1\n")
    config = (REPO / ".dvc/config").read_text()
    assert "analytics = false" in config and "check_update = false" in config


def test_no_mlflow_is_allowed_that_fails_beside_sqlalchemy_2_1():
    listed = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"]
    allowed = {each.name: each.specifier for each in map(Requirement, listed)}
    assert "2.1.0" in allowed["sqlalchemy"] and "3.8.1" not in allowed["mlflow"]
