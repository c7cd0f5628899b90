"""Can a net surpass its teacher? `make teacher` prints it and draws reports/teacher/teacher.png."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from pipeline import api
from pipeline.reporting.plots import Chart, Series, charts_figure, save_figure
from pipeline.reporting.text import table
from pipeline.search.kernels import thread_count
from pipeline.sweeps.study import SeedStats, stats_series

RECIPE = ["labels=file", "split=all", "model=mlp", "tracking=false", "evaluate.report=false"]
RECIPE += ["train.steps_per_epoch=100", "train.batch_size=128"]


class Log(NamedTuple):
    noise: float = 0.3
    games: int = 20_000

    @property
    def teacher(self) -> str:
        return f"minimax:moves=optimal,noise={self.noise}"

    @property
    def teachers_mistakes(self) -> float:
        """The number to expect, if it is asked once in every position."""
        found = api.certify(self.teacher)
        return (1 - found.optimal) * found.positions


def learn(log: Log, seed: int, epochs: int) -> api.Certificate:
    """Train on the teacher's games against itself, and on nothing else."""
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, "games.csv")
        match = f"match {log.teacher} {log.teacher} --games {log.games} --seed {seed} --no-exact"
        command = [sys.executable, "-m", "pipeline", *match.split(), "--out", str(path)]
        subprocess.run(command, check=True, capture_output=True)
        keys = [f"labels.path={path}", f"seed={seed}", f"train.epochs={epochs}"]
        return api.certify(api.train(*RECIPE, *keys, root=root))


def chart(title: str, along: str, found: dict[Log, list[api.Certificate]]) -> Chart:
    nets = {
        getattr(log, along): SeedStats("mistakes", (each.mistakes for each in seeds))
        for log, seeds in found.items()
    }
    teacher = Series("teacher", {getattr(log, along): log.teachers_mistakes for log in found})
    lines = [stats_series("net", nets), teacher]
    return Chart(title, along, lines, log_x=along == "games")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("reports/teacher"))
    parser.add_argument("--toy", action="store_true", help="a few steps, to check that it runs")
    flags = parser.parse_args()
    seeds, epochs = (1, 1) if flags.toy else (5, 30)
    by_noise = [Log(noise=n) for n in ([0.3] if flags.toy else [0.1, 0.3, 0.5, 0.7, 0.9])]
    by_games = [Log(games=n) for n in ([200] if flags.toy else [200, 1000, 5000, 20_000])]
    logs = sorted({*by_noise, *by_games})
    with ProcessPoolExecutor(thread_count(), get_context("spawn")) as pool:
        jobs = {job: pool.submit(learn, *job, epochs) for job in product(logs, range(seeds))}
        found = {log: [jobs[log, seed].result() for seed in range(seeds)] for log in logs}
    charts = [
        chart("Mistakes, from 20,000 games", "noise", {log: found[log] for log in by_noise}),
        chart("Mistakes, at a noise of 0.3", "games", {log: found[log] for log in by_games}),
    ]
    save_figure(charts_figure(charts), flags.out / "teacher.png")
    rows = [
        [
            f"{log.noise:g}",
            f"{log.games:,}",
            f"{log.teachers_mistakes:,.0f}",
            ", ".join(str(each.mistakes) for each in nets),
            f"{sum(bool(each.unbeatable) for each in nets)} of {seeds}",
        ]
        for log, nets in found.items()
    ]
    print(table(["noise", "games", "teacher's mistakes", "net's, by seed", "unbeatable"], rows))


if __name__ == "__main__":
    main()
