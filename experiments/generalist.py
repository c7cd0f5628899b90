"""Certify a generalist on the 100 test games and, with --large, on the games that have no goal.

python experiments/generalist.py [NET] [--large] [--device cuda]
"""

import argparse
import json
from typing import Any

import yaml

from pipeline import api
from pipeline.config.resolve import packaged_file
from pipeline.dataset.family import Family, FamilyConfig
from pipeline.evaluation.exact import exact_metrics
from pipeline.runtime.validation import build


def on_test_games(net: str, device: str) -> dict[str, Any]:
    """An error is counted by its probability, which favours win-or-block with its many ties."""
    keys = yaml.safe_load(packaged_file("teach", "family").read_text())["family"]
    games = Family(build(FamilyConfig, keys | {"validation_games": 1}), 0).test_games
    found = [api.certify(net, game=game, device=device) for game in games]
    baseline = [exact_metrics(api.load("win-or-block", game=game), None, 0) for game in games]
    return {
        "games": len(games),
        "drawn games": sum(each.value == 0 for each in found),
        "unbeatable": sum(bool(each.unbeatable) for each in found),
        "perfect": sum(each.perfect for each in found),
        "positions": sum(each.positions for each in found),
        "mistakes": sum(each.mistakes for each in found),
        "errors": round(sum(each.expected_mistakes for each in found)),
        "win-or-block's errors": round(sum(m["positions"] * (1 - m["optimal"]) for m in baseline)),
    }


def on_large_games(net: str, device: str) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for game in ("hex4", "4x4k4-torus", "4x5k4"):
        found = api.certify(net, game=game, device=device).as_json()
        shown = (
            "unbeatable",
            "losing_line",
            "positions",
            "sampled_positions",
            "mistakes",
            "optimal",
        )
        results[game] = {key: found[key] for key in shown}
    played = api.match(api.load(net, game="4x4x4k4", device=device), "mcts", games=100)
    return results | {"4x4x4k4 against mcts": played.as_json()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", nargs="?", default="generalist")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--device", default="cpu")
    flags = parser.parse_args()
    print(
        json.dumps(
            (on_large_games if flags.large else on_test_games)(flags.net, flags.device), indent=1
        )
    )
