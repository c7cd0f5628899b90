"""An evaluation at a glance: a few sentences, and the tables that set all players side by side."""

import textwrap
from collections.abc import Iterator, Sequence

from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.results import Evaluation, Results
from pipeline.reporting.glossary import terms, title
from pipeline.reporting.provenance import describe_given, part_title, training_sentences
from pipeline.reporting.text import (
    PAGE_WIDTH,
    Table,
    counted,
    ends_in_a_loss,
    exact_chance,
    format_metric,
    listed,
    percent,
    table,
    verdict,
)

DISTRIBUTIONS = {"sample": "uniform within each length", "games": "from games of mixed skill"}
_WEIGHTS = {
    "sample": "A mean over all lengths estimates the whole game's, which late positions dominate.",
    "games": "In a mean, a position counts as often as it was drawn from those games.",
}


def baselines_note(results: Results) -> str:
    careful = "takes a win, else blocks, else plays any"
    if results.dataset.game.misere:
        careful = "turns its rule round: it neither completes a line nor blocks one until it must"
    return f"Baselines learn nothing: random plays any legal move, and win-or-block {careful}."


def opening(results: Results) -> list[str]:
    """Which net is best, whether each can be beaten, and how they compare with the baselines."""
    return [
        _best(results),
        *_verdicts(results),
        *training_sentences(results),
        *_whole_game_sentences(results),
        _against_baselines(results),
        *_value_sentences(results),
        *_win_sentences(results),
    ]


def _whole_game_sentences(results: Results) -> Iterator[str]:
    """The user's positions are only a part of the game."""
    for name, net in results.nets.items() if results.is_given else ():
        if found := net.certificate:
            among = f"{'a sample of' if found.sampled_positions else 'all'} {found.positions:,}"
            mistakes = counted(found.mistakes, "mistake")
            yield f"Over the whole game, {name} makes {mistakes} in {among} positions."
    if results.lead_metric == "agreement":
        best = next(iter(results.nets.values())).parts[results.lead_part]["best_agreement"]
        yield f"On {_positions(results)}, the highest possible agreement is {percent(best)}."


def _value_sentences(results: Results) -> Iterator[str]:
    for name, net in results.value_nets.items():
        part = _overall_part(results)
        wrong, positions = (net.parts[part][key] for key in ("wrong_values", "positions"))
        right = f"{positions - wrong:,} of {positions:,} {'test ' * (part == 'test')}positions"
        yield f"The net {name} has the right value in {right}."


def _win_sentences(results: Results) -> Iterator[str]:
    opponent = results.dataset.labelling.settings.get("opponent")
    for name, (first, second) in results.wins.items():
        yield (
            f"Against {opponent}, {name} wins {exact_chance(first)} of its games moving first, "
            f"and {exact_chance(second)} moving second."
        )


def _overall_part(results: Results) -> str:
    """For a sample, the test: the rest of it is mostly what the nets trained on."""
    return results.lead_part if results.is_sample else "all"


def _lead(results: Results) -> str:
    """The lead metric, or the main one if the judged part has no decisive position."""
    metrics = next(iter(results.players.values())).parts[results.lead_part]
    return results.main_metric if metrics[results.lead_metric] is None else results.lead_metric


def _short_title(name: str) -> str:
    """A metric's title, where the sentence itself speaks of decisive positions."""
    return title(name).removesuffix(" if decisive")


def _best(results: Results) -> str:
    nets, main, part = results.nets, _lead(results), results.lead_part
    if results.exact and not results.is_sample:
        scores = {name: -net.parts["all"]["mistakes"] for name, net in nets.items()}
        positions = next(iter(nets.values())).parts["all"]["positions"]
        fewest = -max(scores.values())
        mistakes = counted(fewest, "mistake") if fewest else "no mistake"
        reason = f"{mistakes} in all {positions:,} positions, those of training included"
    else:
        scores = {name: net.parts[part][main] for name, net in nets.items()}
        score = f"{percent(max(scores.values()))} {_short_title(main)}"
        reason = f"a score of {score} on {_positions(results)}"
    best = [name for name, value in scores.items() if value == max(scores.values())]
    if len(nets) == 1:
        return f"The net {best[0]} has {reason}."
    if len(best) > 1:
        return f"The best nets are {listed(best)}, each with {reason}."
    return f"The best net is {best[0]}, with {reason}."


def _verdicts(results: Results) -> list[str]:
    nets = results.nets.items()
    found = [f"The net {n} {_verdict_of(net.certificate)}." for n, net in nets if net.certificate]
    return found or ["This game is too large to solve here, so nothing is proved about any net."]


def _verdict_of(certificate: Certificate) -> str:
    if certificate.losing_line:
        is_lost = ends_in_a_loss(certificate, certificate.losing_line)
        return f"can be {'beaten' if is_lost else 'held to a draw'}: it {verdict(certificate)}"
    if certificate.budget:
        return "met no losing game in a limited search, which is no proof"
    if not certificate.unbeatable:
        return "met no losing game, but its answers vary, so that is no proof"
    # In a game that one side wins by force, nothing can be asked of the other.
    safe = "always wins from the side that can" if certificate.value else "cannot be beaten"
    return f"{safe}, in spite of its mistakes" if certificate.mistakes else safe


def _against_baselines(results: Results) -> str:
    main, part = _lead(results), results.lead_part
    scores = {name: player.parts[part][main] for name, player in results.players.items()}
    strongest = max(results.baselines, key=scores.__getitem__)
    baseline_score = percent(scores[strongest])
    by_side: dict[str, list[str]] = {}
    for name in results.nets:
        side = "above" if scores[name] > scores[strongest] else "below"
        side = "level with" if percent(scores[name]) == baseline_score else side
        by_side.setdefault(side, []).append(f"{name} ({percent(scores[name])})")
    compared = "; ".join(
        f"{listed(names)} {'are' if names[1:] else 'is'} {side} it"
        for side, names in by_side.items()
    )
    baseline = f"the stronger baseline, {strongest}, scores {baseline_score} {_short_title(main)}"
    return f"On {_positions(results, quick=True)}, {baseline}: {compared}."


def _positions(results: Results, quick: bool = False) -> str:
    kind = "decisive " * _lead(results).endswith("_decisive")
    is_test = results.lead_part == "test"
    named = f"the {kind}test positions" if is_test else f"all {kind}positions"
    if results.is_given:
        return f"{named} of your data"
    source = DISTRIBUTIONS.get(results.dataset.positions.coverage)
    return named if quick or source is None else f"{named} of a sample {source}"


def scope(results: Results) -> str:
    """Whether the metrics are exhaustive or sampled, over what, and what the test is."""
    positions, test = results.dataset.positions, results.split["test"]
    count = f"{round(positions.counts.sum()):,} positions of {positions.game}"
    sentences = [f"Exhaustive: all {count}."]
    if results.is_given:
        sentences = [*describe_given(results), *_limits(results)]
    elif positions.is_sample:
        sentences = [
            f"Sampled: {count}, {DISTRIBUTIONS[positions.coverage]}; means have 95% intervals.",
            _WEIGHTS[positions.coverage],
            *_limits(results),
        ]
    if not test["positions"]:
        return " ".join([*sentences, "There is no test: no position is held out of training."])
    unseen = " that no net trained on" if results.is_held_out else ""
    classes = counted(test["classes"], "class")
    sentences.append(f"The test is {test['positions']:,} of them{unseen}, in {classes}.")
    if not results.is_sample:
        sentences.append("Columns marked (all) include the training positions.")
    if not results.is_held_out:
        sentences.append("It is not held out.")
    for unit, key in (("class", "excluded_classes"), ("position", "excluded_positions")):
        if excluded := results.dataset.splitting.settings.get(key):
            sentences.append(f"It includes {counted(excluded, unit)} that split.exclude put there.")
    if leak := results.split["leak"]:
        sentences.append(f"But {percent(leak)} of those have a symmetric position in training.")
    return " ".join(sentences)


def _limits(results: Results) -> Iterator[str]:
    net = next(iter(results.nets.values()))
    if (graded := net.parts["train"]["positions"]) < results.split["train"]["positions"]:
        yield f"Of the training positions, {graded:,} were graded."
    if not results.exact:
        where = " on these positions" if net.certificate else ""
        yield f"Exact metrics are not available{where}: accuracy is agreement with the labels."
    if net.certificate and net.certificate.budget:
        yield "Values are exact, but certificates come from a limited search and prove no net safe."
    elif net.certificate:
        yield "Certificates are exhaustive."


def player_name(results: Results, name: str) -> str:
    return f"{name} (baseline)" if name in results.baselines else name


def summary_metrics(results: Results) -> list[tuple[str, str]]:
    """The part and the metric of each column."""
    if results.is_sample:
        names = [results.lead_metric, results.main_metric]
        names += ["mistakes"] if results.exact and not results.is_given else []
        return [(results.lead_part, name) for name in names]
    parts = ["test", "all"] if results.split["test"]["positions"] else ["all"]
    columns = [(part, name) for name in results.shown_metrics for part in parts]
    columns += [(parts[0], "regret")] if results.exact else []
    columns += [(parts[0], "value_accuracy")] if results.value_nets else []
    return [*columns, ("all", "mistakes")] if results.exact else columns


def _whole_game_metrics(results: Results) -> list[str]:
    """Beside the user's positions, the certificate's metrics have columns of their own."""
    is_certified = next(iter(results.nets.values())).certificate is not None
    return ["optimal", "mistakes"] if results.is_given and is_certified else []


def summary_table(results: Results) -> Table:
    columns = summary_metrics(results)

    def row(name: str, player: Evaluation) -> list[str]:
        size = format_metric({"count": player.policy.traits.parameters}, "count")
        metrics = (format_metric(player.parts[part], key) for part, key in columns)
        found = player.certificate.as_json() if player.certificate else None
        whole = (format_metric(found, key) for key in _whole_game_metrics(results))
        return [player_name(results, name), size, *metrics, *whole, verdict(player.certificate)]

    header = ["player", "parameters", *(f"{title(key)} ({part})" for part, key in columns)]
    header += [f"{key} (game)" for key in _whole_game_metrics(results)]
    return [*header, "certificate"], [row(*each) for each in results.players.items()]


def summary_terms(results: Results) -> list[tuple[str, str]]:
    names = dict.fromkeys(name for _, name in summary_metrics(results))
    meanings = dict(terms([*names, *_whole_game_metrics(results)]))
    if _whole_game_metrics(results):
        meanings["game"] = "over the whole game, and not over your data alone"
    if certificate := next(iter(results.nets.values())).certificate:
        meanings["certificate"] = (
            "a game in which it gets less than best play would, if a limited search finds one"
            if certificate.budget
            else "a proof that it always gets the game's value, which is the result of best play "
            "by both sides, or else the shortest game in which it does not"
        )
    return list(meanings.items())


def length_tables(results: Results) -> dict[str, Table]:
    """What a reader should see first, by its heading: a row per length, and a column per player."""
    part, tables = results.lead_part, {}
    columns = [player.by_length(part) for player in results.players.values()]
    for name in [results.lead_metric] if results.is_sample else results.shown_metrics:
        header = ["length", "classes", *(player_name(results, each) for each in results.players)]
        rows = [
            [str(n := at[0]["length"]), f"{results.classes(part, n):,}"]
            + [percent(row[name]) for row in at]
            for at in zip(*columns, strict=True)
        ]
        heading = f"{title(name).capitalize()} by game length, on {part_title(results, part)}"
        tables[heading] = header, rows
    return tables


def summary_text(results: Results) -> str:
    header, rows = summary_table(results)
    # The tolerance is named once, below, to keep the table narrow.
    accuracy = title(results.accuracy_metric)
    header = [name.replace(accuracy, "accuracy") for name in header]
    meanings = [f"{term}: {text}." for term, text in summary_terms(results)]
    return "\n\n".join(
        [
            *(f"{heading}:\n\n{table(*each)}" for heading, each in length_tables(results).items()),
            table(header, rows),
            _wrapped([" ".join(opening(results))]),
            _wrapped([scope(results), *meanings, baselines_note(results)]),
        ]
    )


def _wrapped(paragraphs: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(each, PAGE_WIDTH, break_on_hyphens=False) for each in paragraphs)
