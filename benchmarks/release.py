"""Whole commands against the last release, which is unpacked from git and run in turn."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.commands import random_rows, write_rows
from benchmarks.measure import Finding, seconds, side_by_side

_FIRST_RELEASE, _RELEASE = "606843c", "6178fdd"
_REPO = Path(__file__).parents[1]
_SEEDS = range(5)
_SHORT = ("train.epochs=1", "train.steps_per_epoch=1", "tracking=false")


def _python(folder: Path, *arguments: str) -> str:
    """`-m pipeline` takes the package from the folder in which it runs."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TTT_CACHE_DIR": str(folder.with_name(f"{folder.name}-cache")),
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@contextmanager
def _checkouts(release: str = _RELEASE, warm: bool = True) -> Iterator[tuple[Path, Path]]:
    """The release and the last commit."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "release"), Path(scratch, "now")
        for folder, commit in zip(folders, (release, "HEAD"), strict=True):
            archive = folder.with_suffix(".zip")
            subprocess.run(["git", "archive", "-o", archive, commit], cwd=_REPO, check=True)
            shutil.unpack_archive(archive, folder)
            if warm:
                _python(folder, "pipeline", "run", "root=warm", *_SHORT)  # compiles the kernels
        yield folders


def against_the_release() -> Iterator[Finding]:
    with _checkouts() as folders:
        yield from _run(folders)
        yield _certify(folders)
        yield _repro(folders)


def score_against_the_first_release() -> Iterator[Finding]:
    with _checkouts(_FIRST_RELEASE, warm=False) as folders:
        path = folders[0].with_name("moves.csv")
        write_rows(path, random_rows(300_000))
        works = [partial(_python, f, "pipeline", "score", str(path), "--json") for f in folders]
        theirs, ours = (json.loads(work()) for work in works)
        assert theirs["by_length"] == ours["by_length"], "the scores differ"
        before, now = side_by_side(*works)
    detail = f"300,000 rows: {before:.1f} s, now {now:.1f} s"
    yield Finding(f"ttt score, speed over release {_FIRST_RELEASE}", detail, before / now)


def _run(folders: tuple[Path, Path]) -> Iterator[Finding]:
    times = [
        [
            seconds(partial(_python, folder, "pipeline", "run", f"seed={seed}", f"root=run{seed}"))
            for folder in folders
        ]
        for seed in _SEEDS
    ]
    before, now = map(mean, zip(*times, strict=True))
    detail = f"mean of five seeds, each in a new root: {before:.1f} s, now {now:.1f} s"
    yield Finding(f"ttt run, speed over release {_RELEASE}", detail, before / now)
    for model in ("mlp", "cnn", "line"):
        theirs, ours = ([_metrics(f, seed)[model]["mistakes"] for seed in _SEEDS] for f in folders)
        yield Finding(f"mistakes of {model}, by seed", f"{theirs}, now {ours}")


def _metrics(folder: Path, seed: int) -> dict[str, dict[str, float]]:
    return dict(json.loads((folder / f"run{seed}/reports/metrics.json").read_text()))


def _certify(folders: tuple[Path, Path]) -> Finding:
    net = folders[0] / "pipeline/players/pretrained/4x4k4.safetensors"
    works = [partial(_python, f, "pipeline", "certify", str(net), "--json") for f in folders]
    theirs, ours = (json.loads(work()) for work in works)
    assert theirs.items() <= ours.items(), "the certificates differ"
    before, now = side_by_side(*works, rounds=3)
    detail = f"{before:.1f} s, now {now:.1f} s, for the same certificate"
    return Finding(f"ttt certify of its 4x4k4 net, speed over {_RELEASE}", detail, before / now)


def _repro(folders: tuple[Path, Path]) -> Finding:
    for folder in folders:
        _python(folder, "dvc", "config", "--local", "core.no_scm", "true")
    before, now = (seconds(partial(_python, folder, "dvc", "repro")) for folder in folders)
    detail = f"{before:.0f} s, now {now:.0f} s"
    return Finding(f"dvc repro, speed over release {_RELEASE}", detail, before / now)
