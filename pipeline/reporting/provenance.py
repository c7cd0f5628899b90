"""Sentences on where a net and its data came from, which decide what its metrics mean."""

from collections.abc import Iterator

from pipeline.evaluation.results import Results
from pipeline.game.provenance import UNKNOWN_METRIC, Provenance
from pipeline.reporting.text import counted, listed


def training_sentences(results: Results) -> Iterator[str]:
    has_test = results.split["test"]["positions"] > 0
    for name, net in results.nets.items():
        provenance = net.policy.traits.provenance
        if provenance.init:
            yield f"The net {name} started from {provenance.init}."
        if has_test and not provenance.init_held_out:
            yield "That net may have trained on the test positions, so they are not held out."
        if provenance.epoch:
            yield _selection(name, provenance)
        if has_test and provenance.is_chosen_by_test:
            yield "That may count the test positions too, so they are not held out."


def _selection(name: str, provenance: Provenance) -> str:
    if set(provenance.monitored) <= {UNKNOWN_METRIC}:
        return (
            f"A callback stopped the training of {name} after epoch {provenance.epoch}, or changed "
            "its weights then, and names no `monitor`."
        )
    metrics = listed(provenance.monitored)
    if any(each.startswith("val_") for each in provenance.monitored):
        metrics = f"validation ({metrics})"
    return f"The net {name}, with the weights of epoch {provenance.epoch}, was chosen by {metrics}."


def describe_given(results: Results) -> Iterator[str]:
    """Which positions the user gave, and which rows were skipped."""
    positions, source = results.dataset.positions, results.dataset.positions.source
    count = f"{counted(len(positions), 'position')} of {positions.game}"
    if not source:
        yield f"Your data: {count}."
    else:
        yield f"Your data: {count}, from {counted(source['rows'], 'row')} of {source['name']}."
        if skipped := source["skipped"]:
            kinds = listed([f"{number:,} {kind}" for kind, number in skipped.items()])
            yield f"Skipped: {kinds} {'row' if sum(skipped.values()) == 1 else 'rows'}."
    yield "In a mean, a position counts as often as it occurs there; means have 95% intervals."


def part_title(results: Results, part: str) -> str:
    """Which positions a metric is over, and whether the nets have seen them."""
    if part == "test":
        return "the held-out test" if results.is_held_out else "the test, which is not held out"
    return "all positions, training included" if part == "all" else f"the {part} positions"
