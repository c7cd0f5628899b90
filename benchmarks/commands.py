"""Whole commands: each stage's peak memory, and the cost of long files."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Finding, ttt
from pipeline import api
from pipeline.game.notation import board_texts


def stage_memory() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as root:
        stages = ("enumerate", "label", "split", "train", "evaluate")
        peaks = {stage: ttt(stage, f"root={root}")[1] / 1e9 for stage in stages}
    detail = ", ".join(f"{stage} {peak:.2f}" for stage, peak in peaks.items())
    yield Finding("default run, peak GB of any stage", detail, max(peaks.values()))


def write_rows(path: Path, rows: list[tuple[str, int]]) -> None:
    if path.suffix == ".csv":
        path.write_text("board,move\n" + "".join(f"{board},{move}\n" for board, move in rows))
        return
    objects = [json.dumps({"board": board, "move": move}) for board, move in rows]
    path.write_text("\n".join(objects) if path.suffix == ".jsonl" else f"[{','.join(objects)}]")


def random_rows(count: int) -> list[tuple[str, int]]:
    texts = board_texts(api.dataset().boards)
    drawn = np.random.default_rng(0).integers(len(texts), size=count).tolist()
    return [(texts[index], texts[index].index(".") + 1) for index in drawn]


def long_files() -> Iterator[Finding]:
    rows = random_rows(1_000_000)
    analyze, score = ("analyze", "--json", "--file"), ("score",)
    with tempfile.TemporaryDirectory() as folder:
        for command, suffix in (
            (analyze, "csv"),
            (analyze, "jsonl"),
            (analyze, "json"),
            (score, "csv"),
        ):
            path, costs = Path(folder, f"boards.{suffix}"), []
            for count in (100_000, 1_000_000):
                write_rows(path, rows[:count])
                costs.append(ttt(*command, str(path)))
            detail = " then ".join(
                f"{taken:.1f} s and {peak / 1e6:.0f} MB" for taken, peak in costs
            )
            growth = max(large / small for small, large in zip(*costs, strict=True))
            work = f"{command[0]}, {suffix}: growth from 100,000 to 1,000,000 rows"
            yield Finding(work, detail, growth)


def training_on_a_log() -> Iterator[Finding]:
    """Every stage, on a million rows of logged games."""
    player = "win-or-block:noise=0.3"
    recipe = ["labels=file", "model=mlp", "train.epochs=1", "train.steps_per_epoch=1000"]
    for game, games in (("3x3k3", 140_000), ("connect4", 55_000)):
        with tempfile.TemporaryDirectory() as root:
            path = Path(root, "games.csv")
            ttt("match", player, player, f"--game={game}", f"--games={games}", f"--out={path}")
            lines = path.read_text().splitlines(keepends=True)
            assert len(lines) > 1_000_000
            path.write_text("".join(lines[: 1 + 1_000_000]))
            taken, peak = ttt("run", f"game={game}", f"labels.path={path}", f"root={root}", *recipe)
        yield Finding(
            f"training on a million rows of {game}, peak GB", f"{taken:.0f} s", peak / 1e9
        )
