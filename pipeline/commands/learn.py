"""`ttt learn`"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random

import numpy as np

from pipeline.commands.flags import Parser, at_least, print_result
from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.players.learners.file import FORMAT, new_learner, save_learner
from pipeline.players.learners.games import SEATS, train_learner
from pipeline.players.spec import Spec, load_player
from pipeline.runtime.inputs import files_of
from pipeline.runtime.outputs import claim_folder
from pipeline.tracking.runs import MetricPoint, open_run

_CURVE_POINTS = 100


def main(arguments: Sequence[str]) -> int:
    parser = Parser("learn", "Train a learner by playing, and save it.", players=True)
    add = parser.add_argument
    add("learner", metavar="td|q|logistic", help="with options: q:rule=sweep,states=moves")
    add("--opponent", metavar="PLAYER", default="self", help="default: itself")
    add("--games", type=at_least(1), metavar="N")
    add("--seat", choices=SEATS, default="both", help="the learner's")
    add("--out", type=Path, help="default: ROOT/checkpoints/LEARNER.json")
    add("--root", type=Path, default=Path(), help="holds the MLflow store")
    add("--no-tracking", action="store_true", help="do not log to MLflow")
    parser.add_seed()
    flags = parser.read(arguments)
    spec, rng = Spec.parse(flags.learner), Random(flags.seed)
    out = flags.out or flags.root / "checkpoints" / f"{spec.name}.json"
    require(out.suffix == ".json" and not out.is_dir(), f"--out is {out}; name a .json file.")
    claim_folder(out.parent, {out.name: f'"{FORMAT}"'.encode()}, files_of(flags.opponent))
    is_alone = flags.opponent == "self"
    opponent = None if is_alone else load_player(flags.opponent, flags.game, flags.seed)
    game = opponent.policy.game if opponent else flags.game or Game()
    options = spec.options | ({"games": flags.games} if flags.games else {})
    learner = new_learner(spec.name, game, options, rng)
    games = learner.options.games
    require(games > 0, "There is nothing to learn from 0 games. Raise games.")
    training = {"opponent": flags.opponent, "seat": flags.seat, "seed": flags.seed}
    parameters = {"learner": spec.name, "game": str(game), **asdict(learner.options), **training}
    root = None if flags.no_tracking else flags.root.absolute()
    with open_run(root, f"{spec.name}-seed{flags.seed}", parameters) as run:
        record = train_learner(learner, opponent, games, flags.seat, rng)
        save_learner(learner, out, training)
        results = {
            name: [winner == side for winner, _ in record]
            for name, side in (("first_wins", 0), ("second_wins", 1), ("draws", None))
        }
        if opponent:
            results["learner_wins"] = [winner == seat for winner, seat in record]
            results["learner_losses"] = [winner == 1 - seat for winner, seat in record]
        run.log_metrics(_curves(results))
        run.log_file(out)
    counts = {name: sum(happened) for name, happened in results.items()}
    rates = ", ".join(f"{name.replace('_', ' ')} {n / games:.1%}" for name, n in counts.items())
    text = f"{games:,} training games, exploration included: {rates}.\nSaved {out}"
    print_result(flags, {"games": games, **counts, "file": str(out)}, text)
    return 0


def _curves(results: dict[str, list[bool]]) -> Iterator[MetricPoint]:
    for name, happened in results.items():
        played = total = 0
        for part in np.array_split(happened, min(_CURVE_POINTS, len(happened))):
            played, total = played + len(part), total + int(part.sum())
            yield f"recent/{name}", float(part.mean()), played
            yield f"cumulative/{name}", total, played
