"""How much search adds to a net. `make search` prints it and draws reports/search/search.png."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from pipeline import api
from pipeline.evaluation.exact import exact_metrics
from pipeline.reporting.plots import Chart, charts_figure, save_figure
from pipeline.reporting.text import table
from pipeline.sweeps.study import SeedStats, stats_series

# Each is an MLP that saw this share of the classes.
NETS = {
    "weak": ["split.train_fraction=0.05"],
    "weak with values": ["split.train_fraction=0.05", "model.value=true"],
    "strong": ["split.train_fraction=0.4"],
    "strong with values": ["split.train_fraction=0.4", "model.value=true"],
}
BLIND = ["split.quota=false", "split.weights=false", "split.validation_share=0"]
QUIET = ["tracking=false", "evaluate.report=false"]
MCTS = "plain MCTS"


def mistakes(player: api.PolicyPlayer) -> int:
    return int(exact_metrics(player, None, 0)["mistakes"])


def measure(seeds: int, budgets: list[int], epochs: int) -> dict[str, list[SeedStats]]:
    """Per player and budget, the mistakes of each seed. One simulation plays the net's top move."""
    found: dict[str, list[list[int]]] = {name: [] for name in (*NETS, MCTS)}
    for seed in range(seeds):
        for name, keys in NETS.items():
            with tempfile.TemporaryDirectory() as root:
                config = ["model=mlp", f"seed={seed}", f"train.epochs={epochs}", *BLIND, *QUIET]
                net = api.train(*config, *keys, root=root)
            found[name].append(
                [mistakes(api.load("puct", net=net, simulations=n)) for n in budgets]
            )
        searches = (api.load("mcts", iterations=n, playouts=1, seed=seed) for n in budgets)
        found[MCTS].append(list(map(mistakes, searches)))
    stats = partial(SeedStats, "mistakes")
    return {name: list(map(stats, zip(*rows, strict=True))) for name, rows in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("reports/search"))
    parser.add_argument("--toy", action="store_true", help="a few steps, to check that it runs")
    flags = parser.parse_args()
    budgets = [1, 4] if flags.toy else [1, 4, 16, 64, 256, 1024]
    found = measure(1, budgets, 1) if flags.toy else measure(5, budgets, 20)
    lines = [
        stats_series(name, dict(zip(budgets, row, strict=True)), name == MCTS)
        for name, row in found.items()
    ]
    chart = Chart("Mistakes in 4,520 positions", "simulations", lines, log_x=True, log_y=True)
    save_figure(charts_figure([chart]), flags.out / "search.png")
    rows = [[n, *(s.text(with_median=False) for s in row)] for n, row in found.items()]
    print(table(["simulations", *map(str, budgets)], rows))


if __name__ == "__main__":
    main()
