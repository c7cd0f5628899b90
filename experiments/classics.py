"""The tables on the classic players in docs/classroom.md, and the plots in reports/classics/."""

import argparse
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.matches.match import play_match
from pipeline.game.notation import mover_view
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import normalised, top_moves
from pipeline.game.rules import Game
from pipeline.players.learners.file import new_learner
from pipeline.players.learners.games import train_learner
from pipeline.players.spec import load_player
from pipeline.reporting.plots import COLOURS, Chart, Series, charts_figure, save_figure
from pipeline.reporting.text import table

PAIRINGS = {"learner v random": "first", "random v learner": "second", "learner v learner": None}
RESULTS = {"first wins": 0, "second wins": 1, "draws": None}


def q_pairings(seeds: int, games: int, out: Path) -> str:
    rows, charts, histogram = [], [], Figure(figsize=(12.9, 3), layout="constrained")
    for axes, (title, seat) in zip(histogram.subplots(1, 3), PAIRINGS.items(), strict=True):
        totals, values = [], []
        for seed in range(seeds):
            rng = Random(seed)
            learner = new_learner("q", Game(), {"rule": "sweep", "states": "moves"}, rng)
            opponent = load_player("random") if seat else None
            record = train_learner(learner, opponent, games, seat or "both", rng)
            totals.append(
                [np.cumsum([w == wanted for w, _ in record]) for wanted in RESULTS.values()]
            )
            values += [value for row in learner.knowledge().values() for value in row if value]
        shares = 100 * np.array(totals)[:, :, -1] / games
        rows.append([title, *(f"{each.mean():.1f} ± {each.std(ddof=1):.1f}" for each in shares.T)])
        curves = zip(RESULTS, np.mean(totals, axis=0), strict=True)
        series = [Series(name, dict(enumerate(curve, 1))) for name, curve in curves]
        charts.append(Chart(f"{title}, cumulative", "game", series))
        axes.hist(values, bins=40, range=(-1, 1), log=True, color=COLOURS[0])
        axes.set(title=title, xlabel="learned value", ylabel="moves, all seeds")
    save_figure(charts_figure(charts), out / "q_wins.png")
    save_figure(histogram, out / "q_values.png")
    return table(["% of training games", *RESULTS], rows)


def time_to_unbeatable(seeds: int, budgets: list[int]) -> str:
    rows = []
    for name in ("td", "td:epsilon=1", "q", "q:epsilon=0.5"):
        counts = []
        for games in budgets:
            spec = f"{name}{',' if ':' in name else ':'}games={games}"
            proofs = [
                certify(load_player(spec, seed=seed)).certificate.unbeatable
                for seed in range(seeds)
            ]
            counts.append(f"{sum(map(bool, proofs))} of {seeds}")
        rows.append([name, *counts])
    return table(["unbeatable after", *(f"{games:,}" for games in budgets)], rows)


def showdown(seeds: int, games: int) -> str:
    matches = [
        play_match(load_player("td", seed=seed), load_player("minimax"), games, seed=seed)
        for seed in range(seeds)
    ]
    rows = [
        [str(seed), str(m.a_wins), str(m.b_wins), str(m.draws)] for seed, m in enumerate(matches)
    ]
    return table(["seed", "td wins", "minimax wins", "draws"], rows)


def starting_bonus(searches: int) -> str:
    """After X takes the centre, a corner holds the draw and an edge loses."""
    boards, rows = mover_view("....X....").repeat(searches, axis=0), []
    for title, cell, bonus in (
        ("corner", 1, 0),
        ("corner", 1, 10),
        ("edge", 2, 0),
        ("edge", 2, 10),
    ):
        shares = []
        for iterations in (20, 200, 2000):
            start = f",start{cell}={bonus}" * bool(bonus)
            policy = load_player(f"mcts:iterations={iterations}{start}").policy
            scores = np.concatenate([policy.scores(board[None]) for board in boards])
            shares.append(
                f"{normalised(top_moves(Game(), boards, scores))[:, cell - 1].mean():.1%}"
            )
        rows.append([f"{title} (cell {cell})", str(bonus or "none"), *shares])
    return table(["played in", "starting score", "20 iterations", "200", "2,000"], rows)


def playouts(seeds: int) -> str:
    def mistakes(player: PolicyPlayer) -> int:
        return certify(player).certificate.mistakes

    rows = []
    for kind in ("random", "semi-random"):
        specs = [f"mcts:iterations={n},playouts=1,playout={kind}" for n in (20, 200, 2000)]
        means = [fmean(mistakes(load_player(s, seed=seed)) for seed in range(seeds)) for s in specs]
        rows.append([kind, *(f"{mean:.1f}" for mean in means)])
    return table(["mistakes in 4,520", "20 iterations", "200", "2,000"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("reports/classics"))
    parser.add_argument("--toy", action="store_true", help="a few games, to check that it runs")
    flags = parser.parse_args()
    seeds, games = (2, 100) if flags.toy else (10, 10_000)
    budgets = [100] if flags.toy else [3000, 10_000, 30_000, 100_000]
    print(q_pairings(seeds, games, flags.out), end="\n\n", flush=True)
    print(showdown(seeds // 2, games // 10), end="\n\n", flush=True)
    print(time_to_unbeatable(seeds // 2, budgets), end="\n\n", flush=True)
    print(starting_bonus(games // 10), end="\n\n", flush=True)
    print(playouts(seeds // 2))


if __name__ == "__main__":
    main()
