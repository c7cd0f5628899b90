"""Sentences on where a net and its data came from, which decide what its metrics mean."""

from collections.abc import Iterator

from pipeline.evaluation.results import Results
from pipeline.game.provenance import Provenance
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
            yield "That counts the test positions too, so they are not held out."


def _selection(name: str, provenance: Provenance) -> str:
    if not provenance.monitored:
        return f"A callback stopped the training of {name} after epoch {provenance.epoch}."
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
