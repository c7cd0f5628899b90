"""What the metrics are over, and where a net and its data came from."""

from collections.abc import Iterator
from itertools import chain

from pipeline.dataset.positions import GIVEN
from pipeline.evaluation.results import Results
from pipeline.game.provenance import UNKNOWN_METRIC
from pipeline.reporting.text import counted, listed, percent

DISTRIBUTIONS = {"sample": "uniform within each length", "games": "from games of mixed skill"}
_WEIGHTS = {
    "sample": "A mean over all lengths estimates the whole game's, which late positions dominate.",
    "games": "In a mean, a position counts as often as it was drawn from those games.",
    GIVEN: "In a mean, a position counts as often as it occurs there.",
}


def part_title(results: Results, part: str) -> str:
    """Which positions a metric is over, and whether the nets have seen them."""
    if part == "test":
        return "the held-out test" if results.is_held_out else "the test, which is not held out"
    return "all positions, training included" if part == "all" else f"the {part} positions"


def scope(results: Results) -> str:
    return " ".join(chain(_positions(results), _test(results), _training(results)))


def _positions(results: Results) -> Iterator[str]:
    positions, net = results.dataset.positions, next(iter(results.nets.values()))
    count = f"{counted(round(positions.counts.sum()), 'position')} of {positions.game}"
    if not positions.is_sample:
        yield f"Exhaustive: all {count}. Columns marked (all) include the training positions."
        return
    if results.is_given:
        source = positions.source or {}
        origin = f", from {counted(source['rows'], 'row')} of {source['name']}" if source else ""
        yield f"Your data: {count}{origin}."
        if skipped := source.get("skipped"):
            yield f"Rows skipped: {listed([f'{n:,} {kind}' for kind, n in skipped.items()])}."
    else:
        yield f"Sampled: {count}, {DISTRIBUTIONS[positions.coverage]}."
    yield f"{_WEIGHTS[positions.coverage]} Means have 95% intervals."
    if (graded := net.parts["train"]["positions"]) < results.split["train"]["positions"]:
        yield f"Of the training positions, {graded:,} were graded."
    if not results.exact:
        where = " on these positions" if net.certificate else ""
        yield f"Exact metrics are not available{where}: accuracy is agreement with the labels."
    if net.certificate and net.certificate.budget:
        yield "Values are exact, but certificates come from a limited search and prove no net safe."
    elif net.certificate:
        yield "Certificates are exhaustive."


def _test(results: Results) -> Iterator[str]:
    if not (size := results.split["test"]["positions"]):
        yield "There is no test: no position is held out of training."
        return
    unseen = " that no net trained on" if results.is_held_out else ""
    classes = counted(results.split["test"]["classes"], "class")
    yield f"The test is {size:,} of them{unseen}, in {classes}."
    if not results.is_held_out:
        yield "It is not held out."
    for unit, key in (("class", "excluded_classes"), ("position", "excluded_positions")):
        if excluded := results.dataset.splitting.settings.get(key):
            yield f"It includes {counted(excluded, unit)} that split.exclude put there."
    if leak := results.split["leak"]:
        yield f"But {percent(leak)} of those have a symmetric position in training."


def _training(results: Results) -> Iterator[str]:
    has_test = results.split["test"]["positions"] > 0
    for name, net in results.nets.items():
        known = net.policy.traits.provenance
        if known.init:
            yield f"The net {name} started from {known.init}."
        if has_test and not known.init_held_out:
            yield "That net may have trained on the test positions, so they are not held out."
        if known.epoch:
            chooser = listed([each for each in known.monitored if each != UNKNOWN_METRIC])
            chooser = f"validation ({chooser})" if "val_" in chooser else chooser
            chooser = chooser or "a callback that names no `monitor`"
            yield f"The weights of {name}, from epoch {known.epoch}, were chosen by {chooser}."
        if has_test and known.is_chosen_by_test:
            yield "That may count the test positions too, so they are not held out."
